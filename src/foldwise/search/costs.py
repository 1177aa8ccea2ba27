"""What each part of a search takes in time and memory, from the sizes of its splits.

The sizes of matrices and outputs are exact. The rest are guesses, which `Budget` corrects by what it measures.
"""

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from foldwise.ensemble.training_data import TrainingData, family_part
from foldwise.search.plan import CandidatePath, SearchPlan
from foldwise.splits.layout import Layout, Split
from foldwise.splits.sets import distinct_training_sets

_MB = 2**20
_LIBRARIES = {"numba": (0.5, 100 * _MB)}  # seconds to load, and bytes once in use
SCORED_AT_ONCE = 2**20  # candidates times rows times classes, unless one candidate has more


@dataclass(frozen=True)
class Costs:
    data: TrainingData
    layout: Layout
    plan: SearchPlan

    @cached_property
    def _distinct(self) -> tuple[list[Split], list[int]]:
        groups = [self.layout.outer, *self.layout.inner, self.layout.final]
        return distinct_training_sets([split for group in groups for split in group])

    @cached_property
    def sets(self) -> list[Split]:
        """The distinct training sets, each with all the rows that it predicts. The final model's comes last."""
        return [*self._distinct[0], Split(self.layout.development, self.layout.development[:0])]

    @property
    def positions(self) -> list[int]:
        """Where in `sets` the outer splits are, then each one's inner splits, and then the final ones."""
        return self._distinct[1]

    @cached_property
    def rows_fitted(self) -> int:
        """By one path, in all the sets."""
        return sum(self.data.rows_fitted(len(split.train)) for split in self.sets)

    @cached_property
    def _width(self) -> int:
        """Of one row's output."""
        return max(self.data.target.n_classes, 1)

    @cached_property
    def _tuned_rows(self) -> list[int]:
        """How many rows each inner search scores."""
        return [sum(len(split.test) for split in splits) for splits in (*self.layout.inner, self.layout.final)]

    @cached_property
    def _reported_rows(self) -> int:
        return sum(len(split.test) for split in self.layout.outer) + len(self.layout.sealed)

    @cached_property
    def _scoring_seconds(self) -> float:
        """For one candidate, in all the inner searches."""
        per_row = 2e-8 if self._width == 1 else 1e-7 + 2.5e-8 * self._width
        return sum(1e-4 + rows * per_row for rows in self._tuned_rows)

    def scoring_seconds(self, path: CandidatePath) -> float:
        return (len(path.candidates) + 2) * self._scoring_seconds

    def choosing_seconds(self, path: CandidatePath) -> float:
        """What a scored path adds to blending, to its family's own result and, if chosen, to the sealed rows."""
        blending = sum(2e-3 + 4e-7 * min(rows, 40_000) for rows in self._tuned_rows)
        rows = self.plan.shapes[path.family].rows
        predicting = self.plan.families[path.family].prediction_cost * self.plan.seconds(path, rows) / (rows / 2)
        return 2 * self._scoring_seconds + blending + predicting * (len(self.layout.sealed) + min(rows, 2000))

    def assessing_seconds(self) -> float:
        """Scores, intervals, checks, and the charts that need no further fits."""
        by_class = self._width * (1.4e-3 + 6e-4 * len(self.layout.outer) + 4e-7 * self._reported_rows)
        by_column = min(len(self.data.features.names), 200) * (1e-3 + 8e-7 * min(self._reported_rows, 20_000))
        return 0.03 + by_class + by_column + 3e-6 * self._reported_rows + 2e-7 * len(self.data.features)

    def writing_seconds(self) -> float:
        return 3e-8 * self._reported_rows * (20 + 3 * self._width) + 3e-6 * self._width**2 + 4e-8 * self._table_cells

    @property
    def _table_cells(self) -> int:
        return len(self.data.features) * len(self.data.features.names)

    def _to_load(self, paths: Iterable[CandidatePath]) -> list[tuple[float, int]]:
        names = {name for path in paths for name in self.plan.families[path.family].libraries}
        return [cost for name, cost in _LIBRARIES.items() if name in names and name not in sys.modules]

    def loading_seconds(self, paths: Iterable[CandidatePath]) -> float:
        return sum(seconds for seconds, _ in self._to_load(paths))

    def fitting_seconds(self, paths: Sequence[CandidatePath], cores: float) -> float:
        """Wall time for all the fits of these paths."""
        sizes = Counter(self.data.rows_fitted(len(split.train)) for split in self.sets)
        fitting = sum(count * self.plan.seconds(path, rows) for path in paths for rows, count in sizes.items())
        return fitting / min(cores, len(paths) * len(self.sets) / 2)  # refits wait for the choice

    def other_seconds(self, paths: Sequence[CandidatePath]) -> float:
        """For the rest of a search of just these paths, up to the last file."""
        judging = sum(self.scoring_seconds(path) + self.choosing_seconds(path) for path in paths)
        return self.loading_seconds(paths) + judging + self.assessing_seconds() + self.writing_seconds()

    def _kept_bytes(self, path: CandidatePath, split: Split) -> int:
        """Of a fit's outputs, which stay until the search ends."""
        return len(path.candidates) * len(split.test) * (4 * self._width if self._width > 2 else 8)

    def _job_bytes(self, path: CandidatePath, split: Split) -> int:
        """What a fit needs while it runs, beside its outputs."""
        rows = self.data.rows_fitted(len(split.train))
        matrices = 8 * (rows + len(split.test)) * self.plan.shapes[path.family].columns
        candidates = [family_part(params) for params in path.candidates]
        family = self.plan.families[path.family]
        working = family.working_bytes(self.plan.shape(path, rows), candidates, len(split.test), self.data.fit_memory)
        # Raw outputs are decoded one candidate at a time, and all of them are copied once for the journal.
        return matrices + max(working + 40 * len(split.test) * self._width, self._kept_bytes(path, split))

    def choosing_bytes(self, paths: int) -> int:
        """What one inner search needs to score a path, or to blend so many."""
        cells = max(self._tuned_rows) * self._width
        return max(50 * max(cells, min(SCORED_AT_ONCE, 10 * cells)), 30 * paths * cells)

    def closing_bytes(self, families: int) -> int:
        """Held-out predictions of so many families, the assessment and the files."""
        held_out = self._reported_rows * (200 + self._width * (40 + 8 * families))
        return 40 * _MB + held_out + 200 * self._width**2 + 100 * len(self.data.features)

    def fitting_bytes(self, fits: Sequence[tuple[CandidatePath, Split]]) -> tuple[int, int]:
        """What these fits leave behind, and what the largest needs while it runs."""
        largest = dict(sorted(fits, key=lambda fit: len(fit[1].train) + len(fit[1].test)))
        lasting = sum(size for _, size in self._to_load(largest)) + sum(self._kept_bytes(*fit) for fit in fits)
        return lasting, max((self._job_bytes(*fit) for fit in largest.items()), default=0)

    def search_bytes(self, fits: Sequence[tuple[CandidatePath, Split]], paths: Collection[CandidatePath]) -> int:
        """The most that the process grows by, from now to the end, to make these fits and choose among these paths."""
        lasting, job = self.fitting_bytes(fits)
        closing = self.closing_bytes(len({path.family for path in paths}))
        return lasting + max(job, self.choosing_bytes(len(paths)), closing)
