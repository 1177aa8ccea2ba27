"""Telling repeated subjects from ordinary categories and quantities.

A subject leaves marks that a category seldom does: its rows resemble each other in many columns at once, some columns
never change within it, its rows were collected together, and there are many subjects, known by codes. Each mark
earns points. An effect on the target is only one of them, since that is just what a useful category has.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.structure.keys import FEWEST_LEVELS, LARGEST_LEVEL, Key, candidate_keys
from foldwise.structure.likeness import Likeness, evenly_filled, likeness, runs_on_across_levels
from foldwise.structure.names import Role, role, words
from foldwise.structure.sample import Sample, residuals, row_budget, shuffled, spread, target_signals
from foldwise.structure.timelines import candidate_clocks, follows_calendar
from foldwise.tables.table import Table
from foldwise.target import Target

_SUBJECT_POINTS, _DOUBTFUL_POINTS, _POINTS_AGAINST_NAME = 5, 3, 7
_NAME_POINTS = {"subject": 5, "id": 1}
_FEWEST_SUBJECTS = 5
_MOST_ROWS, _MOST_COLUMNS = 4_000, 48
_CONSTANT = 0.995


@dataclass(frozen=True)
class Marks:
    """What the data says about one key."""

    key: Key
    levels: int
    fingerprint: int  # 0 to 3: how strongly the other columns tell the levels apart
    attributes: int  # columns that never change within a level
    effect: bool  # on the target
    settles_target: bool  # the target hardly varies within a level
    collected: int  # one for rows in runs, one for equal numbers of rows
    spelling: int  # 1 for codes, -1 for a few words or for numbers that look measured
    smooth: bool  # other columns follow the key's numeric order, as they would a quantity

    @cached_property
    def role(self) -> Role:
        if self.key.partial:
            return "id"
        named, values = role(self.key.column), self.key.values
        if named == "subject" or not values.dtype.is_numeric():
            return named
        looks_measured = named == "unknown" and self.spelling < 0 and not self.collected
        return "quantity" if looks_measured or (values % 1 != 0).any() else named

    @property
    def points(self) -> int:
        many = int(np.searchsorted([10, 15, 20, 50], self.levels, side="right")) - 2
        marks = self.fingerprint + min(self.attributes, 2) + self.collected + self.effect + 2 * self.settles_target
        return many + marks + self.spelling - 3 * self.smooth + _NAME_POINTS.get(self.role, 0)

    @property
    def certain(self) -> bool:
        if self.role in ("category", "quantity", "time"):
            # Only memorising could use a category that all but fixes the target in many small sets of rows.
            return self.role == "category" and self.settles_target and self.levels >= 20 and self.fingerprint >= 2
        # A part of an identifier is no input, so keeping its rows together costs nothing.
        enough = _SUBJECT_POINTS - self.key.partial
        return self._depends and self.levels >= _FEWEST_SUBJECTS and self.points >= enough

    @property
    def doubtful(self) -> bool:
        if self.key.partial or self.role == "time" or not (self.effect or (self.fingerprint >= 2 and self.collected)):
            return False
        if self.role == "quantity":  # a subject's age or weight, in a table that does not name its subjects
            return self.fingerprint >= 2 and self.collected > 0 and self.points >= _SUBJECT_POINTS
        if self.role == "category":
            return self.fingerprint >= 2 and self.points >= _POINTS_AGAINST_NAME
        return self.points >= _DOUBTFUL_POINTS and (self.levels >= _FEWEST_SUBJECTS or self.role == "subject")

    @property
    def _depends(self) -> bool:
        return bool(self.fingerprint or self.attributes or self.effect)

    @property
    def rests_on_effect(self) -> bool:
        """Whether nothing but the way that rows were collected tells the key from a useful category."""
        return self.role != "subject" and not (self.key.partial or self.settles_target or self.fingerprint >= 2)

    @property
    def reason(self) -> str:
        """For messages."""
        if self.fingerprint or self.attributes:
            return "whose rows resemble each other"
        return "whose rows have similar targets"


@dataclass(frozen=True)
class SubjectSearch:
    table: Table
    target: Target | None
    columns: list[str]  # what may show a likeness: no identifiers, no dates
    rows: Rows  # one of each set of copies, in file order

    def best(self, candidates: list[str]) -> Marks | None:
        """The key that is certainly a subject, or failing that the most doubtful one."""
        rows = shuffled(self.rows, row_budget(len(candidates), _MOST_ROWS))
        keys = candidate_keys(self.table, Sample.of(self.table, candidates, rows), len(rows) == len(self.rows))
        found = sorted(self.marks(keys), key=_finest_first)
        found = [
            marks
            for at, marks in enumerate(found)
            if (marks.certain or marks.doubtful)
            and (marks.role == "subject" or not follows_calendar(self.table, marks.key.values))
            and not any(self._only_describes(marks, finer) for finer in found[:at])
        ]
        certain = sorted((marks for marks in found if marks.certain), key=_preference)
        if certain:
            return self._outermost(certain[0], certain[1:])
        return min(found, key=_preference, default=None)

    def marks(self, keys: list[Key]) -> list[Marks]:
        if not keys:
            return []
        columns = spread(self.columns, _MOST_COLUMNS)
        shared = Sample.of(self.table, columns, np.sort(shuffled(self.rows, _MOST_ROWS)))
        found = []
        for key in keys:
            sample = shared
            sparse = key.values.gather(shared.rows).n_unique() > len(shared.rows) / 4
            if sparse and len(shared.rows) < len(self.rows):
                sample = Sample.of(self.table, columns, self._whole_levels(key))
            if marks := self._weigh(key, sample):
                found.append(marks)
        return found

    def _whole_levels(self, key: Key) -> Rows:
        """All the rows of some levels: a sample of rows would seldom meet a small level twice."""
        values = key.values.gather(self.rows)
        some = values.gather(shuffled(np.arange(len(values)), _MOST_ROWS)).drop_nulls().unique(maintain_order=True)
        position = values.replace_strict(some, np.arange(len(some)), default=len(some)).to_numpy()
        enough = np.searchsorted(np.cumsum(np.bincount(position)[:-1]), _MOST_ROWS)
        return self.rows[position < max(enough, min(len(some), 50))][: 5 * _MOST_ROWS]

    def _weigh(self, key: Key, sample: Sample) -> Marks | None:
        values = key.values.gather(sample.rows)
        named = values.is_not_null().to_numpy()
        levels = values.drop_nulls().rank("dense").to_numpy().astype(np.intp) - 1
        sizes = np.bincount(levels)
        if len(sizes) < FEWEST_LEVELS or len(sizes) > 0.9 * len(levels) or sizes.max() > LARGEST_LEVEL * len(levels):
            return None
        # A second spelling of the key, such as a name beside a number, says nothing about it.
        others = (np.array(sample.names) != key.column) & (sample.numeric | (sample.distinct != len(sizes)))
        signals = sample.ranks[others][:, named]
        outcome = signals[:0] if self.target is None else target_signals(self.target, sample.rows[named])
        alike, on_target = likeness(signals, levels), likeness(outcome, levels)
        # "household" with a few whole numbers may be its size.
        planned = len(sizes) >= 20 or evenly_filled(sizes) or _in_runs(values.drop_nulls(), sizes)
        surely_codes = role(key.column) == "subject" and (planned or len(words(key.column)) > 1)
        ordered = values.dtype.is_numeric() and not surely_codes
        rough = alike.roughness >= 0.45 if ordered else np.ones(len(signals), bool)
        share = _beyond_target(alike, signals, outcome, levels) * rough
        constant = alike.clear(_CONSTANT) & (share > 0.5)
        fingerprint = _fingerprint(share[~constant] * (alike.surprise[~constant] >= 4))
        effect = on_target.clear(0.05) & ((on_target.roughness >= 0.45) | (not ordered) | (fingerprint > 0))
        settles = bool(effect.any() and on_target.share.mean() >= 0.9)
        if not (fingerprint or constant.any() or effect.any()) or (settles and self._relabels(len(sizes), fingerprint)):
            return None
        marked = np.vstack([signals[alike.clear(0.05)], outcome[on_target.clear(0.05)]])
        if role(key.column) != "subject" and self._stretches_of_a_series(marked, levels, sample.rows[named]):
            return None
        smooth = ordered and (alike.clear(0.1) & (alike.roughness < 0.25)).sum() > (share >= 0.1).sum()
        whole = key.values.gather(self.rows).drop_nulls()
        counts = whole.unique_counts().to_numpy()
        collected = _in_runs(whole, counts) + evenly_filled(counts)
        spelling = 1 if surely_codes else _spelling(whole.unique(maintain_order=True).head(2_000), len(counts), whole)
        return Marks(
            key, len(counts), fingerprint, int(constant.sum()), bool(effect.any()), settles, collected, spelling, smooth
        )

    @cached_property
    def _times(self) -> Array | None:
        clocks = candidate_clocks(self.table, list(self.table.columns), None)
        return clocks[0].read(self.table) if clocks else None

    def _stretches_of_a_series(self, signals: Array, levels: Array, rows: Rows) -> bool:
        """Rows of one week or promotion are alike because they are close in time, which a forward split allows for."""
        if self._times is None:
            return False
        order = np.argsort(self._times[rows], kind="stable")
        return runs_on_across_levels(signals[:, order], levels[order])

    def _relabels(self, levels: int, fingerprint: int) -> bool:
        """Whether a key that settles the target is just the target by another name."""
        assert self.target is not None
        if self.target.classes:
            return levels <= self.target.n_classes
        return not fingerprint and levels < 20

    def _only_describes(self, coarse: Marks, fine: Marks) -> bool:
        """A store's size inherits every mark of the store, and has none left with one row for each store."""
        units = None if coarse.role == "subject" or fine.role == "quantity" else self._units(coarse.key, fine.key)
        return units is not None and not units.marks([coarse.key])

    def _outermost(self, chosen: Marks, others: list[Marks]) -> Marks:
        """Sessions nest in people. A coarser key wins if it is as certain with one row for each finer level."""
        for other in sorted(others, key=_finest_first):
            if other.levels < chosen.levels and (chosen.role != "subject" or other.role == "subject"):
                units = self._units(other.key, chosen.key)
                if units is not None and any(marks.certain for marks in units.marks([other.key])):
                    chosen = other
        return chosen

    def _units(self, coarse: Key, fine: Key) -> "SubjectSearch | None":
        """The search on one row for each fine level, if those levels nest in the coarse ones."""
        pairs = pl.DataFrame({"coarse": coarse.values, "fine": fine.values})[self.rows].with_row_index()
        pairs = pairs.drop_nulls().unique(["coarse", "fine"], keep="first", maintain_order=True)
        nested = 0 < pairs.height <= 1.02 * pairs["fine"].n_unique()
        return replace(self, rows=self.rows[pairs["index"].to_numpy()]) if nested else None


def _finest_first(marks: Marks) -> tuple[int, bool, bool, int]:
    """Of keys that divide the rows alike, the one that looks most like a label comes first."""
    return -marks.levels, marks.role in ("unknown", "quantity"), marks.key.values.dtype.is_numeric(), -marks.spelling


def _preference(marks: Marks) -> tuple[bool, bool, int, bool, int]:
    return marks.role != "subject", marks.spelling < 0, -marks.points, marks.key.partial, -marks.levels


def _beyond_target(alike: Likeness, signals: Array, outcome: Array, levels: Array) -> Array:
    """The share between levels that is left once the target is allowed for, so that a leak is no fingerprint."""
    if not len(outcome) or not alike.clear(0.05).any():
        return alike.share
    left = residuals(signals, outcome)
    return np.minimum(alike.share, likeness(left, levels).share) * (left.var(axis=1) > 0.1)


def _fingerprint(shares: Array) -> int:
    strong, plain = (shares >= 0.3).sum(), (shares >= 0.15).sum()
    if strong >= 2 and strong >= min(len(shares) / 2, 6):
        return 3
    if strong >= 2 or plain >= 3 or (plain and plain >= len(shares) / 2):
        return 2
    return int((shares >= 0.05).any())


def _in_runs(values: pl.Series, counts: Array) -> int:
    changes = (values != values.shift()).sum()
    return int(changes - len(counts) < 0.25 * (len(values) - len(counts)))


def _spelling(some: pl.Series, levels: int, values: pl.Series) -> int:
    if not some.dtype.is_numeric():
        coded = some.str.contains(r"\d").sum() >= 0.8 * len(some)
        return 1 if coded else -(levels < 30)
    numbers = values.to_numpy()
    low, high = numbers.min(), numbers.max()
    counted = high - low < 2 * levels
    one_width = low >= 100 and len(f"{low:.0f}") == len(f"{high:.0f}")
    # Measurements crowd at one end or in the middle. Codes are as common at either end as between.
    middle = np.mean(np.abs((numbers - low) / (high - low) - 0.5) < 0.25)
    flat = abs(middle - 0.5) < max(0.12, 0.8 / np.sqrt(levels))
    return 1 if (counted or one_width) and flat else 0 if counted or flat else -1
