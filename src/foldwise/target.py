"""What is to be predicted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.results import Task

_LEAST_WEIGHT = 1e-15  # as a share of the largest


@dataclass(frozen=True)
class Target:
    name: str
    values: Array  # float64 quantities, or intp positions in `classes`
    classes: tuple[Any, ...] = ()  # labels as the user wrote them (str, int, float or bool); none for regression
    positive: int | None = None  # position in `classes`, when there are two
    weights: Array | None = None
    # In a forecast of a quantity, all as known at each row's origin:
    offset: Array | None = None  # the classical forecast, which models learn to correct
    scale: Array | None = None  # the expected size of its error: the unit that they learn in
    floor: Array | None = None  # the least forecast that makes sense: 0 or -inf
    naive_errors: Array | None = None  # (rows, 2): the MAE and RMSE of the naive forecast on the series' past

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def learned(self) -> Array:
        """The values that models and recipes are fitted to."""
        return self.as_learned(self.values)

    def as_learned(self, values: Array) -> Array:
        """Values of these rows in the units that models learn in."""
        return values if self.offset is None else (values - self.offset) / (1 if self.scale is None else self.scale)

    def restored(self, outputs: Array) -> Array:
        """Models' outputs for these rows in the target's own units."""
        if self.offset is None:
            return outputs
        values = self.offset + outputs * (1 if self.scale is None else self.scale)
        return values if self.floor is None else np.maximum(values, self.floor)

    def take(self, rows: Rows) -> "Target":
        parts: dict[str, Any] = {name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        return replace(self, **parts)


def usable_weights(weights: Array) -> Array:
    """Weights in the same ratios, whose squares are finite. One too small to change a sum becomes 0."""
    if (largest := weights.max()) and not _LEAST_WEIGHT < largest < 1 / _LEAST_WEIGHT:
        weights = weights / largest
    return np.where(weights > _LEAST_WEIGHT * weights.max(), weights, 0.0)
