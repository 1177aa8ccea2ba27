"""Turning a table of series into rows that forecast the target from what was known some steps before."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.forecast.columns import clock_and_series, known_columns, time_column
from foldwise.forecast.gaps import calendar_of, early_ends, missing_periods, periods_of
from foldwise.forecast.history import History
from foldwise.forecast.horizon import Horizon
from foldwise.forecast.lag_plan import counts_time, plan_lags, with_known, with_smoothing
from foldwise.forecast.lags import Lags
from foldwise.forecast.spec import ForecastSpec, Pairs
from foldwise.forecast.totals import Totals
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import MASE, RMSSE, choose_metric
from foldwise.options import TrainOptions
from foldwise.results import steps_ahead
from foldwise.splits.layout import Dependence, Layout, Split
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import require_clock
from foldwise.target import Target

_FEWEST_FORECASTS = 10
_ENOUGH_FORECASTS = 1_500  # below which a path takes more of its steps for each value
_WARM_UP = 12  # entries, before which a series' scale and seasons are too uncertain to learn from


@dataclass(frozen=True)
class Forecasting:
    table: Table  # one row for each forecast of a known value, in file order
    inputs: list[str]
    target: Target
    layout: Layout
    baselines: dict[str, Array]
    spec: ForecastSpec
    findings: list[Finding]
    unused: dict[str, str]


def forecast_metric(table: Table, target: Target, options: TrainOptions) -> Metric:
    """By default MASE. It favours a forecast of zero where zeros are common, so RMSSE serves there and for totals."""
    if options.metric is not None or target.classes:
        return choose_metric(options.metric, target if target.classes else replace(target, naive_errors=np.empty(0)))
    from foldwise.solvers.smoothing import SPARSE

    times = require_clock(table, time_column(table, options.time)).read(table)
    early = target.values[times <= np.nanquantile(times, 1 / 4)]
    return RMSSE if options.sum_by or (early == 0).mean() >= SPARSE else MASE


def make_forecast(
    table: Table,
    target: Target,
    inputs: list[str],
    options: TrainOptions,
    split: Callable[[Table, Target, Dependence], Layout],
) -> Forecasting:
    """`split` lays out the rows before they have inputs, so that those are planned on rows that are never scored."""
    horizon = Horizon.parse(options.horizon)
    clock, keys = clock_and_series(table, target.name, options)
    structural = [*clock.parts.values(), *keys]
    known, step_clock, notes = known_columns(table, options, structural), clock, []
    others = [name for name in inputs if name not in (*structural, *known)]
    unused = {name: "not used in a forecast" for name in others if table.columns[name].kind in ("text", "date")}
    if options.sum_by:
        if target.classes or options.weight:
            raise InputError("--sum-by adds up a quantity, so it cannot be combined with classes or with --weight.")
        totals, unused = Totals(options.sum_by, clock), dict.fromkeys(others, "not summed")
        table, step_clock = totals.of(table, target.name, keys, known), totals.summed_clock
        target, notes = Target(target.name, table.values[target.name].to_numpy()), list(table.findings)
    history = History.of(table, target.name, step_clock, keys)
    _require_enough(history, horizon)
    steps, shared = calendar_of(history, clock.dated)
    warm_up = min(_WARM_UP, int(np.median(history.position[history.latest]) - 3 * horizon.last) // 8)
    entries, periods = np.arange(len(history.rows)), periods_of(history, steps, shared)
    pairs = Pairs.of(history, periods, horizon, entries, _ENOUGH_FORECASTS, warm_up)
    times, series = history.times[pairs.entries], history.series[pairs.entries] if keys else None
    dependence = Dependence(series, times, keys[0] if keys else None, clock.column, clock.dated, horizon.last)
    dependence = replace(dependence, first_step=horizon.first if horizon.is_path else None)
    values = target.values[history.rows].astype(float)
    target, kept = target.take(pairs.rows), [*step_clock.parts.values(), *keys, target.name]
    layout = split(pairs.table(kept, pl.DataFrame()), target, dependence)
    if not shared:
        layout = _after_training(layout, history.times[pairs.origins])

    until = times[layout.outer[0].train].max()
    unused |= {name: "restates the time" for name in others if name not in unused and counts_time(history, name, until)}
    sources = [*(name for name in others if name not in unused), *known, *(name for name in keys if name in inputs)]
    plan = with_known(plan_lags(history, target, sources, keys, steps, until), history, known, until)
    plan = replace(with_smoothing(plan, history, horizon.last, until) if plan.quantity else plan, shared=shared)
    lags = pairs.lags(plan)
    frame = lags.frame()
    spec = ForecastSpec(horizon, clock, keys, plan, tuple(frame.columns), options.sum_by)
    gaps = [*missing_periods(history, steps, shared, (clock.column, *keys)), *early_ends(history, steps, shared)]
    return Forecasting(
        table=pairs.table(kept, frame),
        inputs=frame.columns,
        target=lags.in_units(target),
        layout=layout,
        baselines=_baselines(lags, values),
        spec=spec,
        findings=[_announcement(spec, history), *notes, *gaps],
        unused=unused,
    )


def _require_enough(history: History, horizon: Horizon) -> None:
    if (count := int((history.position >= horizon.last).sum())) < _FEWEST_FORECASTS:
        raise InputError(
            f"--horizon {horizon} leaves {count} values to learn from, as the longest series has "
            f"{history.position.max() + 1:,} rows. Use a shorter horizon or a longer history."
        )


def _after_training(layout: Layout, origins: Array) -> Layout:
    """The layout scoring only forecasts made after their model's last training row.

    The gap before each fold counts distinct times, which sees to that unless series keep times of their own.
    """
    times = layout.dependence.times
    assert times is not None
    later = [each.test[origins[each.test] >= times[each.train].max()] for each in layout.outer]
    outer = [
        Split(each.train, test if len(test) else each.test) for each, test in zip(layout.outer, later, strict=True)
    ]
    return replace(layout, outer=outer)


def _baselines(lags: Lags, values: Array) -> dict[str, Array]:
    baselines, steps = {"last known value": values[lags.origins]}, lags.plan.steps
    for name, season in lags.plan.seasons.items():
        entries = lags.seasonal(season)
        near = np.median(steps.ticks(lags.times) - steps.ticks(lags.history.times[entries])) <= season
        label = f"value {name} earlier" if near else f"latest value at steps of {name}"
        baselines[label] = np.where(entries >= 0, values[entries], np.nan)
    return baselines


def _announcement(spec: ForecastSpec, history: History) -> Finding:
    each = f", in each of {len(history.latest):,} series of {some(spec.series)}" if spec.series else ""
    skipped = 0 if spec.sum_by else len(history.table) - len(history.rows)
    left_out = f" Rows with no time, or with the time of a later row ({skipped:,}), are left out." if skipped else ""
    summed = f"summed by {spec.sum_by}, with zeros for empty ones, and " if spec.sum_by else ""
    known = f" and the planned {some(column.name for column in spec.plan.known)}" if spec.plan.known else ""
    message = (
        f"{spec.plan.target!r} is {summed}forecast {steps_ahead(spec.horizon.first, spec.horizon.last)} by "
        f"{spec.clock.label}{each}, from what was known at the time{known}, and validation goes forward.{left_out} "
        "--time and --group name other columns."
    )
    return Finding("time_order", "info", message, (*spec.clock.parts.values(), *spec.series))
