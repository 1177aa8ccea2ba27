"""Choosing the column of times that governs the split, and saying so."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import intraclass_correlation, level_sums, within_levels
from foldwise.dependence.detected import Detected
from foldwise.dependence.group_choice import is_panel
from foldwise.dependence.keys import Key
from foldwise.dependence.probe import FEWEST_ROWS, ProbeData
from foldwise.dependence.subjects import KeyStatistics
from foldwise.dependence.timelines import candidate_clocks, counters, counts_periods, in_order, on_calendar
from foldwise.findings import Finding
from foldwise.splits.layout import ROW_ORDER, Dependence
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, HOUR, Clock, refined, require_clock

_FALSE_ALARMS = 0.004  # on a table where time carries nothing
_FEWEST_YEARS = 8  # that fill the folds without their months
_LONG_PANEL = 24  # steps; fewer are the visits of a study


def by_clock(table: Table, clock: Clock, why: str, override: str = " --time none overrides this.") -> Detected:
    times = clock.read(table)
    blank = int(np.isnan(times).sum())
    blanks = f" Rows with no time ({blank:,}) are left out of validation." if blank else ""
    message = f"Validation goes forward in time by {clock.label}{why}.{blanks}{override}"
    finding = Finding("time_order", "info", message, tuple(clock.parts.values()))
    return Detected(Dependence(times=times, time=clock.column, dated=clock.dated), [finding], clock=clock)


def by_row(table: Table, message: str) -> Detected:
    return Detected(
        Dependence(times=table.row_numbers.astype(float), time=ROW_ORDER), [Finding("time_order", "info", message)]
    )


def given_time(data: ProbeData, name: str) -> Detected:
    clock = require_clock(data.table, name)
    if not clock.dated and data.table.values[name].n_unique() < _FEWEST_YEARS:
        clock = refined(data.table, clock, data.candidates)
    return by_clock(data.table, clock, " as asked", "")


def choose_time(
    data: ProbeData, clocks: list[Clock], key: Key | None, found: KeyStatistics | None, wanted: bool
) -> Detected:
    """The first clock on which something depends, beside any subjects. `wanted`: an option needs one regardless."""
    table, subjects = data.table, None if key is None else key.codes
    clocks = [clock for clock in clocks if data.divides_subsets(clock.read(table))]
    if key is not None:
        clocks = candidate_clocks(
            table, [name for each in clocks for name in each.parts.values() if name != key.column], subjects
        )
    if wanted and clocks:
        return by_clock(table, clocks[0], "", " --time names another column.")
    counted = [name for name in counters(table, data.columns) if table.values[name].n_unique() < len(table) / 2]
    counted_clocks = [Clock({"number": name}) for name in counted if key is None or name != key.column]
    changes = "the other columns change" if data.target is None else f"{data.target.name!r} changes"
    for clock in [*clocks, *counted_clocks] if len(data.rows) >= FEWEST_ROWS else ():
        times = clock.read(table)
        visits = subjects is not None and len(np.unique(times)) < max(_LONG_PANEL, subjects.max() / 2)
        if visits and not on_calendar(clock, times) and not in_order(times):
            continue
        if clock not in clocks:
            if counts_periods(data, clock.column):
                return replace(
                    by_clock(table, clock, f", which seems to count periods over which {changes}"), doubt="time_order"
                )
        elif found and found.planned and is_panel(found, Dependence(times=times, dated=clock.dated)):
            return by_clock(table, clock, f", since each {found.key.label} is followed through it")
        elif depends_on_time(data, times, clock.dated, subjects):
            return _gives_class_away(data, clock, times) or by_clock(table, clock, f", since {changes} over time")
    idle = tuple(clock.column for clock in clocks)
    said = f"Nothing depends on {' or '.join(map(repr, idle))}" if idle else "No column says when rows happened"
    return Detected(findings=[Finding("time_order", "passed", f"{said}, so the folds ignore time.", idle)])


def _gives_class_away(data: ProbeData, clock: Clock, times: Array) -> Detected | None:
    """The clock as a leak, if its earlier rows all have one class."""
    early = data.rows[times[data.rows] <= np.nanquantile(times[data.rows], 0.4)]
    if data.target is None or not data.target.classes or np.ptp(data.target.values[early]):
        return None
    message = (
        f"{clock.label} is left out: its earlier rows all have one class, so it gives the target away and leaves "
        f"nothing to learn going forward. --keep {clock.column!r} restores it."
    )
    return Detected(findings=[Finding("leak", "warning", message, (clock.column,))], unused={clock.column: "leak"})


def depends_on_time(data: ProbeData, times: Array, dated: bool, subjects: Array | None) -> bool:
    """Whether rows of one period have like targets or errors, or forward folds lose skill.

    Going forward by a known time costs little, so any dependence beyond chance is enough.
    """
    probe = data.probe_along(times)
    own, signals = times[probe.sample.rows], np.vstack([probe.outcome, probe.unexplained()])
    if subjects is None:
        return _varies(signals, _periods(own, dated, 2)) or probe.forward(times).exceeds(0.15)
    # One subject's rows are alike and often close in time. So compare within subjects, then one with another.
    order = np.linspace(0, 1, len(own))
    sums, sizes = level_sums(np.vstack([order, signals]), subjects[probe.sample.rows])
    means = (sums / sizes)[:, np.argsort(sums[0] / sizes, kind="stable")]
    if means[0].std() > 0.5 * order.std() and _varies(means[1:], _periods(means[0], False, 2)):
        return True
    probe = data.probe_by(subjects)
    rows, signals = probe.sample.rows, np.vstack([probe.outcome, probe.unexplained()])
    at = np.argsort(times[rows], kind="stable")[: np.count_nonzero(~np.isnan(times[rows]))]
    own, subjects = times[rows][at], subjects[rows][at]
    periods = [*_periods(own, dated, max(2, len(own) // 24)), own]
    return len(at) > 0 and _varies(within_levels(signals[:, at], subjects), periods)


def _periods(times: Array, dated: bool, shortest: int) -> list[Array]:
    """Ways to put ordered rows together: in blocks from long to short, and by the calendar's cycles."""
    position = np.arange(len(times))
    counts = [count for count in (2, 4, 10, 50, 250) if len(times) > 2 * shortest * count]
    periods = [position // shortest, *(position * count // len(times) for count in counts)]
    if dated:
        months = times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        periods += [times // DAY % 7, times // HOUR % 24, months % 12]
    return periods


def _varies(signals: Array, periods: list[Array]) -> bool:
    z_score = -NormalDist().inv_cdf(_FALSE_ALARMS / (len(signals) * len(periods)))
    return any(intraclass_correlation(signals, period).clear(0.004, z_score).any() for period in periods)
