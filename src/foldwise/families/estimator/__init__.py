"""Any scikit-learn estimator as a family."""
