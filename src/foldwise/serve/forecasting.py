"""A saved forecast's answers: a row for each series and step."""

import polars as pl

from foldwise.findings import Finding
from foldwise.forecast.spec import NextRows
from foldwise.serve.model import Model
from foldwise.serve.recent import short_histories
from foldwise.tables.table import Table


def forecast_from(model: Model, table: Table, explain: bool) -> tuple[pl.DataFrame, pl.DataFrame, list[Finding]]:
    """What each forecast from the table's latest rows is for, the columns that `predict` adds, and any findings."""
    assert model.forecast is not None
    history = model.forecast.history(model.with_history(table))
    rows = model.forecast.next_rows(history)
    predicted, findings = predictions_for(model, rows, explain)
    return rows.when, predicted, [*short_histories(model.forecast, history), *rows.findings, *findings]


def predictions_for(model: Model, rows: NextRows, explain: bool = False) -> tuple[pl.DataFrame, list[Finding]]:
    """Like `Model.predictions`, in the target's own units."""
    predicted, findings = model.predictions(rows.inputs, explain=explain)
    if model.classes:
        return predicted, findings
    units = rows.units
    restored = [pl.Series(name, units.restored(predicted[name].to_numpy())) for name in ("prediction", "low", "high")]
    if units.scale is not None:
        restored += [each * pl.Series(units.scale) for each in predicted if each.name.startswith("effect_")]
    return predicted.with_columns(restored), findings
