"""Cutting array work into pieces, so that temporaries stay small whatever the table's shape."""

from collections.abc import Iterator

BLOCK_CELLS = 2**18


def blocks(count: int, cells_each: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Slices that cover `count` rows or columns, each holding about `cells` cells."""
    step = max(1, cells // max(1, cells_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
