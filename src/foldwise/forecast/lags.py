"""A forecast's inputs: what was known at an origin, and the calendar of the time forecast for.

A trending column enters only as changes and distances from its recent mean, which stay in the range that a model
has seen when the level leaves it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.forecast.history import History, mean_of_known
from foldwise.forecast.steps import Steps, months_since_1970, weekdays
from foldwise.tables.typing.clock import DAY, HOUR, WEEK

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


@dataclass(frozen=True)
class Lags:
    plan: LagPlan
    history: History
    origins: Array  # the latest entry that each forecast may know
    times: Array  # the time that each is for

    @cached_property
    def last(self) -> Array:
        return self._target[self.origins]

    def seasonal(self, season: int, further: int = 0) -> Array:
        """The entry at the same point of the latest season that is known, or of one `further` back; -1 for none."""
        wanted = self._ticks_ahead - self._whole_seasons(season) - further * season
        return self.history.at_tick(self._ticks, self.origins, wanted)

    def frame(self) -> pl.DataFrame:
        named = [*(self._of_quantity() if self.plan.quantity else self._of_classes()), *self._calendar()]
        for name, form in self.plan.forms.items():
            if name != self.plan.target:
                named += self._of_input(name, form)
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in dict(named).items()]
        return pl.DataFrame(columns)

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
        if form == "level":
            yield f"{name} (last)", past[0]
        if form == "growth":
            yield f"{name} (last relative change)", past[0] / np.where(past[1] > 0, past[1], np.nan) - 1
        for back in range(depth):
            yield (
                f"{name} (change {back} before last)" if back else f"{name} (last change)",
                past[back] - past[back + 1],
            )
        for window in windows:
            yield (
                f"{name} (last, less mean of {window})",
                past[0] - self.history.recent_mean(values, self.origins, window),
            )

    def _calendar(self) -> Iterator[Named]:
        steps, times = self.plan.steps, self.times
        if steps.regular:
            yield "steps since last known", (self._ticks_ahead - self._ticks[self.origins]).astype(float)
        if not steps.dated:
            return
        if steps.seconds < DAY:
            yield "hour forecast for", pl.Series((times // HOUR % 24).astype(np.int64)).cast(pl.String).str.zfill(2)
        if steps.seconds < WEEK:
            yield "weekday forecast for", _DAYS.gather(weekdays(times).astype(np.intp))
        if self.plan.yearly:
            yield "month forecast for", pl.Series(months_since_1970(times) % 12 + 1).cast(pl.String).str.zfill(2)
