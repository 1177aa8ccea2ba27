"""A bounded sample of a table as one matrix, so that tests stay cheap and run on all columns at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 300
_FEW_VALUES = 12


@dataclass(frozen=True)
class Sample:
    names: list[str]
    rows: Rows
    matrix: Array  # (columns, rows): numbers as they are, dates as days, text as codes; NaN where blank
    numeric: Array  # for each column, whether it holds numbers

    @classmethod
    def of(cls, table: Table, names: list[str], rows: Rows) -> "Sample":
        numeric = np.array([table.columns[name].kind == "number" for name in names], bool)
        matrix = np.empty((len(names), len(rows)))
        if numeric.any():
            matrix[numeric] = table.values[[names[at] for at in np.flatnonzero(numeric)]][rows].to_numpy().T
        if not numeric.all():
            others = table.values[[names[at] for at in np.flatnonzero(~numeric)]][rows]
            coded = others.with_columns(pl.col(pl.String).rank("dense"), pl.col(pl.Datetime).dt.epoch("s") / 86_400)
            matrix[~numeric] = coded.to_numpy().T
        return cls(list(names), rows, matrix, numeric)

    def only(self, columns: Array) -> "Sample":
        """`columns` are positions or a mask."""
        at = np.arange(len(self.names))[columns]
        return Sample([self.names[position] for position in at], self.rows, self.matrix[at], self.numeric[at])

    @cached_property
    def blank(self) -> Array:
        return np.isnan(self.matrix)

    @cached_property
    def filled(self) -> Array:
        return len(self.rows) - self.blank.sum(axis=1)

    @cached_property
    def whole(self) -> Array:
        return self.numeric & ((self.matrix == np.rint(self.matrix)) | self.blank).all(axis=1)

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(self.matrix, axis=1)

    @cached_property
    def distinct(self) -> Array:
        return (self._ordered[:, 1:] > self._ordered[:, :-1]).sum(axis=1) + (self.filled > 0)

    @cached_property
    def commonest(self) -> Array:
        """How many rows hold each column's commonest value."""
        return (np.arange(len(self.rows)) - _run_starts(self._ordered)).max(axis=1, initial=0) + 1

    @cached_property
    def continuous(self) -> Array:
        """For each column, whether it holds numbers with too many values to be a set of levels."""
        return self.numeric & (self.distinct > _FEW_VALUES) & (self.commonest < 0.5 * self.filled)

    @cached_property
    def ranks(self) -> Array:
        return standard_ranks(self.matrix)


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
    blank = np.isnan(matrix)
    values = np.where(blank, np.inf, matrix)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    below_less_above = _run_starts(ordered) - _run_starts(ordered[:, ::-1])[:, ::-1]
    ranks = np.empty(matrix.shape)
    np.put_along_axis(ranks, order, below_less_above + blank.sum(axis=1, keepdims=True), axis=1)
    ranks[blank] = 0
    return standardised(ranks)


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
