"""An approximate SVM for large tables: a linear one on Nyström features (Williams and Seeger, 2001).

The model is a weighted sum of the kernel at a few randomly drawn rows, so time grows only in step with the table.
"""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Params, State, TrainingSet
from foldwise.families.svm.model import KernelFunction, decision_values
from foldwise.families.svm.params import MOST_FEATURE_CELLS, centre_of, cost_weights, require_finite, unfinished_message
from foldwise.solvers.linear.design import slices
from foldwise.solvers.svm.linear import Descent, make_progress, sweep
from foldwise.solvers.svm.simd import aligned, padded

_LEAST_TOLERANCE = 0.1  # the approximation's own error is larger than what a tighter one would remove
_MOST_PASSES = 1000
_ROWS = 512  # at a time


class LandmarkSolver:
    """The Nyström approximation, with the same methods as ExactSolver."""

    def __init__(self, train: TrainingSet, x: Array, function: KernelFunction, landmarks: int) -> None:
        self.train, self.x = train, x
        self.centre = centre_of(function, train.x)
        random = np.random.default_rng(train.seed)
        most = min(MOST_FEATURE_CELLS, train.memory // 6) // padded(landmarks + 1)
        self.rows, self.row_weights = _sample(train, max(most, landmarks), random)
        self.vectors = train.x[random.choice(self.rows, min(landmarks, len(self.rows)), replace=False)] - self.centre

    def decisions(self, function: KernelFunction, params: Params, costs: Array) -> Iterator[Array]:
        together = 1 + 2**22 // (max(self.train.n_classes, 1) ** 2 * max(len(self.x), 1))
        weights, intercepts = self._solve(function, params, costs)
        for steps in slices(len(costs), together):
            state = self._state(function, np.hstack(list(weights[steps])), intercepts[steps].ravel())
            values = np.empty((len(self.x), intercepts[steps].size))
            for rows in slices(len(self.x), 16 * _ROWS):
                self.train.checkpoint()
                values[rows] = decision_values(state, self.x[rows])
            yield from np.split(values, steps.stop - steps.start, axis=1)

    def model(self, function: KernelFunction, params: Params, cost: float) -> State:
        weights, intercepts = self._solve(function, params, np.array([cost]))
        return self._state(function, weights[0], intercepts[0])

    def _state(self, function: KernelFunction, weights: Array, intercepts: Array) -> State:
        state = {"kernel": asdict(function), "centre": self.centre, "intercepts": intercepts}
        if function.name == "linear":
            return state | {"weights": self.vectors.T @ weights}
        return state | {"vectors": self.vectors, "weights": weights}

    def _solve(self, function: KernelFunction, params: Params, costs: Array) -> tuple[Array, Array]:
        """Weights on the landmarks, shaped (costs, landmarks, pairs), and intercepts shaped (costs, pairs)."""
        features, whitening, mean = self._features(function)
        y, limits = self.train.y[self.rows], cost_weights(params, self.train)[self.rows] * self.row_weights
        offset = 0.0 if self.train.n_classes else float(np.median(y))
        models = [
            self._path(features, rows, targets, limits[rows], params, costs)
            for rows, targets in _problems(y - offset, self.train.n_classes)
        ]
        stacked, rank = np.stack(models, axis=-1).astype(np.float64), whitening.shape[1]
        return whitening @ stacked[:, :rank], stacked[:, rank] - mean @ stacked[:, :rank] + offset

    def _features(self, function: KernelFunction) -> tuple[Array, Array, Array]:
        """Centred features followed by a constant one, the matrix that makes them from the kernel, and their mean."""
        require_finite(function, float(np.einsum("ij,ij->i", self.vectors, self.vectors).max()))
        right = function.scaled_right(self.vectors)
        gram = function.between(function.left(self.vectors), right)
        values, directions = np.linalg.eigh(gram)
        kept = values > 1e-7 * np.abs(values).max()  # float32 cannot resolve the rest
        whitening, typical = directions[:, kept] / np.sqrt(values[kept]), gram.mean(axis=0)
        rank, narrow = whitening.shape[1], whitening.astype(np.float32)
        features = aligned((len(self.rows), padded(rank + 1)), np.float32)
        features[:, rank:] = np.arange(rank, features.shape[1]) == rank
        for part in slices(len(self.rows), _ROWS):
            self.train.checkpoint()
            kernel = function.between(function.left(self.train.x[self.rows[part]] - self.centre), right)
            features[part, :rank] = (kernel - typical).astype(np.float32) @ narrow
        return features, whitening, typical @ whitening

    def _path(self, features: Array, rows: Array, y: Array, limits: Array, params: Params, costs: Array) -> Array:
        """One pair's linear model for each C, each starting from the one before."""
        n, regression = len(rows), self.train.n_classes == 0
        lengths = np.concatenate([np.square(features[rows[part]]).sum(axis=1) for part in slices(n, _ROWS)])
        w, beta, models = np.zeros(features.shape[1], np.float32), np.zeros(n), []
        for step, cost in enumerate(costs):
            growth = cost / costs[max(step - 1, 0)]
            w *= growth
            lower, upper = -cost * limits * (regression | (y < 0)), cost * limits * (regression | (y > 0))
            beta = np.clip(beta * growth, lower, upper)
            fit = Descent(
                *(len(w), features, w, n, rows, lengths, y, beta, lower, upper, np.arange(n)),
                epsilon=float(params["epsilon"]) if regression else 0.0,
                tolerance=max(float(params["tol"]), _LEAST_TOLERANCE * (float(y.std()) / 2 if regression else 1.0)),
                progress=make_progress(n, self.train.seed),
            )
            self._converge(fit, cost)
            models.append(w.copy())
        return np.stack(models)

    def _converge(self, fit: Descent, cost: float) -> None:
        while fit.progress["visits"] < _MOST_PASSES * fit.n:
            self.train.checkpoint()
            if sweep(fit):
                return
        self.train.warn(unfinished_message(cost))


def _problems(y: Array, n_classes: int) -> Iterator[tuple[Array, Array]]:
    """The rows and the targets of each fit."""
    if not n_classes:
        yield np.arange(len(y)), y
    for first, second in combinations([np.flatnonzero(y == code) for code in range(n_classes)], 2):
        yield np.concatenate([first, second]), np.repeat([1.0, -1.0], [len(first), len(second)])


def _sample(train: TrainingSet, most: int, random: np.random.Generator) -> tuple[Array, Array]:
    """About `most` rows, in which rare classes are spared, and weights that give each class its true share again."""
    n = len(train.y)
    if n <= most:
        return np.arange(n), np.ones(n)
    codes = train.y if train.n_classes else np.zeros(n, np.intp)
    counts = np.bincount(codes)
    kept = np.minimum(counts, np.ceil(0.8 * most * counts / n + 0.2 * most / len(counts))).astype(np.intp)
    drawn = [random.choice(np.flatnonzero(codes == code), size, replace=False) for code, size in enumerate(kept)]
    rows = np.sort(np.concatenate(drawn))
    return rows, (counts / kept * len(rows) / n)[codes[rows]]
