"""One model for each value of a column."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Rows
from foldwise.families.base import Family
from foldwise.records import from_json, to_json
from foldwise.results import SubsetsResult
from foldwise.serve.model import Model
from foldwise.tables.table import Column, Table

BLANK = "(blank)"


@dataclass(frozen=True)
class SubsetModels:
    by: str
    classes: tuple[Any, ...]  # of the whole table; a subset's model may know fewer
    models: dict[str, Model]
    columns: dict[str, Column]
    result: SubsetsResult
    settings: dict[str, Any]

    @property
    def target(self) -> str:
        return next(iter(self.models.values())).target

    @cached_property
    def needs(self) -> dict[str, Column]:
        needed = {self.by}.union(*(model.needs for model in self.models.values()))
        return {name: column for name, column in self.columns.items() if name in needed}

    def to_state(self) -> dict[str, Any]:
        return {
            "by": self.by,
            "classes": self.classes,
            "result": to_json(self.result),
            "settings": self.settings,
            "models": {value: model.to_state() for value, model in self.models.items()},
            "columns": {name: asdict(column) for name, column in self.columns.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], families: Iterable[Family] = ()) -> "SubsetModels":
        models = {value: Model.from_state(model, families) for value, model in state["models"].items()}
        columns = {name: Column(**column) for name, column in state["columns"].items()}
        return cls(
            state["by"],
            tuple(state["classes"]),
            models,
            columns,
            from_json(SubsetsResult, state["result"]),
            state["settings"],
        )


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


def first_model(model: Model | SubsetModels) -> Model:
    """One of the models, for what all subsets have in common."""
    return next(iter(models_of(model).values()))


def parts_of(model: Model | SubsetModels, table: Table) -> list[tuple[str, Model | None, Table]]:
    """Each subset of the rows with its model, or None where it has none. A plain model takes them all."""
    if isinstance(model, Model):
        return [("", model, table)]
    subsets, spec = subsets_of(table, model.by), first_model(model).forecast
    parts = [table.take(rows) for rows in subsets.values()]
    if spec and spec.sum_by and parts:
        from foldwise.forecast.totals import closed_together

        parts = closed_together(table, parts, spec.clock, model.target)
    return [(value, model.models.get(value), part) for value, part in zip(subsets, parts, strict=True)]
