"""What a saved forecast knows of its table, and the inputs that it makes from later rows."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.forecast.classical import SmoothingPlan
from foldwise.forecast.future import as_planned, every_step
from foldwise.forecast.gaps import early_ends, periods_of
from foldwise.forecast.history import History
from foldwise.forecast.horizon import Horizon
from foldwise.forecast.known import KnownColumn
from foldwise.forecast.lags import LagPlan, Lags
from foldwise.forecast.steps import Steps
from foldwise.forecast.times import written_times
from foldwise.forecast.totals import Totals
from foldwise.tables.table import Column, Table
from foldwise.tables.typing.clock import DAY, Clock
from foldwise.target import Target

STEP = "step of the horizon"  # a column of every table of forecasts
_MOST_TESTED = 300_000


@dataclass(frozen=True)
class NextRows:
    """The forecasts from each series' latest value."""

    inputs: Table
    units: Target  # its values are unknown
    when: pl.DataFrame  # the series, time and, in a path, step that each is for
    lags: Lags
    findings: list[Finding]


@dataclass(frozen=True)
class ForecastSpec:
    """All that is needed to make the same inputs from later rows. It is saved with the model."""

    horizon: Horizon
    clock: Clock  # of the rows as they are given
    series: tuple[str, ...]
    plan: LagPlan
    inputs: tuple[str, ...]
    sum_by: str | None = None

    @property
    def columns(self) -> list[str]:
        """The source columns, the target among them."""
        return list(dict.fromkeys([*self.clock.parts.values(), *self.series, *self.plan.forms]))

    @property
    def step_clock(self) -> Clock:
        """The clock of the series' values, which are totals where transactions are summed."""
        return Totals(self.sum_by, self.clock).summed_clock if self.sum_by else self.clock

    @property
    def identity(self) -> list[str]:
        """The columns that tell the rows of a table of forecasts apart."""
        return list(dict.fromkeys([*self.step_clock.parts.values(), *self.series, STEP]))

    @property
    def other_inputs(self) -> list[str]:
        """Those made from other columns than the target and the time, which are all that can drift."""
        sources = [name for name in self.plan.forms if name != self.plan.target]
        return [each for each in self.inputs if any(each == name or each.startswith(f"{name} (") for name in sources)]

    def values_in(self, forecasts: Table) -> int:
        """How many distinct values the rows of a table of forecasts are for."""
        return pl.DataFrame([forecasts.values[name] for name in self.identity[:-1]]).hash_rows().n_unique()

    def to_json(self) -> dict[str, Any]:
        plan = asdict(self.plan)
        steps = plan.pop("steps")
        # Pairs, where order matters: a writer may sort an object's keys.
        return {
            "horizon": self.horizon.last,
            "first_step": self.horizon.first,
            "sum_by": self.sum_by,
            "clock": [list(pair) for pair in self.clock.parts.items()],
            "series": list(self.series),
            "inputs": list(self.inputs),
            "steps": steps | {key: list(steps[key]) for key in ("open_days", "open_hours")},
            "plan": plan | {key: list(plan[key]) for key in ("windows", "known")},
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "ForecastSpec":
        plan = dict(saved["plan"])
        plan["steps"] = Steps(
            **saved["steps"] | {key: tuple(saved["steps"][key]) for key in ("open_days", "open_hours")}
        )
        plan["windows"] = tuple(plan["windows"])
        plan["known"] = tuple(KnownColumn(**each) for each in plan.get("known", ()))
        plan["smoothing"] = SmoothingPlan(**plan["smoothing"]) if plan.get("smoothing") else None
        horizon, clock = (
            Horizon(saved.get("first_step", saved["horizon"]), saved["horizon"]),
            Clock(dict(saved["clock"])),
        )
        return cls(horizon, clock, tuple(saved["series"]), LagPlan(**plan), tuple(saved["inputs"]), saved.get("sum_by"))

    def history(self, table: Table) -> History:
        if self.sum_by:
            known = [each.name for each in self.plan.known]
            table = Totals(self.sum_by, self.clock).of(table, self.plan.target, self.series, known)
        return History.of(table, self.plan.target, self.step_clock, self.series)

    def next_rows(self, history: History, usual_plan: bool = False) -> NextRows:
        """With `usual_plan`, the --known columns keep their recent usual values in place of those in later rows."""
        lags, findings = every_step(self.plan, history, self.horizon), list[Finding]()
        if not usual_plan:
            lags, findings = as_planned(lags, self.step_clock, self.series)
        latest = history.table.take(history.rows[lags.origins])
        when = [*(as_written(latest.values[name]) for name in self.series), self.written(lags.times, history.table)]
        if self.horizon.is_path:
            when.append(pl.Series("steps_ahead" if "step" in self.columns else "step", lags.ahead))
        findings += early_ends(history, self.plan.steps, self.plan.shared)
        if self.sum_by:
            findings += history.table.findings
        units = lags.in_units(Target(self.plan.target, np.zeros(len(latest))))
        return NextRows(
            with_inputs(latest, [], lags.frame()[list(self.inputs)]), units, pl.DataFrame(when), lags, findings
        )

    def known_rows(self, table: Table, numbers: Array, also: Iterable[str] = ()) -> tuple[Table, Lags] | None:
        """The forecasts of the rows with these numbers from the rows before them, with the columns `also`."""
        history = self.history(table)
        periods = periods_of(history, self.plan.steps, self.plan.shared)
        if (history.origins(periods, history.latest, np.array(self.horizon.first)) < 0).all():
            raise InputError(
                f"A forecast with --horizon {self.horizon} starts from earlier rows, so each series needs more than "
                f"{self.horizon.first:,}. Put the latest known rows before the new ones."
            )
        wanted = np.flatnonzero(np.isin(history.table.row_numbers[history.rows], numbers))
        chosen = Pairs.of(history, periods, self.horizon, wanted, _MOST_TESTED)
        if not len(chosen.entries):
            return None
        lags = chosen.lags(self.plan)
        kept = [*self.identity[:-1], self.plan.target, *also]
        return chosen.table(kept, lags.frame()[list(self.inputs)]), lags

    def written(self, times: Array, table: Table) -> pl.Series:
        name = self.clock.column
        if not self.clock.dated:
            return as_written(pl.Series(name, times))
        return written_times(name, times, table.columns[name], daily=self.plan.steps.seconds >= DAY)


@dataclass(frozen=True)
class Pairs:
    """Known values, each with the origin that it is forecast from."""

    history: History
    entries: Array  # in the order of the table's rows
    steps: Array
    origins: Array
    ahead: Array  # more than `steps` where the series lacks the period so many before

    @classmethod
    def of(
        cls, history: History, periods: Array, horizon: Horizon, wanted: Array, most: int, warm_up: int = 0
    ) -> "Pairs":
        """About `most` forecasts of the `wanted` entries, from origins that have `warm_up` entries before them."""
        if not len(wanted):
            return cls(history, wanted, wanted, wanted, wanted)
        chosen, steps = horizon.sample(history.series[wanted], history.position[wanted], most)
        entries = wanted[chosen]
        origins = history.origins(periods, entries, steps)
        order = np.lexsort((steps, history.rows[entries]))
        order = order[((origins >= 0) & (history.position[origins] >= warm_up))[order]]
        return cls(history, entries[order], steps[order], origins[order], (periods[entries] - periods[origins])[order])

    @property
    def rows(self) -> Array:
        return self.history.rows[self.entries]

    def lags(self, plan: LagPlan) -> Lags:
        planned = pl.DataFrame([self.history.table.values[each.name].gather(self.rows) for each in plan.known])
        return Lags(plan, self.history, self.origins, self.history.times[self.entries], self.ahead, planned)

    def table(self, kept: list[str], inputs: pl.DataFrame) -> Table:
        """The inputs beside only those columns that say what is forecast: no other value of that time is known."""
        frame = pl.DataFrame([pl.Series(STEP, self.steps, pl.Float64), *inputs])
        return with_inputs(self.history.table.take(self.rows), list(dict.fromkeys(kept)), frame)


def with_inputs(table: Table, kept: list[str], frame: pl.DataFrame) -> Table:
    kept = [name for name in kept if name not in frame.schema]
    columns = {name: table.columns[name] for name in kept}
    columns |= {name: Column("number" if dtype.is_numeric() else "category") for name, dtype in frame.schema.items()}
    return replace(table, values=pl.DataFrame([*(table.values[name] for name in kept), *frame]), columns=columns)


def as_written(column: pl.Series) -> pl.Series:
    whole = column.dtype.is_float() and (column % 1 == 0).all() and (column.abs() < 2**53).all()
    return column.cast(pl.Int64) if whole else column
