"""A scikit-learn scorer as a metric. It is called on a stand-in estimator that gives back our predictions."""

import threading
import warnings
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.metrics.base import Metric
from foldwise.target import Target

_FILTERING_WARNINGS = threading.Lock()  # the filters belong to the whole process


class ScorerMetric(Metric):
    """A loss such as `neg_mean_squared_error` is reported as the positive number, with lower better."""

    def __init__(self, scorer: Any, target: Target, name: str | None = None) -> None:
        function = getattr(scorer, "_score_func", scorer)
        self.scorer = scorer
        self.name = name or getattr(function, "__name__", "scorer").strip("<>")
        self.higher_is_better = getattr(scorer, "_sign", 1) > 0
        self.response = "labels" if target.classes else "quantities"
        # Scorers such as "f1" take 1 for the positive label unless they are told another.
        takes_positive = "pos_label" in signature(function).parameters and "pos_label" not in getattr(
            scorer, "_kwargs", {}
        )
        self._as_flags = takes_positive and target.positive is not None
        try:
            self._perfect = self._try_on_flawless(target)
        except Exception as error:
            raise InputError(
                f"The scorer {self.name!r} cannot score {target.name!r}: {error}. A metric is a name, or a scorer "
                "from sklearn.metrics.make_scorer that needs only the actual and the predicted values."
            ) from error

    @property
    def perfect(self) -> float:
        return self._perfect

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        def score(each: Array) -> float:
            try:
                return self._score(target, self._stand_in(target, each))
            except ValueError:  # as scikit-learn's metrics refuse what they are undefined for
                return np.nan

        return np.array([score(each) for each in outputs])

    def _try_on_flawless(self, target: Target) -> float:
        """The perfect score. Whether the scorer asks for probabilities on the way settles `response`."""
        stand_in = self._stand_in(target, np.eye(target.n_classes)[target.values] if target.classes else target.values)
        perfect = self._score(target, stand_in)
        if getattr(stand_in, "gave_probabilities", False):
            self.response = "probabilities"
        return perfect

    def _labels(self, target: Target) -> Array:
        return (np.arange(2) == target.positive).astype(int) if self._as_flags else np.array(target.classes)

    def _stand_in(self, target: Target, outputs: Array) -> BaseEstimator:
        return _StandInClassifier(outputs, self._labels(target)) if target.classes else _StandInRegressor(outputs)

    def _score(self, target: Target, stand_in: BaseEstimator) -> float:
        actual = self._labels(target)[target.values] if target.classes else target.values
        weighting = {} if target.weights is None else {"sample_weight": target.weights}
        with _FILTERING_WARNINGS, warnings.catch_warnings(action="ignore"):
            return self.sign * float(self.scorer(stand_in, None, actual, **weighting))


class _StandInRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, outputs: Array) -> None:
        self.outputs = outputs

    def predict(self, x: None) -> Array:
        return self.outputs.copy()


class _StandInClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, outputs: Array, labels: Array) -> None:
        self.outputs, self.labels = outputs, labels
        self.classes_, self.gave_probabilities = np.sort(labels), False

    def predict(self, x: None) -> Array:
        return self.labels[self.outputs if self.outputs.ndim == 1 else self.outputs.argmax(axis=1)]

    def predict_proba(self, x: None) -> Array:
        self.gave_probabilities = True
        return self.outputs[:, np.argsort(self.labels)]
