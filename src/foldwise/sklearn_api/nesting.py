"""The outer and inner splits of `nested_cv`, from scikit-learn's splitters."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.model_selection import TimeSeriesSplit as Forward

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.sklearn_api.splitters import ForwardFolds
from foldwise.sklearn_api.steps import take
from foldwise.splits.inner import can_share, other_folds
from foldwise.splits.layout import Split

_DEFAULT_FOLDS = 5
_MOST_REUSED_SPLITS = 20  # a splitter that makes more is too dear to repeat inside each of its splits


@dataclass(frozen=True)
class Nesting:
    outer: list[Split]
    inner: list[list[Split]]
    is_forward: bool  # whether every split trains on the past


def nest(cv: Any, inner_cv: Any, x: Any, y: Any, groups: Array | None, classifier: bool, rows: int) -> Nesting:
    splitter = _splitter(cv, y, groups, classifier)
    outer = [Split(as_rows(train), as_rows(test)) for train, test in splitter.split(x, y, groups)]
    if not outer:
        raise InputError("cv gave no splits. A generator of splits can be used only once: give a list.")
    is_listed = not (cv is None or isinstance(cv, Integral) or hasattr(cv, "split")) or isinstance(cv, PredefinedSplit)
    is_forward = isinstance(cv, Forward | ForwardFolds)
    if is_listed and len(outer) > 1 and all(split.train.max() < split.test.min() for split in outer):
        is_forward, splitter = True, Forward(gap=int(min(s.test.min() - s.train.max() for s in outer)) - 1)
    partitions = _partitions(outer, rows)
    if inner_cv is None and partitions and all(can_share(len(folds)) for folds in partitions):
        inner = [splits for folds in partitions for splits in other_folds([each.test for each in folds])]
        return Nesting(outer, inner, is_forward)
    if is_forward and isinstance(inner_cv, Integral):
        splitter = copy(splitter)
        splitter.n_splits = inner_cv
    elif inner_cv is not None or (not is_forward and (partitions or is_listed or len(outer) > _MOST_REUSED_SPLITS)):
        if not (inner_cv is None or isinstance(inner_cv, Integral) or hasattr(inner_cv, "split")):
            raise InputError("inner_cv must be a number or a splitter, since it divides each outer training set anew.")
        splitter = _splitter(inner_cv, y, groups, classifier)
    return Nesting(outer, [_within(split.train, splitter, x, y, groups) for split in outer], is_forward)


def as_rows(side: Any) -> Rows:
    """One side of a split, which a user's splitter may give as a list or a mask."""
    rows = np.asarray(side)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def _splitter(cv: Any, y: Any, groups: Array | None, classifier: bool) -> Any:
    splitter = check_cv(_DEFAULT_FOLDS if cv is None else cv, y, classifier=classifier)
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        return (StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold)(splitter.n_splits)
    return splitter


def _partitions(outer: list[Split], rows: int) -> list[list[Split]]:
    """The runs of splits that each score every row once and train on the rest; none unless all splits are in one."""
    partitions, start, scored = [], 0, np.zeros(rows, dtype=bool)
    for end, split in enumerate(outer, 1):
        if scored[split.test].any() or len(split.train) + len(split.test) != rows:
            return []
        scored[split.test] = True
        if scored.all():
            partitions.append(outer[start:end])
            start, scored[:] = end, False
    return partitions if start == len(outer) else []


def _within(rows: Rows, splitter: Any, x: Any, y: Any, groups: Array | None) -> list[Split]:
    splits = splitter.split(take(x, rows), take(y, rows), take(groups, rows))
    return [Split(rows[train], rows[test]) for train, test in splits]
