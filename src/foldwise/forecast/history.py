"""A table's rows in order of series and time, and what was known at each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError, some
from foldwise.forecast.series import MOST_CLASHES, series_codes
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import Clock


@dataclass(frozen=True)
class History:
    """Arrays are in the order of `rows`. An "entry" is a position in them."""

    table: Table
    rows: Rows
    times: Array
    series: Array

    @classmethod
    def of(cls, table: Table, target: str, clock: Clock, keys: tuple[str, ...]) -> "History":
        """Rows with no time or no target are left out. Of rows that share a series and a time, the last one counts."""
        times, series = clock.read(table), series_codes(table, keys)
        rows = np.flatnonzero(~np.isnan(times) & table.values[target].is_not_null().to_numpy())
        if not len(rows):
            raise InputError(f"A forecast starts from known values, but no row has both {target!r} and {clock.label}.")
        rows = rows[np.lexsort((times[rows], series[rows]))]
        last = np.append((np.diff(times[rows]) != 0) | (np.diff(series[rows]) != 0), True)
        clashing = np.flatnonzero(~last)
        values = table.values[target]
        if values.gather(rows[clashing]).ne(values.gather(rows[clashing + 1])).sum() > max(1, MOST_CLASHES * len(rows)):
            first, second = table.row_numbers[rows[clashing[0] : clashing[0] + 2]]
            within = f" and {some(keys)}" if keys else ""
            raise InputError(
                f"A forecast needs one row for each time in each series, but {len(clashing):,} rows repeat the "
                f"{clock.label}{within} of another, such as rows {first:,} and {second:,}. Name the column that tells "
                "the series apart with --group or, if the rows are transactions, sum them, as with --sum-by day."
            )
        return cls(table, rows[last], times[rows[last]], series[rows[last]])

    @cached_property
    def position(self) -> Array:
        """How many entries of its series come before each entry."""
        entries = np.arange(len(self.rows))
        return entries - np.maximum.accumulate(entries * np.append(True, np.diff(self.series) != 0))

    @cached_property
    def latest(self) -> Array:
        """Each series' last entry."""
        return np.flatnonzero(np.append(np.diff(self.series) != 0, True))

    def only(self, series: Array) -> "History":
        kept = np.isin(self.series, series)
        return History(self.table, self.rows[kept], self.times[kept], self.series[kept])

    def known(self, name: str) -> pl.Series:
        """A column's last known value at each entry."""
        column = self.table.values[name].gather(self.rows)
        if not column.null_count():
            return column
        fresh = column.is_not_null().to_numpy() | (self.position == 0)
        return column.gather(np.maximum.accumulate(np.arange(len(column)) * fresh))

    def numbers(self, name: str) -> Array:
        return self.known(name).cast(pl.Float64, strict=False).to_numpy()

    def earlier(self, values: Array, entries: Array, back: int) -> Array:
        """The values `back` entries before; NaN where the series had not begun."""
        return np.where(self.position[entries] >= back, values[np.maximum(entries - back, 0)], np.nan)

    def recent_mean(self, values: Array, entries: Array, count: int) -> Array:
        """The mean of up to `count` known values of the series, ending at each entry."""
        means = pl.Series(values).fill_nan(None).rolling_mean(count, min_samples=1).to_numpy()[entries]
        young = self.position[entries] < count - 1  # their window reaches into another series
        if young.any():
            window = np.array([self.earlier(values, entries[young], back) for back in range(count)])
            means[young] = mean_of_known(window)
        return means

    def origins(self, periods: Array, entries: Array, steps: Array) -> Array:
        """The latest entry of its series that is at least so many periods before each entry; -1 for none."""
        keys = self.series * (periods.max() + 1) + periods
        found = np.searchsorted(keys, keys[entries] - steps, side="right") - 1
        return np.where(found >= entries - self.position[entries], found, -1)

    def at_tick(self, ticks: Array, origins: Array, wanted: Array) -> Array:
        """For each origin, the entry of its series at the wanted tick; -1 if there was none by the origin."""
        low, span = ticks.min(), np.ptp(ticks) + 1
        keys = self.series * span + ticks - low
        found = (
            np.searchsorted(keys, self.series[origins] * span + np.clip(wanted - low, 0, span - 1), side="right") - 1
        )
        right = (
            (found >= 0) & (found <= origins) & (ticks[found] == wanted) & (self.series[found] == self.series[origins])
        )
        return np.where(right, found, -1)


def mean_of_known(rows: Array) -> Array:
    """Down the rows; NaN, with no warning, where none is known."""
    known = (~np.isnan(rows)).sum(axis=0)
    return np.nansum(rows, axis=0) / np.where(known, known, np.nan)
