"""Choosing the key that governs the split, and saying so."""

import numpy as np
import polars as pl

from foldwise.dependence.correlation import runs_on_across_levels
from foldwise.dependence.detected import Detected
from foldwise.dependence.keys import Key, candidate_keys, parts_of
from foldwise.dependence.probe import FEWEST_ROWS, ProbeData
from foldwise.dependence.subjects import KeyRole, KeyStatistics, likeliest_subjects
from foldwise.dependence.timelines import continue_throughout, follows_calendar, holds_periods, on_calendar
from foldwise.errors import InputError
from foldwise.findings import Finding, Severity
from foldwise.splits.layout import Dependence
from foldwise.tables.names import role
from foldwise.tables.typing.clock import DAY, Clock

_MOST_IN_PANEL = 100  # more units than this are a sample of a population


def best_key(data: ProbeData, clocks: list[Clock], time: str | None) -> KeyStatistics | None:
    """The key that is likeliest to mark subjects, if any matters."""
    table = data.table
    if len(data.rows) < FEWEST_ROWS:
        return None
    skipped = {time, *(clock.column for clock in clocks if on_calendar(clock, clock.read(table)))}
    if data.target and not data.target.classes:  # a class that each subject keeps makes their key look like a leak
        skipped.update(data.leaks)
    names = [
        name for name in data.candidates if not (name in skipped or data.is_date(name) or holds_periods(table, name))
    ]
    keys = candidate_keys(table, names, data.rows)
    best = likeliest_subjects(
        [key for key in keys if not follows_calendar(table, key.values) and data.divides_subsets(key.codes)], data
    )
    if best is None or (best.key.column in data.leaks and not best.recognisable):
        return None
    if clocks and role(best.key.column) != "subject":  # a week's rows are alike by being close in time
        probe = data.probe_along(clocks[0].read(table))
        signals = np.vstack([probe.outcome, probe.features(best.labels)])
        if runs_on_across_levels(signals, best.key.codes[probe.sample.rows]):
            return None
    return best


def is_panel(found: KeyStatistics, timed: Dependence) -> bool:
    """Whether the levels are states or shops, which go on into the future, and not people, whom others follow."""
    key, named, few = found.key, role(found.key.column), len(found.sizes) < _MOST_IN_PANEL
    if timed.times is None or named == "subject" or key.partial or not continue_throughout(key.codes, timed.times):
        return False
    if named == "category" or found.role != KeyRole.SUBJECT:
        return True
    if timed.dated and np.diff(np.unique(timed.times)[:2]) < 27 * DAY:  # daily rows may be of shops or of patients
        return few and not (found.coded and found.recognisable)
    return few or not found.coded


def by_key(found: KeyStatistics, timed: Dependence) -> Detected:
    """The groups, unused columns and finding that the key's role calls for."""
    key, leaks = found.key, found.key.column in found.data.leaks
    alike = f"whose rows {'resemble each other' if found.resemblance >= 0.1 else 'have similar targets'}"
    values = f"{len(found.sizes):,} values {alike}"
    if is_panel(found, timed) or (found.role == KeyRole.RECURRING and not leaks):
        message = (
            f"{key.label} has {values}. New rows are taken to have the same values, so it is an ordinary input; "
            f"if the model is meant for new ones, use --group {key.label}."
        )
        return Detected(findings=[Finding("groups", "info", message, (key.column,))], recurring=key.column)
    if found.role == KeyRole.DOUBTFUL and not leaks:
        said = f"{key.label} may mark subjects: it has {values}. It stays an input, and rows are split by it."
        return _split_by(key, None, "warning", said, " If new rows will have the same values, use --group none.")
    marks = f"marks {len(found.sizes):,} subjects {alike}"
    said = f"Rows are split by {key.label}, which {marks}, so the score is for new subjects."
    return _split_by(key, found.labels, "info", said, " --group none overrides this.")


def given_groups(data: ProbeData, name: str) -> Detected:
    """The groups that --group names: the column's values or, if those never repeat, the subjects inside them."""
    key = Key.of(data.table, name)
    if key.values.drop_nulls().n_unique() < 2:
        raise InputError(f"--group {name!r} has fewer than two values, so no split can keep them apart.")
    if key.values.dtype == pl.String and key.values.drop_nulls().is_unique().all() and len(data.rows) >= FEWEST_ROWS:
        inside = likeliest_subjects(parts_of(data.table, name), data)
        key = inside.key if inside else key
    levels = key.values.drop_nulls().n_unique()
    labels = key.other_labels(data.table, data.probe.sample) if levels >= 10 else []
    if levels == key.values.count():
        said = f"No two rows share a value of {name!r}, so --group keeps nothing together. Is it the right column?"
        return _split_by(key, labels, "warning", said)
    said = f"Rows are split by {key.label} as asked, so the score is for groups other than these {levels:,}."
    return _split_by(key, labels, "info", said)


def _split_by(key: Key, labels: list[str] | None, level: Severity, said: str, override: str = "") -> Detected:
    """The split by a key. It and its other `labels` say nothing of a new subject; None keeps it, being in doubt."""
    blank = key.values.null_count()
    blanks = f" Rows where it is blank ({blank:,}) each count as a subject of their own." if blank else ""
    unused = dict.fromkeys(labels or (), "subject") | {key.column: "identifier" if key.partial else "subject"}
    finding = Finding("groups", level, said + blanks + override, (key.column,))
    tied = Dependence(key.codes, group=key.column)
    return (
        Detected(tied, [finding], doubt="groups", key=key)
        if labels is None
        else Detected(tied, [finding], unused, key=key)
    )
