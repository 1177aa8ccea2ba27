"""The ordinary path: one candidate, fitted and scored on one training set by scikit-learn's own code."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_validate

from foldwise.arrays import Rows
from foldwise.sklearn_api import private
from foldwise.sklearn_api.request import Cell, SearchRequest, SplitWork
from foldwise.sklearn_api.scoring import Truth
from foldwise.sklearn_api.steps import take

KEPT = {"predict_proba": "probabilities", "decision_function": "decisions"}


def fit_ordinarily(request: SearchRequest, task: SplitWork, params: dict[str, Any], **progress: Any) -> list[Cell]:
    """A cell for each of the task's tests. Those after the first reuse its fitted estimator."""
    if private.MISSING:
        return [_cross_validated(request, task, params, rows) for rows in task.tests]
    first = private.fit_and_score(
        clone(request.estimator),
        request.x,
        request.y,
        scorer=request.scoring.scorer,
        train=task.train,
        test=task.tests[0],
        parameters=params,
        fit_params=request.fit_params,
        score_params=request.score_params,
        return_train_score=request.train_scores,
        return_times=True,
        return_estimator=True,
        error_score=request.scoring.error_score,
        **progress,
    )
    model = first.pop("estimator")
    cells = [first.copy() for _ in task.tests]
    for place, (cell, rows) in enumerate(zip(cells, task.tests, strict=True)):
        if first["fit_error"] is None and (place or task.keep):
            x = private.safe_split(model, request.x, None, rows, task.train)[0]
            if task.keep:
                cell |= kept_outputs(model, x)
            if place:
                truth = Truth(take(request.y, rows), request.params_at(request.score_params, rows))
                cell["test_scores"] = request.scoring.of_model(model, x, truth)
    return cells


def _cross_validated(request: SearchRequest, task: SplitWork, params: dict[str, Any], rows: Rows) -> Cell:
    """The cell of one test, from scikit-learn's public functions alone."""
    cell: Cell = {"fit_error": None, "fit_time": 0.0, "score_time": 0.0}

    def scorer(model: Any, x: Any, y: Any) -> Any:
        cell.update(kept_outputs(model, x) if task.keep else {})
        return request.scoring.scorer(model, x, y, **{name: each[rows] for name, each in request.score_params.items()})

    model = clone(request.estimator).set_params(**clone(params, safe=False))
    options = {"cv": [(task.train, rows)], "params": request.fit_params, "error_score": "raise"}
    try:
        found = cross_validate(model, request.x, request.y, scoring=scorer, **options)
    except Exception as error:
        if request.scoring.error_score == "raise":
            raise
        return cell | {"fit_error": f"{type(error).__name__}: {error}", "test_scores": request.scoring.error_score}
    return cell | {"fit_time": found["fit_time"][0], "test_scores": found["test_score"][0]}


def kept_outputs(model: Any, x: Any) -> Cell:
    """What `nested_cv` keeps of an outer fold. Each method gets a copy of `x`, since a step may work in place."""
    kept = {KEPT[method]: getattr(model, method)(deepcopy(x)) for method in confidence_methods(model)}
    if hasattr(model, "predict"):
        predicted = np.asarray(model.predict(deepcopy(x)))
        kept["predicted"] = predicted[:, 0] if is_classifier(model) and predicted.shape[1:] == (1,) else predicted
    return kept | {"classes": getattr(model, "classes_", None)}


def confidence_methods(model: Any) -> list[str]:
    """`predict_proba` if a classifier has it, or else `decision_function`, or neither."""
    return [method for method in KEPT if hasattr(model, method)][:1] if is_classifier(model) else []
