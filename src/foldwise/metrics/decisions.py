"""Metrics of predicted labels, for many candidates at once."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.target import Target


def row_weights(target: Target) -> Array:
    return np.ones(len(target.values)) if target.weights is None else np.asarray(target.weights, float)


@dataclass(frozen=True)
class Tally:
    """Weights by class, as (candidates, classes)."""

    right: Array
    predicted: Array
    actual: Array

    @classmethod
    def of(cls, target: Target, codes: Array) -> "Tally":
        weights, shape = row_weights(target), (len(codes), target.n_classes)
        cells = (codes + np.arange(len(codes))[:, None] * target.n_classes).ravel()

        def total(amounts: Array) -> Array:
            return np.bincount(cells, amounts.ravel(), shape[0] * shape[1]).reshape(shape)

        actual = np.broadcast_to(np.bincount(target.values, weights, target.n_classes), shape)
        return cls(total((codes == target.values) * weights), total(np.broadcast_to(weights, codes.shape)), actual)

    def base(self, metric: str) -> Array:
        """What a class's right answers are divided by."""
        of_predicted = PREDICTED_SHARE[metric]
        return of_predicted * self.predicted + (1 - of_predicted) * self.actual

    def counted(self, metric: str, positive: int | None) -> Array:
        """Which classes the metric averages over."""
        if metric == "balanced_accuracy":
            return (self.actual > 0) & ((self.actual > 0).sum(axis=1, keepdims=True) > 1)
        if positive is not None:
            return (np.arange(self.actual.shape[1]) == positive) & (self.base(metric) > 0)
        return self.actual > 0 if metric == "recall" else self.actual + self.predicted > 0

    def by_class(self, metric: str) -> Array:
        base = self.base(metric)
        return np.divide(self.right, base, out=np.zeros(base.shape), where=base > 0)

    def score(self, metric: str, positive: int | None) -> Array:
        if metric == "accuracy":
            return self.right.sum(axis=1) / self.actual.sum(axis=1)
        counted = self.counted(metric, positive)
        return (self.by_class(metric) * counted).sum(axis=1) / counted.sum(axis=1)


# Each of these is right / (share * predicted + (1 - share) * actual).
PREDICTED_SHARE = {"precision": 1.0, "f1": 0.5, "recall": 0.0, "balanced_accuracy": 0.0}
