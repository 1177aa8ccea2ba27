"""GridSearchCV and RandomizedSearchCV: scikit-learn's classes, with another way of getting the scores."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from inspect import signature
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config, model_selection
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted, indexable

from foldwise.search.executor import Cancelled
from foldwise.sklearn_api import private
from foldwise.sklearn_api.engine import Engine, blas_limit
from foldwise.sklearn_api.fast_path import names
from foldwise.sklearn_api.nesting import as_rows
from foldwise.sklearn_api.request import Cell, EvaluationPath, SearchRequest, SplitWork
from foldwise.sklearn_api.scoring import Scoring

_PARAMETERS = names(
    """estimator scoring n_jobs refit cv verbose pre_dispatch error_score return_train_score param_grid
    param_distributions n_iter random_state"""
)
_SEEDED = "np.random.seed was called and a fit draws from it; set random_state to share work"
_numpy_random: Any = np.random  # numpy's type stubs lack get_bit_generator
_Search: Any = model_selection.GridSearchCV.__base__


class _SharingSearch(_Search):
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search and refit, as scikit-learn's `fit` does. `paths` then says how each candidate was scored."""
        reason = private.fallback_reason() or self._obstacle()
        if reason is None:
            return self._fit_sharing(X, y, params)
        super().fit(X, y, **params)
        self._paths = [EvaluationPath("ordinary", reason)] * len(self.cv_results_["params"])
        return self

    def _obstacle(self) -> str | None:
        if private.has_callbacks(self) or private.has_own_loop(self):
            return "the search has callbacks or its own _run_search"
        unknown = _scikit_learn_parameters() - _PARAMETERS
        return f"the search's parameter {min(unknown)} is not known" if unknown else None

    @property
    def paths(self) -> list[EvaluationPath]:
        """How each candidate was evaluated. Not `paths_`: scikit-learn wants all searches to agree in such names."""
        check_is_fitted(self)
        return self._paths

    def _candidates(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    def _fit_sharing(self, x: Any, y: Any, params: dict[str, Any]) -> Self:
        if not get_config()["skip_parameter_validation"]:
            private.validate_params(self)
        scorer, refit_metric = private.get_scorers(self)
        x, y = indexable(x, y)
        routed = private.routed_params(self, private.index_params(x, params=params))
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        self.n_splits_ = cv.get_n_splits(x, y, **routed.splitter.split)
        scoring, fit_params = Scoring(scorer, self.error_score), dict(routed.estimator.fit)
        estimator = clone(self.estimator)
        request = SearchRequest(
            estimator, x, y, scoring, fit_params, dict(routed.scorer.score), self.return_train_score
        )
        candidates = list(self._candidates())
        cells = self._evaluate(request, candidates, list(cv.split(x, y, **routed.splitter.split)))
        results = private.format_results(self, candidates, self.n_splits_, cells)
        self.multimetric_ = isinstance(cells[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            private.check_refit(self, cells[0]["test_scores"])
            refit_metric = self.refit
        if self.refit or not self.multimetric_:
            self.best_index_ = private.select_best_index(self.refit, refit_metric, results)
            self.best_params_ = results["params"][self.best_index_]
            if not callable(self.refit):
                self.best_score_ = results[f"mean_test_{refit_metric}"][self.best_index_]
        if self.refit:
            self._refit(request)
        self.scorer_ = scoring.parts if scoring.is_multimetric else scorer
        self.cv_results_ = results
        return self

    def _evaluate(self, request: SearchRequest, candidates: list[dict[str, Any]], splits: list[Any]) -> list[Cell]:
        if len(splits) != self.n_splits_:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {self.n_splits_} splits, got {len(splits)}"
            )
        if not (candidates and splits):
            raise ValueError("No fits were performed. Was the CV iterator empty? Were there no candidates?")
        positions = range(len(candidates))
        if self.verbose:
            fits = len(splits) * len(candidates)
            print(f"Fitting {len(splits)} folds for each of {len(candidates)} candidates, totalling {fits} fits")
        tasks = [SplitWork(as_rows(train), [as_rows(test)], positions) for train, test in splits]
        engine, found = self._run_engine(request, candidates, tasks)
        self._paths = engine.paths
        if self.verbose:
            print(engine.summary())
        cells = [found[task, position][0] for position in positions for task in tasks]
        private.report_fit_failures(cells, self.error_score)
        if callable(self.scoring):
            private.insert_error_scores(cells, self.error_score)
        return cells

    def _run_engine(self, request: SearchRequest, candidates: list[Any], tasks: list[SplitWork]) -> tuple[Engine, Any]:
        """The engine and its cells.

        After `np.random.seed`, scikit-learn's serial loop gives each fit the next numbers of one stream, and only the
        same loop can repeat that. So the search starts again as that loop if it sees the stream move.
        """
        new_engine = partial(Engine, request, candidates, self.n_jobs, self.pre_dispatch, self.verbose)
        engine, is_seeded = new_engine(), _numpy_random.get_bit_generator().seed_seq is None
        if not is_seeded or effective_n_jobs(self.n_jobs) > 1 or not engine.groups:
            return engine, engine.evaluate(tasks)
        start = np.random.get_state()

        def check() -> None:
            if not all(map(np.array_equal, np.random.get_state(), start)):
                raise Cancelled

        with suppress(Cancelled):
            return engine, engine.evaluate(tasks, check)
        np.random.set_state(start)
        engine = new_engine(_SEEDED)
        return engine, engine.evaluate(tasks)

    def _refit(self, request: SearchRequest) -> None:
        self.best_estimator_ = clone(request.estimator).set_params(**clone(self.best_params_, safe=False))
        start = time.perf_counter()
        given = (request.x,) if request.y is None else (request.x, request.y)
        with blas_limit(request, self._paths[self.best_index_].name == "shared work"):
            self.best_estimator_.fit(*given, **request.fit_params)
        self.refit_time_ = time.perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


@cache
def _scikit_learn_parameters() -> set[str]:
    kinds = model_selection.GridSearchCV, model_selection.RandomizedSearchCV
    return {name for kind in kinds for name in signature(kind).parameters}


class GridSearchCV(_SharingSearch, model_selection.GridSearchCV):
    """`sklearn.model_selection.GridSearchCV`, sharing work across the grid wherever that gives the same answer.

    It has the same parameters and attributes, and `paths`: for each candidate, the `name` of the path that it took
    ("shared work", "shared steps" or "ordinary") and the `reason`.
    """

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return model_selection.ParameterGrid(self.param_grid)


class RandomizedSearchCV(_SharingSearch, model_selection.RandomizedSearchCV):
    """`sklearn.model_selection.RandomizedSearchCV`, sharing work as `foldwise.GridSearchCV` does."""

    def _candidates(self) -> Iterable[dict[str, Any]]:
        return model_selection.ParameterSampler(self.param_distributions, self.n_iter, random_state=self.random_state)
