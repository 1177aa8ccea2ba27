"""What is to be predicted."""

from dataclasses import dataclass, replace
from typing import Any

from foldwise.arrays import Array, Rows
from foldwise.results import Task


@dataclass(frozen=True)
class Target:
    name: str
    values: Array  # float64 quantities, or intp positions in `classes`
    classes: tuple[Any, ...] = ()  # labels as the user wrote them (str, int, float or bool); none for regression
    positive: int | None = None  # position in `classes`, when there are two
    weights: Array | None = None
    offset: Array | None = None  # a forecast's last known value: models learn `values - offset`

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def learned(self) -> Array:
        """The values that models and recipes are fitted to."""
        return self.values if self.offset is None else self.values - self.offset

    def take(self, rows: Rows) -> "Target":
        def part(array: Array | None) -> Array | None:
            return None if array is None else array[rows]

        return replace(self, values=self.values[rows], weights=part(self.weights), offset=part(self.offset))
