"""Jobs: pure functions of a training set, a family and part of its grid."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from foldwise.ensemble.ensemble import Member
from foldwise.ensemble.training_data import PreparedSplit, TrainingData, family_part
from foldwise.families.base import Family, Params
from foldwise.resources import COMPILING, release_memory, resident_bytes
from foldwise.search.executor import Checkpoint
from foldwise.splits.layout import Split
from foldwise.threads import checked_by

Fit = dict[str, Any]  # what one path gave on one training set, in the form that the journal keeps

_MEASURING_SECONDS = 0.02  # between looks at the process's size


@dataclass(frozen=True, eq=False)
class Job:
    """Some of one family's paths on one split: the unit that an executor runs."""

    split: Split
    family: str
    paths: Sequence[Sequence[Params]]  # all with the same preparation
    stop_at: float | None = None  # by time.time()
    ceiling: float | None = None  # the resident size of the process at which it stops


class _PastLimit(BaseException):
    pass


def predict_paths(data: TrainingData, job: Job, checkpoint: Checkpoint) -> list[Fit | None]:
    """Each path's decoded `outputs` for the test rows, NaN for a candidate that failed; None where a limit was met."""
    return _attempt(_predict, data, job, checkpoint)


def fit_members(data: TrainingData, job: Job, checkpoint: Checkpoint) -> list[Fit | None]:
    """The `member` that each path's one candidate becomes when it is fitted for keeping."""
    return _attempt(_fit, data, job, checkpoint)


def _attempt(
    work: Callable[[Family, PreparedSplit, Job], list[Fit]], data: TrainingData, job: Job, checkpoint: Checkpoint
) -> list[Fit | None]:
    measured = 0.0

    def check() -> None:
        nonlocal measured
        checkpoint()
        now = time.time()
        if job.stop_at is not None and now > job.stop_at:
            raise _PastLimit
        if job.ceiling is not None and now > measured + _MEASURING_SECONDS:
            measured = now
            if resident_bytes() > job.ceiling:
                data.forget_prepared()
                release_memory()
                if resident_bytes() > job.ceiling:
                    raise _PastLimit

    family, warnings = data.families[job.family], list[str]()
    if job.stop_at is not None and time.time() < job.stop_at:
        for name in family.libraries:  # before the fit is timed
            import_module(name)
    start = _clock()
    try:
        check()
        with checked_by(check):
            prepared = data.prepared(job.split, family, job.paths[0][0])
        train = replace(prepared.train, checkpoint=check, warn=warnings.append)
        try:
            with np.errstate(all="ignore"):
                fits = work(family, replace(prepared, train=train), job)
        except Exception as error:
            fits = _piece_by_piece(work, data, job, checkpoint, error)
    except _PastLimit:
        return [None] * len(job.paths)
    seconds = max(_clock() - start, 1e-4) / len(fits)
    return [{"warnings": sorted(set(warnings)), **fit, "seconds": seconds} for fit in fits]


def _clock() -> float:
    """It stands still while kernels are compiled, so that one fit's time foretells another's."""
    return time.perf_counter() - COMPILING.seconds


def _piece_by_piece(
    work: Callable[[Family, PreparedSplit, Job], list[Fit]],
    data: TrainingData,
    job: Job,
    checkpoint: Checkpoint,
    error: Exception,
) -> list[Fit]:
    """After a failure, find what can be had from each path alone and then from each candidate alone."""

    def alone(path: Sequence[Params]) -> Fit:
        (fit,) = _attempt(work, data, replace(job, paths=[path]), checkpoint)
        if fit is None:
            raise _PastLimit
        return fit

    if len(job.paths) > 1:
        return [alone(path) for path in job.paths]
    failure = {"error": f"{type(error).__name__}: {error}"}
    if len(job.paths[0]) == 1:
        return [failure]
    singles = [alone([params]) for params in job.paths[0]]
    model = next((single["outputs"] for single in singles if "outputs" in single), None)
    if model is None:
        return [failure]
    blank = np.full_like(model, np.nan)
    return [{"outputs": np.concatenate([single.get("outputs", blank) for single in singles]), **failure}]


def _predict(family: Family, prepared: PreparedSplit, job: Job) -> list[Fit]:
    candidates = [family_part(params) for path in job.paths for params in path]
    target_transform, rows = prepared.target_transform, len(prepared.test_x)
    shape = (
        (len(candidates), rows, target_transform.n_classes)
        if target_transform.n_classes > 2
        else (len(candidates), rows)
    )
    outputs = np.full(shape, np.nan, np.float32 if target_transform.n_classes else np.float64)
    if prepared.train.n_classes == 1:
        outputs[:] = target_transform.decode(family, np.zeros(rows))
    else:
        for position, raw in family.predict_grid(prepared.train, prepared.test_x, candidates):
            outputs[position] = target_transform.decode(family, raw)
    ends = np.cumsum([len(path) for path in job.paths])
    return [{"outputs": part} for part in np.split(outputs, ends[:-1])]


def _fit(family: Family, prepared: PreparedSplit, job: Job) -> list[Fit]:
    return [{"member": Member.fit(job.family, family, params, prepared).to_state()} for (params,) in job.paths]
