"""From cells as they were read to the rows that `predict` returns."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.routed import Routed, parts_of
from foldwise.tables.cells import Cells
from foldwise.tables.conform import conform
from foldwise.tables.table import Column, Table


@dataclass(frozen=True)
class Answer:
    given: pl.DataFrame  # the input's columns; in a forecast, the series and the time forecast for
    predicted: pl.DataFrame
    findings: list[Finding]

    def renames(self) -> dict[str, str]:
        """New names for input columns that are named like one of ours."""
        taken = {*self.given.columns, *self.predicted.columns}
        renamed = {}
        for name in set(self.predicted.columns).intersection(self.given.columns):
            renamed[name] = name
            while renamed[name] in taken:
                renamed[name] += "_input"
        return renamed

    def frame(self) -> pl.DataFrame:
        return self.given.rename(self.renames()).hstack(self.predicted)


def needed_columns(model: AnyModel) -> dict[str, Column]:
    return model.needs if isinstance(model, Model | Routed) else model.columns


def forecasts(model: AnyModel) -> bool:
    return isinstance(model, Model | Routed) and bool(model.settings.get("horizon"))


def lined_up(cells: Cells, names: list[str], optional: str | None = None) -> Cells:
    """Columns without a header are known only by their place, so there must be as many, or all but the `optional`."""
    given = cells.frame.columns
    numbered = all(re.fullmatch(r"column_\d+", name) for name in [*names, *given])
    if cells.format.header or not numbered or not set(names) > set(given):
        return cells
    rest = [name for name in names if name != optional]
    if len(given) != len(rest):
        raise InputError(
            f"The rows have no header and {len(given)} columns, where the model's table had {len(names)}. "
            "Give the same columns in the same order, or a header with their names (column_1, column_2, ...)."
        )
    return replace(cells, frame=cells.frame.rename(dict(zip(given, rest, strict=True))))


def answer(model: AnyModel, cells: Cells, explain: bool = False) -> Answer:
    if isinstance(model, Model | Routed):
        cells = lined_up(cells, list(model.columns), model.target)
    table = conform(cells, needed_columns(model))
    if isinstance(model, Routed):
        return _routed(model, cells, table, explain)
    if not isinstance(model, Model):
        return Answer(
            cells.frame, pl.DataFrame({"cluster": model.assign(table)}), [*table.findings, *model.strangers(table)]
        )
    found = _single(model, cells.frame, table, explain)
    return Answer(found.given, found.predicted, [*table.findings, *found.findings])


def _single(model: Model, given: pl.DataFrame, table: Table, explain: bool) -> Answer:
    offset = None
    if model.forecast:
        table, offset, given = model.forecast.next_rows(table)
    return Answer(given, *model.predictions(table, offset, explain))


def _routed(routed: Routed, cells: Cells, table: Table, explain: bool) -> Answer:
    findings, given, predicted, orphans = list(table.findings), [], [], {}
    for value, model, part in parts_of(routed, table):
        positions = pl.Series("position", np.searchsorted(table.row_numbers, part.row_numbers))
        if model is None:
            orphans[value] = len(part)
            continue
        found = _single(model, cells.frame, part, explain)
        findings += found.findings
        if model.forecast:
            given.append(found.given.select(pl.lit(value).alias(routed.by), pl.all().exclude(routed.by)))
        predicted.append(_with_all_classes(routed, found.predicted, None if model.forecast else positions))
    if orphans:
        message = (
            f"{sum(orphans.values()):,} rows have no prediction, since no model was trained for "
            f"{routed.by} = {some(orphans)}. Retrain with enough such rows."
        )
        findings.append(Finding("no_model", "warning", message, (routed.by,)))
    if not predicted:
        return Answer(cells.frame, pl.DataFrame({"prediction": [None] * len(table)}), findings)
    joined = pl.concat(predicted, how="diagonal_relaxed")
    if given:
        return Answer(pl.concat(given, how="diagonal_relaxed"), joined, findings)
    every = pl.DataFrame({"position": np.arange(len(table))})
    return Answer(cells.frame, every.join(joined, "position", "left", maintain_order="left").drop("position"), findings)


def _with_all_classes(routed: Routed, predicted: pl.DataFrame, positions: pl.Series | None) -> pl.DataFrame:
    """A class that a subset never had has probability zero there."""
    names = [f"probability_{label}" for label in routed.result["classes"] or ()]
    filled = predicted.with_columns(pl.lit(0.0).alias(name) for name in names if name not in predicted.columns)
    ordered = filled.select("prediction", *names, pl.all().exclude("prediction", *names))
    return ordered if positions is None else ordered.with_columns(positions)
