"""Reading, typing, cleaning and writing tables."""
