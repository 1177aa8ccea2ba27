"""Survival tables: an event, and a time that ends at the event or when observation stops."""

from collections.abc import Collection

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import Sample, row_budget, shuffled
from foldwise.errors import InputError
from foldwise.tables.names import names_a_duration, names_an_event
from foldwise.tables.table import Table
from foldwise.target import Target

_FEWEST_ROWS = 8  # with the event, and without
_OUTCOMES = {"dead", "died", "death", "deceased", "alive", "censored", "event", "true", "yes"}


def follow_up_times(sample: Sample, target: Target) -> list[str]:
    """The columns that say how long each case was followed, beside a target that says whether the event came."""
    if target.n_classes != 2:
        return []
    found, second = [], target.values[sample.rows] == 1
    for at in np.flatnonzero(sample.continuous & (sample.filled == len(sample.rows))):
        times, name = sample.matrix[at], sample.names[at]
        clock = len(np.unique(times)) == len(times) and np.ptp(np.diff(np.sort(times))) == 0
        if clock or times.min() < 0 or min(second.sum(), (~second).sum()) < _FEWEST_ROWS:
            continue
        lead = (sample.ranks[at] * (second - second.mean())).mean() / second.std()
        ended = second if lead < 0 else ~second
        # Names settle what a weaker pattern leaves open: a customer's tenure looks alike, and is known in time.
        named = names_a_duration(name) and names_an_event(target.name) and abs(lead) * np.sqrt(len(times)) > 2
        if (named and times.min() < 0.2 * np.median(times)) or (sample.whole[at] and _ends_early(times, ended)):
            found.append(name)
    return found


def _ends_early(days: Array, ended: Array) -> bool:
    """Whether events come at any time from the first day on, while the other cases run until observation stops."""
    first, middle = np.quantile(days[ended], [0.03, 0.5])
    usual, late, last = np.quantile(days[~ended], [0.5, 0.9, 0.995])
    stops = last > 365 and last - late < 0.6 * (late - usual)  # at the end of the study, with no tail
    return bool(
        stops and ended.sum() >= 20 and 0 < first < 0.06 * usual and middle < 0.6 * usual and ended.mean() < 0.6
    )


def refuse_censored(table: Table, target: Target, keep: Collection[str], rows: Rows) -> None:
    """Raise an InputError if the target is a time that a column marks as cut short in some rows."""
    if target.classes or target.values.min() < 0:
        return
    names = [name for name in table.columns if name != target.name and name not in keep]
    sample = Sample.of(table, names, shuffled(rows, row_budget(len(names), 5_000)))
    times, named = target.values[sample.rows], names_a_duration(target.name)
    for at in np.flatnonzero((sample.distinct <= 3) & (sample.filled - sample.commonest >= _FEWEST_ROWS)):
        name, flag = sample.names[at], sample.matrix[at] == np.nanmin(sample.matrix[at])
        levels = {str(level).lower() for level in table.values[name].drop_nulls().unique().head(3)}
        marks_event = names_an_event(name) and (levels <= {"0.0", "1.0", "2.0"} or levels & _OUTCOMES)
        # Where observation stops for all at once, the longest time is exactly that of the cases with no event.
        capped = any(((times == times.max()) == side).all() for side in (flag, ~flag)) and len(set(times)) > 12
        followed = (
            sample.distinct[at] == 2
            and not (times % 1).any()
            and any(_ends_early(times, side) for side in (flag, ~flag))
        )
        if (named and (marks_event or followed or "censored" in levels)) or (marks_event and followed) or capped:
            raise InputError(
                f"{target.name!r} looks like a censored time: {name!r} marks the rows where observation stopped before "
                "the event, so their true times are longer. A regression would predict times that are too short, and "
                "Foldwise fits no survival models. Predict instead whether the event came within a period for which "
                f"every row was observed. If no time is cut short, use --keep {name!r}."
            )
