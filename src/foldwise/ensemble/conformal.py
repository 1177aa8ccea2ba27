"""Conformal prediction intervals from held-out residuals, wider where predictions of that size err more."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array

LEVEL = 0.9
_ROWS_A_BAND, _MOST_BANDS = 200, 6


@dataclass(frozen=True)
class ConformalBands:
    edges: Array  # predictions at which one band ends and the next begins
    below: Array  # for each band, the distance from the prediction down to `low`
    above: Array

    def around(self, predicted: Array) -> tuple[Array, Array]:
        band = np.searchsorted(self.edges, predicted)
        return predicted - self.below[band], predicted + self.above[band]


def fit_bands(predicted: Array, actual: Array, blocks: list[Array] | None = None) -> ConformalBands:
    """`blocks` are the rows of each split, where rows depend on each other.

    Such rows hold too little evidence for several bands, and a new subject or period can be harder than the
    average one, so their one band reaches halfway to the worst block's.
    """
    residuals = actual - predicted
    count = 0 if blocks else min(len(actual) // _ROWS_A_BAND, _MOST_BANDS)
    if not count:
        pooled = _upper(np.abs(residuals), LEVEL)
        worst = max([pooled, *(_upper(np.abs(residuals[rows]), LEVEL) for rows in blocks or [])])
        reach = np.array([(pooled + worst) / 2])
        return ConformalBands(np.empty(0), reach, reach)
    edges = np.quantile(predicted, np.arange(1, count) / count)
    band = np.searchsorted(edges, predicted)
    parts = [residuals[band == position] for position in range(count)]
    parts = [part if len(part) >= _ROWS_A_BAND // 2 else residuals for part in parts]  # ties can empty a band
    tail = (1 + LEVEL) / 2
    below, above = (np.array([max(_upper(sign * part, tail), 0) for part in parts]) for sign in (-1, 1))
    return ConformalBands(edges, below, above)


def _upper(values: Array, level: float) -> float:
    rank = min(math.ceil((len(values) + 1) * level), len(values)) - 1
    return float(np.partition(values, rank)[rank])
