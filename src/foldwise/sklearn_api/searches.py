"""GridSearchCV and RandomizedSearchCV: scikit-learn's classes, with another way of getting the scores."""

import math
import time
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, Self

from sklearn import model_selection
from sklearn.base import _fit_context, clone, is_classifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _insert_error_scores, _warn_or_raise_about_fit_failures
from sklearn.utils.validation import _check_method_params, check_is_fitted, indexable

from foldwise.sklearn_api.engine import Engine
from foldwise.sklearn_api.nesting import as_rows
from foldwise.sklearn_api.request import Cell, EvaluationPath, SearchRequest, SplitWork
from foldwise.sklearn_api.scoring import Scoring
from foldwise.threads import single_threaded_libraries

_SMALL_CELLS = 10**6


class _SharingSearch(BaseSearchCV):
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search and refit, as scikit-learn's `fit` does. `paths` then says how each candidate was scored."""
        customised = type(self)._run_search not in (GridSearchCV._run_search, RandomizedSearchCV._run_search)
        if not (customised or hasattr(self, "_skl_callbacks")):
            return self._fit_sharing(X, y, params)
        super().fit(X, y, **params)
        reason = "the search has callbacks or its own _run_search"
        self._paths = [EvaluationPath("ordinary", reason)] * len(self.cv_results_["params"])
        return self

    @property
    def paths(self) -> list[EvaluationPath]:
        """How each candidate was evaluated. Not `paths_`: scikit-learn wants all searches to agree in such names."""
        check_is_fitted(self)
        return self._paths

    def _candidates(self) -> Iterable[dict[str, Any]]:
        raise NotImplementedError

    @_fit_context(prefer_skip_nested_validation=False)
    def _fit_sharing(self, x: Any, y: Any, params: dict[str, Any]) -> Self:
        scorer, refit_metric = self._get_scorers()
        x, y = indexable(x, y)
        routed = self._get_routed_params_for_fit(_check_method_params(x, params=params))
        cv = model_selection.check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        self.n_splits_ = cv.get_n_splits(x, y, **routed.splitter.split)
        scoring, fit_params = Scoring(scorer, self.error_score), dict(routed.estimator.fit)
        estimator = clone(self.estimator)
        request = SearchRequest(
            estimator, x, y, scoring, fit_params, dict(routed.scorer.score), self.return_train_score
        )
        candidates = list(self._candidates())
        cells = self._evaluate(request, candidates, list(cv.split(x, y, **routed.splitter.split)))
        results = self._format_results(candidates, self.n_splits_, cells)
        self.multimetric_ = isinstance(cells[0]["test_scores"], dict)
        if callable(self.scoring) and self.multimetric_:
            self._check_refit_for_multimetric(cells[0]["test_scores"])
            refit_metric = self.refit
        if self.refit or not self.multimetric_:
            self.best_index_ = self._select_best_index(self.refit, refit_metric, results)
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
        engine = Engine(request, candidates, self.n_jobs, self.pre_dispatch, self.verbose)
        tasks = [SplitWork(as_rows(train), [as_rows(test)], positions) for train, test in splits]
        found = engine.evaluate(tasks)
        self._paths = engine.paths
        if self.verbose:
            print(engine.summary())
        cells = [found[task, position][0] for position in positions for task in tasks]
        _warn_or_raise_about_fit_failures(cells, self.error_score)
        if callable(self.scoring):
            _insert_error_scores(cells, self.error_score)
        return cells

    def _refit(self, request: SearchRequest) -> None:
        self.best_estimator_ = clone(request.estimator).set_params(**clone(self.best_params_, safe=False))
        start = time.perf_counter()
        given = (request.x,) if request.y is None else (request.x, request.y)
        # On a small table, waking BLAS's threads takes longer than the products do.
        shared = self._paths[self.best_index_].name == "shared work"
        small = shared and math.prod(getattr(request.x, "shape", [_SMALL_CELLS])) < _SMALL_CELLS
        with single_threaded_libraries() if small else nullcontext():
            self.best_estimator_.fit(*given, **request.fit_params)
        self.refit_time_ = time.perf_counter() - start
        if hasattr(self.best_estimator_, "feature_names_in_"):
            self.feature_names_in_ = self.best_estimator_.feature_names_in_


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
