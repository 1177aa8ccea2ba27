"""From a column to a target."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.tables.table import Table
from foldwise.target import Target


def make_target(
    table: Table, name: str, *, task: str | None = None, positive: Any = None, weight: str | None = None
) -> Target:
    series = table.values[table.require(name)]
    weights = None if weight is None else table.values[table.require(weight)].to_numpy()
    number = table.columns[name].kind == "number"
    if task == "regression" or (task is None and number and series.n_unique() > 11):
        return Target(name, series.to_numpy(), weights=weights)
    classes = tuple(int(v) if number and v == int(v) else v for v in series.unique().sort())
    chosen = None if len(classes) != 2 else 1 if positive is None else list(map(str, classes)).index(str(positive))
    return Target(name, encode_labels(table, name, classes), classes, chosen, weights)


def encode_labels(table: Table, name: str, classes: Sequence[Any]) -> Array:
    codes = {label: code for code, label in enumerate(classes)}
    return np.array([codes.get(value, -1) for value in table.values[name]], dtype=np.intp)
