"""Splits as data: sorted row positions in the whole table, for every level of a nested validation."""

from dataclasses import dataclass, replace

from foldwise.arrays import Array, Rows
from foldwise.results import SplitKind


@dataclass(frozen=True)
class Dependence:
    """How rows depend on each other. It governs every split and every interval."""

    groups: Array | None = None  # an integer for each row; rows that share one are never split apart
    times: Array | None = None  # a float for each row: seconds since 1970 for dates, otherwise the column's number
    group: str | None = None  # the subject column; None when `groups` only ties repeated rows together
    time: str | None = None
    dated: bool = False  # whether `times` are dates
    horizon: int = 0  # steps between what is known and what is forecast; training keeps that far behind

    def take(self, rows: Rows) -> "Dependence":
        groups, times = (None if part is None else part[rows] for part in (self.groups, self.times))
        return replace(self, groups=groups, times=times)


@dataclass(frozen=True)
class Split:
    train: Rows
    test: Rows


@dataclass(frozen=True)
class Layout:
    kind: SplitKind
    dependence: Dependence
    outer: list[Split]  # each scores the whole procedure once; repeats follow one another
    inner: list[list[Split]]  # for each outer split, the splits of its training rows that choose its model
    final: list[Split]  # the splits that choose the final model; usually the outer ones
    development: Rows  # what the final model is fitted on
    sealed: Rows  # scored once, after the final model is fixed; may be empty
    repeats: int = 1
