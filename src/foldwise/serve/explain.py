"""Which columns most moved each prediction: how far it falls back when one column takes a typical value."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.serve.predictor import Predictor
from foldwise.tables.table import Table

REASONS = 3
MOST_COLUMNS = 60


def typical_values(table: Table, names: list[str]) -> dict[str, Any]:
    def typical(name: str) -> Any:
        values, kind = table.values[name].drop_nulls(), table.columns[name].kind
        if kind == "text" or values.is_empty():
            return None
        if kind == "category":
            return values.mode().min()
        middle = values.sort()[len(values) // 2]
        return middle.isoformat() if kind == "date" else middle

    return {name: typical(name) for name in names[:MOST_COLUMNS]}


def reasons(model: Predictor, typical_of: dict[str, Any], table: Table, values: Array) -> dict[str, Any]:
    """`reason_n` names a column; `effect_n` is what it added to the quantity or to the label's probability."""
    names, rows = list(typical_of), np.arange(len(table))
    typical = {
        name: [datetime.fromisoformat(value) if value and model.inputs[name] == "date" else value]
        for name, value in typical_of.items()
    }
    extra = pl.DataFrame(typical, {name: table.values[name].dtype for name in names})
    extended = replace(
        table, values=pl.concat([table.values, extra], how="diagonal"), row_numbers=np.append(table.row_numbers, 0)
    )
    features = model.features(extended)
    last = np.full(len(extended), len(table))
    chosen = (rows, model.decided(values)) if model.classes else rows
    effects = np.column_stack(
        [values[chosen] - model.ensemble.values(features.with_column(name, last))[chosen] for name in names]
    )
    order = np.argsort(-np.abs(effects).round(6), axis=1, kind="stable")
    columns: dict[str, Any] = {}
    for rank in range(min(REASONS, len(names))):
        columns[f"reason_{rank + 1}"] = pl.Series(names).gather(order[:, rank])
        columns[f"effect_{rank + 1}"] = effects[rows, order[:, rank]]
    return columns
