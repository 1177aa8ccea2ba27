"""The last rows of each series, which a forecast keeps so that new rows alone are enough to go on from."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.dependence.series import series_codes
from foldwise.findings import Finding
from foldwise.forecast.history import History
from foldwise.forecast.spec import ForecastSpec
from foldwise.tables.table import Table

_SEASONS_BACK = 5


def _rows_back(spec: ForecastSpec) -> int:
    """How far the inputs look back, seasons aside."""
    return max((spec.plan.depth, *spec.plan.windows)) + 1


def recent_rows(spec: ForecastSpec, table: Table) -> dict[str, Any]:
    """In the form that a model file holds."""
    history = History.of(table, spec.plan.target, spec.clock, spec.series)
    entries = np.arange(len(history.rows))
    age = history.latest[np.searchsorted(history.latest, entries)] - entries
    reach = spec.horizon + max(_rows_back(spec), _SEASONS_BACK * max(spec.plan.seasons.values(), default=0))
    kept = table.values[spec.columns][history.rows[age < reach]]
    gaps = np.diff(history.times)[history.position[1:] > 0]
    return {"usual_gap": float(np.quantile(gaps, 0.99)), "columns": {each.name: _packed(each) for each in kept}}


def with_recent(spec: ForecastSpec, recent: dict[str, Any], table: Table) -> Table:
    """The table after the kept rows that lead up to its series with no long gap. Those are numbered below 1."""
    kept = pl.DataFrame(
        [_unpacked(recent["columns"][name], table.values[name].dtype).alias(name) for name in spec.columns]
    )
    both = replace(
        table,
        values=pl.concat([kept, table.values], how="diagonal"),
        row_numbers=np.concatenate([np.arange(-len(kept), 0), table.row_numbers]),
    )
    rows = pl.DataFrame(
        {"time": spec.clock.read(both), "series": series_codes(both, spec.series), "given": both.row_numbers > 0},
        nan_to_null=True,
    )
    time, given = pl.col("time"), pl.col("given")
    rows = rows.with_columns(start=time.filter(given).min().over("series"))
    before = time < pl.col("start")
    adjoins = pl.col("start") - time.filter(before).max().over("series") <= 2 * recent["usual_gap"]
    wanted = rows.select(given | (before & adjoins).fill_null(False)).to_series()
    return both.take(np.flatnonzero(wanted.to_numpy()))


def short_histories(spec: ForecastSpec, table: Table) -> list[Finding]:
    history = History.of(table, spec.plan.target, spec.clock, spec.series)
    lengths = history.position[history.latest] + 1
    if not (short := int((lengths < _rows_back(spec)).sum())):
        return []
    which = f"{short:,} of the {len(lengths):,} series have" if spec.series else "The series has"
    message = (
        f"{which} fewer than the {_rows_back(spec):,} rows that the forecast looks back over, so it is less sure "
        "than its interval says. Give the earlier rows too."
    )
    return [Finding("short_history", "warning", message)]


def _packed(column: pl.Series) -> list[Any]:
    """Numbers, and for text the levels that they stand for."""
    if column.dtype != pl.String:
        return [column.to_physical().cast(pl.Float64).to_numpy(), None]
    return [(column.rank("dense").cast(pl.Float64) - 1).to_numpy(), column.drop_nulls().unique().sort().to_list()]


def _unpacked(packed: list[Any], dtype: pl.DataType) -> pl.Series:
    numbers, levels = packed
    values = pl.Series(numbers, nan_to_null=True)
    if levels is not None:
        return pl.Series(levels, dtype=pl.String).gather(values.cast(pl.Int64))
    return values if dtype == pl.Float64 else values.cast(pl.Int64).cast(dtype)
