"""Single columns that restate the target, and those that are only suspiciously strong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import within_levels
from foldwise.dependence.sample import Sample, standardised, target_signals
from foldwise.target import Target

_FEWEST_ROWS = 8
_MOST_BANDS = 30
_SLIPS = 0.012  # of the rows outside the commonest class or band
_NEAR_PERFECT = 0.97
_ALONE_STRONG = {"classification": 0.75, "regression": 0.87}


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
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
        # A band that holds few rows, or an amount that only some rows have, explains little and still restates.
        related = (self.strength > 0.45) | (
            np.abs(sample.ranks @ target_signals(self.target, sample.rows).T).max(axis=1) > 0.25 * len(sample.rows)
        )
        related |= ~sample.numeric & (sample.distinct <= _MOST_BANDS) & (self.strength > 0.1)
        for at in np.flatnonzero(related & (sample.filled >= _FEWEST_ROWS) & (sample.distinct > 1)).tolist():
            if leak := self._restatement(at):
                told.pop(at, None)
                yield leak
        yield from (Leak((sample.names[at],), how) for at, how in told.items())

    def companions(self, leaking: Array) -> Iterator[Leak]:
        """Columns that nearly settle the target only as they follow a leak, as a share follows its amount."""
        ranks, names = self.sample.ranks, self.sample.names
        sources = np.flatnonzero(leaking & self.sample.numeric & (self.sample.distinct > _MOST_BANDS))
        for at in np.flatnonzero(~leaking & (self.strength > 0.75) & bool(self.target.classes)):
            for source in sources:
                # Within the classes, or any column that is strong would follow every leak.
                pair = standardised(within_levels(ranks[[at, source]], self._values))
                if abs(pair[0] @ pair[1]) > 0.85 * pair.shape[1]:
                    yield Leak((names[at],), f"it is nearly {names[source]!r} in other units")
                    break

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
        """Whether one exact match is unlikely in any column, given the logarithm of the ways that rows could fall."""
        return arrangements >= log(len(self.sample.names)) + 5

    def _restatement(self, at: int) -> Leak | None:
        """The leak, if the column is a function of the target or the target one of the column."""
        name, filled, numeric = (self.sample.names[at],), ~self.sample.blank[at], self.sample.numeric[at]
        column, values = self.sample.matrix[at, filled], self._values[filled]
        levels, level_sizes = np.unique(column, return_inverse=True, return_counts=True)[1:]
        outcomes, outcome_sizes = np.unique(values, return_inverse=True, return_counts=True)[1:]
        if not self._beyond_chance(min(_arrangements(level_sizes), _arrangements(outcome_sizes))):
            return None
        aim, quantity = repr(self.target.name), not self.target.classes
        differing = (~np.isclose(column, values, rtol=1e-6, atol=0)).sum()
        if numeric and quantity and differing <= 0.05 * (len(values) - outcome_sizes.max()):
            return Leak(name, f"it is a copy of {aim}")
        if 2 * len(outcome_sizes) <= len(values) and _settles(levels, outcomes) and _settles(outcomes, levels):
            return Leak(name, f"it is a copy of {aim}, or the same under other labels")
        few_levels, few_outcomes = (
            len(sizes) <= min(_MOST_BANDS, len(values) / 4) for sizes in (level_sizes, outcome_sizes)
        )
        if quantity and few_levels and _is_cut(values, levels):
            return Leak(name, f"its values are bands of {aim}")
        if numeric and few_outcomes and _is_cut(column, outcomes):
            return Leak(name, f"{aim} is cut from it at a threshold", could_be_law=True)
        if numeric and quantity and not (few_levels or few_outcomes) and self._is_transform(filled, column, values):
            return Leak(name, f"it rises or falls exactly with {aim}", could_be_law=True)
        if self.target.n_classes == 2 and _belongs_to_one_class(levels, level_sizes, outcomes):
            return Leak(name, f"it is other than a filler, such as 0 or none, for only one class of {aim}", True)
        if not quantity and few_levels and not numeric and _settles(levels, outcomes):
            return Leak(name, f"the classes of {aim} are its values merged", could_be_law=True)
        return None

    def _is_transform(self, filled: Array, column: Array, values: Array) -> bool:
        """Whether no two rows are in opposite orders, for a better reason than that both are running totals."""
        if not any((np.diff(signed[np.lexsort((signed, values))]) >= 0).all() for signed in (column, -column)):
            return False
        rows = self.sample.rows[filled]
        steps = np.diff(np.array([column, values])[:, np.argsort(rows if self.times is None else self.times[rows])])
        moving = steps[:, steps.all(axis=0)]
        if (
            moving.shape[1] < max(_FEWEST_ROWS, 0.8 * np.count_nonzero(steps[1]))
            or moving[1].min() < 0 < moving[1].max()
        ):
            return True
        jolts = standardised(np.diff(np.log(np.abs(moving))))  # a transform shares every one
        return not jolts.any() or bool((jolts[0] * jolts[1]).mean() >= 0.9)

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
        evidence = explained * fewer * np.log(rows / fewer)
        both_ways = (explained >= 0.75) & (evidence >= log(len(self.sample.names)) + 6) & (fewer >= _FEWEST_ROWS)
        if len(sizes) > 2:  # among many classes, one that lacks a measurement is a real sign of that class
            return both_ways & (len(sizes) <= 5 or counts.max(axis=1) < 0.5 * total)
        # Recorded for one outcome only, as a date of death is: no exception in far more rows than chance allows.
        one_way = (counts.min(axis=1) <= 0.005 * total) & (total >= 0.05 * sizes[counts.argmax(axis=1)])
        return both_ways | (
            one_way & (np.minimum(total * np.log(rows / sizes[counts.argmax(axis=1)]), 3 * fewer) >= 25)
        )

    def _fills_by_size(self, filled: Array) -> Array:
        """Whether each is filled for the larger targets and blank for the smaller, or the other way round."""
        rows, total = len(self._values), filled.sum(axis=1)
        above = (filled @ self._ranks - total * (total + 1) / 2) / (total * (rows - total))
        return (np.abs(above - 0.5) >= 0.49) & (np.minimum(total, rows - total) >= max(10, 0.03 * rows))


def _arrangements(sizes: Array) -> float:
    return lgamma(sizes.sum() + 1) - sum(lgamma(size + 1) for size in sizes[sizes > 1])


def _settles(levels: Array, outcomes: Array) -> bool:
    """Whether each level goes with one outcome, but for a rare slip."""
    count = outcomes.max() + 1
    pairs, sizes = np.unique(levels * count + outcomes, return_counts=True)
    largest = np.zeros(levels.max() + 1, np.intp)
    np.maximum.at(largest, pairs // count, sizes)
    return len(levels) - largest.sum() <= _SLIPS * (len(levels) - np.bincount(outcomes).max())


def _belongs_to_one_class(levels: Array, sizes: Array, outcomes: Array) -> bool:
    """Whether one class has only the commonest value, and most rows of the other class have some other."""
    if len(sizes) <= 3 or sizes.max() < 2 * np.sort(sizes)[-2]:
        return False
    filled, totals = np.bincount(outcomes[levels != sizes.argmax()], minlength=2), np.bincount(outcomes)
    owner = (filled / totals).argmax()
    rare = filled[1 - owner] <= _SLIPS / 2 * totals[1 - owner] and totals[1 - owner] >= _FEWEST_ROWS
    return bool(rare and filled[owner] >= max(0.5 * totals[owner], _FEWEST_ROWS))


def _is_cut(fine: Array, bands: Array) -> bool:
    """Whether the bands are ranges of `fine` that meet without a gap.

    A threshold cuts through values that lie as close as anywhere. Species, or the levels of a strong cause, that
    merely separate well have few values between them.
    """
    sizes = np.bincount(bands)
    place = np.argsort(np.argsort(np.bincount(bands, np.argsort(np.argsort(fine))) / sizes))[bands]
    sizes, expected, outside = np.bincount(place), np.sort(place), len(bands) - sizes.max()
    # Rounding puts one value on both sides of a threshold, but only for a few rows.
    slips, tied = ((place[np.lexsort((side * place, fine))] != expected).sum() for side in (1, -1))
    if slips > 2 * _SLIPS * outside or tied > 0.25 * outside or outside < 4:
        return False
    ordered, cuts, distinct = np.sort(fine), np.cumsum(sizes)[:-1], np.unique(fine)
    if not slips and len(sizes) < len(distinct) <= len(fine) / 5:  # counts or grades, with many rows at each
        return bool(np.median(ordered[cuts] - ordered[cuts - 1]) <= 1.5 * np.median(np.diff(distinct)))
    reach = np.maximum(np.minimum(sizes[1:], sizes[:-1]) // 4, 1)
    marks = ordered[
        (cuts + np.array([[-3], [-1], [1], [3]]) * reach - np.array([[0], [0], [1], [1]])).clip(0, len(fine) - 1)
    ]
    below, across, above = np.diff(marks, axis=0)
    if not slips and (np.ptp(ordered[: cuts[0]]) == 0 or np.ptp(ordered[cuts[-1] :]) == 0):  # none, against some
        return bool((across <= 1.5 * (below + above)).all())
    return bool(np.median(across - 0.75 * (below + above)) <= 0)
