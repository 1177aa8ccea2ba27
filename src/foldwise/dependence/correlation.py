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


def level_sums(signals: Array, levels: Array) -> tuple[Array, Array]:
    """Each signal's sum in each level, in the levels' order, and the levels' sizes."""
    order = np.argsort(levels, kind="stable")
    starts = np.flatnonzero(np.append(True, np.diff(levels[order]) != 0))
    return np.add.reduceat(signals[:, order], starts, axis=1), np.diff(starts, append=len(levels))


def within_levels(signals: Array, levels: Array) -> Array:
    """The signals less their level's mean."""
    sums, sizes = level_sums(signals, levels)
    return signals - (sums / sizes)[:, np.unique(levels, return_inverse=True)[1]]


def intraclass_correlation(signals: Array, levels: Array) -> IntraclassCorrelation:
    signals = standardised(signals)
    squares = signals * signals
    sums, sizes = level_sums(np.vstack([signals, squares]), levels)
    sums, square_sums = np.split(sums, 2)
    rows, count = len(levels), len(sizes)
    if count < 2 or rows - count < 2:
        return IntraclassCorrelation(*np.zeros((3, len(signals))))
    varies = squares.any(axis=1)
    within = (square_sums - sums**2 / sizes).sum(axis=1) / (rows - count)
    share = np.where(varies, 1 - within, 0)
    pairs = ((sums**2 - square_sums) / sizes).sum(axis=1)
    z_score = _z_score(pairs, sizes.astype(float), (squares * signals).mean(axis=1))
    roughness = _rough_variance(sums / sizes, sizes, within) / np.maximum(share, 1e-9)
    return IntraclassCorrelation(share, z_score * varies, roughness)


def _z_score(pairs: Array, sizes: Array, skew: Array) -> Array:
    """The sum of products within levels as a normal deviate, from its first three moments under permutation.

    The usual F test takes two rows of a rare class that meet by chance for proof. Matching the third moment
    (Wilson and Hilferty's cube root) does not.
    """
    rows, count = sizes.sum(), len(sizes)
    variance = 2 * ((sizes - 1) / sizes).sum() * (1 - 1 / count)
    plain = (pairs + (rows - count) / (rows - 1)) / np.sqrt(variance)
    third = 4 * skew**2 * ((sizes - 1) / sizes**2).sum() + 8 * ((sizes - 1) * (sizes - 2) / sizes**2).sum()
    lopsided = np.maximum(third * (1 - 1 / count) / variance**1.5, 1e-3)
    return 6 / lopsided * (np.cbrt(1 + lopsided * plain / 2) - 1) + np.minimum(lopsided, 6) / 6


def _rough_variance(means: Array, sizes: Array, within: Array) -> Array:
    """The variance between levels as judged from neighbouring levels alone (von Neumann's successive differences)."""
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    return (np.diff(means, axis=1) ** 2 @ weights - len(weights) * within) / (2 * weights.sum())


def runs_on_across_levels(signals: Array, levels: Array) -> bool:
    """Whether signals move gradually from row to row and make no jump where a run of one level ends."""
    ends = np.diff(levels) != 0
    if not len(signals) or not 0 < ends.mean() < 0.4:
        return False
    signals = standardised(signals)
    steps = np.diff(signals, axis=1) ** 2
    inside, across = steps[:, ~ends].mean(), steps[:, ends].mean()
    unordered = (
        2 * (1 - intraclass_correlation(signals, levels).share).mean()
    )  # a step if order within a level meant nothing
    return bool(inside < 0.8 * unordered and across - inside < 0.3 * (2 - inside))


def evenly_filled(sizes: Array) -> bool:
    """Whether levels hold more nearly the same number of rows than drawing each row's level at random would give."""
    return len(sizes) > 2 and sizes.mean() >= 2 and bool(sizes.var() < 0.35 * (sizes.mean() - 1))
