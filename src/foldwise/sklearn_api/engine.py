"""Evaluating candidates on training sets, each by the quickest path that gives scikit-learn's answer.

Fast paths that release the interpreter lock run on threads. The rest runs under joblib, as it does in scikit-learn, and
so does everything if joblib's backend is a cluster.
"""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from foldwise.resources import memory_allowed
from foldwise.search.executor import Checkpoint, Threads
from foldwise.sklearn_api.fast_path import grouped
from foldwise.sklearn_api.jobs import EvaluationJob, JobResult, run_job
from foldwise.sklearn_api.ordinary import fit_ordinarily
from foldwise.sklearn_api.plan import ConfiguredEstimator, plan
from foldwise.sklearn_api.request import Cell, EvaluationPath, SearchRequest, SplitWork
from foldwise.sklearn_api.steps import FittedSteps, prepare
from foldwise.threads import single_threaded_libraries

_SHARED = EvaluationPath("shared work", "one computation on each training set serves many candidates")
_SLOWEST_LAST = ("shared work", "shared steps", "ordinary")
_SMALL_CELLS = 10**6
_FEW_CELLS, _BRIEF_SECONDS = 50_000, 0.003
Work = Callable[[SearchRequest, EvaluationJob, Checkpoint], Any]
Runner = Callable[[Work, list[EvaluationJob]], Iterable[tuple[EvaluationJob, Any]]]


class Engine:
    def __init__(
        self,
        request: SearchRequest,
        candidates: Sequence[dict[str, Any]],
        n_jobs: int | None,
        pre_dispatch: int | str = "2*n_jobs",
        verbose: int = 0,
        obstacle: str | None = None,
    ) -> None:
        """With an `obstacle`, every candidate takes the ordinary path for that reason."""
        self.request, self.candidates, self.verbose = request, candidates, verbose
        self.parallel = partial(Parallel, n_jobs=n_jobs, pre_dispatch=pre_dispatch)
        everyone = range(len(candidates))
        self.groups, self.unshared = ([], dict.fromkeys(everyone, obstacle)) if obstacle else plan(request, candidates)
        backend = type(get_active_backend()[0])
        self.on_cluster = backend.__module__ != "joblib._parallel_backends"
        self.processes = effective_n_jobs(n_jobs)
        fast = [each for group in self.groups for each in group.candidates if each.fast_path]
        kinds = grouped(fast, lambda each: (id(each.base), each.params.get("n_jobs")))
        own_threads = [first.fast_path.threads(first.estimator) for first, *_ in kinds if first.fast_path]
        self.threads = max([self.processes, *own_threads])
        self.holds_gil = any(each.fast_path and each.fast_path.holds_gil for each in fast)
        is_small = _size(request) < _FEW_CELLS
        self.brief = (
            None if is_small and all(each.fast_path and each.fast_path.may_be_brief for each in fast) else False
        )
        self.paths = [_SHARED] * len(candidates)  # for each candidate, the slowest that it took on any training set

    def evaluate(
        self, tasks: Sequence[SplitWork], check: Checkpoint | None = None
    ) -> dict[tuple[SplitWork, int], list[Cell]]:
        """For each task and each of its candidates, a cell for each of its tests.

        `check` is called during and after any work that may use random numbers, and may raise to end it.
        """
        self.check = check or _carry_on
        self.cells: dict[tuple[SplitWork, int], list[Cell]] = {}
        for position, reason in self.unshared.items():
            self._took(position, EvaluationPath("ordinary", reason))
        jobs = self._jobs(tasks)
        _keep_freed_memory()
        if self.on_cluster:
            self._run(jobs, self._on_joblib, self.processes)
        elif self.threads == 1:
            with blas_limit(self.request, all(each.fast_path for job in jobs for each in job.candidates)):
                self._run(jobs, self._here, 1)
        else:
            apart = self.holds_gil and self.processes > 1
            runner, workers = (self._on_joblib, self.processes) if apart else (self._on_threads, self.threads)
            if self._is_brief(self._remaining(jobs[:1], on_fast_path=True)):
                runner, workers = self._here, 1
            with single_threaded_libraries():  # so that results do not depend on the runner
                self._run(self._remaining(jobs, on_fast_path=True), runner, workers)
            self._run(self._remaining(jobs, on_fast_path=False), self._on_joblib, self.processes)
        self.check()
        fitted = self._fit_each(tasks)
        planned = (each for group in self.groups for each in group.candidates if each.position in fitted)
        if check and (self.unshared or not all(each.ignores_seed for each in planned)):
            check()
        return self.cells

    def summary(self) -> str:
        counts = Counter(self.paths).most_common()
        return "\n".join(
            f"{count} of {len(self.paths)} candidates: {path.name} ({path.reason})" for path, count in counts
        )

    def _is_brief(self, first: list[EvaluationJob]) -> bool:
        """Whether jobs end so soon that threads would only queue for the GIL. It may run `first` to see."""
        if self.brief is None and first:
            with single_threaded_libraries():
                start = time.thread_time()
                self._run(first, self._here, 1)
                self.brief = time.thread_time() - start < _BRIEF_SECONDS
        return bool(self.brief)

    def _jobs(self, tasks: Sequence[SplitWork]) -> list[EvaluationJob]:
        memory = min(2**31, _memory() // (3 * self.threads))
        jobs = []
        for task in tasks:
            wanted = set(task.candidates)
            for group in self.groups:
                if members := [each for each in group.candidates if each.position in wanted]:
                    jobs.append(EvaluationJob(task, group.setting, members, group.setting.pipeline is not None, memory))
        return jobs

    def _remaining(self, jobs: list[EvaluationJob], on_fast_path: bool) -> list[EvaluationJob]:
        remaining = []
        for job in jobs:
            left = [each for each in job.candidates if (job.task, each.position) not in self.cells]
            if on_fast_path:
                job = replace(job, candidates=[each for each in left if each.fast_path], fits_declined=False)
            else:
                left = [each.declined(each.reason or self.paths[each.position].reason) for each in left]
                job = replace(job, candidates=left if job.fits_declined else [])
            remaining += [job] if job.candidates else []
        return remaining

    def _run(self, jobs: list[EvaluationJob], runner: Runner, workers: int) -> None:
        for job, done in runner(run_job, _balanced(jobs, runner, workers)) if jobs else ():
            self._record(job, done)

    def _record(self, job: EvaluationJob, done: JobResult) -> None:
        self.cells |= {(job.task, position): cells for position, cells in done.cells.items()}
        for position, reason in done.declined.items():
            self._took(position, EvaluationPath("shared steps" if job.setting.pipeline else "ordinary", reason))
        for position, reason in done.failed.items():
            self._took(position, EvaluationPath("ordinary", reason))

    def _took(self, position: int, path: EvaluationPath) -> None:
        self.paths[position] = max(self.paths[position], path, key=lambda taken: _SLOWEST_LAST.index(taken.name))

    def _here(self, work: Work, jobs: list[EvaluationJob]) -> Iterable[tuple[EvaluationJob, Any]]:
        return [(job, work(self.request, job, self.check)) for job in jobs]

    def _on_threads(self, work: Work, jobs: list[EvaluationJob]) -> Iterable[tuple[EvaluationJob, Any]]:
        config = get_config()

        def configured(request: SearchRequest, job: EvaluationJob, checkpoint: Checkpoint) -> Any:
            self.check()
            with config_context(**config):
                return work(request, job, checkpoint)

        # scikit-learn swaps the warning filters as it works, and on threads can leave the wrong ones in place.
        with warnings.catch_warnings():
            return list(Threads(self.threads).run(configured, self.request, jobs))

    def _on_joblib(self, work: Work, jobs: list[EvaluationJob]) -> Iterable[tuple[EvaluationJob, Any]]:
        return zip(jobs, self.parallel()(delayed(work)(self.request, job, _carry_on) for job in jobs), strict=True)

    def _fit_each(self, tasks: Sequence[SplitWork]) -> set[int]:
        """The positions of all candidates that were left, after fitting them as scikit-learn does and in its order."""
        left = sorted(
            (position, place)
            for place, task in enumerate(tasks)
            for position in task.candidates
            if (task, position) not in self.cells
        )
        calls = (
            delayed(fit_ordinarily)(
                self.request,
                tasks[place],
                self.candidates[position],
                verbose=self.verbose,
                split_progress=(place, len(tasks)),
                candidate_progress=(position, len(self.candidates)),
            )
            for position, place in left
        )
        for (position, place), cells in zip(left, self.parallel()(calls) if left else (), strict=True):
            self.cells[tasks[place], position] = cells
        return {position for position, _ in left}


def blas_limit(request: SearchRequest, is_light: bool) -> AbstractContextManager[None]:
    """One BLAS thread for light work on a small table, where waking more takes longer than the products do."""
    return single_threaded_libraries() if is_light and _size(request) < _SMALL_CELLS else nullcontext()


def _size(request: SearchRequest) -> int:
    return math.prod(getattr(request.x, "shape", [_SMALL_CELLS]))


@cache
def _memory() -> int:
    return memory_allowed(None)


@cache
def _keep_freed_memory() -> None:
    """Spare each job the page faults of fresh arrays, which on a wide table take a third of its time.

    glibc keeps freed memory for reuse up to twice the size of the largest block, under 32 MB, that it has seen freed.
    """
    np.empty(2**25 - 2**16, np.uint8)


def _carry_on() -> None:
    pass


def _balanced(jobs: list[EvaluationJob], runner: Runner, workers: int) -> list[EvaluationJob]:
    """Divide the jobs of the last, incomplete round, so that no worker waits. Their steps are still fitted once."""
    last = jobs[len(jobs) - len(jobs) % workers :]
    parts = min(workers // math.gcd(len(last), workers), 2 * math.ceil(workers / max(len(last), 1)))
    divisible = {job: paths for job in last if len(paths := grouped(job.candidates, _path_of)) > 1}
    balanced = [job for job in jobs if job not in divisible]
    for job, prepared in runner(_try_preparing, list(divisible)) if divisible else ():
        paths = divisible[job]
        for part in range(min(parts, len(paths))):
            # Dealt back and forth, as neighbouring paths cost about the same.
            dealt = [path for place, path in enumerate(paths) if part in (place % (2 * parts), ~place % (2 * parts))]
            balanced.append(replace(job, candidates=[each for path in dealt for each in path], prepared=prepared))
    return balanced


def _path_of(candidate: ConfiguredEstimator) -> int:
    return candidate.path if candidate.fast_path else ~candidate.position


def _try_preparing(request: SearchRequest, job: EvaluationJob, checkpoint: Checkpoint) -> FittedSteps | None:
    with suppress(Exception):  # the job meets the failure again, and reports it
        return prepare(request, job.setting, job.task)
    return None
