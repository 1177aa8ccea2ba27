"""A forecast's inputs: what was known at an origin, and the calendar of the time forecast for.

A trending column enters only as changes and distances from its recent mean, which stay in the range that a model
has seen when the level leaves it. A quantity's own inputs are in units of the expected error of its classical
forecast, so that small and large series teach a model alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.families.classical import INPUTS
from foldwise.forecast.classical import ClassicalForecasts, SmoothingPlan, Targets, classical_forecasts
from foldwise.forecast.history import History, mean_of_known
from foldwise.forecast.known import KnownColumn, regressor_sources, regressors
from foldwise.forecast.scales import naive_errors, running_mean
from foldwise.forecast.steps import Steps, months_since_1970, weekdays
from foldwise.tables.typing.clock import DAY, HOUR, WEEK
from foldwise.target import Target

Named = tuple[str, Array | pl.Series]

_DAYS = pl.Series(["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"])
_SEASONS_AVERAGED = 4


@dataclass(frozen=True)
class LagPlan:
    target: str
    quantity: bool  # whether the target is one; otherwise it holds classes
    steps: Steps
    depth: int  # how many of the target's latest changes are inputs
    windows: tuple[int, ...]
    seasons: dict[str, int]  # lengths in steps, by name
    yearly: bool  # whether there was enough history to learn from the time of year
    forms: dict[str, str]  # for the target and each input: "series", "fixed", "label", "level", "trend" or "growth"
    shared: bool = False  # whether steps are the periods of the whole panel's calendar
    smoothing: SmoothingPlan | None = None  # without it, as in format 1, models learn the plain change from `last`
    usual_change: float = 1.0  # the scale of a series that has only been zero
    known: tuple[KnownColumn, ...] = ()


@dataclass(frozen=True)
class Lags:
    plan: LagPlan
    history: History
    origins: Array  # the latest entry that each forecast may know
    times: Array  # the time that each is for
    ahead: Array  # the steps between the two
    planned: pl.DataFrame  # the --known columns at those times

    @cached_property
    def last(self) -> Array:
        return self._target[self.origins]

    def seasonal(self, season: int, further: int = 0) -> Array:
        """The entry at the same point of the latest season that is known, or of one `further` back; -1 for none."""
        wanted = self._ticks_ahead - self._whole_seasons(season) - further * season
        return self.history.at_tick(self._ticks, self.origins, wanted)

    def frame(self) -> pl.DataFrame:
        own = self._of_scaled if self.plan.smoothing else self._of_quantity if self.plan.quantity else self._of_classes
        named = [*own(), *self._calendar(), *self._of_known()]
        for name, form in self.plan.forms.items():
            # Smoothing has taken out what is each series' own; its name would only let a model learn past luck.
            if name != self.plan.target and not (form == "series" and self.plan.smoothing):
                named += self._of_input(name, form)
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in dict(named).items()]
        return pl.DataFrame(columns)

    def in_units(self, target: Target) -> Target:
        """The target of these forecasts, with the units in which models learn it and errors are judged."""
        if not self.plan.quantity:
            return target
        target = replace(target, offset=self.last, naive_errors=self._naive_errors[self.origins])
        if self.plan.smoothing is None:
            return target
        return replace(target, offset=self._offset, scale=self._classical.scale, floor=self._floor)

    def smoothed_parts(self) -> dict[str, Array]:
        """What the trend, the season and each known column add to the smoothed level, by the name of their input."""
        if self.plan.smoothing is None:
            return {}
        name, classical = self.plan.target, self._classical
        parts = {f"{name} (smoothed trend)": classical.trend, f"{name} (smoothed season)": classical.season}
        for source, effect in zip(regressor_sources(self.plan.known), classical.planned.T, strict=True):
            parts[f"{source} (planned)"] = parts.get(f"{source} (planned)", 0) + effect
        return parts

    @cached_property
    def _naive_errors(self) -> Array:
        entries, seasons = np.arange(len(self._target)), self.plan.seasons
        of_calendar = [length for name, length in seasons.items() if name in self.plan.steps.seasons()]
        season = min(of_calendar or seasons.values(), default=None)
        earlier = (
            np.where(self.history.position > 0, entries - 1, -1)
            if season is None
            else self.history.at_tick(self._ticks, entries, self._ticks - season)
        )
        return naive_errors(self.history, self._target, earlier, self.plan.usual_change)

    @cached_property
    def _classical(self) -> ClassicalForecasts:
        plan, history = self.plan, self.history
        assert plan.smoothing is not None
        past = pl.DataFrame([history.table.values[each.name].gather(history.rows) for each in plan.known])
        ticks = self._ticks if plan.smoothing.season > 1 else history.position
        wanted = Targets(
            self.origins, self.ahead, self._ticks_ahead, regressors(plan.known, self.planned, len(self.origins))
        )
        known = regressors(plan.known, past, len(history.rows))
        return classical_forecasts(
            plan.smoothing, history, self._target, ticks, known, self._naive_errors[:, 0], wanted
        )

    @cached_property
    def _floor(self) -> Array:
        assert self.plan.smoothing is not None
        never_negative = running_mean(self.history, self._target < 0)[0][self.origins] == 0
        return np.where(never_negative & self.plan.smoothing.nonnegative, 0.0, -np.inf)

    @cached_property
    def _offset(self) -> Array:
        return np.maximum(self._classical.smoothing, self._floor)

    @cached_property
    def _target(self) -> Array:
        return self.history.numbers(self.plan.target)

    @cached_property
    def _ticks(self) -> Array:
        return self.plan.steps.ticks(self.history.times)

    @cached_property
    def _ticks_ahead(self) -> Array:
        return self.plan.steps.ticks(self.times)

    def _whole_seasons(self, season: int) -> Array:
        """The distance from each origin to the time forecast for, rounded up to whole seasons."""
        return season * np.maximum(-((self._ticks[self.origins] - self._ticks_ahead) // season), 1)

    def _of_scaled(self) -> Iterator[Named]:
        name, history, values, classical = self.plan.target, self.history, self._target, self._classical
        assert self.plan.smoothing is not None
        offset, scale, seasonal = self._offset, classical.scale, self.last
        for label, season in self.plan.seasons.items():
            then = np.array([self._at(self.seasonal(season, back)) for back in range(_SEASONS_AVERAGED)])
            beside_origin = history.at_tick(
                self._ticks, self.origins, self._ticks[self.origins] - self._whole_seasons(season)
            )
            rise = self.last - self._at(beside_origin)
            if season == self.plan.smoothing.season:
                seasonal = np.where(np.isnan(then[0]), self.last, then[0])
            else:
                yield f"{name} ({label} earlier)", (then[0] - offset) / scale
            yield f"{name} (rise since {label} earlier)", rise / scale
            yield f"{name} (same change as {label} earlier)", (then[0] + rise - offset) / scale
            yield f"{name} (mean at steps of {label})", (mean_of_known(then) - offset) / scale
        forecasts = {"naive": self.last, "seasonal": seasonal, "theta": np.maximum(classical.theta, self._floor)}
        for method, column in INPUTS.items():
            yield column, (forecasts[method] - offset) / scale
        yield f"{name} (smoothed trend)", classical.trend / scale
        yield f"{name} (smoothed season)", classical.season / scale
        yield f"{name} (recent error of smoothing)", classical.bias
        past = [history.earlier(values, self.origins, back) for back in range(self.plan.depth + 1)]
        for back in range(self.plan.depth):
            yield f"{name} (change {back} before last)", (past[back] - past[back + 1]) / scale
        for window in self.plan.windows:
            mean = running_mean(history, values, window / 2)[0][self.origins]
            yield f"{name} (mean of about {window})", (mean + classical.season - offset) / scale

    def _of_known(self) -> Iterator[Named]:
        for each in self.plan.known:
            yield f"{each.name} (planned)", self.planned[each.name]
            if each.usual is not None:
                past = self.history.table.values[each.name].gather(self.history.rows).fill_null(each.usual).to_numpy()
                usual = running_mean(self.history, past, 24)[0][self.origins]
                departure = self.planned[each.name].fill_null(each.usual).to_numpy() - usual
                yield f"{each.name} (planned, less recent mean)", departure / self._unit_of(past)

    def _unit_of(self, values: Array) -> Array | float:
        """The usual size of a change in each series' own values of another column."""
        if not self.plan.smoothing:
            return 1.0
        changes = np.abs(values - self.history.earlier(values, np.arange(len(values)), 1))
        usual = running_mean(self.history, np.where(changes > 0, changes, np.nan), 48)[0][self.origins]
        return np.where(usual > 0, usual, np.nan)

    def _of_quantity(self) -> Iterator[Named]:
        name, history, values = self.plan.target, self.history, self._target
        yield from self._of_numbers(name, self.plan.forms[name], values, self.plan.depth, self.plan.windows)
        if self.plan.windows:
            moves = np.abs(values - history.earlier(values, np.arange(len(values)), 1))
            yield f"{name} (usual size of change)", history.recent_mean(moves, self.origins, self.plan.windows[-1])
        for label, season in self.plan.seasons.items():
            then = np.array([self._at(self.seasonal(season, back)) for back in range(_SEASONS_AVERAGED)])
            beside_origin = history.at_tick(
                self._ticks, self.origins, self._ticks[self.origins] - self._whole_seasons(season)
            )
            yield f"{name} ({label} earlier, less last)", then[0] - self.last
            yield f"{name} (same change {label} earlier)", then[0] - self._at(beside_origin)
            yield f"{name} (mean at steps of {label}, less last)", mean_of_known(then) - self.last

    def _at(self, entries: Array) -> Array:
        return np.where(entries >= 0, self._target[entries], np.nan)

    def _of_classes(self) -> Iterator[Named]:
        name, history = self.plan.target, self.history
        labels = history.known(name).cast(pl.String)

        def at(entries: Array) -> pl.Series:
            return labels.gather(pl.Series(entries).replace(-1, None))

        yield f"{name} (last)", at(self.origins)
        for back in range(1, min(self.plan.depth, 3)):
            entries = np.where(history.position[self.origins] >= back, self.origins - back, -1)
            yield f"{name} ({back} before last)", at(entries)
        for label, season in self.plan.seasons.items():
            yield f"{name} ({label} earlier)", at(self.seasonal(season))
        codes = labels.rank("dense").to_numpy().astype(float)
        for window in self.plan.windows:
            same = sum(history.earlier(codes, self.origins, back) == codes[self.origins] for back in range(window))
            yield (
                f"{name} (share of last {window} like the last)",
                same / np.minimum(history.position[self.origins] + 1, window),
            )

    def _of_input(self, name: str, form: str) -> Iterator[Named]:
        if form == "series":
            yield (
                f"{name} (series)",
                self.history.table.values[name].gather(self.history.rows[self.origins]).cast(pl.String),
            )
        elif form == "fixed":
            yield name, self.history.known(name).gather(self.origins)
        elif form == "label":
            yield f"{name} (last)", self.history.known(name).gather(self.origins)
        else:
            few = len(self.plan.forms) <= 20 and self.plan.depth > 2
            windows = self.plan.windows[:1] if few and form != "level" else ()
            yield from self._of_numbers(name, form, self.history.numbers(name), 1 + few, windows)

    def _of_numbers(self, name: str, form: str, values: Array, depth: int, windows: tuple[int, ...]) -> Iterator[Named]:
        past = [self.history.earlier(values, self.origins, back) for back in range(depth + 1)]
        unit = self._unit_of(values)
        if form == "level":
            yield f"{name} (last)", past[0]
        if form == "growth":
            yield f"{name} (last relative change)", past[0] / np.where(past[1] > 0, past[1], np.nan) - 1
        for back in range(depth):
            yield (
                f"{name} (change {back} before last)" if back else f"{name} (last change)",
                (past[back] - past[back + 1]) / unit,
            )
        for window in windows:
            if self.plan.smoothing:
                mean = running_mean(self.history, values, window / 2)[0][self.origins]
            else:
                mean = self.history.recent_mean(values, self.origins, window)
            yield f"{name} (last, less mean of {window})", (past[0] - mean) / unit

    def _calendar(self) -> Iterator[Named]:
        steps, times = self.plan.steps, self.times
        if steps.regular:
            yield "steps since last known", (self._ticks_ahead - self._ticks[self.origins]).astype(float)
        else:
            yield "steps ahead", self.ahead.astype(float)
        if not steps.dated:
            return
        if steps.seconds < DAY:
            yield "hour forecast for", pl.Series((times // HOUR % 24).astype(np.int64)).cast(pl.String).str.zfill(2)
        if steps.seconds < WEEK:
            yield "weekday forecast for", _DAYS.gather(weekdays(times).astype(np.intp))
        if self.plan.yearly:
            yield "month forecast for", pl.Series(months_since_1970(times) % 12 + 1).cast(pl.String).str.zfill(2)
