"""Sizes past which input is refused. docs/limits.md lists them for users."""

MAX_CLASSES = 500
MAX_CANDIDATES = 20_000
MAX_SPLIT_ROWS = 100_000_000  # outer splits times rows: leave-one-out on 10,000 rows, or 100 splits of a million
MAX_MODEL_BYTES = 2 * 2**30  # unpacked
MAX_MANIFEST_BYTES = 256 * 2**20
MAX_TOTALS = 50_000_000
MAX_SUBSETS = 500
MAX_SPLIT_FILES = 2_001  # what `split` writes: 1,000 folds and a test file
MAX_CLUSTERS = 200
MAX_RULE_LENGTH = 8  # items in one rule
MAX_RULES = 1_000_000
MAX_RULE_ITEMS = 5_000  # items that reach the minimum support
MAX_RULE_CANDIDATES = 13_000_000  # item sets of one length counted in 50,000 baskets; fewer in more
MAX_ITEMSETS = 500_000  # item sets that reach the minimum support
MAX_COLUMNS = 200_000
MAX_CELLS = 1_000_000_000  # of a table read whole: 8 GB as numbers
MAX_SHEET_CELLS = 100_000_000
MAX_CELL_LENGTH = 1_000_000  # characters
MAX_LINE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_PACKING_RATIO = 500  # deflate reaches 1,030 on a run of one byte; sparse real tables reach about 300

MAX_REQUEST_BYTES = 16 * 2**20  # to `serve`
MAX_REQUEST_ROWS = 10_000
MAX_REQUEST_CELLS = 2_000_000
