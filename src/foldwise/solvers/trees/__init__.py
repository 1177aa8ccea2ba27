"""Growing and evaluating trees."""
