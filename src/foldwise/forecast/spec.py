"""Turning a table of series into rows that forecast the target from what was known some steps before."""

from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.series import MOST_CLASHES, clashes, find_series, series_codes
from foldwise.dependence.timelines import candidate_clocks
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.forecast.history import History
from foldwise.forecast.lag_plan import plan_lags
from foldwise.forecast.lags import LagPlan, Lags
from foldwise.forecast.steps import Steps
from foldwise.splits.layout import Dependence
from foldwise.tables.names import names_an_attribute_date, role, time_unit
from foldwise.tables.table import Column, Table
from foldwise.tables.typing.clock import Clock, refined, require_clock
from foldwise.target import Target

_FEWEST_FORECASTS = 10


@dataclass(frozen=True)
class ForecastSpec:
    """All that is needed to make the same inputs from later rows. It is saved with the model."""

    horizon: int
    clock: Clock
    series: tuple[str, ...]
    plan: LagPlan
    inputs: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        """The source columns, the target among them."""
        return list(dict.fromkeys([*self.clock.parts.values(), *self.series, *self.plan.forms]))

    def to_json(self) -> dict[str, Any]:
        steps, plan = self.plan.steps, self.plan
        # Pairs, where order matters: a writer may sort an object's keys.
        return {
            "horizon": self.horizon,
            "clock": [list(pair) for pair in self.clock.parts.items()],
            "series": list(self.series),
            "inputs": list(self.inputs),
            "steps": asdict(steps) | {"open_days": list(steps.open_days), "open_hours": list(steps.open_hours)},
            "plan": {key: value for key, value in asdict(plan).items() if key != "steps"}
            | {"windows": list(plan.windows)},
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "ForecastSpec":
        steps = Steps(**saved["steps"] | {key: tuple(saved["steps"][key]) for key in ("open_days", "open_hours")})
        plan = LagPlan(**saved["plan"] | {"steps": steps, "windows": tuple(saved["plan"]["windows"])})
        return cls(saved["horizon"], Clock(dict(saved["clock"])), tuple(saved["series"]), plan, tuple(saved["inputs"]))

    def next_rows(self, table: Table) -> tuple[Table, Array | None, pl.DataFrame]:
        """For each series' next value: the inputs, the offset, and the series and time that it is for."""
        history = self._history(table)
        origins = history.latest
        lags = Lags(self.plan, history, origins, self.plan.steps.after(history.times[origins], self.horizon))
        latest = table.take(history.rows[origins])
        when = pl.DataFrame([*(_as_written(latest.values[name]) for name in self.series), self._written(lags.times)])
        return _with_inputs(latest, [], lags.frame()[list(self.inputs)]), self._offset(lags), when

    def known_rows(self, table: Table) -> tuple[Table, Array | None]:
        """The rows whose origin is in the table too, with their inputs and target, and their offset."""
        lags, entries = _forecasts(self.plan, self._history(table), self.horizon)
        if not len(entries):
            raise InputError(
                f"A forecast {_ahead(self.horizon)} starts from earlier rows, so each series needs more than "
                f"{self.horizon:,}. Put the latest known rows before the new ones."
            )
        return self.table(lags, entries, lags.frame()), self._offset(lags)

    def table(self, lags: Lags, entries: Array, frame: pl.DataFrame) -> Table:
        """The inputs beside only those columns that say what is forecast: no other value of that time is known."""
        kept = list(dict.fromkeys([*self.clock.parts.values(), *self.series, self.plan.target]))
        return _with_inputs(lags.history.table.take(lags.history.rows[entries]), kept, frame[list(self.inputs)])

    def _history(self, table: Table) -> History:
        return History.of(table, self.plan.target, self.clock, self.series)

    def _offset(self, lags: Lags) -> Array | None:
        return lags.last if self.plan.quantity else None

    def _written(self, times: Array) -> pl.Series:
        if not self.clock.dated:
            return _as_written(pl.Series(self.clock.column, times))
        moments = pl.Series(self.clock.column, np.rint(times * 1e6).astype(np.int64)).cast(pl.Datetime("us"))
        daily = self.plan.steps.seconds >= 86_400 and not (times % 86_400).any()
        return moments.dt.date() if daily else moments


@dataclass(frozen=True)
class Forecasting:
    table: Table  # one row for each value that can be forecast, in file order
    rows: Rows  # their positions in the table that was given
    inputs: list[str]
    target: Target
    dependence: Dependence
    baselines: dict[str, Array]
    spec: ForecastSpec
    findings: list[Finding]
    unused: dict[str, str]


def time_column(table: Table) -> str:
    """The column that a forecast is ordered by when --time is not given."""
    names = [name for name, column in table.columns.items() if not column.unusable]
    if clocks := candidate_clocks(table, names, None):
        return clocks[0].column
    dates = [name for name in names if table.columns[name].kind == "date" and not names_an_attribute_date(name)]
    numbers = [name for name in names if table.columns[name].kind == "number" and time_unit(name)]
    if len(possible := dates or numbers) == 1:
        return possible[0]
    among = f", such as {some(possible)}" if possible else ": dates, or numbers that count the steps"
    raise InputError(f"--horizon needs to know the order of the rows. Name the column with --time{among}.")


def make_forecast(table: Table, target: Target, inputs: list[str], dependence: Dependence, horizon: int) -> Forecasting:
    if isinstance(horizon, bool) or not isinstance(horizon, Integral) or horizon < 1:
        raise InputError(f"--horizon must be a whole number of steps, 1 or more, not {horizon!r}.")
    if dependence.time is None:
        raise InputError("--horizon forecasts forward in time, so it cannot be combined with --time none.")
    clock, keys = _clock_and_series(table, target.name, dependence.time, dependence.group)
    history = History.of(table, target.name, clock, keys)
    if (count := int((history.position >= horizon).sum())) < _FEWEST_FORECASTS:
        raise InputError(
            f"--horizon {horizon} leaves {count} values to learn from, as the longest series has "
            f"{history.position.max() + 1:,} rows. Use a shorter horizon or a longer history."
        )
    unused = {name: "not used in a forecast" for name in inputs if table.columns[name].kind in ("text", "date")}
    unused = {name: reason for name, reason in unused.items() if name not in (*keys, *clock.parts.values())}
    sources = [name for name in inputs if name not in unused and name not in clock.parts.values()]
    plan = plan_lags(history, target, sources, keys, clock.dated)
    lags, entries = _forecasts(plan, history, horizon)
    frame, rows = lags.frame(), history.rows[entries]
    varying = [column.name for column in frame if column.ne_missing(column[0]).any()] or frame.columns[:1]
    spec = ForecastSpec(int(horizon), clock, keys, plan, tuple(varying))
    series = history.series[entries] if keys else None
    return Forecasting(
        table=spec.table(lags, entries, frame),
        rows=rows,
        inputs=varying,
        target=replace(target.take(rows), offset=lags.last if plan.quantity else None),
        dependence=Dependence(series, lags.times, keys[0] if keys else None, clock.column, clock.dated, horizon),
        baselines=_baselines(lags, target.values[history.rows].astype(float)),
        spec=spec,
        findings=[_announcement(spec, history, len(table))],
        unused=unused,
    )


def _clock_and_series(table: Table, target: str, time: str, group: str | None) -> tuple[Clock, tuple[str, ...]]:
    """Rows that share a date differ in a time of day if there is one, and otherwise belong to several series."""
    clock, keys = require_clock(table, time), () if group is None else (group,)
    names = [name for name, column in table.columns.items() if name not in (target, time) and not column.unusable]
    times = clock.read(table)
    if clashes(times, series_codes(table, keys)) > MOST_CLASHES:
        clock = refined(table, clock, names)
        times = clock.read(table)
    names = [name for name in names if name not in clock.parts.values()]
    if keys and clashes(times, series_codes(table, keys)) <= MOST_CLASHES:
        return clock, keys
    found = find_series(table, times, names)
    if keys:
        return clock, found if found and group in found else keys
    # Subjects that are each measured at times of their own share no time to be found by.
    subjects = [name for name in names if role(name) == "subject" and table.values[name].n_unique() <= len(table) / 4]
    return clock, found or tuple(subjects[:1])


def _forecasts(plan: LagPlan, history: History, horizon: int) -> tuple[Lags, Array]:
    entries = np.flatnonzero(history.position >= horizon)
    entries = entries[np.argsort(history.rows[entries])]
    return Lags(plan, history, entries - horizon, history.times[entries]), entries


def _baselines(lags: Lags, values: Array) -> dict[str, Array]:
    baselines = {"last known value": values[lags.origins]}
    for name, season in lags.plan.seasons.items():
        entries = lags.seasonal(season)
        near = (
            np.median(lags.plan.steps.ticks(lags.times) - lags.plan.steps.ticks(lags.history.times[entries])) <= season
        )
        label = f"value {name} earlier" if near else f"latest value at steps of {name}"
        baselines[label] = np.where(entries >= 0, values[entries], np.nan)
    return baselines


def _with_inputs(table: Table, kept: list[str], frame: pl.DataFrame) -> Table:
    kept = [name for name in kept if name not in frame.schema]
    columns = {name: table.columns[name] for name in kept}
    columns |= {name: Column("number" if dtype.is_numeric() else "category") for name, dtype in frame.schema.items()}
    return replace(table, values=pl.DataFrame([*(table.values[name] for name in kept), *frame]), columns=columns)


def _as_written(column: pl.Series) -> pl.Series:
    whole = column.dtype.is_float() and (column % 1 == 0).all() and (column.abs() < 2**53).all()
    return column.cast(pl.Int64) if whole else column


def _ahead(horizon: int) -> str:
    return "1 step ahead" if horizon == 1 else f"{horizon:,} steps ahead"


def _announcement(spec: ForecastSpec, history: History, rows: int) -> Finding:
    each = f", in each of {len(history.latest):,} series of {some(spec.series)}" if spec.series else ""
    skipped = rows - len(history.rows)
    left_out = f" Rows with no time, or with the time of a later row ({skipped:,}), are left out." if skipped else ""
    message = (
        f"{spec.plan.target!r} is forecast {_ahead(spec.horizon)} by {spec.clock.label}{each}, from what was known "
        f"at the time, and validation goes forward.{left_out} --time and --group name other columns."
    )
    return Finding("time_order", "info", message, (*spec.clock.parts.values(), *spec.series))
