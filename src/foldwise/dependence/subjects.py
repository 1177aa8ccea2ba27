"""Telling repeated subjects, whose new values will be strangers, from inputs whose new values will be like the old.

A key matters only if a model that has not seen a level errs alike on all its rows. Any useful category does that, so
the inputs must also show signs that its rows were not drawn one by one.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import effective_count, evenly_filled, intraclass_correlation
from foldwise.dependence.keys import FEWEST_LEVELS, Key
from foldwise.dependence.probe import Probe, ProbeData
from foldwise.dependence.sample import Sample, first_rows, standard_ranks
from foldwise.splits.layout import Dependence
from foldwise.tables.names import role as named_as

_SOME, _MANY, _MOST_IN_PANEL = 15, 50, 100  # levels
_ROUGH = 0.4  # below this, neighbouring numbers have like effects, as those of a quantity do
_RANGE = r"^\D?[\d.]+ ?(-|–|,|to) ?[1-9][\d.]*\D*$"  # 25-34, (25,34] or 5 to 9 years

# A subject governs the split and is no input. A doubtful key does both. A recurring one is only an input, as shops are.
KeyRole = Literal["subject", "doubtful", "recurring", "input"]


@dataclass(frozen=True)
class KeyProfile:
    """What the inputs show of one key."""

    key: Key
    role: KeyRole  # if it matters to the target
    sizes: Array  # of its levels
    labels: list[str]  # its column, and any other spelling of it
    occasions: int = 0  # how many values a column has that each level goes through once, as visits are
    planned: bool = False  # there are occasions, or as many rows for each level
    coded: bool = False  # the values look handed out
    alike: bool = False  # a level's rows resemble each other or share an attribute

    def probe(self, data: ProbeData) -> Probe:
        return data.probe(data.sample_by(self.key.codes), self.labels)

    def matters(self, data: ProbeData) -> bool:
        """Whether a model that has not seen a level errs alike on its rows, and a neighbouring number is no guide."""
        count, mean = len(self.sizes), self.sizes.mean()
        if data.target is not None and count <= data.target.n_classes:
            return False
        if self.planned and self.alike and (self.coded or evenly_filled(self.sizes)) and count >= max(10, mean):
            return True  # keeping many small sets whole costs nothing
        # Labels are often handed out in the order of treatment or outcome, which makes their effects look smooth.
        units = self.planned and self.coded and count >= max(_MANY / 2, 2 * mean)
        # The shorter side of a grid is more often the visits, which have to be rougher to pass for subjects.
        rough = _ROUGH * (2 if count < min(self.occasions, mean) and self.occasions >= _SOME else 1) - 1 / count
        lost = self.probe(data).recall(self.key.codes)
        smooth = self.key.values.dtype.is_numeric() and lost.z_score >= 2 and lost.roughness < rough
        sure = self.role == "subject" or (self.coded and self.alike and count >= _MANY)
        least = 0.03 if sure else 0.1 if count >= _MANY else 0.2
        if lost.exceeds(least, 0, 2.5 if self.planned else 4):
            return units or not smooth
        # A speaker shifts the inputs of every vowel, which misleads a model but leaves no common error.
        return self.planned and self.alike and self.probe(data).blocked(self.key.codes).exceeds(0.2)

    def is_panel(self, timed: Dependence) -> bool:
        """Whether the levels are states or shops, which go on into the future, and not people, whom others follow."""
        named, codes = named_as(self.key.column), self.key.codes
        people = self.coded and (len(self.sizes) >= _MOST_IN_PANEL or (timed.dated and self.alike))
        if timed.times is None or (people and self.role == "subject") or named == "subject" or self.key.pattern:
            return False
        early, late = np.nanquantile(timed.times, [0.25, 0.75])
        return bool(np.isin(codes[timed.times >= late], codes[timed.times <= early]).mean() >= 0.9)


def profile(key: Key, data: ProbeData) -> KeyProfile:
    sizes = np.unique(key.codes[data.rows[key.values.is_not_null().to_numpy()[data.rows]]], return_counts=True)[1]
    count, named, numeric = effective_count(sizes), named_as(key.column), key.values.dtype.is_numeric()
    if count < FEWEST_LEVELS - 0.5 or len(sizes) > 0.9 * sizes.sum():
        return KeyProfile(key, "input", sizes, [key.column])
    sample, (coded, dense) = data.sample_by(key.codes), _spelling(key)
    levels = key.codes[sample.rows]
    others = intraclass_correlation(sample.ranks, levels)
    # Text and running numbers that pair off with the key spell it too, as a name does a customer number.
    paired = sample.named((others.share > 0.9999) & (sample.distinct == len(np.unique(levels))) & (len(sizes) >= 10))
    labels = [key.column, *(name for name in paired if name != key.column and _spelling(Key.of(data.table, name))[1])]
    shares = others.share * others.clear(0.05, 3) * ~np.isin(sample.names, labels)
    resemblance, attribute = shares[shares < 0.99].sum() / max((shares < 0.99).sum() - 1, 2), (shares >= 0.99).any()
    alike = bool(resemblance >= 0.2 or (attribute and len(sizes) >= 10 and (coded or numeric or evenly_filled(sizes))))
    alike = alike and bool(not numeric or shares @ others.roughness > 0.45 * shares.sum())  # not as a curve in it
    occasions = _occasions(sample, levels)
    planned = evenly_filled(sizes) or occasions > 0
    # Neighbouring values of a quantity are about as common as each other.
    counts = standard_ranks(sizes[None, :].astype(float))[0]
    smooth = counts[1:] @ counts[:-1] > max(2.5 * np.sqrt(len(sizes)), (0.6 if alike else 0.25) * len(sizes))
    signs = sum([planned, occasions > 0, alike, coded, count >= _SOME, key.pattern is not None])  # each is weak alone
    label = not numeric or planned or (not smooth and (alike or (coded and dense)))
    batches = not key.pattern and ((planned and signs >= 2) or (alike and (coded or (not numeric and count >= 10))))
    role: KeyRole = "doubtful" if label and (count >= _MANY or batches) else "input"
    # Scattered numbers could be an amount that each subject has, so without a plan they stay an input.
    if label and signs >= 3 and (planned or dense) and (count >= _SOME or occasions or (key.pattern and alike)):
        role = "subject"
    # Whether new rows will have new values is what the data cannot say, so a name may.
    if (named == "subject" and (planned or count >= _SOME)) or (named in ("subject", "id") and role != "input"):
        role = "subject"
    elif named in ("category", "time") and role != "input" and not key.pattern:
        role = "doubtful" if role == "subject" and planned else "recurring"
    role = "doubtful" if role == "subject" and {*data.inputs} <= {*labels} else role  # or no input would remain
    return KeyProfile(key, role, sizes, labels, occasions, planned, coded, alike)


def _spelling(key: Key) -> tuple[bool, bool]:
    """Whether the values look handed out, as codes or as numbers from 1 or long ones; and whether few are skipped."""
    values = key.values.drop_nulls()
    if not values.dtype.is_numeric():
        texts = values.head(500).cast(str)
        return (texts.str.contains(r"\d") & ~texts.str.contains(_RANGE)).sum() >= 0.8 * len(texts), True
    numbers = values.unique().sort().to_numpy()
    counted, long = numbers[0] in (0, 1) or numbers[0] >= 100, numbers[-1] >= 1_000 and (numbers % 5 == 0).mean() < 0.4
    return bool(counted if np.median(np.diff(numbers)) <= 2 else long), 0.5 < np.ptp(numbers) / len(numbers) < 2


def _occasions(sample: Sample, levels: Array) -> int:
    sizes = np.unique(levels, return_counts=True)[1]
    for column in sample.matrix[(sample.distinct > 1) & (sample.distinct < len(levels) / 2)]:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        values = effective_count(counts)
        by_chance = (sizes - values * (1 - (1 - 1 / values) ** sizes)).sum()  # rows that would repeat a cell
        if by_chance >= 8 and np.count_nonzero(np.diff(np.sort(levels * len(counts) + codes)) == 0) <= 0.1 * by_chance:
            return len(counts)
    return 0


def ranked_keys(keys: list[Key], data: ProbeData) -> list[KeyProfile]:
    """The keys that could mark subjects, the likeliest first."""
    found = [each for key in keys if (each := profile(key, data)).role != "input"]
    order = ["subject", "doubtful", "recurring"].index
    return sorted(found, key=lambda one: (order(one.role), -one.planned, -len(one.sizes), len(one.labels), -one.coded))


def likeliest_subjects(listed: list[KeyProfile], data: ProbeData, leaks: Collection[str]) -> KeyProfile | None:
    """The first key that matters, or a coarser one that it nests in, as sessions do in people."""
    best, classes = None, data.target is not None and data.target.classes
    for each in listed:
        if best is None:
            # A class that each subject keeps makes their key look like a leak.
            usable = each.key.column not in leaks or (classes and each.alike and len(each.sizes) >= _SOME)
            best = each if usable and each.matters(data) else None
        elif each.coded and each.role == "subject" and _SOME <= len(each.sizes) < len(best.sizes):
            rows = data.rows[first_rows(best.key.codes[data.rows])]
            nested = len(np.unique((best.key.codes * len(data.table) + each.key.codes)[data.rows])) <= 1.02 * len(rows)
            best = each if nested and each.probe(replace(data, rows=rows)).recall(each.key.codes).exceeds(0.2) else best
    return best
