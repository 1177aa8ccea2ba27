"""Date columns: where in the day, week, month and year each one falls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.state import require, require_texts

DAY = 86_400.0
WAVE_HEIGHT = 0.7  # keeps a date's many outputs from outweighing the other columns in distances
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _days_into(seconds: Array, unit: str) -> Array:
    days = (seconds // DAY).astype(np.int64).astype("datetime64[D]")
    return (days - days.astype(f"datetime64[{unit}]")).astype(float)


@dataclass(frozen=True)
class Cycle:
    place: Callable[[Array], Array]  # from seconds since 1970 to a number from 0 up to `length`
    length: float
    days: float  # the training dates must span this long, or later dates would meet places never seen
    waves: int  # harmonics in the scaled form; 0 is one-hot


CYCLES = {
    "hour": Cycle(lambda seconds: seconds % DAY / 3600, 24, 1, 3),
    "weekday": Cycle(lambda seconds: (seconds // DAY + 3) % 7, 7, 7, 0),
    "day of month": Cycle(lambda seconds: _days_into(seconds, "M"), 31, 58, 1),
    "day of year": Cycle(lambda seconds: _days_into(seconds, "Y"), 365.25, 330, 2),
}


@dataclass(frozen=True)
class DateParts(Encoder):
    kind = "date_parts"
    column: str
    cycles: list[str]
    form: str

    def sources(self) -> list[str]:
        return [self.column] * len(self.names())

    def names(self) -> list[str]:
        return [f"{self.column} {part}" for cycle in self.cycles for part in self._parts(cycle)]

    def _parts(self, cycle: str) -> list[str]:
        if self.form != "scaled":
            return [cycle]
        waves = range(1, CYCLES[cycle].waves + 1)
        return [f"{cycle} {shape} {wave}" for shape in ("sine", "cosine") for wave in waves] or list(WEEKDAYS)

    def write(self, features: Features, out: Array) -> None:
        seconds = features.values_at(features.lines_of([self.column]))[0]
        missing = np.isnan(seconds)
        seconds[missing] = 0.0
        start = 0
        for cycle in self.cycles:
            place = CYCLES[cycle].place(seconds)[:, None]
            outputs = _smooth(place, CYCLES[cycle]) if self.form == "scaled" else place
            out[:, start : start + outputs.shape[1]] = outputs
            start += outputs.shape[1]
        out[missing] = {"scaled": 0.0, "native": np.nan, "ordinal": -1.0}[self.form]

    def check(self) -> None:
        require_texts([self.column, *self.cycles])
        require(set(self.cycles) <= set(CYCLES), "a part of a date is unknown")
        require(self.form in ("scaled", "native", "ordinal"), "a form is unknown")


def _smooth(place: Array, cycle: Cycle) -> Array:
    """Outputs in which the end of a cycle is next to its start."""
    if not cycle.waves:
        return place == np.arange(cycle.length)
    waves = np.arange(1, cycle.waves + 1)
    angles = place * (2 * np.pi / cycle.length) * waves
    return np.hstack([np.sin(angles), np.cos(angles)]) * WAVE_HEIGHT / np.sqrt(np.tile(waves, 2))


def fit_dates(features: Features, setting: FitContext) -> list[FittedEncoder]:
    fitted = []
    for name in features.named("date"):
        seconds = features.values_at(features.lines_of([name]))[0]
        seconds = seconds[~np.isnan(seconds)]
        days = np.ptp(seconds) / DAY if len(seconds) else 0.0
        cycles = [part for part, cycle in CYCLES.items() if days >= cycle.days and np.ptp(cycle.place(seconds)) > 0]
        if cycles:
            fitted.append(FittedEncoder(DateParts(name, cycles, setting.form)))
    return fitted
