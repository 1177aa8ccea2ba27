"""Feature preparation, fitted on one training set and kept as plain data."""
