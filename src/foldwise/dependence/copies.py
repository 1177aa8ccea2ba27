"""Rows that repeat each other, where chance does not explain it."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.sample import spread

_FEWEST_DISTINCT = 10  # fewer could not fill the folds
_NATURAL_SHARE = 0.2  # when chance alone repeats this share of the rows, new rows will repeat old ones too


def find_copies(frame: pl.DataFrame) -> Array | None:
    """A code for each row, shared by its copies. None if no row repeats, or if repeats are natural."""
    if frame[spread(frame.columns, 8)].hash_rows().n_unique() == frame.height or frame.width < 2:
        return None
    hashes, half = frame.hash_rows(), frame.width // 2
    # Chance is measured by pairing each row's first columns with another row's last, which keeps one-hot flags whole.
    left, right = (frame[part].hash_rows().sort().to_numpy() for part in (frame.columns[:half], frame.columns[half:]))
    mixed = pl.Series(left * np.uint64(1_000_003) + np.random.default_rng(0).permutation(right))
    repeats, by_chance = frame.height - hashes.n_unique(), frame.height - mixed.n_unique()
    natural = by_chance >= _NATURAL_SHARE * frame.height or repeats <= 2 * by_chance + 3 * np.sqrt(by_chance)
    if natural or frame.height - repeats < _FEWEST_DISTINCT:
        return None
    _, first, codes = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    return np.unique(first[codes], return_inverse=True)[1]  # numbered in file order, whatever the hash


def joined(groups: Array, copies: Array) -> Array:
    """Groups merged wherever they hold copies of one row, unless that would chain much of the table together."""
    merged = groups
    for ties in (copies, groups) * 20:  # each takes its lowest code, which spreads along the chains
        lowest = np.full(ties.max() + 1, len(groups))
        np.minimum.at(lowest, ties, merged)
        if (lowest[ties] == merged).all():
            break
        merged = lowest[ties]
    _, merged, sizes = np.unique(merged, return_inverse=True, return_counts=True)
    return groups if sizes.max() > max(0.2 * len(groups), np.bincount(groups).max()) else merged
