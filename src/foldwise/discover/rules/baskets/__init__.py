"""Reading baskets of items, for association rules."""
