"""Rows that repeat each other, where chance does not explain it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import spread

_FEWEST_DISTINCT = 10  # fewer could not fill the folds
_FEW_LEVELS = 12
_NATURAL_SHARE = 0.2  # when chance alone repeats this share of the rows, new rows will repeat old ones too


def may_repeat(frame: pl.DataFrame) -> bool:
    """False if a few columns already show that no two rows are the same."""
    return frame[spread(frame.columns, 8)].hash_rows().n_unique() < frame.height


def find_copies(frame: pl.DataFrame, rows: Rows) -> Array | None:
    """A code for each row, shared by its copies. None if, among `rows`, none repeats or repeats are natural."""
    hashes, frame = frame.hash_rows(), frame if len(rows) == frame.height else frame[rows]
    distinct = hashes.gather(rows).n_unique()
    repeats = frame.height - distinct
    if not repeats or distinct < _FEWEST_DISTINCT:
        return None
    by_chance = _repeats_by_chance(frame)
    if by_chance >= _NATURAL_SHARE * frame.height or repeats <= 2 * by_chance + 3 * np.sqrt(by_chance):
        return None
    _, first, codes = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    return np.unique(first[codes], return_inverse=True)[1]  # numbered in file order, whatever the hash


def _repeats_by_chance(frame: pl.DataFrame) -> int:
    """How many rows repeat once every variable is shuffled on its own."""
    rng = np.random.default_rng(0)
    mixed = np.zeros(frame.height, np.uint64)
    for count, block in enumerate(_blocks(frame), 1):
        mixed = mixed * np.uint64(1_000_003) + rng.permutation(frame[block].hash_rows().sort().to_numpy())
        if count.bit_count() == 1 and pl.Series(mixed).n_unique() == frame.height:
            return 0  # further columns cannot bring repeats back
    return frame.height - pl.Series(mixed).n_unique()


def _blocks(frame: pl.DataFrame) -> Iterator[list[str]]:
    """Neighbouring columns that spell out one category together: its one-hot flags, or a code and its label."""
    some = frame.gather_every(max(1, frame.height // 2_000))
    block: list[str] = []
    levels = 0
    for column in some:
        own = column.n_unique()
        together = some[[*block, column.name]].n_unique() if block and max(levels, own) <= _FEW_LEVELS else None
        if together is not None and together < levels + own and together <= _FEW_LEVELS:
            block, levels = [*block, column.name], together
            continue
        if block:
            yield block
        block, levels = [column.name], own
    yield block


def joined(groups: Array, copies: Array) -> Array:
    """Groups merged wherever they hold copies of one row, unless that would chain much of the table together."""
    merged = groups
    for _ in range(20):
        before = merged
        for ties in (copies, groups):
            lowest = np.full(ties.max() + 1, merged.max())
            np.minimum.at(lowest, ties, merged)
            merged = lowest[ties]
        if (merged == before).all():
            break
    sizes = np.bincount(merged)
    too_large = sizes.max() > max(0.2 * len(groups), np.bincount(groups).max())
    return groups if too_large else np.unique(merged, return_inverse=True)[1]
