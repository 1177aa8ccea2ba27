"""How strongly columns are related, from 0 to 1, for many columns at once.

Both measures are corrected for what chance alone would give (Bergsma's Cramér's V; Kelley's epsilon).
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.target import Target

LEVELS = 22  # codes run below this: the commonest levels, then all the others, then missing
_OTHER, _MISSING = LEVELS - 2, LEVELS - 1


@dataclass(frozen=True)
class Coded:
    """Columns as rows of arrays."""

    numeric: Array  # whether each column holds numbers or dates
    ranks: Array  # from 0 to 1; NaN where missing, and for categories
    codes: Array  # levels, or for numbers bands with equally many rows

    @classmethod
    def of(cls, columns: list[pl.Series], rows: int) -> "Coded":
        numeric = np.array([column.dtype != pl.String for column in columns], dtype=bool)
        ranks, codes = np.full((len(columns), rows), np.nan), np.empty((len(columns), rows), np.intp)
        for position, column in enumerate(columns):
            if numeric[position]:
                ranks[position] = (column.to_physical() if column.dtype == pl.Datetime else column).to_numpy()
            else:
                codes[position] = level_codes(column.rank("dense").fill_null(0).to_numpy())
        ranks[numeric] = shared_ranks(ranks[numeric])
        bands = np.clip(rows // 15, 2, 10)
        codes[numeric] = np.nan_to_num(ranks[numeric] * bands, nan=_MISSING).astype(np.intp)
        return cls(numeric, ranks, codes)

    def take(self, columns: Array) -> "Coded":
        return Coded(self.numeric[columns], self.ranks[columns], self.codes[columns])


def level_codes(levels: Array) -> Array:
    """Codes for levels that are numbered from 1, with 0 for missing."""
    counts = np.bincount(levels, minlength=1)
    commonest = np.argsort(-counts[1:], kind="stable")[:_OTHER] + 1
    code_of = np.full(len(counts), _OTHER)
    code_of[commonest], code_of[0] = np.arange(len(commonest)), _MISSING
    return code_of[levels]


def shared_ranks(values: Array) -> Array:
    """Each value's place in its row, from 0 to 1. Equal values share their mean place, and NaN stays NaN."""
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    starts = np.ones(values.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=values.size)
    places = np.repeat(first % values.shape[1] + lengths / 2, lengths).reshape(values.shape)
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, places, axis=1)
    missing = np.isnan(values)
    return np.where(missing, np.nan, ranks / np.maximum((~missing).sum(axis=1, keepdims=True), 1))


def _totals(codes: Array, size: int, weights: Array | None = None) -> Array:
    """For each row of `codes`, the count or total weight of each code."""
    cells = (codes + size * np.arange(len(codes))[:, None]).ravel()
    tiled = None if weights is None else np.tile(weights, len(codes))
    return np.bincount(cells, tiled, size * len(codes)).reshape(len(codes), size)


def cramers_v(codes: Array, other: Array) -> Array:
    """Of each row of `codes` with the codes `other`."""
    rows, size = len(other), int(other.max()) + 1
    counts = _totals(codes * size + other, LEVELS * size).reshape(len(codes), LEVELS, size)
    own, others = counts.sum(axis=2), np.bincount(other)
    phi = (counts**2 / np.maximum(own[:, :, None] * others, 1)).sum(axis=(1, 2)) - 1
    free, other_free = np.count_nonzero(own, axis=1) - 1, np.count_nonzero(others) - 1
    scale = max(rows - 1, 1)
    room = np.minimum(free - free**2 / scale, other_free - other_free**2 / scale)
    return _root(phi - free * other_free / scale, room)


def correlation_ratio(codes: Array, values: Array) -> Array:
    """The root of the share of the variance of `values` that each row of `codes` explains."""
    present = np.isfinite(values)
    codes, centred = codes[:, present], values[present] - values[present].sum() / max(present.sum(), 1)
    counts, total = _totals(codes, LEVELS), centred @ centred
    between = (_totals(codes, LEVELS, centred) ** 2 / np.maximum(counts, 1)).sum(axis=1)
    free = np.count_nonzero(counts, axis=1) - 1
    return _root(between * (len(centred) - 1) - total * free, total * (len(centred) - 1 - free))


def _root(part: Array, whole: Array) -> Array:
    return np.sqrt(np.clip(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0), 0, 1))


def target_strengths(coded: Coded, target: Target) -> Array:
    """Numbers are cut into bands, so that a relation need not be a straight line."""
    if target.classes:
        return cramers_v(coded.codes, level_codes(target.values + 1))
    return correlation_ratio(coded.codes, shared_ranks(target.learned[None])[0])
