"""How good a model is, how sure we are, and what might be wrong."""
