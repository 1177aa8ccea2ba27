"""Fitting the earlier steps of a pipeline on one training set, once for all candidates."""

import time
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # documented, despite its name

from foldwise.arrays import Rows
from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import Declined
from foldwise.sklearn_api.plan import StepSetting
from foldwise.sklearn_api.request import SearchRequest, SplitWork
from foldwise.sklearn_api.scaling import standardised


@dataclass(frozen=True)
class FittedSteps:
    steps: dict[str, Any]  # fitted; kept only for a scorer that is given the whole pipeline
    x: Any  # what the last step is fitted on
    y: Any
    scored: list[tuple[Rows, Any]]  # each set of rows to score, with its input; the training rows last, if wanted
    seconds: float


def prepare(request: SearchRequest, setting: StepSetting, task: SplitWork) -> FittedSteps:
    """The last step's inputs. Those to score stay untransformed if the scorer is to be given the whole pipeline."""
    start = time.perf_counter()

    def inputs(rows: Rows) -> Any:
        if setting.pairwise:
            return private.safe_split(setting.pipeline, request.x, None, rows, task.train)[0]
        return take(request.x, rows)

    given, y = inputs(task.train), take(request.y, task.train)
    x, steps, needs_model = given, {}, request.scoring.needs_model
    for name, step in setting.pipeline.steps[:-1] if setting.pipeline else ():
        if step is None or step == "passthrough":
            continue
        routed = {call: request.params_at(each, task.train) for call, each in setting.step_params.get(name, {}).items()}
        quick = None if needs_model or any(routed.values()) else standardised(step, x)
        # For training scores or several scorers, scikit-learn sends the same rows through the steps again.
        before = None if quick or not (request.train_scores or request.scoring.is_multimetric) else joblib.hash(given)
        steps[name], x = quick or _fit_transform(step, x, y, routed)
        if before and before != joblib.hash(given):
            raise Declined(f"the step {name} changes its input in place")
    scored = [(rows, inputs(rows)) for rows in [*task.tests] + [task.train] * request.train_scores]
    for step in () if needs_model else steps.values():
        # Each set apart, as scikit-learn does it: a step may look at the whole batch.
        scored = [(rows, step.transform(each)) for rows, each in scored]
    return FittedSteps(steps if needs_model else {}, x, y, scored, time.perf_counter() - start)


def _fit_transform(unfitted: Any, x: Any, y: Any, params: dict[str, dict[str, Any]]) -> tuple[Any, Any]:
    step = clone(unfitted)
    if hasattr(step, "fit_transform"):
        return step, step.fit_transform(x, y, **params.get("fit_transform", {}))
    return step, step.fit(x, y, **params.get("fit", {})).transform(x, **params.get("transform", {}))


def take(values: Any, rows: Rows) -> Any:
    if type(values) is np.ndarray:
        return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
    return None if values is None else _safe_indexing(values, rows)


def stacked(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    library = type(parts[0]).__module__.partition(".")[0]
    return import_module(library).concat(parts) if library in ("pandas", "polars") else np.concatenate(parts)
