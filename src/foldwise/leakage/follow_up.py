"""Survival tables: an event, and a time that ends at the event or when observation stops."""

from collections.abc import Collection

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import random_sample
from foldwise.errors import InputError
from foldwise.tables.names import names_a_duration, names_an_event
from foldwise.tables.table import Table
from foldwise.target import Target

_FEWEST_ROWS = 8  # with the event, and without
_DAYS = (365, 40_000)  # the length of a study, from a year to a life
_OUTCOMES = {"dead", "died", "death", "deceased", "alive", "censored", "event", "true", "yes"}


def is_follow_up(times: Array, flag: Array, names: int) -> bool:
    """Whether `times` end at an event, on one side of `flag`, and otherwise when observation stops.

    Events then come at any time from the start, and the other times stop short, with no tail. Counted in days, that
    settles it. In other units a bounded score looks alike, and one of the two columns' `names` must agree. A weaker
    pattern is also that of a customer's tenure, which is known in time, and needs both.
    """
    steps, rarer = np.diff(np.unique(times)), min(flag.sum(), (~flag).sum())
    ticks = len(steps) == len(times) - 1 and not np.ptp(steps)  # a machine's clock
    if not times.min() >= 0 or rarer < _FEWEST_ROWS or len(steps) < 12 or ticks:
        return False
    lead = np.corrcoef(np.searchsorted(np.sort(times), times), flag)[0, 1] * np.sqrt(len(times))
    ended, others = (times[flag], times[~flag]) if lead < 0 else (times[~flag], times[flag])
    first, middle = np.quantile(ended, [0.03, 0.5])
    early, usual, late, last = np.quantile(others, [0.1, 0.5, 0.9, 0.995])
    marked = 0 < first < 0.13 * usual < early and middle < 0.5 * usual and last - late < 0.75 * (late - usual)
    days = _DAYS[0] < last < _DAYS[1] and (times % 1 == 0).mean() > 0.9 and abs(lead) > 5
    tapers = late - usual > 1.4 * (usual - early)  # as distances and amounts do
    settled = days and not tapers and len(ended) < 0.75 * len(times)
    return bool((marked and (settled or names > 0)) or (names > 1 and abs(lead) > 2 and times.min() < 0.2 * usual))


def refuse_censored(table: Table, target: Target, keep: Collection[str], rows: Rows) -> None:
    """Raise an InputError if the target is a time that a column marks as cut short in some rows."""
    if target.classes or target.values[rows].min() < 0:
        return
    names = [name for name in table.columns if name != target.name and name not in keep]
    sample = random_sample(table, names, rows, 5_000)
    times, named = target.values[sample.rows], names_a_duration(target.name)
    for at in np.flatnonzero((sample.distinct <= 3) & (sample.filled - sample.commonest >= _FEWEST_ROWS)):
        name, flag = sample.names[at], sample.matrix[at] == np.nanmin(sample.matrix[at])
        levels = {str(level).lower() for level in table.values[name].drop_nulls().unique().head(3)}
        event = names_an_event(name) and bool(levels <= {"0.0", "1.0", "2.0"} or levels & _OUTCOMES)
        # Where observation stops for all at once, the longest time is exactly that of the cases with no event.
        capped = len(set((times == times.max()) == flag)) == 1 and len(set(times)) > 12
        if capped or (named and (event or "censored" in levels)) or is_follow_up(times, flag, named + event):
            raise InputError(
                f"{target.name!r} looks like a censored time: {name!r} marks the rows where observation stopped before "
                "the event, so their true times are longer. A regression would predict times that are too short, and "
                "Foldwise fits no survival models. Predict instead whether the event came within a period for which "
                f"every row was observed. If no time is cut short, use --keep {name!r}."
            )
