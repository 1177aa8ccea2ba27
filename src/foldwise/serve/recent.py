"""The rows of each series that a forecast keeps so that new rows alone are enough to go on from."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.findings import Finding
from foldwise.forecast.history import History
from foldwise.forecast.series import series_codes
from foldwise.forecast.spec import ForecastSpec
from foldwise.tables.table import Table

_SEASONS_BACK = 5
_FADED = 1_000  # rows, before which another column has no weight left in its running means


def _rows_back(spec: ForecastSpec) -> int:
    """How far the inputs look back, seasons aside."""
    return max((spec.plan.depth, *spec.plan.windows)) + 1


def recent_rows(spec: ForecastSpec, table: Table) -> dict[str, Any]:
    """As a model file holds them: oldest first, so that a column which needs only its last rows is shorter."""
    history = spec.history(table)
    gap = float(np.quantile(np.diff(history.times)[history.position[1:] > 0], 0.99))
    if spec.sum_by:  # the transactions themselves, since the next ones may complete the last period
        times = spec.clock.read(table)
        rows = np.flatnonzero(~np.isnan(times))
        columns = {name: _packed(table.values[name].gather(rows)) for name in spec.columns}
        return {"usual_gap": max(gap, float(np.diff(np.unique(times[rows])).max())), "columns": columns}
    entries = np.arange(len(history.rows))
    age = history.latest[np.searchsorted(history.latest, entries)] - entries
    entries, plan = np.argsort(-age, kind="stable"), spec.plan
    seasons = _SEASONS_BACK * max(plan.seasons.values(), default=0)
    last = entries[age[entries] < spec.horizon.last + (_FADED if plan.quantity else max(_rows_back(spec), seasons))]
    # Smoothing and a series' scale rest on all of its past.
    rows = history.rows[entries if plan.quantity else last]
    whole = {*spec.clock.parts.values(), *spec.series, plan.target, *(each.name for each in plan.known)}
    columns = {
        name: _packed(table.values[name].gather(rows) if name in whole else history.known(name).gather(last))
        for name in spec.columns
    }
    return {"usual_gap": gap, "columns": columns}


def with_recent(spec: ForecastSpec, recent: dict[str, Any], table: Table) -> Table:
    """The table after the kept rows that lead up to its series with no long gap. Those are numbered below 1.

    Transactions are one series here, since one that has no new rows goes on with zeros.
    """
    saved = [_unpacked(recent["columns"][name], table.values[name].dtype).alias(name) for name in spec.columns]
    length = max(map(len, saved))
    kept = pl.DataFrame([each.clear(length - len(each)).append(each) for each in saved])
    both = replace(
        table,
        values=pl.concat([kept, table.values], how="diagonal"),
        row_numbers=np.concatenate([np.arange(-len(kept), 0), table.row_numbers]),
    )
    columns = {
        "time": spec.clock.read(both),
        "series": series_codes(both, () if spec.sum_by else spec.series),
        "given": both.row_numbers > 0,
        "valued": both.values[spec.plan.target].is_not_null(),
    }
    time, given, start = pl.col("time"), pl.col("given"), pl.col("start")
    rows = pl.DataFrame(columns, nan_to_null=True).with_columns(
        start=time.filter(given & pl.col("valued")).min().over("series"), planned=given.any().over("series")
    )
    # A series that comes with only its planned rows goes on from all that were kept.
    before = (time < start) | (start.is_null() & pl.col("planned"))
    adjoins = start.is_null() | (start - time.filter(before).max().over("series") <= 2 * recent["usual_gap"])
    wanted = rows.select(given | (before & adjoins).fill_null(False)).to_series()
    return both.take(np.flatnonzero(wanted.to_numpy()))


def short_histories(spec: ForecastSpec, history: History) -> list[Finding]:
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
