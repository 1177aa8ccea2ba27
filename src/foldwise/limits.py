"""Sizes past which input is refused. docs/limits.md lists them for users."""

MAX_CLASSES = 500
MAX_CANDIDATES = 20_000
