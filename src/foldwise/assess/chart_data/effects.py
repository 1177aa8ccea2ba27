"""Partial dependence: the saved model's mean prediction as one column is set to each of a range of values."""

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.refits import DiagnosticRefits
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, Json, moments, plain, quantiles, sampled, spaced
from foldwise.tables.table import Table
from foldwise.target import Target

BUDGET_SHARE = 0.1
MOST_COLUMNS, MOST_VALUES, MOST_LEVELS, MOST_CLASSES = 6, 12, 24, 8
COMMON_LEVELS, POOL_ROWS = 8, 50_000
FEWEST_ROWS, MOST_ROWS = 20, 200


def column_effects(refits: DiagnosticRefits, table: Table, importance: Json) -> list[Json]:
    useful = [each["column"] for each in importance["columns"] if each["value"] > 0]
    names = [name for name in useful if table.columns[name].kind != "text"][:MOST_COLUMNS]
    each = BUDGET_SHARE * refits.budget / MOST_COLUMNS
    predictions = (each - refits.call_seconds) / refits.row_seconds
    development = refits.outcome.layout.development
    pool = development[sampled(len(development), POOL_ROWS)]

    def effect(name: str) -> Json | None:
        kind, cells = table.columns[name].kind, table.values[name].gather(pool)
        values, donors = _levels(cells, refits.target.take(pool)) if kind == "category" else _range(cells)
        if len(donors) < 2:
            return None
        rows = development[sampled(len(development), int(np.clip(predictions / len(donors), FEWEST_ROWS, MOST_ROWS)))]
        lenders = np.repeat(pool[donors][:, None], len(rows), axis=1)
        means = refits.with_values(refits.outcome.saved.predict, rows, [name], lenders).mean(axis=1)
        if means.ndim == 1:
            lines = {refits.target.name: plain(means)}
        else:
            moved = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:MOST_CLASSES]).tolist()
            codes = moved if refits.target.positive is None else [refits.target.positive]
            lines = {str(refits.target.classes[code]): plain(means[:, code], 4) for code in codes}
        levels = table.values[name].gather(development).drop_nulls().n_unique() if kind == "category" else None
        return {"name": name, "kind": kind, "values": values, "lines": lines, "levels": levels, "rows": len(rows)}

    return [found for found in refits.run(effect, names, each) if found]


def _levels(column: pl.Series, target: Target) -> tuple[list[str], Rows]:
    """The commonest levels and those whose target stands out most, and a row that has each."""
    rows = column.rename("level").to_frame().with_row_index("row").drop_nulls()
    levels = rows.group_by("level").agg("row").sort("level").filter(pl.col("row").list.len() >= FEWEST_ROWS_SHOWN)
    members = [np.array(own, np.intp) for own in levels["row"].to_list()]
    kept = np.arange(len(members))
    if len(members) > MOST_LEVELS:
        standing_out = _z_scores(members, target)
        standing_out[np.argsort([-len(own) for own in members], kind="stable")[:COMMON_LEVELS]] = np.inf
        kept = np.sort(np.argsort(-standing_out, kind="stable")[:MOST_LEVELS])
    return levels["level"].gather(kept).to_list(), np.array([members[at][0] for at in kept], np.intp)


def _z_scores(members: list[Rows], target: Target) -> Array:
    """How far each set of rows is from the mean target, or from the share of any class, up to a common factor."""
    if not target.classes:
        centred = target.learned - target.learned.mean()
        return np.array([abs(centred[own].sum()) / np.sqrt(len(own)) for own in members])
    shares = np.bincount(target.values) / len(target.values)
    gaps = ((np.bincount(target.values[own], minlength=len(shares)) - len(own) * shares, len(own)) for own in members)
    return np.array([np.abs(gap / np.sqrt(rows * shares + 1)).max() for gap, rows in gaps])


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
