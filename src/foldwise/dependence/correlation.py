"""The intraclass correlation: are rows that share a level more alike than rows picked at random?"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.sample import standardised


@dataclass(frozen=True)
class IntraclassCorrelation:
    """One entry for each signal."""

    share: Array  # the share of its variance that lies between levels
    z_score: Array  # against rows assigned to the levels at random
    roughness: Array  # near 1 if neighbouring levels differ as much as distant ones, near 0 along a smooth curve

    def clear(self, share: float, z_score: float = 3.5) -> Array:
        return (self.share >= share) & (self.z_score >= z_score)


def _level_sums(signals: Array, levels: Array) -> tuple[Array, Array]:
    """Each signal's sum in each level, in the levels' order, and the levels' sizes."""
    sizes = np.unique(levels, return_counts=True)[1]
    return np.add.reduceat(signals[:, np.argsort(levels)], sizes.cumsum() - sizes, axis=1), sizes.astype(float)


def within_levels(signals: Array, levels: Array) -> Array:
    """The signals less their level's mean."""
    return signals - np.divide(*_level_sums(signals, levels))[:, np.unique(levels, return_inverse=True)[1]]


def intraclass_correlation(signals: Array, levels: Array) -> IntraclassCorrelation:
    signals = standardised(signals)
    (sums, sizes), squares = _level_sums(signals, levels), _level_sums(signals * signals, levels)[0]
    rows, count, varies = len(levels), len(sizes), signals.any(axis=1)
    if count < 2 or rows - count < 2:
        return IntraclassCorrelation(*np.zeros((3, len(signals))))
    share = np.where(varies, 1 - (squares - sums**2 / sizes).sum(axis=1) / (rows - count), 0)
    # The usual F test takes two rows of a rare class that meet by chance for proof. So the sum of products within
    # levels is matched to its first three moments under permutation (Wilson and Hilferty's cube root).
    variance, skew = 2 * ((sizes - 1) / sizes).sum() * (1 - 1 / count), (signals * signals * signals).mean(axis=1)
    plain = (((sums**2 - squares) / sizes).sum(axis=1) + (rows - count) / (rows - 1)) / np.sqrt(variance)
    third = 4 * skew**2 * ((sizes - 1) / sizes**2).sum() + 8 * ((sizes - 1) * (sizes - 2) / sizes**2).sum()
    lopsided = np.maximum(third * (1 - 1 / count) / variance**1.5, 1e-3)
    z_score = 6 / lopsided * (np.cbrt(1 + lopsided * plain / 2) - 1) + np.minimum(lopsided, 6) / 6
    # The variance between levels, judged from neighbouring ones alone (von Neumann's successive differences).
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    rough = (np.diff(sums / sizes) ** 2 @ weights - len(weights) * (1 - share)) / (2 * weights.sum())
    return IntraclassCorrelation(share, z_score * varies, rough / np.maximum(share, 1e-9))


def effective_count(sizes: Array) -> float:
    """How many levels of equal size would make two rows share one as often."""
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1))


def evenly_filled(sizes: Array) -> bool:
    """Whether levels hold more nearly the same number of rows than drawing each row's level at random would give."""
    return bool(len(sizes) > 2 and sizes.mean() >= 2 and sizes.var() < 0.35 * (sizes.mean() - 1))
