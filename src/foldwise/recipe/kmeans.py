"""k-means, for cluster features and for `foldwise cluster`."""

from functools import cache
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def fit_centres(x: Array, k: int, seed: int, *, starts: int = 1, start: Array | None = None) -> Array:
    """At most `k` centres: fewer when there are fewer distinct rows."""
    from sklearn import config_context
    from sklearn.cluster import KMeans

    if start is None:
        distinct = np.unique((x * np.random.default_rng(0).normal(size=x.shape[1])).sum(axis=1), return_index=True)[1]
        if len(distinct) <= k:
            return x[distinct].astype(float)
    model = KMeans(k, init="k-means++" if start is None else start, n_init=starts, random_state=seed % 2**32)
    one_thread = _thread_pools().limit(limits=1, user_api="openmp")  # threads add up in any order, changing last bits
    with one_thread, config_context(assume_finite=True, skip_parameter_validation=True):
        return model.fit(x).cluster_centers_.astype(float)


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
