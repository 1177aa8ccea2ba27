"""Metrics of how well scores order the rows, for many candidates at once. Tied scores share their rank."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array


@dataclass(frozen=True)
class Ranking:
    """Each candidate's rows from the highest score down. All arrays are (candidates, rows)."""

    order: Array
    hits: Array  # the row's weight if it is positive, otherwise 0
    misses: Array  # the row's weight if it is negative
    tied: Array  # (candidates, rows - 1): whether the next row has the same score

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "Ranking":
        order = np.argsort(-scores, axis=1)
        ranked = np.sort(-scores, axis=1)  # quicker than gathering by `order`
        return cls(order, (weights * positive)[order], (weights * ~positive)[order], ranked[:, 1:] == ranked[:, :-1])

    def above(self, amounts: Array) -> Array:
        """For each row, the sum of `amounts` (none negative) over the rows that score higher."""
        sums = np.zeros_like(amounts)
        sums[:, 1:] = np.where(self.tied, 0, np.cumsum(amounts[:, :-1], axis=1))
        return np.maximum.accumulate(sums, axis=1)

    def down_to(self, amounts: Array) -> Array:
        """The same over the rows that score at least as high."""
        sums = np.cumsum(amounts, axis=1)
        if not self.tied.any():
            return sums
        sums[:, :-1][self.tied] = np.inf
        return np.minimum.accumulate(sums[:, ::-1], axis=1)[:, ::-1]

    def share_above(self, amounts: Array) -> Array:
        """The share of `amounts` that ranks higher, with ties counting half."""
        reached = self.down_to(amounts)
        higher = reached + (self.above(amounts) if self.tied.any() else _shifted(reached))
        return higher / (2 * amounts.sum(axis=1, keepdims=True))

    def flagged(self) -> Array:
        """The weight of the rows that score at least as high; never 0, so that it can divide."""
        return np.maximum(self.down_to(self.hits + self.misses), np.finfo(float).tiny)

    def roc_auc(self) -> Array:
        return (self.misses * self.share_above(self.hits)).sum(axis=1) / self.misses.sum(axis=1)

    def average_precision(self) -> Array:
        return (self.hits * self.down_to(self.hits) / self.flagged()).sum(axis=1) / self.hits.sum(axis=1)


def _shifted(sums: Array) -> Array:
    return np.concatenate([np.zeros((len(sums), 1)), sums[:, :-1]], axis=1)
