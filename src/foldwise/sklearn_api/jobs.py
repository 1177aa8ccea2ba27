"""One job: one training set, one setting of the earlier steps, and any number of candidates for the last."""

import time
import warnings
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning

from foldwise.arrays import Array, Rows
from foldwise.search.executor import Checkpoint
from foldwise.sklearn_api.fast_path import Answer, CandidatePath, Declined, FastPathData, grouped
from foldwise.sklearn_api.ordinary import KEPT, confidence_methods, kept_outputs
from foldwise.sklearn_api.plan import ConfiguredEstimator, StepSetting, reason_for
from foldwise.sklearn_api.request import Cell, SearchRequest, SplitWork
from foldwise.sklearn_api.scoring import Truth
from foldwise.sklearn_api.steps import FittedSteps, prepare, stacked, take

_CELLS_SCORED_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class EvaluationJob:
    task: SplitWork
    setting: StepSetting
    candidates: list[ConfiguredEstimator]
    fits_declined: bool  # whether it fits the candidates that no fast path takes, or leaves them to other jobs
    memory: int
    prepared: FittedSteps | None = None  # given when several jobs share it


@dataclass
class JobResult:
    """What one job found, by the candidate's position. A candidate with no cells is still to be evaluated."""

    cells: dict[int, list[Cell]] = field(default_factory=dict)  # one for each of the task's tests
    declined: dict[int, str] = field(default_factory=dict)
    failed: dict[int, str] = field(default_factory=dict)


def run_job(request: SearchRequest, job: EvaluationJob, checkpoint: Checkpoint) -> JobResult:
    done = JobResult(declined={each.position: each.reason for each in job.candidates if not each.fast_path})
    try:
        prepared = job.prepared or prepare(request, job.setting, job.task)
    except Exception as error:
        return JobResult(failed={candidate.position: reason_for(error) for candidate in job.candidates})
    for alike in grouped((each for each in job.candidates if each.fast_path), lambda each: type(each.base).__name__):
        try:
            _share_work(request, job, prepared, alike, checkpoint, done)
        except Exception as error:
            done.declined |= {each.position: reason_for(error) for each in alike if each.position not in done.cells}
    for candidate in job.candidates:
        if job.fits_declined and candidate.position in done.declined:
            try:
                done.cells[candidate.position] = _fit_last_step(request, job, prepared, candidate)
            except Exception as error:
                done.failed[candidate.position] = reason_for(error)
    return done


def _cells(
    request: SearchRequest, job: EvaluationJob, scores: Sequence[Any], fit_time: float, score_time: float
) -> list[Cell]:
    common = {"fit_error": None, "fit_time": fit_time, "score_time": score_time}
    if request.train_scores:
        common["train_scores"] = scores[-1]
    return [common | {"test_scores": score} for score in scores[: len(job.task.tests)]]


def _fit_last_step(
    request: SearchRequest, job: EvaluationJob, prepared: FittedSteps, candidate: ConfiguredEstimator
) -> list[Cell]:
    start = time.perf_counter()
    model = candidate.fresh()
    if candidate.ignores_seed:
        model.random_state = 0  # spares numpy's global stream, which a search may be watching
    # Copies, because an estimator may overwrite its input.
    given = (deepcopy(prepared.x),) if prepared.y is None else (deepcopy(prepared.x), deepcopy(prepared.y))
    model.fit(*given, **request.params_at(job.setting.fit_params, job.task.train))
    fitted, score_params = time.perf_counter(), job.setting.score_params
    if job.setting.pipeline and request.scoring.needs_model:
        last, model, score_params = model, copy(job.setting.pipeline), request.score_params
        model.steps = list((dict(model.steps) | prepared.steps | {model.steps[-1][0]: last}).items())
    scores = [
        request.scoring.of_model(
            model, deepcopy(x), Truth(take(request.y, rows), request.params_at(score_params, rows))
        )
        for rows, x in prepared.scored
    ]
    fit_time = fitted - start + prepared.seconds / len(job.candidates)
    cells = _cells(request, job, scores, fit_time, time.perf_counter() - fitted)
    if job.task.keep:
        return [cell | kept_outputs(model, x) for cell, (_, x) in zip(cells, prepared.scored, strict=False)]
    return cells


def _share_work(
    request: SearchRequest,
    job: EvaluationJob,
    prepared: FittedSteps,
    candidates: list[ConfiguredEstimator],
    checkpoint: Checkpoint,
    done: JobResult,
) -> None:
    """Evaluate candidates of one class on its fast path."""
    start, first = time.perf_counter(), candidates[0].estimator
    data, values = _fast_path_data(request, job, prepared, candidates[0], checkpoint)
    truths = [_truth(request, job.setting, rows, data.classes, values) for rows, _ in prepared.scored]
    scored: list[tuple[int, Any]] = []
    kept: dict[int, list[Cell]] = {}
    score_time = 0.0
    for positions, answers in _collected(data, candidates, done):
        began = time.perf_counter()
        parts = [{method: outputs[:, rows] for method, outputs in answers.items()} for rows in data.batches]
        scores = [request.scoring.of_answers(first, part, truth) for part, truth in zip(parts, truths, strict=True)]
        scored += zip(positions, zip(*scores, strict=True), strict=True)
        for place, position in enumerate(positions if job.task.keep else ()):
            kept[position] = [_kept_answer(part, place, data.classes, first) for part in parts]
        score_time += time.perf_counter() - began
    fit_time = (time.perf_counter() - start - score_time) / len(candidates) + prepared.seconds / len(job.candidates)
    for position, own_scores in scored:
        done.cells[position] = _cells(request, job, own_scores, fit_time, score_time / len(candidates))
    for position, outputs in kept.items():
        done.cells[position] = [cell | own for cell, own in zip(done.cells[position], outputs, strict=False)]


def _collected(
    data: FastPathData, candidates: list[ConfiguredEstimator], done: JobResult
) -> Iterator[tuple[list[int], Answer]]:
    """Positions and their stacked answers, as many at a time as take little memory. Declined ones go into `done`."""
    assert candidates[0].fast_path
    paths: dict[int, CandidatePath] = {}
    for each in candidates:
        paths.setdefault(each.path, {})[each.position] = each.estimator
    positions: list[int] = []
    parts: list[Answer] = []

    def joined() -> Answer:
        return {method: np.concatenate([part[method] for part in parts]) for method in data.methods}

    for own, answers in candidates[0].fast_path.answers(data, list(paths.values())):
        if isinstance(answers, str):
            done.declined |= dict.fromkeys(own, answers)
        elif own:
            positions += own
            parts.append(answers)
            if len(positions) * sum(outputs[0].size for outputs in answers.values()) > _CELLS_SCORED_AT_ONCE:
                yield positions, joined()
                positions, parts = [], []
    if positions:
        yield positions, joined()


def _kept_answer(answers: Answer, place: int, classes: Array | None, estimator: Any) -> Cell:
    predicted = answers["predict"][place] if classes is None else classes[answers["predict"][place]]
    confidence = {KEPT[method]: answers[method][place] for method in confidence_methods(estimator)}
    return {"predicted": predicted, "classes": classes} | confidence


def _fast_path_data(
    request: SearchRequest,
    job: EvaluationJob,
    prepared: FittedSteps,
    candidate: ConfiguredEstimator,
    checkpoint: Checkpoint,
) -> tuple[FastPathData, Array]:
    """The fast path's data; and every row's quantity, or position among the training set's classes (else -1)."""
    train, estimator = job.task.train, candidate.estimator
    if is_classifier(estimator):
        classes, codes = request.labels
        present = np.bincount(codes[train], minlength=len(classes)) > 0
        if present.sum() < 2:
            raise Declined("a training set has one class")
        classes, values = classes[present], np.where(present, np.cumsum(present) - 1, -1)[codes]
    else:
        classes, values = None, request.quantities
        if values.ndim > 1 and not (candidate.fast_path and candidate.fast_path.several_targets):
            raise Declined("there are several targets")
    methods = request.scoring.methods(estimator)
    if job.task.keep:
        methods |= {"predict", *confidence_methods(estimator)}
    weights = _weights(request.params_at(job.setting.fit_params, train), len(train))
    asked = stacked([x for _, x in prepared.scored])
    batches = [slice(*ends) for ends in pairwise(accumulate((len(rows) for rows, _ in prepared.scored), initial=0))]
    y = values[train]
    return FastPathData(prepared.x, y, classes, weights, asked, batches, methods, checkpoint, _warn, job.memory), values


def _weights(fit_params: dict[str, Any], rows: int) -> Array | None:
    if others := fit_params.keys() - {"sample_weight"}:
        raise Declined(f"the fit parameter {min(others)} is not accelerated")
    if fit_params.get("sample_weight") is None:
        return None
    weights = np.asarray(fit_params["sample_weight"], dtype=np.float64)
    if weights.shape != (rows,) or weights.min() < 0 or not 0 < weights.sum() < np.inf:
        raise Declined("sample_weight is not one number, 0 or more, for each row")
    return weights


def _truth(request: SearchRequest, setting: StepSetting, rows: Rows, classes: Array | None, values: Array) -> Truth:
    own = values[rows]
    is_plain = own.ndim == 1 and len(own) > 1 and (classes is None or own.min() >= 0)
    params = request.params_at(setting.score_params, rows)
    return Truth(take(request.y, rows), params, classes, own if is_plain else None)


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
