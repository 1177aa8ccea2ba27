"""Exact nearest neighbours in flat memory, and their votes for every k.

A float32 matrix product rules out nearly all rows; the rest are measured in float64. So the result depends neither on
rounding nor on which other rows are asked about. Of equally near rows, the earlier comes first.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.linear.design import slices

_BLOCK_PAIRS = 2**19
_BLOCK_CELLS = 2**16


def nearest(known: Array, asked: Array, k: int, checkpoint: Callable[[], None] = lambda: None) -> tuple[Array, Array]:
    """The distances and positions (asked, k) of the nearest known rows, nearest first."""
    distances, positions = np.empty((len(asked), k)), np.empty((len(asked), k), dtype=np.int32)
    screen = _Screen(known)
    for rows in slices(len(asked), max(16, _BLOCK_PAIRS // len(known))):
        checkpoint()
        block = asked[rows].astype(np.float64, copy=False)
        row, other = screen.candidates(block, k)
        counts = np.bincount(row, minlength=len(block))
        starts = np.cumsum(counts) - counts
        squares = np.full((len(block), counts.max()), np.inf)
        squares[row, np.arange(len(row)) - starts[row]] = _squared_distances(block, known, row, other)
        order = np.argsort(squares, axis=1, kind="stable")[:, :k]
        distances[rows] = np.sqrt(np.take_along_axis(squares, order, axis=1))
        positions[rows] = other[starts[:, None] + order]
    return distances, positions


class _Screen:
    """Lower bounds on squared distances, from one product with the centred and scaled known rows."""

    def __init__(self, known: Array) -> None:
        self.centre = known.mean(axis=0, dtype=np.float64)
        self.scale = 1 / (float(known.max(initial=0)) - float(known.min(initial=0)) or 1.0)
        self.error = min(0.2, (known.shape[1] + 8) * float(np.finfo(np.float32).eps))
        self.known = np.empty((len(known), known.shape[1] + 1), dtype=np.float32)
        for rows in slices(len(known), 4096):
            part = (known[rows] - self.centre) * self.scale
            self.known[rows, :-1] = part
            self.known[rows, -1] = (1 - self.error) * np.einsum("ij,ij->i", part, part)

    def candidates(self, asked: Array, k: int) -> tuple[Array, Array]:
        """Pairs (asked row, known row), in order, that include each asked row's k nearest."""
        with np.errstate(over="ignore", invalid="ignore"):  # a row too far out for float32 keeps every candidate
            moved = (asked - self.centre) * self.scale
            own = np.einsum("ij,ij->i", moved, moved)
            bounds = np.column_stack([-2 * moved, np.ones(len(moved))]).astype(np.float32) @ self.known.T
            # The k-th least of the minima of some groups of rows is quick to find, and no less than the k-th least.
            size = max(1, len(self.known) // max(8 * k, 256))
            minima = bounds[:, : len(self.known) // size * size].reshape(len(asked), size, -1).min(axis=1)
            kth = np.partition(minima, k - 1, axis=1)[:, k - 1] + own
            limit = (kth + 8 * self.error * own + 1e-35) / (1 - 4 * self.error) - own
            ruled_out = bounds > np.where(own < 1e60, limit, np.inf).astype(np.float32)[:, None]
        return np.divmod(np.flatnonzero(~ruled_out), len(self.known))


def _squared_distances(asked: Array, known: Array, row: Array, other: Array) -> Array:
    squares = np.empty(len(row))
    for pairs in slices(len(row), max(1, _BLOCK_CELLS // max(1, asked.shape[1]))):
        differences = asked.take(row[pairs], axis=0)
        differences -= known.take(other[pairs], axis=0)
        squares[pairs] = np.einsum("ij,ij->i", differences, differences)
    return np.minimum(squares, np.finfo(np.float64).max)


def closeness(distances: Array) -> Array:
    """Weights by inverse distance. Where a row has exact matches, only they vote."""
    exact = distances == 0
    return np.where(exact[:, :1], exact, 1 / np.where(exact, 1.0, distances))


def running_means(values: Array, votes: Array, n_classes: int, ks: Iterable[int]) -> Iterator[tuple[int, Array]]:
    """For each k in rising order, the mean of the first k `values` of each row, or the share of each class."""
    rows = len(values)
    sums, done = np.zeros((n_classes or 2, rows)), 0
    for k in sorted(set(ks)):
        new_values, new_votes = values[:, done:k], votes[:, done:k]
        if n_classes:
            cells = new_values * rows + np.arange(rows)[:, None]
            sums += np.bincount(cells.ravel(), new_votes.ravel(), sums.size).reshape(sums.shape)
            yield k, (sums / sums.sum(axis=0)).T
        else:
            sums += np.einsum("ij,ij->i", new_values, new_votes), np.einsum("ij->i", new_votes)
            yield k, sums[0] / sums[1]
        done = k
