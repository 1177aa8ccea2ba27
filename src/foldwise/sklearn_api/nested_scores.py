"""The figures of a nested cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.model_selection import GridSearchCV

from foldwise.arrays import Array, Rows
from foldwise.metrics import intervals
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.registry import METRICS
from foldwise.sklearn_api import private
from foldwise.sklearn_api.nesting import Nesting
from foldwise.sklearn_api.request import Cell, EvaluationPath
from foldwise.sklearn_api.scoring import mapping_of
from foldwise.splits.layout import Dependence
from foldwise.target import Target


@dataclass(frozen=True)
class Estimate:
    """A score with its 95% interval, in the scorer's own units and sign."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} (95% interval {self.low:.4g} to {self.high:.4g})"


@dataclass(frozen=True)
class Predictions:
    """Out-of-fold predictions, in the order of the rows. With repeated folds a row appears once in each repeat."""

    rows: Rows
    fold: Array
    predicted: Array | None
    classes: Array | None
    probabilities: Array | None  # a column for each of `classes`
    decisions: Array | None  # the decision function, where there are no probabilities


@dataclass(frozen=True, repr=False, eq=False)
class NestedScores:
    """What each outer fold chose, predicted and scored."""

    estimator: Any
    scorer: Any
    candidates: list[dict[str, Any]]
    paths: list[EvaluationPath]  # for each candidate, how it was evaluated and why
    splits: Nesting
    _y: Any
    _groups: Array | None
    _weights: Array | None
    _inner: list[list[list[Cell]]]  # by outer fold, candidate and inner split
    best_indices: list[int]
    _outer: list[Cell]

    @property
    def scores(self) -> Array:
        """The score of each outer fold."""
        return np.array([cell["test_scores"] for cell in self._outer], dtype=np.float64)

    @property
    def best_params(self) -> list[dict[str, Any]]:
        """What each outer fold's search chose."""
        return [self.candidates[best] for best in self.best_indices]

    @property
    def inner_scores(self) -> list[Array]:
        """For each outer fold, the scores (candidates, inner splits) that it chose by."""
        return [np.array([[cell["test_scores"] for cell in own] for own in fold], dtype=float) for fold in self._inner]

    @cached_property
    def failures(self) -> dict[int, str]:
        """The cause, by position, for each candidate that could not be fitted or scored on some inner split."""
        return {
            position: (cell["fit_error"] or "The score is undefined.").strip().splitlines()[-1]
            for fold in self._inner
            for position, cells in enumerate(fold)
            for cell in cells
            if cell["fit_error"] or np.isnan(cell["test_scores"])
        }

    @cached_property
    def cv_results(self) -> list[dict[str, Any]]:
        """For each outer fold, its search's results as in `GridSearchCV.cv_results_`."""
        if private.format_results is None:
            return [{"params": self.candidates, "mean_test_score": scores.mean(axis=1)} for scores in self.inner_scores]
        formatted = partial(private.format_results, GridSearchCV(self.estimator, {}), self.candidates)
        return [formatted(len(fold[0]), [cell for own in fold for cell in own]) for fold in self._inner]

    @cached_property
    def predictions(self) -> Predictions:
        tests, cells = [split.test for split in self.splits.outer], self._outer
        rows = np.concatenate(tests)
        order = np.argsort(rows, kind="stable")
        is_flat = np.ndim(self._y) == 1 and all(cell["classes"] is not None for cell in cells)
        classes = np.unique(np.asarray(self._y)) if is_flat else None

        def joined(parts: list[Any]) -> Array | None:
            is_alike = all(isinstance(part, np.ndarray) and part.shape[1:] == parts[0].shape[1:] for part in parts)
            return np.concatenate(parts)[order] if is_alike else None

        return Predictions(
            rows[order],
            np.repeat(np.arange(len(tests)), [len(test) for test in tests])[order],
            joined([cell.get("predicted") for cell in cells]),
            classes,
            joined([_for_all_classes(cell, classes) for cell in cells]),
            joined([cell.get("decisions") for cell in cells]),
        )

    @cached_property
    def estimate(self) -> Estimate:
        """The mean of `scores`, with an interval from the rows where the metric is one of ours, else from the folds."""
        mean, pooled = float(self.scores.mean()), self._pooled_estimate()
        if pooled and np.isnan(mean):  # such as R² with one row left out at a time
            return pooled
        # The rows' interval is for all folds pooled, which for R² or F1 can be another quantity than their mean.
        if pooled and abs(mean - pooled.value) <= (pooled.high - pooled.low) / 8 and pooled.low <= mean <= pooled.high:
            return Estimate(mean, pooled.low, pooled.high)
        folds = len(self._outer)
        if folds < 2:
            return Estimate(mean, np.nan, np.nan)
        # Nadeau and Bengio (2003): training sets overlap, so the folds' scores vary less than new samples' would.
        overlap = np.mean([len(split.test) / len(split.train) for split in self.splits.outer])
        margin = float(stdtrit(folds - 1, 0.975) * self.scores.std(ddof=1) * np.sqrt(1 / folds + overlap))
        return Estimate(mean, mean - margin, mean + margin)

    @cached_property
    def target(self) -> Target | None:
        """None unless `y` is one column of labels or numbers."""
        y, classes, name = np.asarray(self._y), self.predictions.classes, str(getattr(self._y, "name", None) or "y")
        if classes is None:
            is_plain = y.ndim == 1 and y.dtype.kind in "fiu"
            return Target(name, y.astype(np.float64), weights=self._weights) if is_plain else None
        mapping = mapping_of(self.scorer, classes)
        positive = mapping.positive if mapping else None
        return Target(name, np.searchsorted(classes, y), tuple(classes.tolist()), positive, self._weights)

    @cached_property
    def held_out(self) -> HeldOut | None:
        found = self.predictions
        if self.target is None or found.predicted is None or found.predicted.ndim != 1:
            return None
        predicted = found.predicted if found.classes is None else np.searchsorted(found.classes, found.predicted)
        return HeldOut(found.rows, found.fold, self.target.take(found.rows), predicted, found.probabilities)

    @property
    def ranked(self) -> HeldOut | None:
        """`held_out` for the ranking metrics, to which two classes' decision values are as good as probabilities."""
        held_out, decisions = self.held_out, self.predictions.decisions
        if held_out is None or decisions is None or decisions.ndim != 1:
            return held_out if self.predictions.probabilities is not None else None
        return replace(held_out, probabilities=np.column_stack([-decisions, decisions]))

    def _pooled_estimate(self) -> Estimate | None:
        if (mapping := mapping_of(self.scorer, self.predictions.classes)) is None:
            return None
        response = METRICS[mapping.metric].response
        held_out = self.ranked if response == "ranking" else self.held_out
        if held_out is None or (response == "probabilities" and held_out.probabilities is None):
            return None
        found = intervals.estimate(held_out, self.dependence, [METRICS[mapping.metric]]).get(mapping.metric)
        if found is None:
            return None
        low, high = sorted(map(mapping.as_scored, (found.low, found.high)))
        return Estimate(mapping.as_scored(found.value), low, high)

    @property
    def dependence(self) -> Dependence:
        codes = None if self._groups is None else np.unique(self._groups, return_inverse=True)[1]
        times = np.arange(len(self._y), dtype=np.float64) if self.splits.is_forward else None
        return Dependence(codes, times, None if codes is None else "groups", None if times is None else "row")


def _for_all_classes(cell: Cell, classes: Array | None) -> Array | None:
    """A class that a training set lacks has probability 0."""
    if classes is None or "probabilities" not in cell:
        return None
    probabilities = np.zeros((len(cell["probabilities"]), len(classes)))
    probabilities[:, np.searchsorted(classes, cell["classes"])] = cell["probabilities"]
    return probabilities
