"""A fitted model and how its members are fitted: what both the search and serving need."""
