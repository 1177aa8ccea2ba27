"""Single columns that restate the target, and those that are only suspiciously strong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.sample import Sample, standardised
from foldwise.target import Target

_FEWEST_ROWS = 8
_NEAR_PERFECT = 0.97
_ALONE_STRONG = {"classification": 0.75, "regression": 0.87}


@dataclass(frozen=True)
class Leak:
    column: str
    how: str  # completes "... is left out: "
    could_be_law: bool = False  # an exact relation might be real, if it is all that the table has


@dataclass(frozen=True)
class LeakSearch:
    sample: Sample  # its rows are in random order
    target: Target
    groups: Array | None  # of the table's rows
    times: Array | None

    @cached_property
    def _values(self) -> Array:
        return self.target.values[self.sample.rows]

    @cached_property
    def _ranks(self) -> Array:
        ordered = np.sort(self._values)
        return (np.searchsorted(ordered, self._values) + np.searchsorted(ordered, self._values, "right") + 1) / 2

    @cached_property
    def strength(self) -> Array:
        """For each column, the share of the target's variation that it explains alone, by any curve or lookup.

        Rows that are neighbours in the column's order are compared, so a column of unique codes explains nothing.
        """
        values, order = self._values, np.argsort(self.sample.matrix, axis=1, kind="stable")
        pairs = np.arange(1, len(values)) < self.sample.filled[:, None]
        if self.groups is not None:  # recognising a subject is not explaining the target
            pairs &= np.diff(self.groups[self.sample.rows][order], axis=1) != 0
        if self.target.classes:
            apart = np.diff(values[order], axis=1) != 0
            by_chance = 1 - ((np.bincount(values) / len(values)) ** 2).sum()
        else:
            apart, by_chance = np.diff(self._ranks[order], axis=1) ** 2, 2 * self._ranks.var()
        return 1 - (apart * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1) / max(by_chance, 1e-12)

    def leaks(self) -> Iterator[Leak]:
        sample = self.sample
        if len(sample.rows) < _FEWEST_ROWS or not np.ptp(self._values):
            return
        blanks = (sample.filled > 0) & (sample.filled < len(sample.rows))
        told = dict(self._blankness(np.flatnonzero(blanks)))
        strong = (self.strength > 0.45) & (sample.filled >= _FEWEST_ROWS) & (sample.distinct > 1)
        for at in np.flatnonzero(strong).tolist():
            if leak := self._restatement(at):
                told.pop(at, None)
                yield leak
        yield from (Leak(sample.names[at], how) for at, how in told.items())

    def suspicious(self, left_out: Array) -> list[str]:
        """Columns that all but settle the target, or one that nearly does while no other comes close."""
        if len(self.sample.rows) < 30:
            return []
        strength = self.strength * (self.sample.filled / len(self.sample.rows)) * ~left_out
        strong = strength >= _NEAR_PERFECT
        # A column and its logarithm are equally strong, and count as one.
        first, second = np.append(np.unique(strength)[::-1], 0)[:2]
        if not strong.any() and first >= _ALONE_STRONG[self.target.task] and second < 0.7 * first:
            strong = strength == first
        return [self.sample.names[at] for at in np.flatnonzero(strong)]

    def _beyond_chance(self, arrangements: float) -> bool:
        """`arrangements` is the logarithm of how many ways the rows could have fallen."""
        return arrangements >= log(len(self.sample.names)) + 5

    def _restatement(self, at: int) -> Leak | None:
        name, filled = self.sample.names[at], ~self.sample.blank[at]
        column, values = self.sample.matrix[at, filled], self._values[filled]
        levels, level_sizes = np.unique(column, return_inverse=True, return_counts=True)[1:]
        outcomes, outcome_sizes = np.unique(values, return_inverse=True, return_counts=True)[1:]
        if not self._beyond_chance(min(_arrangements(level_sizes), _arrangements(outcome_sizes))):
            return None
        aim = repr(self.target.name)
        if self.sample.numeric[at] and not self.target.classes:
            if (~np.isclose(column, values, rtol=1e-6, atol=0)).sum() <= 0.05 * (len(values) - outcome_sizes.max()):
                return Leak(name, f"it is a copy of {aim}")
            if _monotone(column, values) and not self._both_just_grow(filled, column, values):
                return Leak(name, f"it rises or falls exactly with {aim}", could_be_law=True)
        if _relabels(levels, outcomes):
            return Leak(name, f"it is a copy of {aim}, or the same under other labels")
        if self.target.n_classes == 2 and _filler_relabels(levels, level_sizes, outcomes):
            return Leak(
                name, f"it holds one filler, such as 0 or none, for exactly one class of {aim}", could_be_law=True
            )
        if not self.target.classes and not self.sample.numeric[at] and 2 * len(level_sizes) <= len(levels):
            means = (np.bincount(levels, values) / level_sizes)[levels]
            if _monotone(means, values):
                return Leak(name, f"its values are bands of {aim}")
        return None

    def _both_just_grow(self, filled: Array, column: Array, values: Array) -> bool:
        """Two running totals rise together and neither restates the other. A transform shares every jolt too."""
        if self.times is None:
            return False
        order = np.argsort(self.times[self.sample.rows][filled], kind="stable")
        steps = np.diff([column[order], values[order]])
        steps = steps[:, steps.all(axis=0)]
        if steps.shape[1] < _FEWEST_ROWS or steps[1].min() < 0 < steps[1].max():
            return False
        jolts = standardised(np.diff(np.log(np.abs(steps))))
        return bool(jolts.any() and (jolts[0] * jolts[1]).mean() < 0.9)

    def _blankness(self, columns: Array) -> Iterator[tuple[int, str]]:
        filled = ~self.sample.blank[columns]
        gives_away = self._fills_by_class(filled) if self.target.classes else self._fills_by_size(filled)
        for at in columns[gives_away]:
            yield at, f"whether it is blank gives {self.target.name!r} away"

    def _fills_by_class(self, filled: Array) -> Array:
        sizes = np.bincount(self._values)
        counts = filled.astype(np.float32) @ (self._values[:, None] == np.flatnonzero(sizes)).astype(np.float32)
        sizes = sizes[sizes > 0]
        rows, total = sizes.sum(), counts.sum(axis=1)
        # The squared correlation between being filled and the class.
        explained = ((counts**2 / sizes).sum(axis=1) - total**2 / rows) / (total * (1 - total / rows))
        fewer = np.minimum(total, rows - total)
        surprise = explained * fewer * np.log(rows / fewer)
        both_ways = (explained >= 0.75) & (surprise >= log(len(self.sample.names)) + 6)
        if len(sizes) > 2:  # among many classes, one that lacks a measurement is a real sign of that class
            return both_ways & (len(sizes) <= 5 or counts.max(axis=1) < 0.5 * total)
        # Recorded for one outcome only, as a date of death is: no exception in far more rows than chance allows.
        one_way = (counts.min(axis=1) <= 0.005 * total) & (total >= 0.05 * sizes[counts.argmax(axis=1)])
        return both_ways | (one_way & (total * np.log(rows / sizes[counts.argmax(axis=1)]) >= 25))

    def _fills_by_size(self, filled: Array) -> Array:
        """Filled for the larger targets and blank for the smaller, or the other way round."""
        rows, total = len(self._values), filled.sum(axis=1)
        above = (filled @ self._ranks - total * (total + 1) / 2) / (total * (rows - total))
        return (np.abs(above - 0.5) >= 0.49) & (np.minimum(total, rows - total) >= max(10, 0.03 * rows))


def _arrangements(sizes: Array) -> float:
    return lgamma(sizes.sum() + 1) - sum(lgamma(size + 1) for size in sizes[sizes > 1])


def _relabels(levels: Array, outcomes: Array) -> bool:
    """Whether each level goes with one outcome and each outcome with one level, but for a rare slip."""
    count = outcomes.max() + 1
    if 2 * count > len(outcomes):  # values that hardly repeat pair off with any others
        return False
    pairs, sizes = np.unique(levels * count + outcomes, return_counts=True)
    agreeing = len(levels)
    for side in (pairs // count, pairs % count):
        largest = np.zeros(side.max() + 1, np.intp)
        np.maximum.at(largest, side, sizes)
        agreeing = min(agreeing, largest.sum())
    return len(levels) - agreeing <= 0.012 * (len(levels) - np.bincount(outcomes).max())


def _filler_relabels(levels: Array, sizes: Array, outcomes: Array) -> bool:
    """A blank by another spelling: one value, far commoner than any other, marks one class."""
    second, first = np.sort(sizes)[-2:]
    return len(sizes) > 3 and first >= 2 * second and _relabels(1 * (levels == sizes.argmax()), outcomes)


def _monotone(column: Array, values: Array) -> bool:
    """Whether no two rows are in opposite orders, and one of the two is not just a cause with a large effect."""
    for signed in (column, -column):
        order = np.lexsort((signed, values))
        rises, climbs = np.diff(signed[order]), np.diff(values[order])
        if (rises >= 0).all():
            return _cut_from(rises, climbs) and _cut_from(climbs, rises)
    return False


def _cut_from(coarse: Array, fine: Array) -> bool:
    """Bands cut from a quantity meet without a gap. Clusters around the levels of a cause leave wide ones."""
    inside, edges = np.flatnonzero((coarse == 0) & (fine > 0)), np.flatnonzero(coarse > 0)
    if len(inside) <= len(edges):
        return True
    nearby = np.clip(np.searchsorted(inside, edges)[:, None] + np.arange(-8, 8), 0, len(inside) - 1)
    widths = fine[edges] / np.quantile(fine[inside][nearby], 0.75, axis=1)
    return bool(np.median(widths) <= 3 + 5 / len(edges))  # a single gap is often wide by chance
