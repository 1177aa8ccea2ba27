"""A fixed random sample, which keeps a check on a large table cheap and repeatable."""

import numpy as np

from foldwise.arrays import Rows


def sample_rows(count: int, most: int, seed: int = 0) -> Rows:
    """Sorted positions of at most so many random rows."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
