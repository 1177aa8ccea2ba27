"""Model families: one training set and a whole grid at a time."""
