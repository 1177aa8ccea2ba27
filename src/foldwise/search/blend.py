"""Blend weights by bagged greedy selection with replacement (Caruana et al., 2004).

A blend is judged by a smooth loss on each row, which is less noisy than a metric of ranks or labels.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.metrics.base import Metric
from foldwise.metrics.losses import MeanLoss
from foldwise.target import Target

_STEPS, _HALVINGS = 12, 4
_LEAST_WEIGHT = 0.04  # a lighter member costs a fit and changes nothing
_LEAST_GAIN = 0.001
_MOST_ROWS = 40_000


@dataclass(frozen=True)
class BlendLoss:
    """Several candidates' errors on the same rows, in a form that is linear in the blend weights."""

    signal: Array  # (candidates, rows): the residual, the prediction, or the probability given to the right class
    weights: Array
    kind: str
    rows: Rows  # those of the target that are judged
    own: tuple[MeanLoss, Target] | None = None  # the metric that judges predictions, and the actual values of `rows`

    @classmethod
    def of(cls, values: list[Array], target: Target, metric: Metric) -> "BlendLoss":
        rows = np.arange(len(target.values))[:: 1 + len(target.values) // _MOST_ROWS]
        weights = np.ones(len(rows)) if target.weights is None else target.weights[rows] / target.weights.mean()
        weights = weights.astype(np.float32)
        if target.n_classes:
            right = np.array([each[rows, target.values[rows]] for each in values], np.float32)
            return cls(np.maximum(right, 1e-7), weights, "log", rows)
        if metric.blend_loss == "own" and isinstance(metric, MeanLoss):
            return cls(np.array([each[rows] for each in values]), weights, "own", rows, (metric, target.take(rows)))
        residuals = np.array([each[rows] for each in values]) - target.values[rows]
        residuals /= np.abs(residuals).mean(axis=1).min() or 1.0
        return cls(residuals.clip(-1e12, 1e12).astype(np.float32), weights, metric.blend_loss, rows)

    def by_row(self, signal: Array) -> Array:
        if self.own:
            return self.own[0].losses(self.own[1], signal)
        return -np.log(signal) if self.kind == "log" else np.abs(signal) if self.kind == "absolute" else signal**2

    def total(self, signal: Array) -> Array:
        return self.by_row(signal) @ self.weights

    def take(self, rows: Rows) -> "BlendLoss":
        signal, own = np.ascontiguousarray(self.signal[:, rows]), self.own and (self.own[0], self.own[1].take(rows))
        return replace(self, signal=signal, weights=self.weights[rows], rows=self.rows[rows], own=own)


def greedy_weights(losses: BlendLoss) -> Array:
    counts = np.zeros(len(losses.signal))
    summed = np.zeros_like(losses.signal[0])
    for step in range(1, _STEPS + 1):
        pick = int(np.argmin(losses.total((summed + losses.signal) / np.float32(step))))
        counts[pick] += 1
        summed += losses.signal[pick]
    return counts / _STEPS


def blend_weights(losses: BlendLoss, groups: Array | None = None) -> Array | None:
    """Weights averaged over random halves of the rows or groups, or None if blending does not pay.

    It pays if, on the half that was not used, the blend beats the candidate that the used half would pick.
    """
    units = losses.rows if groups is None else np.unique(groups[losses.rows], return_inverse=True)[1]
    rng, found = np.random.default_rng(0), []
    single = blended = 0.0
    for _ in range(_HALVINGS):
        first = rng.permutation(units.max() + 1)[units] % 2 == 0
        halves = losses.take(np.flatnonzero(first)), losses.take(np.flatnonzero(~first))
        for used, other in (halves, halves[::-1]):
            found.append(greedy_weights(used))
            single += float(other.total(other.signal[np.argmin(used.total(used.signal))]))
            blended += float(other.total(found[-1] @ other.signal))
    weights = np.mean(found, axis=0)
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    pays = blended < (1 - _LEAST_GAIN) * single and np.count_nonzero(weights) > 1
    return weights / weights.sum() if pays else None
