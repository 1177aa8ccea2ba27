"""The forecasts from each series' latest value: their times, and what is planned for them."""

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.forecast.history import History
from foldwise.forecast.horizon import Horizon
from foldwise.forecast.lags import LagPlan, Lags
from foldwise.forecast.series import series_codes
from foldwise.tables.changes import counted
from foldwise.tables.typing.clock import Clock

_RECENT = 28  # entries


def every_step(plan: LagPlan, history: History, horizon: Horizon) -> Lags:
    """A forecast for each series and step, with the --known columns at each series' commonest recent values."""
    count, latest = len(horizon.steps), history.latest
    times = plan.steps.path(history.times[latest], horizon.last)[:, horizon.first - 1 :].ravel()
    recent = latest[:, None] - np.minimum(np.arange(_RECENT), history.position[latest, None])
    planned = []
    for each in plan.known:
        values = history.table.values[each.name].gather(history.rows[recent.ravel()])
        rows = pl.DataFrame({"series": np.arange(recent.size) // _RECENT, "value": values})
        usual = rows.group_by("series", maintain_order=True).agg(pl.col("value").mode().sort().first())["value"]
        planned.append(usual.gather(np.repeat(np.arange(len(latest)), count)).alias(each.name))
    ahead = np.tile(horizon.steps, len(latest))
    return Lags(plan, history, np.repeat(latest, count), times, ahead, pl.DataFrame(planned))


def as_planned(lags: Lags, clock: Clock, keys: tuple[str, ...]) -> tuple[Lags, list[Finding]]:
    """The forecasts with the --known values of the table's future rows, less any for which none are given."""
    plan, history, origins, times, ahead = lags.plan, lags.history, lags.origins, lags.times, lags.ahead
    table = history.table
    row_times, row_series = clock.read(table), series_codes(table, keys)
    ends = np.full(row_series.max() + 1, np.inf)
    ends[history.series[history.latest]] = history.times[history.latest]
    future = np.flatnonzero(row_times > ends[row_series])
    future = future[np.lexsort((row_times[future], row_series[future]))]
    ignored = _ignored(plan, history, future, row_series)
    if not plan.known:
        return lags, ignored
    series = row_series[future]
    if plan.steps.regular:
        found = _matches(series, plan.steps.ticks(row_times[future]), history.series[origins], plan.steps.ticks(times))
    else:  # a step is a row, and only the plan says when it comes
        found = _matches(
            series, np.arange(len(future)) + 1 - series.searchsorted(series), history.series[origins], ahead
        )
    rows, given = np.append(future, 0)[found], found >= 0
    for each in plan.known:
        if not each.may_be_blank:
            given &= table.values[each.name].is_not_null().to_numpy()[rows]
    names = [each.name for each in plan.known]
    remedy = (
        f"Give the planned {some(names)} in rows with a blank {plan.target!r}, for the "
        f"{counted(int(ahead.max()), 'step')} after the last known value."
    )
    if not given.any():
        raise InputError(f"This forecast needs its --known columns for the times that it is for. {remedy}")
    message = f"{(~given).sum():,} of the {len(given):,} forecasts are left out, as their plan is not given. {remedy}"
    findings = [] if given.all() else [Finding("future_rows", "warning", message, tuple(names))]
    planned = pl.DataFrame([table.values[name].gather(rows[given]) for name in names])
    return Lags(plan, history, origins[given], row_times[rows[given]], ahead[given], planned), findings + ignored


def _matches(series: Array, places: Array, wanted_series: Array, wanted_places: Array) -> Array:
    """The position of each wanted series and place among the given ones; -1 where it is absent."""
    given = pl.DataFrame({"series": series, "place": places}).with_row_index("at")
    given = given.unique(["series", "place"], keep="last")
    wanted = pl.DataFrame({"series": wanted_series, "place": wanted_places})
    joined = wanted.join(given, ["series", "place"], "left", maintain_order="left")
    return joined["at"].cast(pl.Int64).fill_null(-1).to_numpy()


def _ignored(plan: LagPlan, history: History, future: Rows, series: Array) -> list[Finding]:
    def could_be_planned(column: pl.Series) -> bool:
        """Whether it has future values, and is no mere attribute of the series."""
        if column.gather(future).null_count() == len(future):
            return False
        pairs = pl.DataFrame({"series": series, "value": column}).drop_nulls()
        return pairs.n_unique() > pairs["series"].n_unique()

    used = {plan.target, *(each.name for each in plan.known)}
    values = history.table.values
    filled = [name for name in plan.forms if name not in used and name in values and could_be_planned(values[name])]
    if not filled:
        return []
    message = (
        f"The values of {some(filled)} in the {counted(len(future), 'row')} after the last known {plan.target!r} are "
        f"not used. If they are known in advance, train with --known, as in --known {filled[0]!r}."
    )
    return [Finding("future_rows", "warning", message, tuple(filled))]
