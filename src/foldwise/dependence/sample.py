"""A bounded sample of a table as one matrix, so that tests stay cheap and run on all columns at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_CELLS, _FEWEST_ROWS, _FEW_VALUES = 1_000_000, 300, 12
_QUERIES, _SEARCHED = 200, 10_000  # rows whose neighbours are looked for, and among which


class Sample:
    """Some rows of the named columns. Each summary has an entry for each column."""

    def __init__(self, table: Table, names: list[str], rows: Rows) -> None:
        self.names, self.rows, self.matrix = names, rows, matrix_of(table, names, rows)
        self.numeric = np.array([table.columns[name].kind == "number" for name in names], bool)
        self.blank, ordered = np.isnan(self.matrix), np.sort(self.matrix, axis=1)
        self.filled = len(rows) - self.blank.sum(axis=1)
        self.whole = self.numeric & ((self.matrix == np.rint(self.matrix)) | self.blank).all(axis=1)
        self.distinct = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + (self.filled > 0)
        self.commonest = (np.arange(len(rows)) - _run_starts(ordered)).max(axis=1, initial=0) + 1  # a count of rows
        self.continuous = self.numeric & (self.distinct > _FEW_VALUES) & (self.commonest < 0.5 * self.filled)

    def named(self, wanted: Array) -> list[str]:
        return [self.names[at] for at in np.flatnonzero(wanted)]

    @cached_property
    def ranks(self) -> Array:
        return standard_ranks(self.matrix)


def matrix_of(table: Table, names: list[str], rows: Rows) -> Array:
    """(columns, rows): numbers as they are, dates as days, text as codes; NaN where blank."""
    frame = table.values[names][rows] if names else pl.DataFrame()
    if any(table.columns[name].kind != "number" for name in names):
        frame = frame.with_columns(pl.col(pl.String).rank("dense"), pl.col(pl.Datetime).dt.epoch("s") / 86_400)
    return frame.to_numpy().T.astype(float).reshape(len(names), len(rows))


def random_sample(table: Table, names: list[str], rows: Rows, most: int) -> Sample:
    return Sample(table, names, shuffled(rows, row_budget(len(names), most)))


def row_budget(columns: int, most: int) -> int:
    return min(most, max(_FEWEST_ROWS, _MOST_CELLS // max(columns, 1)))


def shuffled(rows: Rows, most: int) -> Rows:
    """At most `most` of the rows in random order. The seed is fixed: --seed must not change what is found."""
    return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), most), replace=False)]


def spread(names: Sequence[str], most: int) -> list[str]:
    """At most `most` names, from all over the table."""
    return [names[at] for at in np.linspace(0, len(names) - 1, min(len(names), most)).astype(int)]


def first_rows(groups: Array) -> Rows:
    return np.sort(np.unique(groups, return_index=True)[1])


def _run_starts(ordered: Array) -> Array:
    starts = np.zeros(ordered.shape, np.int32)
    starts[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * np.arange(1, ordered.shape[1], dtype=np.int32)
    return np.maximum.accumulate(starts, axis=1)


def standard_ranks(matrix: Array) -> Array:
    """Each row's mid-ranks with mean 0 and variance 1, which no outlier or unit can sway. Blanks become 0."""
    blank, ranks = np.isnan(matrix), np.empty(matrix.shape)
    order = np.argsort(np.where(blank, np.inf, matrix), axis=1)
    ordered = np.take_along_axis(matrix, order, axis=1)
    np.put_along_axis(ranks, order, _run_starts(ordered) - _run_starts(ordered[:, ::-1])[:, ::-1], axis=1)
    return standardised(np.where(blank, 0, ranks + blank.sum(axis=1, keepdims=True)))


def standardised(signals: Array) -> Array:
    """Rows with mean 0 and variance 1. One that varies only by rounding error becomes 0."""
    centred = signals - signals.mean(axis=1, keepdims=True)
    size = np.sqrt(np.einsum("ij,ij->i", centred, centred) / signals.shape[1])[:, None]
    return centred / np.where(size > 1e-9, size, np.inf)


def target_signals(target: Target, rows: Rows) -> Array:
    """The target as one or two standardised rows: its ranks, or two ways to halve its classes."""
    values = target.values[rows]
    if not target.classes:
        return standard_ranks(values[None, :])
    place = np.argsort(np.argsort(-np.bincount(values), kind="stable"))[values]
    return standardised(np.array([place % 2, place // 2 % 2][: 1 + (target.n_classes > 2)], float))


def residuals(signals: Array, causes: Array, penalty: float = 1e-6) -> Array:
    """What a linear fit on `causes` leaves of each signal."""
    gram = causes @ causes.T + penalty * causes.shape[1] * np.eye(len(causes))
    return signals - np.linalg.solve(gram, causes @ signals.T).T @ causes


def autocorrelation(signals: Array, lag: int = 1) -> Array:
    signals = standardised(signals)
    return (1 - ((signals[:, lag:] - signals[:, :-lag]) ** 2).mean(axis=1) / 2) * signals.any(axis=1)


def squared_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T) + (first * first).sum(axis=1)[:, None]
    return np.maximum(np.add(squares, (second * second).sum(axis=1), out=squares), 0, out=squares)


def nearest(points: Array, count: int) -> Array:
    """For each of a few random points, the steps to its nearest others, shortest first."""
    # A long table is searched in one range of the first column, which keeps close neighbours together.
    points = points[shuffled(np.argsort(np.abs(points[:, 0]))[:_SEARCHED], _SEARCHED)]
    near = np.argsort(squared_distances(points[:_QUERIES], points).astype(np.float32), axis=1)[:, 1 : count + 1]
    return points[near] - points[:_QUERIES, None]
