"""Reading time from a table's columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.tables.names import time_unit
from foldwise.tables.table import Table
from foldwise.tables.typing import dates, times
from foldwise.tables.typing.periods import are_periods, period_starts

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
_PART_RANGES = {"month": (1, 12), "day": (1, 31), "hour": (0, 24), "minute": (0, 59)}


@dataclass(frozen=True)
class Clock:
    """The columns that give each row's time. `parts` maps what a column holds to its name.

    The first is a "date", a "number", a "period" such as 2024-Q1, "digits" such as 20240131, a "year", or the "month"
    within one year. Finer ones may follow: "month", "day", "hour", "minute", or a "time" of day such as 18:30.
    """

    parts: dict[str, str]

    @property
    def column(self) -> str:
        return next(iter(self.parts.values()))

    @property
    def dated(self) -> bool:
        return "number" not in self.parts

    @property
    def label(self) -> str:
        """The columns' names, for messages."""
        return " with ".join(map(repr, self.parts.values()))

    def read(self, table: Table) -> Array:
        """Seconds since 1970, or the column's own numbers. NaN where a row has no time."""
        held = {part: table.values[name] for part, name in self.parts.items()}
        if "number" in held:
            return _numbers(held["number"])
        if "date" in held:
            seconds = _numbers(held["date"].dt.epoch("us")) / 1e6
        elif "period" in held:
            seconds = _numbers(period_starts(held["period"]).dt.epoch("s"))
        elif "digits" in held:
            seconds = _numbers(
                held["digits"].to_frame().select(dates.from_digits(pl.first()).dt.epoch("s")).to_series()
            )
        else:
            unstated = {"year": 2000.0, "month": 1.0, "day": 1.0}  # a leap year has every day
            seconds = _midnights(*(_numbers(held[part]) if part in held else unstated[part] for part in unstated))
        if "time" in held:
            seconds = seconds + _seconds_of_day(held["time"])
        for part, length in (("hour", HOUR), ("minute", 60)):
            if part in held:
                seconds = seconds + length * _numbers(held[part])
        return seconds


def clock_of(table: Table, name: str) -> Clock | None:
    """The clock that this column gives, or None if it cannot order rows."""
    column = table.values[name]
    if table.columns[name].kind == "date":
        return Clock({"date": name})
    if table.columns[name].kind == "number":
        digits = Clock({"digits": name})
        return digits if _within(column, 18000101, 22001231) and _reads(digits, table) else Clock({"number": name})
    return Clock({"period": name}) if are_periods(column, named=True) else None


def require_clock(table: Table, name: str) -> Clock:
    column = table.values[table.require(name)]
    if column.drop_nulls().n_unique() < 2:
        raise InputError(f"--time {name!r} cannot order the rows: it holds fewer than two times. Name another column.")
    if (clock := clock_of(table, name)) is None:
        row = int(column.is_not_null().arg_true()[0])
        raise InputError(
            f"--time needs dates or numbers, but {name!r} holds text such as {column[row]!r} (row "
            f"{table.row_numbers[row]:,}). Write its dates like 2024-01-31, or name another column."
        )
    return clock


def holds_years(table: Table, name: str) -> bool:
    return table.columns[name].kind == "number" and _within(table.values[name], 1800, 2200)


def refined(table: Table, clock: Clock, names: list[str]) -> Clock:
    """The clock with the finer parts that other columns hold: a year's month and day, a date's time of day."""
    units = {time_unit(name): name for name in reversed(names) if name != clock.column}

    def add(parts: dict[str, str], *wanted: str) -> dict[str, str]:
        for part in wanted:
            if part not in units or not _within(table.values[units[part]], *_PART_RANGES[part]):
                break
            parts = parts | {part: units[part]}
        return parts

    if not clock.dated:
        parts = add({"year": clock.column}, *_PART_RANGES) if holds_years(table, clock.column) else {}
        if time_unit(clock.column) == "month" and _within(table.values[clock.column], 1, 12):
            parts = add({"month": clock.column}, "day", "hour", "minute")
            if year := next((name for name in table.columns if time_unit(name) == "year"), None):
                one_year = holds_years(table, year) and table.values[year].n_unique() == 1
                parts = parts | {"year": year} if one_year and "day" in parts else {}
        return Clock(parts) if len(parts) > 1 else clock
    if np.nanmax(clock.read(table) % DAY) > 0:
        return clock
    for name in names:
        if name != clock.column and is_time_of_day(table.values[name]):
            return Clock(clock.parts | {"time": name})
    return Clock(add(clock.parts, "hour", "minute"))


def _numbers(column: pl.Series) -> Array:
    return column.cast(pl.Float64, strict=False).to_numpy()


def _within(column: pl.Series, low: float, high: float) -> bool:
    """Whether the column holds only whole numbers in this range."""
    if column.dtype.is_temporal() or not low <= next(iter(_numbers(column.head(50).drop_nulls())), low) <= high:
        return False
    numbers = _numbers(column.drop_nulls())
    return len(numbers) > 0 and bool(((numbers >= low) & (numbers <= high) & (numbers % 1 == 0)).all())


def _reads(clock: Clock, table: Table) -> bool:
    return np.isnan(clock.read(table)).sum() == table.values[clock.column].null_count() < len(table)


def _midnights(year: Array | float, month: Array | float, day: Array | float) -> Array:
    months = (np.asarray(year) - 1970) * 12 + month - 1
    valid = ~np.isnan(months) & (np.abs(month - 6.5) < 6) & (np.abs(day - 16) < 16)
    first = np.where(valid, months, 0).astype(np.int64).astype("datetime64[M]").astype("datetime64[s]")
    return np.where(valid, first.astype(np.int64) + (day - 1) * DAY, np.nan)


def is_time_of_day(column: pl.Series) -> bool:
    if column.dtype.is_numeric() or not len(some := column.drop_nulls().head(200)):
        return False
    if column.dtype.is_temporal():  # spreadsheets keep a time of day as a moment on one fixed date
        return column.dt.date().drop_nulls().n_unique() == 1
    return not times.parse_clock(some, {})[1]


def _seconds_of_day(column: pl.Series) -> Array:
    if column.dtype.is_temporal():
        return _numbers(column.dt.epoch("s")) % DAY
    return np.round(_numbers(times.parse_clock(column, {})[0]) * HOUR, 6)
