"""Plan the fits, run them, and choose from their results."""
