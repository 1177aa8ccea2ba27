"""The SVM's dual solver, along a path of C."""
