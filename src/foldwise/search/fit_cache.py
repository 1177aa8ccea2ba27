"""Every fit that a search has made so far, and the running of those it still needs."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.training_data import TrainingData, digest, preparation_part
from foldwise.search.context import SearchContext
from foldwise.search.costs import Costs
from foldwise.search.executor import Checkpoint, Threads
from foldwise.search.jobs import Fit, Job, fit_members, predict_paths
from foldwise.search.plan import CandidatePath
from foldwise.search.space import canonical

FitKey = tuple[CandidatePath, int]  # a path on the training set at this position

_SHORT_JOB = 1.0  # guessed seconds: paths are joined up to this, to share distances and bins
_GRACE_SECONDS = 0.1  # for a late job to reach its next checkpoint


class FitCache:
    """Held-out outputs by path and training set. Each fit is made once, however many inner searches read it."""

    def __init__(self, costs: Costs, context: SearchContext) -> None:
        self.costs, self.context = costs, context
        self.data, self.plan, self.sets = costs.data, costs.plan, costs.sets
        self.whole = len(self.sets) - 1  # the position of the final model's training set
        self.too_large: set[CandidatePath] = set()  # paths that the memory had no room for
        self.fits: dict[FitKey, Fit] = {}
        self._digests = [digest(split.train, split.test, self.data.label, self.data.most_rows) for split in self.sets]
        self._seconds = cache(self.plan.seconds)
        self._expected = 0.0

    def guess(self, key: FitKey) -> float:
        path, position = key
        return self._seconds(path, self.data.rows_fitted(len(self.sets[position].train)))

    def expect(self, keys: Iterable[FitKey]) -> None:
        """Tell the progress bar that this is what remains."""
        remaining = sum(self.guess(key) for key in set(keys) if key not in self.fits)
        self.context.progress.expect(remaining - self._expected)
        self._expected = remaining

    def outputs(self, key: FitKey, rows: Rows, which: slice = slice(None)) -> Array:
        """(candidates, rows[, classes]) decoded outputs, NaN where the fit failed."""
        path, position = key
        outputs = self.fits[key].get("outputs")
        if outputs is None:
            n_classes = self.data.target.n_classes
            return np.full((len(path.candidates[which]), len(rows), *([n_classes] if n_classes > 2 else [])), np.nan)
        return outputs[which][:, np.searchsorted(self.sets[position].test, rows)]

    def run(self, keys: Iterable[FitKey], stop_at: float | None = None, cuttable: bool = True) -> None:
        """Make the fits that are missing, the first first. Any that meet `stop_at` or the memory limit stay missing."""
        missing = [key for key in dict.fromkeys(keys) if key not in self.fits and not self._recall(key)]
        if not missing:
            return
        watched = cuttable and isinstance(self.context.executor, Threads)
        jobs = self._jobs(missing, stop_at, self.context.limits.ceiling if watched else None)
        order = list(jobs)
        if stop_at is None:
            order.sort(key=lambda job: -sum(map(self.guess, jobs[job])))
        until = None if stop_at is None else stop_at + _GRACE_SECONDS
        with closing(self.context.executor.run(_work, self.data, order, self._workers(missing), until)) as finished:
            for job, fits in finished:
                self._record(jobs[job], fits)
                if None in fits and time.time() < (stop_at or math.inf):
                    self.too_large.update(path for path, _ in jobs[job])

    def free_memory(self, wanted: float) -> float:
        """This search's share of the bytes that are left, after letting go of prepared splits if more are wanted."""
        limits, share = self.context.limits, self.context.share
        if limits.free_memory() * share < wanted:
            self.data.forget_prepared()
        return limits.free_memory(wanted / share) * share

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

    def _jobs(self, keys: list[FitKey], stop_at: float | None, ceiling: float | None) -> dict[Job, list[FitKey]]:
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
            Job(self.sets[part[0][1]], part[0][0].family, [path.candidates for path, _ in part], stop_at, ceiling): part
            for part in sorted((part for parts in groups.values() for part in parts), key=lambda part: rank[part[0]])
        }

    def _workers(self, keys: list[FitKey]) -> int:
        """How many of these jobs fit in memory at once."""
        if self.context.executor.workers == 1:
            return 1
        fits = [(path, self.sets[position]) for path, position in keys]
        lasting, each = self.costs.fitting_bytes(fits)
        room = self.free_memory(lasting + each * self.context.executor.workers) - lasting - self.data.kept_memory
        return int(max(1, min(room / each, self.context.executor.workers)))


def _work(data: TrainingData, job: Job, checkpoint: Checkpoint) -> list[Fit | None]:
    work: Callable[..., list[Fit | None]] = predict_paths if len(job.split.test) else fit_members
    return work(data, job, checkpoint)
