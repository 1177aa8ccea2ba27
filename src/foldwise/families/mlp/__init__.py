"""Dense neural networks."""
