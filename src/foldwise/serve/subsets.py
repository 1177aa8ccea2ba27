"""One model for each value of a column."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Rows
from foldwise.serve.model import Model
from foldwise.tables.table import Column, Table

BLANK = "(blank)"


@dataclass(frozen=True)
class SubsetModels:
    by: str
    models: dict[str, Model]
    columns: dict[str, Column]
    result: dict[str, Any]
    settings: dict[str, Any]

    @property
    def target(self) -> str:
        return str(self.result["target"])

    @cached_property
    def needs(self) -> dict[str, Column]:
        needed = {self.by}.union(*(model.needs for model in self.models.values()))
        return {name: column for name, column in self.columns.items() if name in needed}

    def to_state(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "result": self.result,
            "settings": self.settings,
            "models": {value: model.to_state() for value, model in self.models.items()},
            "columns": {name: asdict(column) for name, column in self.columns.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SubsetModels":
        models = {value: Model.from_state(model) for value, model in state["models"].items()}
        columns = {name: Column(**column) for name, column in state["columns"].items()}
        return cls(state["by"], models, columns, state["result"], state["settings"])


def subsets_of(table: Table, by: str) -> dict[str, Rows]:
    """The rows with each value, in the values' order, by the value as text."""
    values = table.values[by].alias("value")
    text = pl.col("value").cast(pl.String)
    if values.dtype != pl.String:
        text = text.str.replace(r"\.0$| 00:00:00(\.0+)?$", "")
    grouped = values.to_frame().with_row_index("row").group_by("value").agg("row").sort("value", nulls_last=True)
    names = grouped.select(text.fill_null(BLANK)).to_series()
    return {name: rows.to_numpy().astype(np.intp) for name, rows in zip(names, grouped["row"], strict=True)}


def models_of(model: Model | SubsetModels) -> dict[str, Model]:
    """By subset. A plain model's has an empty name."""
    return {"": model} if isinstance(model, Model) else model.models


def parts_of(model: Model | SubsetModels, table: Table) -> list[tuple[str, Model | None, Table]]:
    """Each subset of the rows with its model, or None where it has none. A plain model takes them all."""
    if isinstance(model, Model):
        return [("", model, table)]
    return [(value, model.models.get(value), table.take(rows)) for value, rows in subsets_of(table, model.by).items()]
