"""The Python functions behind each command."""
