"""Periods that have no row: whether a panel shares one calendar, and what users are told."""

import numpy as np

from foldwise.arrays import Array
from foldwise.findings import Finding
from foldwise.forecast.history import History
from foldwise.forecast.steps import Steps
from foldwise.tables.changes import counted

_ADJOINING, _MANY_GAPS = 0.1, 0.1  # shares of the gaps between a series' rows
_REMEDY = "If no row means zero, as with sales, add --sum-by and the period, as in --sum-by day."


def calendar_of(history: History, dated: bool) -> tuple[Steps, bool]:
    """The steps, and whether they are the periods of one calendar for a whole panel rather than each series' rows."""
    times = np.unique(history.times)
    if len(history.latest) > 1:
        steps = Steps.of(times, np.arange(len(times)), dated)
        gaps = np.diff(steps.ticks(history.times))[history.position[1:] > 0]
        if steps.regular and gaps.min() > 0 and (gaps == 1).mean() >= _ADJOINING:
            return steps, True
    return Steps.of(history.times, history.position, dated), False


def periods_of(history: History, steps: Steps, shared: bool) -> Array:
    """Each entry's count of steps. In a shared calendar only times at which no series has a row are stepped over."""
    return np.unique(steps.ticks(history.times), return_inverse=True)[1] if shared else history.position


def missing_periods(history: History, steps: Steps, shared: bool, columns: tuple[str, ...]) -> list[Finding]:
    follows = history.position[1:] > 0
    if shared:
        missing = (np.diff(periods_of(history, steps, shared)) - 1) * follows
        if not missing.any():
            return []
        message = (
            f"{len(np.unique(history.series[1:][missing > 0])):,} of the {len(history.latest):,} series lack "
            f"{counted(int(missing.sum()), 'period')} in all that other series have. Those count as steps whose "
            f"value is unknown, not zero. {_REMEDY}"
        )
        return [Finding("gaps", "warning", message, columns)]
    late = (history.times[1:] - steps.path(history.times[:-1], 1)[:, 0] > 0.4 * steps.seconds)[follows]
    if late.mean() < _MANY_GAPS:
        return []
    message = (
        f"{late.mean():.0%} of the rows come later than one usual step after the row before, and a step here is one "
        f"row, however long the wait. {_REMEDY if steps.dated else ''}"
    )
    return [Finding("gaps", "warning" if steps.dated else "info", message.strip(), columns)]


def early_ends(history: History, steps: Steps, shared: bool) -> list[Finding]:
    ends = steps.ticks(history.times[history.latest])
    if not shared or not (count := int((ends < ends.max()).sum())):
        return []
    message = (
        f"{count:,} of the {len(ends):,} series end before the others, so their forecasts start from their own last "
        f"rows and are for earlier times. {_REMEDY}"
    )
    return [Finding("gaps", "warning", message)]
