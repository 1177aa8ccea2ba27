"""The profile that `explore` shows."""
