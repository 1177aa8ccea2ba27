"""Columns that a model must not learn from."""
