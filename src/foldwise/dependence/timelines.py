"""Candidate times: the columns that could say when each row happened, as opposed to dates that describe it."""

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import effective_count, evenly_filled
from foldwise.dependence.keys import Key
from foldwise.dependence.sample import Sample, random_sample
from foldwise.tables.names import names_an_attribute_date, role, time_unit
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, Clock, clock_of, is_time_of_day, refined
from foldwise.tables.typing.periods import are_periods

_FEWEST_TIMES, _FEWEST_COUNTED, _MOST_BLANK, _MOST_CLOCKS = 4, 12, 0.3, 6
_GENERATION, _LONG_PANEL = 25 * 365 * DAY, 24  # seconds, and steps
_YEARS, _STAMPS = (1800, 2100), ((180001, 210012), (1.8e7, 2.2e7), (3e8, 4e9), (3e11, 4e12))  # 202401 to milliseconds
_CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 60}
_NO_TIMES = ("id", "subject", "quantity")


def candidate_clocks(table: Table, names: list[str]) -> list[Clock]:
    """The columns on a calendar or named as times. First the one that orders the file, then that with most times."""
    sample, ranked = random_sample(table, names, np.arange(len(table)), 100), dict[tuple[int, ...], Clock]()
    for name, values, numeric in zip(names, sample.matrix, sample.numeric, strict=True):
        named = role(name) not in _NO_TIMES  # digits alone, as in 2024-01, could be a code
        if numeric:
            timely = named and (time_unit(name) is not None or on_calendar(values))
        else:
            timely = table.columns[name].kind == "date" or are_periods(table.values[name], named=named)
        if timely and not names_an_attribute_date(name) and (clock := clock_of(table, name)):
            clock = clock if clock.dated else refined(table, clock, names)
            times = (times := clock.read(table))[~np.isnan(times)]
            if len(times) >= (1 - _MOST_BLANK) * len(table) and _is_timeline(clock, times):
                ranked[not in_order(times), not clock.dated, -len(np.unique(times)), len(ranked)] = clock
    return [ranked[place] for place in sorted(ranked)[:_MOST_CLOCKS]]


def on_calendar(numbers: Array) -> bool:
    """Whether the numbers are years or time stamps, and not steps that could start again for each subject."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return any(least <= low and high <= most for least, most in (_YEARS, *_STAMPS))


def counters(table: Table, sample: Sample) -> list[Clock]:
    """The columns that count from 0 or 1 with hardly a gap, and with many rows at each number."""
    usable = sample.whole & (sample.distinct >= _FEWEST_COUNTED) & (sample.distinct**2 < 4 * len(table))
    columns = {name: table.values[name].to_numpy() for name in sample.named(usable) if role(name) not in _NO_TIMES}
    counts = {name: np.unique(each, return_counts=True)[1] for name, each in columns.items() if each.min() in (0, 1)}
    return [Clock({"number": name}) for name in counts if effective_count(counts[name]) >= 0.75 * columns[name].max()]


def are_visits(times: Array, key: Key) -> bool:
    """Whether the times are a few steps that start again for each of the key's subjects."""
    return len(np.unique(times)) < max(_LONG_PANEL, key.codes.max() / 2) and not (on_calendar(times) or in_order(times))


def follows_times(key: Key, times: Array) -> bool:
    """Whether the key only names stretches of time, hours or weekdays: one value at a time, in fixed succession."""
    order = np.argsort(times, kind="stable")[:20_000]
    codes, changes = key.codes[order], np.diff(key.codes[order]) != 0
    steps = len(np.unique((codes[:-1] * len(times) + codes[1:])[changes]))
    single = (changes & (np.diff(times[order]) == 0)).sum() <= 0.02 * changes.sum()
    follows = role(key.column) != "subject" and single and steps <= 1.2 * len(np.unique(codes))
    return follows or role(key.column) == "time" or is_time_of_day(key.values)


def _is_timeline(clock: Clock, times: Array) -> bool:
    (distinct, counts), unit = np.unique(times, return_counts=True), time_unit(clock.column)
    if len(distinct) < _FEWEST_TIMES or 2 * counts.max() > len(times):
        return False
    step = np.median(np.diff(distinct))
    regular = np.isclose(np.diff(distinct), step, rtol=0.05).mean() >= 0.7
    if "year" in clock.parts or "month" in clock.parts:  # months in no order could be those of many years
        return "year" in clock.parts or in_order(times)
    if clock.dated or (role(clock.column) == "time" and distinct[0] > _YEARS[1] and on_calendar(times)):
        # Scattered over generations and in no order: birth dates, whatever the column is called.
        scattered = clock.dated and np.ptp(distinct) > _GENERATION and step > 1.5 * np.quantile(np.diff(distinct), 0.1)
        return in_order(times) or not scattered or unit is not None
    if unit is None and distinct[0] > _YEARS[1]:  # long numbers with no name could be amounts or codes
        return bool(regular and step % 60 == 0 and distinct[0] >= _STAMPS[2][0] and len(distinct) > 50)
    steady = regular and (unit is not None or effective_count(counts) > 0.7 * len(counts))
    # A panel has as many rows at one time as at the next, or goes through the times in turn. A car's year does not.
    panel = evenly_filled(counts) or counts.max() == 1 or np.isclose(np.diff(times), step).mean() > 0.7
    ordered = in_order(times) and (steady or unit not in (None, "time"))
    return bool(ordered or (panel and regular and distinct[-1] > _CYCLES.get(unit or "", -np.inf)))


def in_order(times: Array) -> bool:
    """Whether the times rise or fall down the file, and not round and round as months or visits do."""
    steps = (steps := np.diff(times))[steps != 0]
    return len(steps) < 1.2 * len(np.unique(times)) and max((steps > 0).mean(), (steps < 0).mean()) >= 0.9
