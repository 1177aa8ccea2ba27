"""A saved forecast's answers: a row for each series and step."""

from collections import defaultdict

import numpy as np
import polars as pl

from foldwise.arrays import Array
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
    if explain and units.scale is not None:
        restored += _reasons(predicted, units.scale, rows.lags.smoothed_parts())
    return predicted.with_columns(restored), findings


def _reasons(predicted: pl.DataFrame, scale: Array, parts: dict[str, Array]) -> list[pl.Series]:
    """The reason and effect columns, ranked again among the learned correction's and the smoothed forecast's parts."""
    ranks = [name.removeprefix("reason_") for name in predicted.columns if name.startswith("reason_")]
    effects = defaultdict(lambda: np.zeros(len(scale)), parts)
    for rank in ranks:
        named, added = predicted[f"reason_{rank}"], predicted[f"effect_{rank}"].to_numpy() * scale
        for name in named.unique().sort():
            effects[name] = effects[name] + added * (named == name).to_numpy()
    table = np.array(list(effects.values()))
    order, columns = np.argsort(-np.abs(table), axis=0, kind="stable"), []
    for rank, chosen in zip(ranks, order, strict=False):
        columns.append(pl.Series(f"reason_{rank}", list(effects)).gather(chosen))
        columns.append(pl.Series(f"effect_{rank}", table[chosen, np.arange(len(scale))]))
    return columns
