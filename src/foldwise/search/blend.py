"""Blend weights that minimise a smooth loss on held-out rows, shrunk towards equal weights.

Classes are blended as log probabilities and judged by log loss, which is less noisy than a metric of ranks or labels.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.base import Metric
from foldwise.metrics.losses import MeanLoss
from foldwise.target import Target

_SHRINKAGE = 15.0  # the weights' prior precision, against a log likelihood: it fades as the rows grow
_LEAST_WEIGHT = 0.04  # a lighter member costs a fit and changes nothing
_HOPELESS = 100.0  # times the least loss
_NEWTON_STEPS, _SETTLED = 8, 0.02
_MOST_ROWS, _MOST_CELLS = 40_000, 200_000


@dataclass(frozen=True)
class BlendLoss:
    """Several candidates' outputs for the same rows, in a form that is linear in the blend weights."""

    signal: Array  # (candidates, rows) residuals or predictions, or (candidates, classes, rows) log probabilities
    weights: Array
    target: Target
    metric: Metric

    @classmethod
    def of(cls, values: list[Array], target: Target, metric: Metric) -> "BlendLoss":
        most = min(_MOST_ROWS, max(_MOST_CELLS // max(target.n_classes, 1), 2_000))
        rows = np.arange(len(target.values))[:: 1 + len(target.values) // most]
        weights = np.ones(len(rows)) if target.weights is None else target.weights[rows] / target.weights.mean()
        signal, target = np.array([each[rows].T for each in values]), target.take(rows)
        if target.n_classes:
            signal = np.log(np.maximum(signal, 1e-12, dtype=np.float32))
        elif metric.blend_loss != "own":
            signal = signal - target.values
            signal = (signal / (np.abs(signal).mean(axis=1).min() or 1.0)).clip(-1e12, 1e12)
        return cls(signal, weights, target, metric)

    def by_row(self, signal: Array) -> Array:
        if self.target.n_classes:
            right = signal[..., self.target.values, np.arange(len(self.weights))]
            return np.log(np.exp(signal).sum(axis=-2)) - right
        if self.metric.blend_loss == "own" and isinstance(self.metric, MeanLoss):
            return self.metric.losses(self.target, signal)
        return np.abs(signal) if self.metric.blend_loss == "absolute" else signal**2

    def total(self, signal: Array) -> Array:
        return self.by_row(signal) @ self.weights

    def derivatives(self, signal: Array, blended: Array) -> tuple[Array, Array]:
        """The gradient and Hessian of the total loss in the weights of `signal`, where they give `blended`."""
        apart = signal - blended
        if self.target.n_classes:
            shares = np.exp(blended) / np.exp(blended).sum(axis=0)
            apart -= np.einsum("mkr,kr->mr", apart, shares)[:, None]
            scaled = (apart * np.sqrt(shares * self.weights, dtype=np.float32)).reshape(len(apart), -1)
            return -apart[:, self.target.values, np.arange(len(self.weights))] @ self.weights, scaled @ scaled.T
        # Differences over a wide step serve any loss, and round off a kink.
        own = self.metric.blend_loss == "own"
        step = np.abs(blended - self.target.values if own else blended).mean() / 2
        step = np.maximum(np.minimum(step, np.abs(blended) / 2) if own else step, 1e-100)
        below, at, above = self.by_row(np.array([blended - step, blended, blended + step]))
        slope, bend = (above - below) / (2 * step), np.maximum(above + below - 2 * at, 0) / step**2
        return apart @ (slope * self.weights), (apart * (bend * self.weights)) @ apart.T


def blend_weights(losses: BlendLoss) -> Array:
    """A weight for each candidate, by Newton's method. They are not negative, and add up to 1."""
    singles = losses.total(losses.signal)
    weights, least = np.zeros(len(singles)), singles.min()
    if not 0 < least < np.inf:
        weights[singles.argmin()] = 1.0
        return weights
    hopeful = np.flatnonzero(singles <= _HOPELESS * least)
    signal = losses.signal[hopeful]
    # Over half the mean loss, the loss of quantities is about a log likelihood, as log loss already is.
    unit = 1.0 if losses.target.n_classes else 2 * least / losses.weights.sum()

    def judged(shares: Array) -> tuple[float, Array]:
        blended = np.tensordot(shares.astype(signal.dtype), signal, 1)
        return losses.total(blended[None])[0] / unit + _SHRINKAGE / 2 * shares @ shares, blended

    shares = np.full(len(hopeful), 1 / len(hopeful))
    value, blended = judged(shares)
    for _ in range(_NEWTON_STEPS):
        gradient, hessian = (each / unit for each in losses.derivatives(signal, blended))
        step = _on_simplex(hessian + _SHRINKAGE * np.eye(len(shares)), gradient - hessian @ shares) - shares
        while not (tried := judged(shares + step))[0] <= value and np.abs(step).max() > _SETTLED:
            step /= 2
        if tried[0] <= value:
            shares, (value, blended) = shares + step, tried
        if not np.abs(step).max() > _SETTLED:
            break
    weights[hopeful] = np.where(shares < min(_LEAST_WEIGHT, shares.max()), 0.0, shares)
    return weights / weights.sum()


def _on_simplex(hessian: Array, linear: Array) -> Array:
    """The shares that minimise a quadratic, where the most negative is held at 0 until none is."""
    free, shares = np.arange(len(linear)), np.zeros(len(linear))
    while True:
        wanted = np.column_stack([-linear[free], np.ones(len(free))])
        best, even = np.linalg.solve(hessian[np.ix_(free, free)], wanted).T
        found = best + even * (1 - best.sum()) / even.sum()
        if not found.min() < 0:
            shares[free] = found
            return shares
        free = np.delete(free, found.argmin())
