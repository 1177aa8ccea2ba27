"""Which rows train and which are scored, at every level."""
