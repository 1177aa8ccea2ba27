"""Candidate times: the columns that could say when each row happened, as opposed to dates that describe it."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.correlation import evenly_filled, intraclass_correlation
from foldwise.dependence.keys import effective_count
from foldwise.dependence.probe import ProbeData
from foldwise.dependence.sample import Sample, shuffled, spread
from foldwise.tables.names import names_an_attribute_date, names_an_id, role, time_unit
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, Clock, clock_of, is_time_of_day, refined
from foldwise.tables.typing.periods import are_periods

_FEWEST_TIMES, _FEWEST_COUNTED = 4, 12
_MOST_BLANK = 0.3
_MOST_CLOCKS = 6
_GENERATION = 25 * 365 * DAY
_YEARS, _STAMPS = (1800, 2100), ((180001, 210012), (1.8e7, 2.2e7), (3e8, 4e9), (3e11, 4e12))  # 202401 to milliseconds
_CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24, "minute": 60}


def candidate_clocks(table: Table, names: list[str], subjects: Array | None) -> list[Clock]:
    """The columns on a calendar or named as times. First the one that orders the file, then that with most times."""
    ranked: list[tuple[bool, bool, bool, int, int, Clock]] = []
    for name in _may_hold_times(table, names)[: 4 * _MOST_CLOCKS]:
        if (clock := clock_of(table, name)) is None:
            continue
        if not clock.dated:
            clock = refined(table, clock, names)
        times = clock.read(table)
        known = times[~np.isnan(times)]
        distinct, counts = np.unique(known, return_counts=True)
        usable = len(distinct) >= _FEWEST_TIMES and len(known) >= max((1 - _MOST_BLANK) * len(times), 2 * counts.max())
        if usable and _is_timeline(clock, known, distinct, counts):
            fixed = subjects is not None and _fixed_within(times, subjects)
            ranked.append((fixed, not in_order(known), not clock.dated, -len(distinct), len(ranked), clock))
    ranked.sort()
    # Beside a date that moves, one that is fixed for each subject only describes the subject.
    return [clock for fixed, *_, clock in ranked if fixed == ranked[0][0]][:_MOST_CLOCKS]


def on_calendar(clock: Clock, times: Array) -> bool:
    """Whether the times are dates, years or time stamps, and not steps that could start again for each subject."""
    low, high = np.nanmin(times), np.nanmax(times)
    return clock.dated or any(least <= low and high <= most for least, most in (_YEARS, *_STAMPS))


def counters(table: Table, names: list[str]) -> list[str]:
    """The columns that count from 0 or 1 with hardly a gap and about as many rows at each number."""
    names = [name for name in spread(names, 200) if table.columns[name].kind == "number" and not names_an_id(name)]
    found = []
    for name in names:
        numbers = table.values[name].to_numpy()
        if numbers.min() in (0, 1) and _FEWEST_COUNTED <= numbers.max() <= len(numbers) and not (numbers % 1).any():
            found += [name] * bool(effective_count(np.bincount(numbers.astype(int))) >= 0.75 * numbers.max())
    return found[:_MOST_CLOCKS]


def counts_periods(data: ProbeData, name: str) -> bool:
    """Whether a counter with many rows at each number is a period, and not a quantity, such as tenure, or a label.

    The target must move gradually along it. Besides, the file is in its order, or some column has one value for each
    period and is no mere transform of its number.
    """
    times = data.table.values[name].to_numpy()
    probe = data.probe
    levels = times[probe.sample.rows]
    effect = intraclass_correlation(probe.unexplained([name]), levels)
    if role(name) in ("subject", "quantity") or not (effect.clear(0.03) & (effect.roughness < 0.5)).any():
        return False
    measured = probe.sample.ranks[probe.sample.continuous & (np.array(probe.sample.names) != name)]
    others = intraclass_correlation(measured, levels)
    own = measured[others.share > 0.99][:, np.unique(levels, return_index=True)[1]]
    turns = (np.diff(np.sign(np.diff(own))) != 0).sum(axis=1)
    if np.ptp(times) ** 2 > 4 * len(times):  # few rows at each: subjects, unless their measurements move gradually too
        return bool((others.clear(0.3) & (others.roughness < 0.3)).sum() > len(measured) / 2)
    return (in_order(times) or bool((turns > 2).any())) and probe.forward(times).exceeds(0.1)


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


def _may_hold_times(table: Table, names: list[str]) -> list[str]:
    numbers = [name for name in names if table.columns[name].kind == "number"]
    sample = Sample.of(table, numbers, shuffled(np.arange(len(table)), 100))
    low, high = np.fmin.reduce(sample.matrix, axis=1), np.fmax.reduce(sample.matrix, axis=1)
    dated = {
        numbers[at] for least, most in (_YEARS, *_STAMPS) for at in np.flatnonzero((low >= least) & (high <= most))
    }
    return [
        name
        for name in names
        if (table.columns[name].kind == "date" or holds_periods(table, name) or name in dated or time_unit(name))
        and not names_an_attribute_date(name)
        and (table.columns[name].kind == "date" or role(name) not in ("id", "subject", "quantity"))  # a pandas index
    ]


def holds_periods(table: Table, name: str) -> bool:
    """Whether the column holds text such as 2024-Q1. Digits alone, as in 2024-01, must not be named as a code."""
    named = role(name) not in ("id", "subject", "quantity")
    return table.columns[name].kind != "number" and are_periods(table.values[name], named=named)


def _is_timeline(clock: Clock, times: Array, distinct: Array, counts: Array) -> bool:
    unit, steps = time_unit(clock.column), np.diff(distinct)
    regular = np.isclose(steps, np.median(steps), rtol=0.05).mean() >= 0.7
    if "year" in clock.parts or "month" in clock.parts:  # months in no order could be those of many years
        return "year" in clock.parts or in_order(times)
    if clock.dated or (role(clock.column) == "time" and distinct[0] >= _STAMPS[0][0] and on_calendar(clock, times)):
        # Scattered over generations and in no order: birth dates, whatever the column is called.
        scattered = clock.dated and np.ptp(distinct) > _GENERATION and np.median(steps) > 1.5 * np.quantile(steps, 0.1)
        return in_order(times) or not scattered or unit is not None
    if unit is None and distinct[0] > _YEARS[1]:  # long numbers with no name could be amounts or codes
        return bool(regular and np.median(steps) % 60 == 0 and distinct[0] >= _STAMPS[2][0] and len(distinct) > 50)
    if (
        in_order(times)
        and (regular or unit not in (None, "time"))
        and (unit or effective_count(counts) > 0.7 * len(counts))
    ):
        return True
    # A panel has as many rows at one time as at the next, or goes through the times in turn. A car's year does not.
    panel = evenly_filled(counts) or counts.max() == 1 or np.isclose(np.diff(times), np.median(steps)).mean() > 0.7
    return bool(panel and regular) and distinct[-1] > _CYCLES.get(unit or "", -np.inf)


def in_order(times: Array) -> bool:
    """Whether the times rise or fall down the file, and not round and round as months or visits do."""
    steps = np.diff(times)
    steps = steps[steps != 0]
    return len(steps) < 1.2 * len(np.unique(times)) and max((steps > 0).mean(), (steps < 0).mean()) >= 0.9


def _fixed_within(times: Array, subjects: Array) -> bool:
    one = np.empty(subjects.max() + 1)
    one[subjects] = times
    return bool((np.abs(one[subjects] - times) > 0).mean() < 0.02)
