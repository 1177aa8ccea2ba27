"""A saved model behind HTTP. It needs the `serve` extra."""
