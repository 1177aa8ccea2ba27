"""Steps that work on the scaled matrix: choosing columns, principal components and distances to centres."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.recipe.kmeans import distances_to, fit_centres
from foldwise.recipe.signal import Signal
from foldwise.recipe.state import Step, require_numbers
from foldwise.tables.sampling import sample_rows

EXACT_SIDE = 1_500  # with more rows and more columns than this, components are found by a randomised method
CENTRE_ROWS = 20_000


def best_columns(x: Array, sources: list[str], signal: Signal, count: int) -> list[str]:
    """The user's columns whose best output explains most of the target: the order of the F test."""
    shares = np.concatenate([_explained(x[:, part], signal) for part in blocks(x.shape[1], len(x), 2**22)])
    ranked = dict.fromkeys(sources[output] for output in np.argsort(-shares, kind="stable").tolist())
    return list(ranked)[:count]


def _explained(x: Array, signal: Signal) -> Array:
    weights = signal.weights
    x = x - weights @ x / len(x)
    weighted = x * weights[:, None]
    if signal.target.n_classes:
        members = (signal.target.values == label for label in np.unique(signal.target.values[weights > 0]))
        between = sum(weighted[rows].sum(axis=0) ** 2 / weights[rows].sum() for rows in members)
    else:
        between = (signal.responses[0] @ weighted) ** 2 / len(x)
    total = np.einsum("ij,ij->j", weighted, x)
    return between / np.where(np.ptp(x, axis=0) > 0, np.maximum(total, 1e-300), np.inf)


@dataclass(frozen=True)
class Components(Step):
    mean: Array
    axes: Array  # (components, inputs)

    @classmethod
    def fit(cls, x: Array, count: int, seed: int) -> "Components":
        """At most `count` components: fewer when the rows span fewer directions."""
        mean = x.mean(axis=0, dtype=float)
        if min(x.shape) > max(EXACT_SIDE, 4 * count):
            from sklearn.utils.extmath import randomized_svd

            axes = randomized_svd(x - mean.astype(x.dtype), count, random_state=seed % 2**32)[2].astype(float)
        elif len(x) >= x.shape[1]:
            centred = (x[rows] - mean for rows in blocks(len(x), x.shape[1], 2**22))
            axes = _leading(sum((part.T @ part for part in centred), np.zeros(1)), count)
        else:
            wide = x - mean
            axes = _leading(wide @ wide.T, count) @ wide
            axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
        largest = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
        return cls(mean, axes * np.sign(largest)[:, None])

    def apply(self, x: Array) -> Array:
        out = np.empty((len(x), len(self.axes)), x.dtype)
        for rows in blocks(len(x), x.shape[1]):
            # Not BLAS, whose last bits depend on the size of the batch.
            out[rows] = np.einsum("ij,kj->ik", x[rows] - self.mean, self.axes)
        return out

    def check(self) -> None:
        require_numbers(self.mean, len(self.mean))
        require_numbers(self.axes, len(self.axes), len(self.mean))


def _leading(products: Array, count: int) -> Array:
    values, vectors = np.linalg.eigh(products)
    rank = max(1, int((values > values[-1] * 1e-12).sum()))
    return np.ascontiguousarray(vectors.T[::-1][: min(count, rank)])


@dataclass(frozen=True)
class Centres(Step):
    """Standardised distances to k-means centres."""

    centres: Array
    mean: Array
    deviation: Array

    @classmethod
    def fit(cls, x: Array, count: int, seed: int) -> "Centres":
        sample = x[sample_rows(len(x), CENTRE_ROWS, seed)]
        centres = fit_centres(sample, count, seed)
        distances = distances_to(centres, sample)
        deviation = distances.std(axis=0)
        return cls(centres, distances.mean(axis=0), np.where(deviation > 0, deviation, 1.0))

    def apply(self, x: Array) -> Array:
        return (distances_to(self.centres, x) - self.mean) / self.deviation

    def check(self) -> None:
        require_numbers(self.centres, len(self.mean), self.centres.shape[-1])
        require_numbers(self.mean, len(self.centres))
        require_numbers(self.deviation, len(self.centres))
