"""Every fit that a search has made so far, and the running of those it still needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cache

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.search.executor import Checkpoint
from foldwise.search.grids import canonical
from foldwise.search.jobs import Fit, Job, fit_members, predict_paths
from foldwise.search.plan import Path, Plan
from foldwise.search.problem import Problem, digest, preparation_part
from foldwise.search.session import Session
from foldwise.splits.layout import Split

Need = tuple[Path, int]  # a path on the training set at this position

_SHORT_JOB = 1.0  # guessed seconds: paths are joined up to this, to share distances and bins


class Board:
    def __init__(self, problem: Problem, plan: Plan, sets: list[Split], development: Rows, session: Session) -> None:
        self.problem, self.plan, self.session = problem, plan, session
        self.sets = [*sets, Split(development, development[:0])]
        self.whole = len(sets)  # the position of the final model's training set
        self.fits: dict[Need, Fit] = {}
        self._digests = [digest(split.train, split.test, problem.label, problem.most_rows) for split in self.sets]
        self._seconds = cache(plan.seconds)
        self._expected = 0.0

    def guess(self, need: Need) -> float:
        path, position = need
        return self._seconds(path, self.problem.rows_fitted(len(self.sets[position].train)))

    def expect(self, needs: Iterable[Need]) -> None:
        """Tell the progress bar that this is what remains."""
        remaining = sum(self.guess(need) for need in set(needs) if need not in self.fits)
        self.session.progress.expect(remaining - self._expected)
        self._expected = remaining

    def outputs(self, need: Need, rows: Rows) -> Array:
        """(candidates, rows[, classes]) decoded outputs, NaN where the fit failed."""
        path, position = need
        outputs = self.fits[need].get("outputs")
        if outputs is None:
            n_classes = self.problem.target.n_classes
            return np.full((len(path.candidates), len(rows), *([n_classes] if n_classes > 2 else [])), np.nan)
        return outputs[:, np.searchsorted(self.sets[position].test, rows)]

    def run(self, needs: Iterable[Need], stop_at: float | None = None) -> None:
        """Make the fits that are missing. Those not finished by `stop_at` stay missing; the first come first."""
        missing = [need for need in dict.fromkeys(needs) if need not in self.fits and not self._recall(need)]
        jobs = self._jobs(missing, stop_at)
        order = list(jobs)
        if stop_at is None:
            order.sort(key=lambda job: -sum(map(self.guess, jobs[job])))
        if not order:
            return
        with closing(self.session.executor.run(_work, self.problem, order, self._workers(missing))) as finished:
            for job, fits in finished:
                self._record(jobs[job], fits)

    def _record(self, needs: list[Need], fits: list[Fit | None]) -> None:
        mean_guess = np.mean([self.guess(need) for need in needs])
        for need, fit in zip(needs, fits, strict=True):
            if fit is not None:
                fit["seconds"] *= self.guess(need) / mean_guess
                if self.session.journal is not None and "error" not in fit:
                    self.session.journal.put(self._key(need), fit)
                self._accept(need, fit)

    def _accept(self, need: Need, fit: Fit) -> None:
        self.fits[need] = fit
        unexpected = max(self.guess(need) - self._expected, 0.0)
        self.session.progress.expect(unexpected)
        self._expected += unexpected - self.guess(need)
        self.session.progress.advance(self.guess(need))

    def _key(self, need: Need) -> str:
        return digest(need[0].key, self._digests[need[1]])

    def _recall(self, need: Need) -> bool:
        fit = self.session.journal.get(self._key(need)) if self.session.journal is not None else None
        if fit is not None:
            self._accept(need, fit)
        return fit is not None

    def _jobs(self, needs: list[Need], stop_at: float | None) -> dict[Job, list[Need]]:
        groups: dict[object, list[list[Need]]] = defaultdict(lambda: [[]])
        for need in needs:
            path, position = need
            parts = groups[position, path.family, canonical(preparation_part(path.candidates[0]))]
            alone = position == self.whole or stop_at is not None
            if parts[-1] and (alone or sum(map(self.guess, [*parts[-1], need])) > _SHORT_JOB):
                parts.append([])
            parts[-1].append(need)
        rank = {need: position for position, need in enumerate(needs)}
        return {
            Job(self.sets[part[0][1]], part[0][0].family, [path.candidates for path, _ in part], stop_at): part
            for part in sorted((part for parts in groups.values() for part in parts), key=lambda part: rank[part[0]])
        }

    def _workers(self, needs: list[Need]) -> int:
        """How many of these jobs fit in memory at once."""
        rows = max(len(self.sets[position].train) + len(self.sets[position].test) for _, position in needs)
        matrix = 8 * rows * max(self.plan.shapes[path.family].columns for path, _ in needs)
        each = 2 * matrix + min(self.problem.fit_memory, 12 * rows**2 + 2**25)
        return max(1, int(0.7 * self.problem.memory - matrix) // each)


def _work(problem: Problem, job: Job, checkpoint: Checkpoint) -> list[Fit | None]:
    work: Callable[..., list[Fit | None]] = predict_paths if len(job.split.test) else fit_members
    return work(problem, job, checkpoint)
