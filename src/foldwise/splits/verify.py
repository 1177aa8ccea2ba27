"""Checking splits after they are made. A failure here is a fault in Foldwise, never in the user's data."""

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.splits.layout import Dependence, Layout, Split


class UnsoundSplit(RuntimeError):
    """A split would let scored rows inform the model that they score."""


def separate_groups(dependence: Dependence) -> Array | None:
    """The groups that no split may share between its sides.

    A forecast continues the series that it knows, and a later row that repeats an earlier one is what a model
    really meets, so going forward in time neither is kept apart.
    """
    if dependence.times is not None and (dependence.horizon or dependence.group is None):
        return None
    return dependence.groups


def verify_layout(layout: Layout, n_rows: int, *, sealed_by_user: bool = False) -> None:
    verifier = Verifier(layout.dependence, n_rows)
    if len(layout.sealed):
        top = Verifier(Dependence(), n_rows) if sealed_by_user else verifier
        top.verify([Split(layout.development, layout.sealed)], np.arange(n_rows))
    verifier.verify(layout.outer + layout.final, layout.development)
    for outer, inner in zip(layout.outer, layout.inner, strict=True):
        verifier.verify(inner, outer.train)
    scored = np.bincount(np.concatenate([split.test for split in layout.outer]))
    _require(scored.max() <= layout.repeats, "scores a row twice in one repeat")


class Verifier:
    def __init__(self, dependence: Dependence, n_rows: int) -> None:
        groups = separate_groups(dependence)
        self._units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        self._times = dependence.times

    def verify(self, splits: list[Split], allowed: Rows) -> None:
        _require(len(splits) > 0, "is missing")
        inside = self._marked(allowed)
        for split in splits:
            for side in (split.train, split.test):
                _require(len(side) > 0 and (side[1:] > side[:-1]).all(), "has an empty or unsorted side")
                _require(inside[side].all(), "uses rows that its level may not see")
            trained = self._marked(self._units[split.train])
            _require(not trained[self._units[split.test]].any(), "has a row or group on both sides")
            if self._times is not None:
                _require(self._times[split.train].max() < self._times[split.test].min(), "trains on the future")

    def _marked(self, positions: Array) -> Array:
        marks = np.zeros(len(self._units), bool)
        marks[positions] = True
        return marks


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise UnsoundSplit(f"A split {fault}.")
