"""From influences to a margin of error, for rows that come in groups, in time order or more than once."""

from dataclasses import dataclass
from math import pi, sqrt, tan
from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.heldout import HeldOut
from foldwise.splits.layout import Dependence
from foldwise.splits.verify import separate_groups

_TAIL = 0.025
_TIME_BLOCKS = 10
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

    @property
    def freedom(self) -> float:
        return max(self.count - 1, 1.0)


@dataclass(frozen=True)
class Sampling:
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


def t_quantile(probability: float, freedom: float) -> float:
    """Student's t by Fisher's expansion (Abramowitz and Stegun 26.7.5). Importing scipy would take longer."""
    if freedom < 2:
        return tan(pi * (probability - 0.5))
    if freedom < 3:
        return (2 * probability - 1) / sqrt(2 * probability * (1 - probability))
    z = NormalDist().inv_cdf(probability)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
