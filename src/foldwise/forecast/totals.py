"""`--sum-by`: transactions summed into periods, with zeros for the empty ones."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.forecast.series import series_codes
from foldwise.forecast.steps import month_starts, months_since_1970
from foldwise.limits import MAX_TOTALS
from foldwise.tables.table import Column, Table
from foldwise.tables.typing.clock import DAY, HOUR, WEEK, Clock

_SECONDS, _MONTHS = {"hour": HOUR, "day": DAY, "week": WEEK}, {"month": 1, "quarter": 3, "year": 12}
_MONDAY = 3 * DAY  # before 1970 began


@dataclass(frozen=True)
class Totals:
    period: str
    clock: Clock  # of the transactions

    @property
    def summed_clock(self) -> Clock:
        return Clock({"date": self.clock.column})

    def of(self, table: Table, target: str, keys: tuple[str, ...], known: list[str]) -> Table:
        """A row for each series and whole period, from the series' first to the table's last.

        Later periods that have rows follow with a blank target. A total has the number of its last transaction.
        """
        times, amounts = self.clock.read(table), table.values[target].to_numpy()
        dated = np.flatnonzero(~np.isnan(times))
        table, times, amounts = table.take(dated), times[dated], amounts[dated]
        if not (made := ~np.isnan(amounts)).any():
            raise InputError(f"--sum-by has nothing to sum: no row has both {target!r} and {self.clock.label}.")
        periods, series = self._numbers(times), series_codes(table, keys)
        start, end, notes = self._whole(times[made])
        firsts = np.full(series.max() + 1, periods.max() + 1)
        np.minimum.at(firsts, series[made], np.maximum(periods[made], start))
        lengths = periods.max() + 1 - firsts
        if lengths.sum() > MAX_TOTALS:
            raise InputError(
                f"--sum-by {self.period} gives {lengths.sum():,} totals, from {self._name(start)} to "
                f"{self._name(end)}; the limit is {MAX_TOTALS:,}. Check those dates, or sum by a longer period."
            )
        origin = np.cumsum(lengths) - lengths - firsts  # the cell that each series' period 0 would have
        cell_series = np.repeat(np.arange(len(lengths)), lengths)
        cell_periods = np.arange(lengths.sum()) - origin[cell_series]
        rows = np.flatnonzero(periods >= firsts[series])
        cells, last_row = origin[series[rows]] + periods[rows], np.full(len(cell_series), -1)
        np.maximum.at(last_row, cells, rows)
        sums = np.bincount(cells, np.nan_to_num(amounts[rows]), len(last_row))
        # An empty period borrows the number of the next transaction.
        by_time = np.argsort(periods, kind="stable")
        numbered = np.where(last_row >= 0, last_row, by_time[np.searchsorted(periods[by_time], cell_periods)])
        any_row = np.unique(series, return_index=True)[1][cell_series]
        values = pl.DataFrame(
            [
                pl.Series(self.clock.column, self._starts(cell_periods) * 10**6).cast(pl.Datetime("us")),
                *(table.values[name].gather(any_row) for name in keys),
                *(_planned(table.values[name].gather(rows), cells, cell_periods, cell_series) for name in known),
                pl.Series(target, np.where(cell_periods <= end, sums, np.nan), nan_to_null=True),
            ]
        )
        columns = {name: table.columns[name] for name in values.columns}
        columns[self.clock.column] = Column("date", table.columns[self.clock.column].format)
        summed = replace(table, values=values, columns=columns, row_numbers=table.row_numbers[numbered], findings=notes)
        order = np.argsort(cell_periods, kind="stable")
        return summed.take(order[((cell_periods <= end) | (last_row >= 0))[order]])

    def _numbers(self, times: Array) -> Array:
        if self.period in _MONTHS:
            return months_since_1970(times) // _MONTHS[self.period]
        return ((times + _MONDAY) // _SECONDS[self.period]).astype(np.int64)

    def _starts(self, periods: Array) -> Array:
        if self.period in _MONTHS:
            return month_starts(periods * _MONTHS[self.period])
        return periods * _SECONDS[self.period] - _MONDAY

    def _name(self, period: int) -> str:
        start = np.datetime64(int(self._starts(np.array([period]))[0]), "s")
        return str(start).replace("T", " ").removesuffix(" 00:00:00")

    def _whole(self, times: Array) -> tuple[int, int, tuple[Finding, ...]]:
        """The first and last periods, less one at either end that the rows cover far less of than any other."""
        times = np.unique(times)
        periods, firsts = np.unique(self._numbers(times), return_index=True)
        starts, ends = self._starts(periods), self._starts(periods + 1)
        before = (times[firsts] - starts) / (ends - starts)
        after = (ends - times[np.append(firsts[1:], len(times)) - 1]) / (ends - starts)
        late = len(periods) > 3 and bool(before[0] > max(1.5 * before[1:].max(), 0.05))
        early = len(periods) > 3 and bool(after[-1] > max(1.5 * after[:-1].max(), 0.05))
        notes = tuple(
            Finding(
                "partial_period",
                "info",
                f"The rows cover only part of the {self.period} from {self._name(period)}, so it has no total.",
                (self.clock.column,),
            )
            for period, cut in ((periods[0], late), (periods[-1], early))
            if cut
        )
        return int(periods[0]) + late, int(periods[-1]) - early, notes


def _planned(column: pl.Series, cells: Array, cell_periods: Array, cell_series: Array) -> pl.Series:
    """A --known column in each cell: the mean of numbers, or else the last value.

    A blank in every empty period would give the total away. So one takes the value of the other series, if they always
    agree as on a holiday, and otherwise its series' latest.
    """
    value = pl.col("value")
    rows = pl.DataFrame({"cell": cells, "period": cell_periods[cells], "value": column})
    own = rows.group_by("cell").agg(value.mean() if column.dtype.is_numeric() else value.last(), given=True)
    grid = pl.DataFrame({"period": cell_periods, "series": cell_series}).with_row_index("cell").cast({"cell": pl.Int64})
    grid = grid.join(own, "cell", "left", maintain_order="left")
    source: pl.Expr = pl.when("given").then("cell")
    if rows.select("period", "value").n_unique() == rows["period"].n_unique():
        source = source.max().over("period")
    latest = grid.with_columns(source=source).select(pl.col("source").forward_fill().over("series"))
    return grid["value"].gather(latest.to_series()).alias(column.name)


def closed_together(table: Table, parts: list[Table], clock: Clock, target: str) -> list[Table]:
    """The parts, each with a transaction of 0 at the table's last time, so that all their series run until then."""

    def made_at(rows: Table) -> Array:
        return np.where(rows.values[target].is_null().to_numpy(), -np.inf, np.nan_to_num(clock.read(rows), nan=-np.inf))

    last = int(made_at(table).argmax())
    closing = [table.values[name][last : last + 1] for name in clock.parts.values()]
    closed = []
    for part in parts:
        row = part.values[int(made_at(part).argmax())].with_columns(*closing, pl.Series(target, [0.0]))
        numbers = np.append(part.row_numbers, max(part.row_numbers[-1], table.row_numbers[last]))
        closed.append(replace(part, values=pl.concat([part.values, row]), row_numbers=numbers))
    return closed
