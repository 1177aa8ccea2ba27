"""Ridge, lasso and logistic regression, along their penalty paths."""
