"""Conformal intervals of fixed widths: a forecast's, whose errors are already scaled, and those of format 1."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array

LEVEL = 0.9


@dataclass(frozen=True)
class ConformalBands:
    edges: Array  # predictions at which one band ends and the next begins
    below: Array  # for each band, the distance from the prediction down to `low`
    above: Array

    def around(self, predicted: Array) -> tuple[Array, Array]:
        band = np.searchsorted(self.edges, predicted)
        return predicted - self.below[band], predicted + self.above[band]


def fit_bands(predicted: Array, actual: Array, blocks: list[Array]) -> ConformalBands:
    """One band, halfway from all rows' to that of the worst of the `blocks`, since a new period may be a hard one."""
    errors = np.abs(actual - predicted)
    pooled = _upper(errors, LEVEL)
    reach = np.array([(pooled + max([pooled, *(_upper(errors[rows], LEVEL) for rows in blocks)])) / 2])
    return ConformalBands(np.empty(0), reach, reach)


def _upper(values: Array, level: float) -> float:
    rank = min(math.ceil((len(values) + 1) * level), len(values)) - 1
    return float(np.partition(values, rank)[rank])
