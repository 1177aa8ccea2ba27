"""Searching a table for the column that marks repeated subjects."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.keys import FEWEST_LEVELS, LARGEST_LEVEL, Key, candidate_keys
from foldwise.dependence.likeness import evenly_filled, runs_on_across_levels
from foldwise.dependence.marks import Marks, in_runs, is_followed, is_scattered, spelling_of
from foldwise.dependence.sample import Sample, row_budget, shuffled, spread, target_signals
from foldwise.dependence.ties import Ties
from foldwise.dependence.timelines import candidate_clocks, follows_calendar
from foldwise.tables.names import role, says_code, words
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_ROWS, _MOST_COLUMNS = 4_000, 48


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
        planned = evenly_filled(sizes) or bool(in_runs(values.drop_nulls(), sizes))
        fractional = values.dtype.is_float() and not sample.whole[np.array(sample.names) == key.column].all()
        if fractional and not planned and len(sample.rows) == len(self.rows) and role(key.column) != "subject":
            return None  # a measurement whose values meet by chance
        # "household" with a few whole numbers may be its size.
        surely_codes = role(key.column) == "subject" and (planned or len(sizes) >= 20 or says_code(key.column))
        followed = is_followed(sample, named, levels)
        labels = surely_codes or followed or "id" in words(key.column)
        # A second spelling of the key, such as a name beside a number, says nothing about it.
        others = (np.array(sample.names) != key.column) & (sample.numeric | (sample.distinct != len(sizes)))
        signals = sample.ranks[others][:, named]
        outcome = signals[:0] if self.target is None else target_signals(self.target, sample.rows[named])
        # Labels are often handed out treatment by treatment, so other columns may follow them as they would a quantity.
        ties = Ties.of(signals, outcome, levels, ordered=values.dtype.is_numeric() and not labels)
        effect = ties.effect or ((labels or planned) and ties.effect_beside_columns)
        if not (ties.fingerprint or ties.attributes or effect):
            return None
        if ties.settles_target and self._relabels(len(sizes), ties.fingerprint > 0 or labels):
            return None
        one_series = role(key.column) != "subject" and not followed
        if one_series and self._stretches_of_a_series(ties.marked, levels, sample.rows[named]):
            return None
        whole = key.values.gather(self.rows).drop_nulls()
        counts, distinct = whole.unique_counts().to_numpy(), whole.unique(maintain_order=True).head(2_000)
        spelling = 1 if surely_codes else spelling_of(distinct, len(counts), whole)
        return Marks(
            key,
            levels=len(counts),
            fingerprint=ties.fingerprint,
            attributes=ties.attributes,
            effect=effect,
            settles_target=ties.settles_target,
            collected=in_runs(whole, counts) + evenly_filled(counts),
            spelling=spelling,
            scattered=is_scattered(distinct, spelling),
            followed=followed,
            smooth=ties.smooth,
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

    def _relabels(self, levels: int, like_subjects: bool) -> bool:
        """Whether a key that settles the target is just the target by another name."""
        assert self.target is not None
        if self.target.classes:
            return levels <= self.target.n_classes
        return not like_subjects and levels < 20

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
