"""Partial dependence: the mean prediction for held-out rows as one column is set to each of a range of values."""

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.learning import TrainingSize
from foldwise.assess.chart_data.refits import DiagnosticRefits
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, Json, moments, plain, quantiles, sampled, spaced
from foldwise.tables.table import Table
from foldwise.target import Target

BUDGET_SHARE = 0.1
MOST_COLUMNS, MOST_VALUES, MOST_LEVELS, MOST_CLASSES = 6, 12, 8, 4
FEWEST_ROWS, MOST_ROWS = 10, 200


def column_effects(refits: DiagnosticRefits, stage: TrainingSize, table: Table, importance: Json) -> list[Json]:
    useful = [each["column"] for each in importance["columns"] if each["value"] > 0]
    names = [name for name in useful if table.columns[name].kind != "text"][:MOST_COLUMNS]
    each = BUDGET_SHARE * refits.budget / MOST_COLUMNS
    rows = int(np.clip((each - refits.call_seconds) / refits.row_seconds / MOST_VALUES, FEWEST_ROWS, MOST_ROWS))
    entries = sampled(len(refits.rows), rows)
    development = refits.outcome.layout.development
    weights = _restoring_shares(refits.target, refits.rows[entries], development)
    pool = development[sampled(len(development), 5000)]

    def effect(name: str) -> Json | None:
        kind = table.columns[name].kind
        values, donors = (_levels if kind == "category" else _range)(table.values[name].gather(pool))
        if len(donors) < 2:
            return None
        lenders = np.repeat(pool[donors][:, None], len(entries), axis=1)
        means = np.average(refits.altered(stage.models, entries, [name], lenders), axis=1, weights=weights)
        if means.ndim == 1:
            lines = {refits.target.name: plain(means)}
        else:
            moved = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:MOST_CLASSES]).tolist()
            codes = moved if refits.target.positive is None else [refits.target.positive]
            lines = {str(refits.target.classes[code]): plain(means[:, code], 4) for code in codes}
        return {"name": name, "kind": kind, "values": values, "lines": lines}

    return [found for found in refits.run(effect, names, each) if found]


def _restoring_shares(target: Target, rows: Rows, whole: Rows) -> Array | None:
    """Weights that undo the topping up of a rare class."""
    if not target.classes:
        return None
    codes = target.values[rows]
    return (np.bincount(target.values[whole], minlength=target.n_classes)[codes] + 1) / np.bincount(codes)[codes]


def _levels(column: pl.Series) -> tuple[list[str], Rows]:
    """The commonest levels, and a row that has each."""
    rows = column.rename("level").to_frame().with_row_index("row").drop_nulls()
    counts = rows.group_by("level").agg(pl.len(), pl.col("row").min()).filter(pl.col("len") >= FEWEST_ROWS_SHOWN)
    common = counts.sort(["len", "level"], descending=[True, False]).head(MOST_LEVELS).sort("level")
    return [level[:80] for level in common["level"]], common["row"].to_numpy().astype(np.intp)


def _range(column: pl.Series) -> tuple[list[float | str], Rows]:
    """Values across the bulk of a column of numbers or dates, and a row that has each."""
    dated = column.dtype == pl.Datetime
    numbers = (column.dt.epoch("s") if dated else column).cast(pl.Float64).to_numpy()
    present = np.flatnonzero(np.isfinite(numbers))
    distinct, first = np.unique(numbers[present], return_index=True)
    kept = spaced(len(distinct), MOST_VALUES)
    if len(distinct) > MOST_VALUES:
        bulk = np.unique(quantiles(np.sort(numbers[present]), np.linspace(0.025, 0.975, MOST_VALUES)))
        kept = np.searchsorted(distinct, bulk) if len(bulk) > 2 else kept
    return moments(distinct[kept], dated), present[first[kept]]
