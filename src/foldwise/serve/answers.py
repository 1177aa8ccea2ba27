"""From cells as they were read to the rows that `predict` returns."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.serve.explain import REASONS
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, first_model, parts_of
from foldwise.tables.cells import Cells
from foldwise.tables.conform import conform
from foldwise.tables.table import Column, Table


@dataclass(frozen=True)
class PredictedRows:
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
    return model.needs if isinstance(model, Model | SubsetModels) else model.columns


def forecasts(model: AnyModel) -> bool:
    return isinstance(model, Model | SubsetModels) and bool(model.settings.get("horizon"))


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


def answer(model: AnyModel, cells: Cells, explain: bool = False, as_written: bool = False) -> PredictedRows:
    """Unless `as_written`, inputs that a text file holds as plain numbers come back as numbers."""
    if isinstance(model, Model | SubsetModels):
        cells = _as_future_rows(model, lined_up(cells, list(model.columns), model.target))
    table = conform(cells, needed_columns(model))
    given = cells.frame if as_written or cells.format.kind != "csv" else _with_numbers(cells.frame, table)
    if isinstance(model, SubsetModels):
        found = _by_subset(model, given, table, explain)
    elif isinstance(model, Model):
        found = _single(model, given, table, explain)
    else:
        found = PredictedRows(given, pl.DataFrame({"cluster": model.assign(table)}), model.out_of_range(table))
    return replace(found, findings=[*table.findings, *found.findings])


def _as_future_rows(model: Model | SubsetModels, cells: Cells) -> Cells:
    """The cells; if they hold only a forecast's planned inputs, with blank columns for what is not known yet."""
    spec, given = first_model(model).forecast, set(cells.frame.columns)
    # Any other column might be the target under another name.
    if spec is None or not spec.plan.known or model.target in given or not given <= model.needs.keys():
        return cells
    planned = {each.name for each in spec.plan.known}
    blank = [pl.lit(None, pl.String).alias(name) for name in spec.plan.forms if name not in given | planned]
    return replace(cells, frame=cells.frame.with_columns(blank))


def _with_numbers(given: pl.DataFrame, table: Table) -> pl.DataFrame:
    def typed(text: pl.Series) -> pl.Series:
        if text.name in table.columns and table.columns[text.name].kind == "number":
            for dtype in (pl.Int64, pl.Float64):
                numbers = text.cast(dtype, strict=False)
                if numbers.null_count() == text.null_count() and (numbers == table.values[text.name]).all():
                    return numbers
        return text

    return pl.DataFrame([typed(column) for column in given])


def _single(model: Model, given: pl.DataFrame, table: Table, explain: bool) -> PredictedRows:
    if not model.forecast:
        return PredictedRows(given, *model.predictions(table, explain))
    from foldwise.serve.forecasting import forecast_from

    return PredictedRows(*forecast_from(model, table, explain))


def _by_subset(subset_models: SubsetModels, given: pl.DataFrame, table: Table, explain: bool) -> PredictedRows:
    parts = parts_of(subset_models, table)
    answers = {value: _single(model, given, part, explain) for value, model, part in parts if model}
    findings = [finding for each in answers.values() for finding in each.findings]
    if orphans := {value: len(part) for value, model, part in parts if model is None}:
        message = (
            f"{sum(orphans.values()):,} rows have no prediction, since no model was trained for "
            f"{subset_models.by} = {some(orphans)}. Retrain with enough such rows."
        )
        findings.append(Finding("no_model", "warning", message, (subset_models.by,)))
    blank = _blank_predictions(subset_models, explain)
    # A class that a subset never had has probability zero there.
    zeros = [name for name in blank.columns if name.startswith("probability_")]
    filled = [
        each.predicted.with_columns(pl.lit(0.0).alias(name) for name in zeros if name not in each.predicted.columns)
        for each in answers.values()
    ]
    predicted = pl.concat([blank, *filled], how="diagonal_relaxed")
    if forecasts(subset_models) and answers:
        series = [
            each.given.select(
                pl.lit(value).alias(subset_models.by), ~pl.selectors.by_name(subset_models.by, require_all=False)
            )
            for value, each in answers.items()
        ]
        return PredictedRows(pl.concat(series, how="diagonal_relaxed"), predicted, findings)
    numbers = np.concatenate([table.row_numbers[:0], *(part.row_numbers for _, model, part in parts if model)])
    places = pl.Series(table.row_numbers).replace_strict(numbers, np.arange(len(numbers)), default=None)
    return PredictedRows(given, predicted.select(pl.all().gather(places.cast(pl.Int64))), findings)


def _blank_predictions(subset_models: SubsetModels, explain: bool) -> pl.DataFrame:
    """No rows of every column, so that all batches have the same ones whichever subsets they hold."""
    classes = subset_models.classes
    figures = [f"probability_{label}" for label in classes] or ["low", "high"]
    schema: dict[str, Any] = {"prediction": pl.Series(classes or [0.0]).dtype, **dict.fromkeys(figures, pl.Float64)}
    reasons = (
        min(REASONS, max(len(model.training.typical) for model in subset_models.models.values())) if explain else 0
    )
    for rank in range(1, reasons + 1):
        schema |= {f"reason_{rank}": pl.String, f"effect_{rank}": pl.Float64}
    return pl.DataFrame(schema=schema)
