"""A fitted SVM as plain arrays, and its decision values. Only numpy is needed here.

Every model has `kernel`, `centre` (taken from each row first) and `intercepts`, one for each pair of classes.
A linear one adds `weights` on the columns. The others add `vectors`, and either `weights` on those or, as in LIBSVM,
`coefficients` shaped (vectors, classes - 1) with the `bounds` of each class's vectors.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import State

_CELLS = 2**16  # kernel values at a time: they stay in the processor's cache
_ROWS = 128
_SHARPNESS = 3.0  # log-odds for each unit of margin, about what Platt scaling finds


@dataclass(frozen=True)
class KernelFunction:
    """A kernel as a function of one matrix product, `left(a) @ right(b).T`."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def left(self, x: Array) -> Array:
        return _extended(x, -2.0, 0) if self.name == "rbf" else x

    def right(self, x: Array) -> Array:
        return _extended(x, 1.0, 1) if self.name == "rbf" else x

    def scaled_right(self, x: Array) -> Array:
        return self.right(x) * (-self.gamma if self.name == "rbf" else self.gamma)

    def between(self, left: Array, scaled_right: Array) -> Array:
        products = left @ scaled_right.T
        if self.name == "rbf":
            return np.exp(np.clip(products, -100.0, 0.0, out=products), out=products)
        products += self.coef0
        power = np.ones_like(products)
        for _ in range(self.degree):  # many times quicker than numpy's general power
            power *= products
        return power


def _extended(x: Array, factor: float, place: int) -> Array:
    """Add a one and the squared length, so that a product of the two forms is a squared distance."""
    extended = np.ones((len(x), x.shape[1] + 2))
    np.multiply(x, factor, out=extended[:, 2:])
    extended[:, place] = np.einsum("ij,ij->i", x, x)
    return extended


def decision_values(state: State, x: Array) -> Array:
    """(rows, pairs), positive for the first class of each pair."""
    kernel = KernelFunction(**state["kernel"])
    out = np.tile(state["intercepts"], (len(x), 1))
    parts = _parts(state, kernel) if "vectors" in state else None
    rows = max(_ROWS, _CELLS // max(len(state.get("vectors", ())), x.shape[1]))
    for first in range(0, len(x), rows):
        left, sums = kernel.left(x[first : first + rows] - state["centre"]), out[first : first + rows]
        if parts is None:
            sums += left @ state["weights"]
            continue
        for right, weights, pairs in parts:
            sums[:, pairs] += kernel.between(left, right) @ weights
    return out


def _parts(state: State, kernel: KernelFunction) -> list[tuple[Array, Array, Array | slice]]:
    """Runs of vectors, each with its weights and the pairs that these count towards."""
    right, step = kernel.scaled_right(state["vectors"]), _CELLS // _ROWS
    if "weights" in state:
        return [(right[k : k + step], state["weights"][k : k + step], slice(None)) for k in range(0, len(right), step)]
    bounds = state["bounds"]
    first, second = np.triu_indices(len(bounds) - 1, 1)
    parts: list[tuple[Array, Array, Array | slice]] = []
    for own in range(len(bounds) - 1):
        pairs = np.flatnonzero((first == own) | (second == own))
        for start in range(bounds[own], bounds[own + 1], step):
            run = slice(start, min(start + step, bounds[own + 1]))
            parts.append((right[run], state["coefficients"][run], pairs))
    return parts


def as_raw(values: Array, n_classes: int) -> Array:
    """scikit-learn's convention: a lone pair gives one value a row, positive for the second class."""
    return values if n_classes > 2 else -values[:, 0] if n_classes else values[:, 0]


def coupled_logits(raw: Array, n_classes: int) -> Array:
    """A class's probability is 1 / (1 + the sum of its rivals' odds against it): Price et al., 1995.

    A class is judged by its worst contests, so pairs that the row belongs to neither side of matter little.
    """
    if n_classes == 2:
        return np.multiply.outer(np.clip(raw, -1e6, 1e6), [-_SHARPNESS / 2, _SHARPNESS / 2])
    odds = np.exp(np.clip(_SHARPNESS * raw.T, -200.0, 200.0))
    against = np.ones((n_classes, len(raw)))
    start = 0
    for own in range(n_classes - 1):
        contests = odds[start : start + n_classes - 1 - own]
        against[own] += (1 / contests).sum(axis=0)
        against[own + 1 :] += contests
        start += len(contests)
    return -np.log(against.T, order="C")
