"""Blend weights by greedy forward selection with replacement (Caruana et al., 2004).

A blend is judged by a smooth loss on each row, which is less noisy than a metric of ranks or labels.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.target import Target

_STEPS = 20
_MOST_ROWS = 40_000


@dataclass(frozen=True)
class Losses:
    signal: Array  # (candidates, rows): the residual, or the probability given to the right class; both blend linearly
    weights: Array
    kind: str

    @classmethod
    def of(cls, values: list[Array], target: Target, metric: str) -> "Losses":
        rows = np.arange(len(target.values))[:: 1 + len(target.values) // _MOST_ROWS]
        weights = (np.ones(len(rows)) if target.weights is None else target.weights[rows]).astype(np.float32)
        if target.n_classes:
            right = np.array([each[rows, target.values[rows]] for each in values], np.float32)
            return cls(np.maximum(right, 1e-7), weights, "log")
        residuals = np.array([each[rows] for each in values]) - target.values[rows]
        residuals /= np.abs(residuals).mean(axis=1).min() or 1.0
        return cls(
            residuals.clip(-1e12, 1e12).astype(np.float32), weights, "absolute" if metric == "mae" else "squared"
        )

    def by_row(self, signal: Array) -> Array:
        return -np.log(signal) if self.kind == "log" else np.abs(signal) if self.kind == "absolute" else signal**2

    def total(self, signal: Array) -> Array:
        return self.by_row(signal) @ self.weights

    def take(self, rows: Rows) -> "Losses":
        return replace(self, signal=np.ascontiguousarray(self.signal[:, rows]), weights=self.weights[rows])


def blend_weights(losses: Losses) -> Array:
    counts = np.zeros(len(losses.signal))
    summed = np.zeros_like(losses.signal[0])
    for step in range(1, _STEPS + 1):
        pick = int(np.argmin(losses.total((summed + losses.signal) / np.float32(step))))
        counts[pick] += 1
        summed += losses.signal[pick]
    return counts / _STEPS


def blending_pays(losses: Losses) -> bool:
    """Whether blending beats picking the best candidate, when each is done on some rows and judged on the others."""
    rows = np.arange(len(losses.weights))
    gain = 0.0
    for judged in np.array_split(rows, 4):  # in runs, as rows come split by split and so group by group
        seen, unseen = losses.take(np.delete(rows, judged)), losses.take(judged)
        single = unseen.signal[np.argmin(seen.total(seen.signal))]
        gain += float(unseen.total(single) - unseen.total(blend_weights(seen) @ unseen.signal))
    return gain > 1e-4 * float(losses.total(losses.signal).min())
