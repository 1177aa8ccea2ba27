"""A training set's target in the form that supervised steps use, and target encoding without leaks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.target import Target

FOLDS = 5
TIME_BLOCKS = 10
MOST_CLASSES = 10  # encoded against; the commonest ones
LEAST_SMOOTHING, MOST_SMOOTHING = 0.5, 50.0  # in rows


@dataclass(frozen=True)
class Signal:
    target: Target
    seed: int
    groups: Array | None = None
    times: Array | None = None

    @cached_property
    def weights(self) -> Array:
        """Row weights that average 1."""
        given = self.target.weights
        return np.ones(len(self.target.values)) if given is None or not given.any() else given / given.mean()

    @cached_property
    def responses(self) -> Array:
        """Standardised, shaped (responses, rows): the quantity, or whether a row is in each of the common classes."""
        if self.target.n_classes:
            return standardised(self.indicators(MOST_CLASSES), self.weights)
        values = self.target.learned
        return standardised(values[None] / (np.abs(values).max() or 1.0), self.weights)

    def indicators(self, most: int) -> Array:
        """Whether a row is in each of the commonest classes, shaped (classes, rows). One line serves two classes."""
        commonest = np.argsort(-np.bincount(self.target.values), kind="stable")
        return (self.target.values == commonest[: 1 if self.target.n_classes == 2 else most, None]).astype(float)

    @cached_property
    def folds(self) -> Array:
        if self.times is not None:
            return np.searchsorted(np.sort(self.times), self.times) * TIME_BLOCKS // len(self.times)
        units = np.arange(len(self.weights)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        return (np.random.default_rng(self.seed).permutation(units.max() + 1) % FOLDS)[units]

    @cached_property
    def known(self) -> Array:
        """Whether the rows of one fold (first axis) may be learned from to score those of another."""
        folds = np.arange(self.folds.max() + 1)
        return folds[:, None] != folds if self.times is None else folds[:, None] < folds

    def encode(self, levels: Array, count: int) -> tuple[Array, Array]:
        """Each level's effect (responses, count), and each training row's (responses, rows).

        A row's own value comes from other folds, or from earlier rows when there are times. Both are scaled by how
        well those values predict, so that a column of noise shrinks towards nothing.
        """
        sizes = np.bincount(levels, self.weights, count)
        sums = np.array([np.bincount(levels, response * self.weights, count) for response in self.responses])
        smoothing, cells = _smoothing(sizes, sums), self.folds * count + levels

        def known_sums(values: Array) -> Array:
            by_fold = np.bincount(cells, values * self.weights, len(self.known) * count).reshape(-1, count)
            return (self.known.T.astype(float) @ by_fold).ravel()[cells]

        crossed = np.array([known_sums(response) for response in self.responses])
        crossed /= known_sums(np.ones(len(cells))) + smoothing
        weighted = crossed * self.weights
        slope = (weighted * self.responses).sum() / max((weighted * crossed).sum(), 1e-12)
        gain = np.clip(slope, 0.0, 2.0)
        return gain * sums / (sizes + smoothing), gain * crossed


def standardised(lines: Array, weights: Array) -> Array:
    """Each line with mean 0 and variance 1, under weights that average 1. A constant line is zeros."""
    lines = lines - (lines * weights).mean(axis=1, keepdims=True)
    spread = np.sqrt((lines**2 * weights).mean(axis=1, keepdims=True))
    return lines / np.where(spread > 1e-14, spread, np.inf)


def _smoothing(sizes: Array, sums: Array) -> float:
    """Empirical Bayes: the variance within items over the variance between them, by the method of moments."""
    seen = sizes > 0
    explained = (sums[:, seen] ** 2 / sizes[seen]).sum() / len(sums)
    between = (explained - seen.sum()) / max(sizes.sum() - seen.sum(), 1.0)
    return float(np.clip((1 - between) / max(between, 1e-9), LEAST_SMOOTHING, MOST_SMOOTHING))
