"""The front for people who already have scikit-learn code."""
