"""Every fit that a search has made so far, and the running of those it still needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.training_data import TrainingData, digest, preparation_part
from foldwise.search.context import SearchContext
from foldwise.search.executor import Checkpoint
from foldwise.search.jobs import Fit, Job, fit_members, predict_paths
from foldwise.search.plan import CandidatePath, SearchPlan
from foldwise.search.space import canonical
from foldwise.splits.layout import Split

FitKey = tuple[CandidatePath, int]  # a path on the training set at this position

_SHORT_JOB = 1.0  # guessed seconds: paths are joined up to this, to share distances and bins


class FitCache:
    """Held-out outputs by path and training set. Each fit is made once, however many inner searches read it."""

    def __init__(
        self, data: TrainingData, plan: SearchPlan, sets: list[Split], development: Rows, context: SearchContext
    ) -> None:
        self.data, self.plan, self.context = data, plan, context
        self.sets = [*sets, Split(development, development[:0])]
        self.whole = len(sets)  # the position of the final model's training set
        self.fits: dict[FitKey, Fit] = {}
        self._digests = [digest(split.train, split.test, data.label, data.most_rows) for split in self.sets]
        self._seconds = cache(plan.seconds)
        self._expected = 0.0

    def guess(self, key: FitKey) -> float:
        path, position = key
        return self._seconds(path, self.data.rows_fitted(len(self.sets[position].train)))

    def expect(self, keys: Iterable[FitKey]) -> None:
        """Tell the progress bar that this is what remains."""
        remaining = sum(self.guess(key) for key in set(keys) if key not in self.fits)
        self.context.progress.expect(remaining - self._expected)
        self._expected = remaining

    def outputs(self, key: FitKey, rows: Rows) -> Array:
        """(candidates, rows[, classes]) decoded outputs, NaN where the fit failed."""
        path, position = key
        outputs = self.fits[key].get("outputs")
        if outputs is None:
            n_classes = self.data.target.n_classes
            return np.full((len(path.candidates), len(rows), *([n_classes] if n_classes > 2 else [])), np.nan)
        return outputs[:, np.searchsorted(self.sets[position].test, rows)]

    def run(self, keys: Iterable[FitKey], stop_at: float | None = None) -> None:
        """Make the fits that are missing. Those not finished by `stop_at` stay missing; the first come first."""
        missing = [key for key in dict.fromkeys(keys) if key not in self.fits and not self._recall(key)]
        jobs = self._jobs(missing, stop_at)
        order = list(jobs)
        if stop_at is None:
            order.sort(key=lambda job: -sum(map(self.guess, jobs[job])))
        if not order:
            return
        with closing(self.context.executor.run(_work, self.data, order, self._workers(missing))) as finished:
            for job, fits in finished:
                self._record(jobs[job], fits)

    def _record(self, keys: list[FitKey], fits: list[Fit | None]) -> None:
        mean_guess = np.mean([self.guess(key) for key in keys])
        for key, fit in zip(keys, fits, strict=True):
            if fit is not None:
                fit["seconds"] *= self.guess(key) / mean_guess
                if self.context.journal is not None and "error" not in fit:
                    self.context.journal.put(self._journal_key(key), fit)
                self._accept(key, fit)

    def _accept(self, key: FitKey, fit: Fit) -> None:
        self.fits[key] = fit
        unexpected = max(self.guess(key) - self._expected, 0.0)
        self.context.progress.expect(unexpected)
        self._expected += unexpected - self.guess(key)
        self.context.progress.advance(self.guess(key))

    def _journal_key(self, key: FitKey) -> str:
        return digest(key[0].key, self._digests[key[1]])

    def _recall(self, key: FitKey) -> bool:
        fit = self.context.journal.get(self._journal_key(key)) if self.context.journal is not None else None
        if fit is not None:
            self._accept(key, fit)
        return fit is not None

    def _jobs(self, keys: list[FitKey], stop_at: float | None) -> dict[Job, list[FitKey]]:
        groups: dict[object, list[list[FitKey]]] = defaultdict(lambda: [[]])
        for key in keys:
            path, position = key
            parts = groups[position, path.family, canonical(preparation_part(path.candidates[0]))]
            alone = position == self.whole or stop_at is not None
            if parts[-1] and (alone or sum(map(self.guess, [*parts[-1], key])) > _SHORT_JOB):
                parts.append([])
            parts[-1].append(key)
        rank = {key: position for position, key in enumerate(keys)}
        return {
            Job(self.sets[part[0][1]], part[0][0].family, [path.candidates for path, _ in part], stop_at): part
            for part in sorted((part for parts in groups.values() for part in parts), key=lambda part: rank[part[0]])
        }

    def _workers(self, keys: list[FitKey]) -> int:
        """How many of these jobs fit in memory at once."""
        rows = max(len(self.sets[position].train) + len(self.sets[position].test) for _, position in keys)
        matrix = 8 * rows * max(self.plan.shapes[path.family].columns for path, _ in keys)
        each = 2 * matrix + min(self.data.fit_memory, 12 * rows**2 + 2**25)
        return max(1, int(0.7 * self.data.memory - matrix) // each)


def _work(data: TrainingData, job: Job, checkpoint: Checkpoint) -> list[Fit | None]:
    work: Callable[..., list[Fit | None]] = predict_paths if len(job.split.test) else fit_members
    return work(data, job, checkpoint)
