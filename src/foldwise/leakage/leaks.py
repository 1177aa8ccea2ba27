"""Columns that restate the target, in either direction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import intraclass_correlation, within_levels
from foldwise.dependence.sample import Sample, standardised, target_signals
from foldwise.leakage.follow_up import is_follow_up
from foldwise.leakage.sums import find_sums
from foldwise.tables.names import names_a_duration, names_an_event
from foldwise.target import Target

_FEWEST_ROWS, _MOST_BANDS = 8, 30
_SLIPS = 0.012  # of the rows outside the commonest class or band


@dataclass(frozen=True)
class Leak:
    columns: tuple[str, ...]
    how: str  # completes "... is left out: "
    could_be_law: bool = False  # an exact relation might be real, if it is all that the table has


def strengths(sample: Sample, target: Target, groups: Array | None) -> Array:
    """For each column, the share of the target's variation that it explains alone, by any curve or lookup.

    Rows that are neighbours in the column's order are compared, so a column of unique codes explains nothing.
    """
    values, order = target.values[sample.rows], np.argsort(sample.matrix, axis=1, kind="stable")
    pairs = np.arange(1, len(values)) < sample.filled[:, None]
    if groups is not None:  # recognising a subject is not explaining the target
        pairs &= np.diff(groups[sample.rows][order], axis=1) != 0
    if target.classes:
        apart, by_chance = np.diff(values[order]) != 0, 1 - ((np.bincount(values) / len(values)) ** 2).sum()
    else:
        apart, by_chance = np.diff(target_signals(target, sample.rows)[0][order]) ** 2, 2
    return 1 - (apart * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1) / max(by_chance, 1e-12)


def find_leaks(sample: Sample, target: Target, strength: Array, times: Array, summable: Array) -> Iterator[Leak]:
    """Every restatement in a sample in random order. `times` order its rows; `summable` marks numbers and dates."""
    values, names, aim = target.values[sample.rows], sample.names, repr(target.name)
    if len(values) < _FEWEST_ROWS or not np.ptp(values):
        return
    # A band that holds few rows, or an amount that only some rows have, explains little and still restates.
    related = np.abs(sample.ranks @ target_signals(target, sample.rows).T).max(axis=1) > 0.25 * len(values)
    related |= strength > np.where(~sample.numeric & (sample.distinct <= _MOST_BANDS), 0.1, 0.45)
    found = {at: Leak((names[at],), f"whether it is blank gives {aim} away") for at in _telling_blanks(sample, target)}
    for at in np.flatnonzero(related & (sample.filled >= _FEWEST_ROWS) & (sample.distinct > 1)).tolist():
        found |= {at: leak} if (leak := _restatement(sample, at, target, times)) else {}
    yield from found.values()
    rest = ~np.isin(np.arange(len(names)), list(found))
    if not target.classes:
        terms = sample.named(rest & summable)
        for verb, signs in (("=", "+-"), ("is proportional to", "*/")) if len(terms) > 1 else ():
            for weights in find_sums(sample.matrix[rest & summable], values, signs == "*/"):
                signed = sorted((weight < 0, terms[at]) for at, weight in weights.items())
                total = " ".join(f"{signs[minus]} {name!r}" for minus, name in signed).removeprefix(f"{signs[0]} ")
                total = f"({total}) / {len(signed)}" if 0 < min(weights.values()) < 1 else total
                yield Leak(tuple(terms[at] for at in weights), f"{aim} {verb} {total}", could_be_law=True)
        return
    # Within the classes, or any column that is strong would follow every leak.
    within = standardised(within_levels(sample.ranks, values))
    sources = ~rest & sample.numeric & (sample.distinct > _MOST_BANDS)
    for at in np.flatnonzero(rest & sample.numeric).tolist():
        named = names_a_duration(names[at]) + names_an_event(target.name)
        if strength[at] > 0.75 and (near := sample.named(sources & (np.abs(within @ within[at]) > 0.85 * len(values)))):
            yield Leak((names[at],), f"it is nearly {near[0]!r} in other units")
        elif target.n_classes == 2 and (named or related[at]) and is_follow_up(sample.matrix[at], values == 1, named):
            yield Leak((names[at],), f"it looks like the time for which each case was followed, until {aim} happens")


def _restatement(sample: Sample, at: int, target: Target, times: Array) -> Leak | None:
    """The leak, if the column is a function of the target or the target one of the column."""
    name, filled, numeric = (sample.names[at],), ~sample.blank[at], sample.numeric[at]
    column, values = sample.matrix[at, filled], target.values[sample.rows[filled]]
    levels, sizes = np.unique(column, return_inverse=True, return_counts=True)[1:]
    outcomes, counts = np.unique(values, return_inverse=True, return_counts=True)[1:]
    # With so few ways for the rows to fall, some column could match by chance.
    if min(each @ np.log(len(values) / each) for each in (sizes, counts)) < np.log(len(sample.names)) + 6.5:
        return None
    aim, quantity, few = repr(target.name), not target.classes, min(_MOST_BANDS, len(values) / 4)
    equal = numeric and quantity and (~np.isclose(column, values, 1e-6, 0)).sum() <= 0.05 * (len(values) - counts.max())
    if equal or (2 * len(counts) <= len(values) and _settles(levels, outcomes) and _settles(outcomes, levels)):
        return Leak(name, f"it is a copy of {aim}{'' if equal else ', or the same under other labels'}")
    if quantity and len(sizes) <= few and _is_cut(values, levels):
        return Leak(name, f"its values are bands of {aim}")
    if numeric and len(counts) <= few and _is_cut(column, outcomes):
        return Leak(name, f"{aim} is cut from it at a threshold", could_be_law=True)
    if numeric and quantity and min(len(sizes), len(counts)) > few and _is_transform(column, values, times[filled]):
        return Leak(name, f"it rises or falls exactly with {aim}", could_be_law=True)
    filler = len(sizes) > 3 and sizes.max() >= 2 * np.sort(sizes)[-2]
    if target.n_classes == 2 and filler and _one_sided(levels != sizes.argmax(), outcomes, 0.5):
        return Leak(name, f"it is other than a filler, such as 0 or none, for only one class of {aim}", True)
    if not quantity and len(sizes) <= few and not numeric and _settles(levels, outcomes):
        return Leak(name, f"the classes of {aim} are its values merged", could_be_law=True)
    return None


def _telling_blanks(sample: Sample, target: Target) -> Iterator[int]:
    """The columns that give the target away by being blank, or are filled for one of two classes only."""
    values, rows = target.values[sample.rows], len(sample.rows)
    fewer, ranks = np.minimum(sample.filled, rows - sample.filled), target_signals(target, sample.rows)[0]
    for at in np.flatnonzero(fewer >= (_FEWEST_ROWS if target.classes else max(10, 0.03 * rows))).tolist():
        filled = ~sample.blank[at]
        if not target.classes:  # filled for the larger targets and blank for the smaller, or the other way round
            tells = np.corrcoef(filled, ranks)[0, 1] ** 2 >= 0.96 * 3 * filled.var() if ranks.any() else False
        else:  # among many classes, one that lacks a measurement is a real sign of that class
            shared = target.n_classes <= 5 or np.bincount(values[filled]).max() < 0.5 * filled.sum()
            tells = shared and intraclass_correlation(1.0 * filled[None], values).clear(0.75)[0]
        if tells or (target.n_classes == 2 and _one_sided(filled, values, 0.05)):
            yield at


def _one_sided(marked: Array, classes: Array, least: float) -> bool:
    """Whether this share of one class is marked and none of the other, in far more rows than chance allows."""
    counts, totals = np.bincount(classes[marked], minlength=2), np.bincount(classes, minlength=2)
    own = counts.argmax()
    proven = counts[own] * np.log(len(classes) / totals[own]) >= 1 / least + 5 and totals[1 - own] >= _FEWEST_ROWS
    slips = _SLIPS / 2 * min(counts[own], totals[1 - own])
    return bool(proven and counts[1 - own] <= slips and counts[own] >= least * totals[own])


def _settles(levels: Array, outcomes: Array) -> bool:
    """Whether each level goes with one outcome, but for a rare slip."""
    pairs, sizes = np.unique(levels * len(levels) + outcomes, return_counts=True)
    largest = np.maximum.reduceat(sizes, np.unique(pairs // len(levels), return_index=True)[1])
    return len(levels) - largest.sum() <= _SLIPS * (len(levels) - np.bincount(outcomes).max())


def _is_transform(column: Array, values: Array, times: Array) -> bool:
    """Whether no two rows are in opposite orders, for a better reason than that both are running totals."""
    if not any((np.diff(signed[np.lexsort((signed, values))]) >= 0).all() for signed in (column, -column)):
        return False
    steps = np.diff(np.array([column, values])[:, np.argsort(times)])
    moving = steps[:, steps.all(axis=0)]
    if moving.shape[1] < max(_FEWEST_ROWS, 0.8 * np.count_nonzero(steps[1])) or np.ptp(np.sign(moving[1])):
        return True
    jolts = standardised(np.diff(np.log(np.abs(moving))))  # a transform shares every one
    return not jolts.any() or bool((jolts[0] * jolts[1]).mean() >= 0.9)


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
        return bool(np.median(ordered[cuts] - ordered[cuts - 1]) <= 2 * np.median(np.diff(distinct)))
    reach = np.maximum(np.minimum(sizes[1:], sizes[:-1]) // 4, 1)
    marks = np.array([cuts - 3 * reach, cuts - reach, cuts + reach - 1, cuts + 3 * reach - 1])
    below, across, above = np.diff(ordered[marks.clip(0, len(fine) - 1)], axis=0)
    if not slips and (np.ptp(ordered[: cuts[0]]) == 0 or np.ptp(ordered[cuts[-1] :]) == 0):  # none, against some
        return bool((across <= 1.5 * (below + above)).all())
    return bool(np.median(across - 0.75 * (below + above)) <= 0)
