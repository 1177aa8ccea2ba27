"""A training set's target in the form that supervised steps use, and target encoding without leaks."""

from collections.abc import Iterator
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
        target = self.target
        if target.n_classes:
            commonest = np.argsort(-np.bincount(target.values), kind="stable")
            lines = (target.values == commonest[: 1 if target.n_classes == 2 else MOST_CLASSES, None]).astype(float)
        else:
            lines = target.learned[None] / (np.abs(target.learned).max() or 1.0)
        lines -= (lines * self.weights).mean(axis=1, keepdims=True)
        spread = np.sqrt((lines**2 * self.weights).mean(axis=1, keepdims=True))
        return lines / np.where(spread > 1e-14, spread, np.inf)

    @cached_property
    def folds(self) -> Array:
        if self.times is not None:
            return np.searchsorted(np.sort(self.times), self.times) * TIME_BLOCKS // len(self.times)
        units = np.arange(len(self.weights)) if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        return (np.random.default_rng(self.seed).permutation(units.max() + 1) % FOLDS)[units]

    def totals(self, rows: Array | slice, items: Array, count: int) -> tuple[Array, Array]:
        """Each item's weight (count,) and weighted sum of responses (responses, count), from (row, item) pairs."""
        weights = self.weights[rows]
        sums = [np.bincount(items, response[rows] * weights, count) for response in self.responses]
        return np.bincount(items, weights, count), np.array(sums)

    def encode(self, rows: Array, items: Array, count: int) -> tuple[Array, Array]:
        """Each item's effect (responses, count), and each training row's summed effects (responses, rows).

        An item is a level or a word. A row's own value comes from other folds, or from earlier rows when there are
        times. Both are scaled by how well those values predict, so that a column of noise shrinks towards nothing.
        """
        sizes, sums = self.totals(rows, items, count)
        smoothing = _smoothing(sizes, sums)
        crossed = np.zeros_like(self.responses)
        for held, known_sizes, known_sums in self._knowledge(rows, items, sizes, sums):
            effects = known_sums[:, items[held]] / (known_sizes[items[held]] + smoothing)
            crossed += sum_by_row(rows[held], effects, crossed.shape[1])
        weighted = crossed * self.weights
        slope = (weighted * self.responses).sum() / max((weighted * crossed).sum(), 1e-12)
        gain = np.clip(slope, 0.0, 2.0)
        return gain * sums / (sizes + smoothing), gain * crossed

    def _knowledge(self, rows: Array, items: Array, sizes: Array, sums: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For each fold: its pairs, and the totals that it may know. Folds in time go last to first."""
        folds = self.folds[rows]
        for fold in range(self.folds.max(), -1, -1):
            held = np.flatnonzero(folds == fold)
            own_sizes, own_sums = self.totals(rows[held], items[held], len(sizes))
            rest = sizes - own_sizes, sums - own_sums
            # Subtraction leaves rounding errors that depend on a row's own label, and a tree could read them.
            yield held, rest[0], np.where(rest[0] > 1e-9, rest[1].round(9), 0.0)
            if self.times is not None:
                sizes, sums = rest


def sum_by_row(rows: Array, effects: Array, count: int) -> Array:
    return np.array([np.bincount(rows, line, count) for line in effects]).reshape(len(effects), count)


def _smoothing(sizes: Array, sums: Array) -> float:
    """Empirical Bayes: the variance within items over the variance between them, by the method of moments."""
    seen = sizes > 0
    explained = (sums[:, seen] ** 2 / sizes[seen]).sum() / len(sums)
    between = (explained - seen.sum()) / max(sizes.sum() - seen.sum(), 1.0)
    return float(np.clip((1 - between) / max(between, 1e-9), LEAST_SMOOTHING, MOST_SMOOTHING))
