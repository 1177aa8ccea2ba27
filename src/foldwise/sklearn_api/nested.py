"""Nested cross-validation of a scikit-learn estimator and its grid."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import indexable

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families.estimator.family import weight_parameter
from foldwise.sklearn_api import private
from foldwise.sklearn_api.engine import Engine
from foldwise.sklearn_api.nested_result import NestedResult
from foldwise.sklearn_api.nesting import nest
from foldwise.sklearn_api.request import Cell, SearchRequest, SplitWork
from foldwise.sklearn_api.scoring import Scoring
from foldwise.splits.layout import Split
from foldwise.splits.sets import distinct_training_sets


def nested_cv(
    estimator: Any,
    param_grid: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    inner_cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    error_score: float | str = np.nan,
    n_jobs: int | None = -1,
    verbose: int = 0,
) -> NestedResult:
    """Score the whole procedure "search `param_grid`, then refit the best" on rows that the search never saw.

    `cv` and `inner_cv` take a number or a splitter. By default, where the outer folds partition the rows, the inner
    folds are the other outer folds. `groups` reach the splits, and `sample_weight` the last step's fit and the scorer,
    at both levels. `params` are further fit parameters, such as `{"step__name": value}`.
    """
    if isinstance(scoring, list | tuple | set | dict):
        raise InputError("nested_cv tunes by one score. Give `scoring` one name or one scorer.")
    candidates = list(ParameterGrid(param_grid))
    if not candidates:
        raise InputError("param_grid has no candidates. Give {} to score the estimator as it is.")
    groups = None if groups is None else np.asarray(groups)
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    X, y, groups, weights = indexable(X, y, groups, weights)
    nesting = nest(cv, inner_cv, X, y, groups, is_classifier(estimator), X.shape[0] if hasattr(X, "shape") else len(X))
    with config_context(enable_metadata_routing=False):
        request = _request(estimator, X, y, Scoring(check_scoring(estimator, scoring), error_score), weights, params)
        engine = Engine(request, candidates, n_jobs, verbose=verbose, obstacle=private.fallback_reason())
        inner = _search(engine, nesting.inner)
        best = [_best(cells, fold) for fold, cells in enumerate(inner)]
        outer = _refit(engine, nesting.outer, best)
    if verbose:
        print(engine.summary())
    scorer, paths = request.scoring.scorer, engine.paths
    return NestedResult(request.estimator, scorer, candidates, paths, nesting, y, groups, weights, inner, best, outer)


def _request(
    estimator: Any, x: Any, y: Any, scoring: Scoring, weights: Array | None, params: dict[str, Any] | None
) -> SearchRequest:
    fit_params, score_params = dict(params or {}), {}
    if weights is not None:
        if name := weight_parameter(estimator):
            fit_params[name] = weights
        else:
            warnings.warn("The estimator takes no sample_weight, so only scores are weighted.", stacklevel=3)
        if scoring.takes_weights:
            score_params["sample_weight"] = weights
        else:
            warnings.warn("The scorer takes no sample_weight, so scores are not weighted.", stacklevel=3)
    return SearchRequest(clone(estimator), x, y, scoring, fit_params, score_params)


def _search(engine: Engine, inner: Sequence[Sequence[Split]]) -> list[list[list[Cell]]]:
    """Cells by outer fold, candidate and inner split. Each distinct training set is fitted once."""
    splits, everyone = [split for fold in inner for split in fold], range(len(engine.candidates))
    distinct, owners = distinct_training_sets(splits)
    tests: list[list[Array]] = [[] for _ in distinct]
    places = []
    for split, owner in zip(splits, owners, strict=True):
        places.append((owner, len(tests[owner])))
        tests[owner].append(split.test)
    tasks = [SplitWork(each.train, own, everyone) for each, own in zip(distinct, tests, strict=True)]
    found = engine.evaluate(tasks)
    fits = [cells[0] for cells in found.values()]
    if private.report_fit_failures:
        private.report_fit_failures(fits, engine.request.scoring.error_score)
    elif errors := [fit["fit_error"] for fit in fits if fit["fit_error"]]:
        warnings.warn(f"{len(errors)} fits failed, the first with {errors[0]}", FitFailedWarning, stacklevel=3)
    ends = np.cumsum([len(fold) for fold in inner])
    by_fold = [places[end - len(fold) : end] for fold, end in zip(inner, ends, strict=True)]
    return [[[found[tasks[owner], each][test] for owner, test in own] for each in everyone] for own in by_fold]


def _best(cells: list[list[Cell]], fold: int) -> int:
    """The first of the best, as in GridSearchCV."""
    if any(isinstance(own[0]["test_scores"], dict) for own in cells):
        raise InputError("nested_cv tunes by one score, but the scorer returns several. Make it return a number.")
    means = np.mean([[cell["test_scores"] for cell in own] for own in cells], axis=1)
    if np.isnan(means).all():
        raise InputError(
            f"No candidate could be scored on all the inner splits of outer fold {fold + 1}; the warnings say why. "
            "Use fewer folds, stratified folds or another score."
        )
    return int(np.nanargmax(means))


def _refit(engine: Engine, outer: Sequence[Split], best: Sequence[int]) -> list[Cell]:
    tasks = [
        SplitWork(split.train, [split.test], [chosen], keep=True) for split, chosen in zip(outer, best, strict=True)
    ]
    found = engine.evaluate(tasks)
    cells = [found[task, chosen][0] for task, chosen in zip(tasks, best, strict=True)]
    for fold, cell in enumerate(cells, 1):
        if cell["fit_error"]:
            raise InputError(f"The best candidate of outer fold {fold} could not be refitted:\n{cell['fit_error']}")
    return cells
