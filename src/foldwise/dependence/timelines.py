"""The columns that could say when each row happened, as opposed to dates and years that describe it."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.likeness import evenly_filled
from foldwise.tables.names import names_an_attribute_date, role, time_unit, words
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, Clock, clock_of, holds_years, is_time_of_day, refined
from foldwise.tables.typing.periods import are_periods

_FEWEST_TIMES = 4
_MOST_BLANK = 0.3
_MOST_CLOCKS = 6
_MOST_YEARS = 300
_GENERATION = 25 * 365 * DAY
_CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 60}


def candidate_clocks(table: Table, names: list[str], subjects: Array | None) -> list[Clock]:
    """The likeliest first: the column that the file is sorted by, then the one with the most distinct times."""
    ranked: list[tuple[bool, bool, bool, int, int, Clock]] = []
    for name in [name for name in names if _may_hold_times(table, name)][: 4 * _MOST_CLOCKS]:
        if (clock := clock_of(table, name)) is None:
            continue
        if not clock.dated:
            clock = refined(table, clock, names)
        times = clock.read(table)
        known = times[~np.isnan(times)]
        distinct, counts = np.unique(known, return_counts=True)
        if (
            len(distinct) < _FEWEST_TIMES
            or len(known) < (1 - _MOST_BLANK) * len(times)
            or counts.max() > len(known) / 2
        ):
            continue
        if _is_timeline(table, clock, known, distinct, counts, subjects is not None):
            fixed = subjects is not None and _fixed_within(times, subjects)
            ranked.append((fixed, not _in_order(known), not clock.dated, -len(distinct), len(ranked), clock))
    ranked.sort()
    # Beside a date that moves, one that is fixed for each subject only describes the subject.
    return [clock for fixed, *_, clock in ranked if fixed == ranked[0][0]][:_MOST_CLOCKS]


def follows_calendar(table: Table, values: pl.Series) -> bool:
    """Whether the values only name the hour, weekday, day, week or month. Those come round again."""
    stride = max(1, len(table) // 5_000)
    values = values.gather_every(stride).alias("value")
    for name in [name for name, column in table.columns.items() if column.kind == "date"][:_MOST_CLOCKS]:
        dates = table.values[name].gather_every(stride)
        for cycle in (dates.dt.hour(), dates.dt.weekday(), dates.dt.day(), dates.dt.week(), dates.dt.month()):
            recurs = cycle.n_unique() < dates.n_unique() / 1.5
            if recurs and pl.DataFrame([cycle.alias("cycle"), values]).n_unique() == cycle.n_unique():
                return True
    return is_time_of_day(values)


def continue_throughout(subjects: Array, times: Array) -> bool:
    """Whether nearly all of the latest rows come from subjects that were there at the start, as in a panel."""
    early, late = np.nanquantile(times, [0.25, 0.75])
    return bool(np.isin(subjects[times >= late], subjects[times <= early]).mean() >= 0.9)


def _may_hold_times(table: Table, name: str) -> bool:
    kind = table.columns[name].kind
    if kind == "number":
        named = time_unit(name) is not None or (role(name) == "time" and _counts_from_epoch(table, name))
        return named or _counts_years(table, name)
    return (kind == "date" or holds_periods(table, name)) and not names_an_attribute_date(name)


def holds_periods(table: Table, name: str) -> bool:
    named = role(name) == "time" or words(name)[-1:] == ("season",)
    return table.columns[name].kind != "number" and are_periods(table.values[name], named=named)


def _counts_years(table: Table, name: str) -> bool:
    """One row a year, under a heading in another language or none."""
    if len(table) > _MOST_YEARS or name != next(iter(table.columns)) or role(name) != "unknown":
        return False
    return holds_years(table, name) and bool((table.values[name].diff().abs() == 1).all())


def _counts_from_epoch(table: Table, name: str) -> bool:
    """Seconds or milliseconds since 1970, or digits such as 20240131."""
    numbers = table.values[name].drop_nulls().to_numpy()
    ranges = ((1.8e7, 2.2e7), (3e8, 4e9), (3e11, 4e12))
    inside = len(numbers) > 0 and any(low <= numbers.min() and numbers.max() <= high for low, high in ranges)
    return inside and not names_an_attribute_date(name)


def _is_timeline(table: Table, clock: Clock, times: Array, distinct: Array, counts: Array, subjects: bool) -> bool:
    if _in_order(times) or "year" in clock.parts:
        return True
    if next(iter(clock.parts)) == "month":  # in no order, they could be the days of many years
        return False
    if clock.dated or _counts_from_epoch(table, clock.column):
        # Scattered over generations and in no order: birth dates, whatever the column is called.
        steps = np.diff(distinct)
        scattered = clock.dated and np.ptp(distinct) > _GENERATION and np.median(steps) > 1.5 * np.quantile(steps, 0.1)
        return not scattered or time_unit(clock.column) is not None
    # A panel has as many rows at one time as at the next. A car's year does not, and a visit's week is no calendar.
    panel = evenly_filled(counts) or (np.diff(times) == np.median(np.diff(distinct))).mean() > 0.7
    if holds_years(table, clock.column):
        return bool(panel)
    cyclic = distinct[-1] <= _CYCLES.get(time_unit(clock.column) or "", -np.inf)
    return bool(panel) and not subjects and not cyclic


def _in_order(times: Array) -> bool:
    steps = np.diff(times)
    steps = steps[steps != 0]
    moves_on = len(steps) < 1.2 * len(np.unique(times))  # not round and round, as months or visits do
    return moves_on and max((steps > 0).mean(), (steps < 0).mean()) >= 0.9


def _fixed_within(times: Array, subjects: Array) -> bool:
    one = np.empty(subjects.max() + 1)
    one[subjects] = times
    return bool((np.abs(one[subjects] - times) > 0).mean() < 0.02)
