"""From influences or bootstrap replicates to a margin of error, for rows that are grouped, timed or repeated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from math import asinh, exp, lgamma, pi, sinh, sqrt
from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.metrics.heldout import HeldOut
from foldwise.splits.layout import Dependence
from foldwise.splits.verify import separate_groups

_TAIL = 0.025
_TIME_BLOCKS = 10
_REPLICATES, _RESAMPLED_ENTRIES = (40, 200), 2_000_000  # a large table gets the fewest
_FEWEST_IN_FOLD = 5

# What the scored rows' variance is multiplied by, because the final model is not the one that was scored.
_FOLDS_INFLATION = 2.0
_HOLDOUT_INFLATION = 1.3


@dataclass(frozen=True)
class SamplingUnits:
    """Entries in sets that are taken to be independent of each other."""

    codes: Array
    count: float  # of equal clusters that would be as informative

    @classmethod
    def of(cls, codes: Array) -> "SamplingUnits":
        sizes = np.bincount(codes).astype(float)
        return cls(codes, float(sizes.sum() ** 2 / (sizes @ sizes)))

    def error(self, influence: Array) -> float:
        """The cluster-robust standard error."""
        sums = np.bincount(self.codes, influence)
        largest = np.abs(sums).max()
        return float(largest * np.linalg.norm(sums / largest) * sqrt(self.count / self.freedom)) if largest else 0.0

    def resamples(self, count: int) -> Iterator[Rows]:
        """The entries of bootstrap samples of whole clusters, the same every time."""
        rng, cluster = np.random.default_rng(0), np.unique(self.codes, return_inverse=True)[1]
        clusters = cluster.max() + 1
        for _ in range(count):
            draws = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)
            yield np.repeat(np.arange(len(cluster)), draws[cluster])

    @property
    def freedom(self) -> float:
        return max(self.count - 1, 1.0)


@dataclass(frozen=True)
class Sampling:
    """How a set of held-out entries was sampled, which decides how far its score may be from the truth."""

    clusterings: list[SamplingUnits]  # the one that gives the widest margin counts
    inflation: float
    distinct: float  # the share of entries that are not repeats of a row
    independent: float  # groups for each entry
    fold: Array

    @classmethod
    def of(cls, held_out: HeldOut, dependence: Dependence, *, sealed: bool = False) -> "Sampling":
        rows = held_out.rows
        by_row = by_group = SamplingUnits.of(rows)
        # A forecast's series are the very ones it will continue, not a sample of series.
        if (groups := separate_groups(dependence)) is not None:
            by_group = SamplingUnits.of(np.unique(groups[rows], return_inverse=True)[1])
        coarser = [] if by_group is by_row else [by_group]
        if dependence.times is not None:
            coarser.append(SamplingUnits.of(_time_blocks(dependence.times[rows])))
        overlapping = np.ptp(held_out.fold) > 0 or dependence.times is not None
        inflation = 1.0 if sealed else _FOLDS_INFLATION if overlapping else _HOLDOUT_INFLATION
        # One cluster shows nothing of how clusters differ.
        clusterings = [by_row, *(clusters for clusters in coarser if clusters.count > 1)]
        return cls(clusterings, inflation, by_row.count / len(rows), by_group.count / len(rows), held_out.fold)

    def margin(self, influence: Array, tail: float = _TAIL) -> float:
        """The distance from the score that leaves a chance of `tail` on each side."""
        widest = max(t_quantile(1 - tail, each.freedom) * each.error(influence) for each in self.clusterings)
        return sqrt(self.inflation) * widest

    def resamples(self) -> list[Iterator[Rows]]:
        """For each clustering, the entries of its bootstrap samples."""
        count = int(np.clip(_RESAMPLED_ENTRIES // len(self.fold), *_REPLICATES))
        return [each.resamples(count) for each in self.clusterings]

    def bootstrap_margin(self, replicates: Array) -> float:
        """Like `margin`, from the scores of `resamples`. Those that are NaN are passed over."""
        margins = [
            t_quantile(1 - _TAIL, each.freedom) * sqrt(each.count / each.freedom) * float(np.nanstd(scores))
            for each, scores in zip(self.clusterings, replicates, strict=True)
            if np.isfinite(scores).any()
        ]
        return sqrt(self.inflation) * max(margins, default=0.0)

    def effective_size(self, support: float) -> float:
        """What a flawless score rests on, which lies between the number of groups and the number of rows."""
        return support * sqrt(self.distinct * self.independent)

    def margin_between_models(self, influence: Array) -> float:
        """The margin for one more model like those of the folds: their scatter, less what their rows explain."""
        sizes, sums = np.bincount(self.fold), np.bincount(self.fold, influence)
        count = np.count_nonzero(sizes)
        if count < 2 or len(self.fold) < _FEWEST_IN_FOLD * count:
            return 0.0
        scatter = (sums**2 / np.maximum(sizes, 1)).sum() * len(self.fold) * count / (count - 1)
        of_rows = count * self.distinct * max(each.error(influence) for each in self.clusterings) ** 2
        return NormalDist().inv_cdf(1 - _TAIL) * sqrt(max(scatter - of_rows, 0))

    @property
    def reach(self) -> float:
        """The margin for one standard error of many independent rows."""
        return sqrt(self.inflation) * NormalDist().inv_cdf(1 - _TAIL)


def _time_blocks(times: Array) -> Array:
    cuts = np.quantile(np.nan_to_num(times), np.arange(1, _TIME_BLOCKS) / _TIME_BLOCKS, method="lower")
    return np.searchsorted(cuts, times)


@lru_cache
def t_quantile(probability: float, freedom: float) -> float:
    """An upper quantile of Student's t. Importing SciPy's would take a tenth of a quick run.

    Where t = sqrt(freedom) sinh(u), the density of u is a multiple of cosh(u) ** -freedom. That is smooth enough for
    Gauss-Legendre quadrature, and it falls, so Newton's steps rise to the quantile from the normal one.
    """
    if freedom > 1e6:
        return NormalDist().inv_cdf(probability)
    nodes, weights = _quadrature()
    peak = exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) / sqrt(pi)
    u = step = asinh(NormalDist().inv_cdf(probability) / sqrt(freedom))
    while step > 1e-9 * u:
        density = peak * np.exp(-freedom / 2 * np.log1p(np.sinh(u * np.append(nodes, 1)) ** 2))
        step = (probability - 0.5 - u * (weights @ density[:-1])) / density[-1]
        u += step
    return sqrt(freedom) * sinh(u)


@cache
def _quadrature() -> tuple[Array, Array]:
    """Nodes and weights between 0 and 1."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    return (nodes + 1) / 2, weights / 2
