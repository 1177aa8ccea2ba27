"""Splits as data: sorted row positions in the whole table, for every level of a nested validation."""

from dataclasses import dataclass, replace

from foldwise.arrays import Array, Rows
from foldwise.results import SplitKind

# These stand in place of a column's name, for structures that no column names.
ROW_ORDER, STRETCH, CLUSTER = "(row order)", "(run of rows)", "(cluster)"
NEAR_COPIES, SHARED_ATTRIBUTES = "(set of near copies)", "(set of like rows)"
UNNAMED = (ROW_ORDER, STRETCH, CLUSTER, NEAR_COPIES, SHARED_ATTRIBUTES)


def unit_name(group: str) -> str:
    """What one group is called in a sentence: a column's name in quotes, or a plain noun."""
    return group[1:-1] if group in UNNAMED else repr(group)


@dataclass(frozen=True)
class Dependence:
    """How rows depend on each other. It governs every split and every interval."""

    groups: Array | None = None  # an integer for each row; rows that share one are never split apart
    times: Array | None = None  # a float for each row: seconds since 1970 for dates, otherwise the column's number
    group: str | None = None  # the subject column or one of UNNAMED; None when `groups` only ties copies together
    time: str | None = None  # a column, or ROW_ORDER
    dated: bool = False  # whether `times` are dates
    horizon: int = 0  # steps between what is known and what is forecast; training keeps that far behind
    first_step: int | None = None  # of a forecast for a range of steps, which `horizon` ends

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
