"""From probabilities to predicted labels, and their counts by class."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.target import Target


def row_weights(target: Target) -> Array:
    return np.ones(len(target.values)) if target.weights is None else np.asarray(target.weights, float)


def decide(probabilities: Array, positive: int | None, threshold: float | None = 0.5) -> Array:
    """Class codes: the positive class from `threshold` up, or with more than two classes the likeliest."""
    if positive is None or probabilities.shape[-1] != 2:
        return probabilities.argmax(axis=-1)
    return np.where(probabilities[..., positive] >= (0.5 if threshold is None else threshold), positive, 1 - positive)


@dataclass(frozen=True)
class ClassCounts:
    """A confusion matrix's diagonal, column sums and row sums, as weights of shape (candidates, classes)."""

    right: Array
    predicted: Array
    actual: Array

    @classmethod
    def of(cls, target: Target, codes: Array) -> "ClassCounts":
        weights, shape = row_weights(target), (len(codes), target.n_classes)
        cells = (codes + np.arange(len(codes))[:, None] * target.n_classes).ravel()

        def total(amounts: Array) -> Array:
            return np.bincount(cells, amounts.ravel(), shape[0] * shape[1]).reshape(shape)

        actual = np.broadcast_to(np.bincount(target.values, weights, target.n_classes), shape)
        return cls(total((codes == target.values) * weights), total(np.broadcast_to(weights, codes.shape)), actual)

    @classmethod
    def of_flagged(cls, hits: Array, alarms: Array) -> "ClassCounts":
        """Two classes, the second positive, at each of several thresholds. The first threshold flags every row."""
        positives, negatives, flagged = hits[0], alarms[0], hits + alarms
        predicted = np.column_stack([positives + negatives - flagged, flagged])
        actual = np.broadcast_to([negatives, positives], predicted.shape)
        return cls(np.column_stack([negatives - alarms, hits]), predicted, actual)

    @property
    def total(self) -> Array:
        """(candidates, 1)."""
        return self.actual.sum(axis=1, keepdims=True)
