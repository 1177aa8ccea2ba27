"""How a neural net sees a column: softly clipped, and through a few smooth steps at its quantiles.

The steps let a net follow sharp changes along one column, as trees do (Gorishniy et al., arXiv 2203.05556); the
clipping is RealMLP's (Holzmueller et al., arXiv 2407.04491).
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import State

CLIP = 3.0  # standard deviations
SAMPLE_CELLS = 2_000_000
STEP_HEIGHT = 0.5
STEP_SLOPE = 1.3  # across the gap between two quantiles


def fit_embedding(x: Array, steps: int, rng: np.random.Generator) -> State:
    """Input j is gain[j] * squash((x[source[j]] - centre[j]) * slope[j]) - shift[j]."""
    size = min(len(x), max(2_000, SAMPLE_CELLS // (x.shape[1] * (1 + steps))))
    sample = x[rng.choice(len(x), size, replace=False)].astype(np.float64)
    ordered = np.sort(sample, axis=0)
    many_valued = np.count_nonzero(np.diff(ordered, axis=0), axis=0) > 1
    # A few wild values must not flatten the rest, and a rare one-hot level would be huge in standard deviations.
    tame = ordered.clip(ordered[size // 200], ordered[-1 - size // 200])
    spread = np.where(many_valued & (tame[0] < tame[-1]), tame.std(axis=0), ordered[-1] - ordered[0])
    spread[spread == 0] = 1
    edges = tame[np.linspace(0, size - 1, steps + 1).round().astype(np.intp)]
    gaps = np.diff(edges, axis=0)
    step, column = np.nonzero((gaps > 1e-6 * spread) & many_valued)
    embedding = {
        "source": np.concatenate([np.arange(x.shape[1]), column]),
        "centre": np.concatenate([tame.mean(axis=0), edges[step, column] + gaps[step, column] / 2]),
        "slope": np.concatenate([1 / (CLIP * spread), STEP_SLOPE / gaps[step, column]]),
        "gain": np.repeat(np.array([CLIP, STEP_HEIGHT], np.float32), [x.shape[1], len(column)]),
        "shift": np.zeros(x.shape[1] + len(column), np.float32),
    }
    return embedding | {"shift": embed(embedding, sample[:2_000], np.float32).mean(axis=0)}


def embed(embedding: State, x: Array, dtype: type) -> Array:
    z = x.take(embedding["source"], axis=1).astype(np.float64, copy=False)
    z -= embedding["centre"]
    z *= embedding["slope"]
    inputs = squash(z.clip(-1e9, 1e9, out=z).astype(dtype, copy=False))
    inputs *= embedding["gain"]
    inputs -= embedding["shift"]
    return inputs


def squash(z: Array) -> Array:
    """z / sqrt(1 + z^2), with one temporary."""
    out = z * z
    out += 1
    return np.divide(z, np.sqrt(out, out=out), out=out)
