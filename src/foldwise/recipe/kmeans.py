"""k-means, for cluster features and for `foldwise cluster`.

It makes the random draws of scikit-learn's KMeans and stops where that does. Choosing k takes hundreds of small fits,
which together take less time here than importing scikit-learn would.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks

_MOST_STEPS = 300
_TOLERANCE = 1e-4  # of the centres' squared moves, as a share of a column's mean variance


def fit_centres(x: Array, k: int, seed: int, *, starts: int = 1, start: Array | None = None) -> Array:
    """At most `k` centres: fewer when there are fewer distinct rows."""
    if start is None:
        distinct = np.unique((x * np.random.default_rng(0).normal(size=x.shape[1])).sum(axis=1), return_index=True)[1]
        if len(distinct) <= k:
            return x[distinct].astype(float)
    mean, random = x.mean(axis=0, dtype=float).astype(x.dtype), np.random.RandomState(seed % 2**32)
    x = x - mean
    squares = np.einsum("ij,ij->i", x, x).astype(float)
    firsts = [_spread_rows(x, squares, k, random) for _ in range(starts)] if start is None else [start - mean]
    fits = [_lloyd(x, squares, first.astype(float)) for first in firsts]
    least = min(inertia for _, inertia in fits)
    return next(centres for centres, inertia in fits if not inertia > least + 1e-9 * squares.sum()) + mean


def _spread_rows(x: Array, squares: Array, k: int, random: np.random.RandomState) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): each is the best of a few drawn by their squared distance."""
    chosen, closest = [], np.full(len(x), np.inf)
    drawn = random.choice(len(x), 1, p=np.full(len(x), 1 / len(x)))
    while True:
        options = np.clip(squares[drawn, None] - 2 * x[drawn] @ x.T + squares, 0, closest)
        best = options.sum(axis=1).argmin()
        chosen.append(drawn[best])
        if len(chosen) == k:
            return x[chosen]
        closest = options[best]
        running = np.cumsum(closest)
        drawn = running[:-1].searchsorted(random.uniform(size=2 + int(np.log(k))) * running[-1])


def _lloyd(x: Array, squares: Array, centres: Array) -> tuple[Array, float]:
    """The centres where Lloyd's steps end, and the summed squared distances of the rows to them."""
    k, tolerance = len(centres), _TOLERANCE * squares.sum() / x.size
    labels, sums, settled = np.full(len(x), -1), np.zeros_like(centres), False
    numbers = np.arange(k)[:, None]
    for step in range(_MOST_STEPS + 1):
        halves, own = (np.square(centres).sum(axis=1) / 2).astype(x.dtype), centres.astype(x.dtype)
        for rows in blocks(len(x), max(k, x.shape[1])):
            found = (x[rows] @ own.T - halves).argmax(axis=1)
            moved = np.flatnonzero(found != labels[rows])  # soon a small share, and only they change the sums
            sums += ((found[moved] == numbers).astype(float) - (labels[rows][moved] == numbers)) @ x[rows][moved]
            labels[rows] = found
        sizes = np.bincount(labels, minlength=k)
        if settled or step == _MOST_STEPS:
            break
        means = sums / np.maximum(sizes, 1)[:, None]
        if len(empty := np.flatnonzero(sizes == 0)):  # they start again, at the rows furthest from their centres
            furthest = np.argsort(-distances_to(centres, x).min(axis=1), kind="stable")
            means[empty] = x[furthest[: len(empty)]]
        settled, centres = np.square(means - centres).sum() <= tolerance, means
    return centres, float(squares.sum() + sizes @ np.square(centres).sum(axis=1) - 2 * np.vdot(centres, sums))


def distances_to(centres: Array, x: Array) -> Array:
    """Shaped (rows, centres). Taken from differences, so that a row's answer does not depend on its batch."""
    squares = np.empty((len(x), len(centres)))
    for rows in blocks(len(x), centres.size):
        gaps = x[rows, None, :] - centres
        squares[rows] = np.einsum("ijk,ijk->ij", gaps, gaps)
    return np.sqrt(squares, out=squares)


def nearest(centres: Array, x: Array) -> Array:
    labels = np.empty(len(x), np.intp)
    for rows in blocks(len(x), len(centres)):
        labels[rows] = distances_to(centres, x[rows]).argmin(axis=1)
    return labels
