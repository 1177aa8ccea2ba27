"""Sizes past which input is refused. docs/limits.md lists them for users."""

MAX_CLASSES = 500
MAX_CANDIDATES = 20_000
MAX_SPLIT_ROWS = 100_000_000  # outer splits times rows: leave-one-out on 10,000 rows, or 100 splits of a million
MAX_MODEL_BYTES = 2 * 2**30  # unpacked
MAX_MANIFEST_BYTES = 256 * 2**20
MAX_SUBSETS = 500
