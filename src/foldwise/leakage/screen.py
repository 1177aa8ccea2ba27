"""Columns that a model must not learn from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Rows
from foldwise.dependence.identifiers import ROW_NUMBER, find_identifiers
from foldwise.dependence.sample import Sample, first_rows, row_budget, shuffled
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.leakage.follow_up import follow_up_times
from foldwise.leakage.leaks import Leak, LeakSearch
from foldwise.leakage.sums import find_sums
from foldwise.splits.layout import NEAR_COPIES, Dependence
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_ROWS = 10_000
_ROWS_OF_EACH_CLASS = 30


@dataclass(frozen=True)
class Screening:
    unused: dict[str, str] = field(default_factory=dict)
    suspicious: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    leaks: frozenset[str] = frozenset()  # left out or kept


def screen_columns(
    table: Table, target: Target | None, inputs: list[str], keep: Collection[str], dependence: Dependence
) -> Screening:
    unused = {name: reason for name in inputs if (reason := table.columns[name].unusable)}
    names = [name for name in inputs if name not in unused]
    only_copies = dependence.groups is not None and dependence.group in (None, NEAR_COPIES)
    rows = first_rows(dependence.groups) if dependence.groups is not None and only_copies else np.arange(len(table))
    screened = [name for name in names if name not in keep and name != dependence.time]
    labels = find_identifiers(table, target, screened, rows)
    if len(names) == 1 and table.columns[names[0]].kind == "number":
        labels = {}  # a lone column of 1, 2, 3 is the x of a curve
    unused |= labels
    findings = _identifier_findings(labels)
    names = [name for name in names if name not in labels]
    if target is None or not names:
        return Screening(unused, [], findings)
    sample = Sample.of(table, names, _independent_rows(target, dependence, row_budget(len(names), _MOST_ROWS)))
    dates = {name for name in names if table.columns[name].kind == "date"}
    search = LeakSearch(sample, target, dependence.groups, dependence.times)
    found = [_without_lags(leak, table, target, dependence) for leak in _restatements(search, dependence.time, dates)]
    leaks = _screen_leaks(search, found, keep, dependence.time)
    return replace(leaks, unused=unused | leaks.unused, findings=findings + leaks.findings)


def _identifier_findings(labels: dict[str, str]) -> list[Finding]:
    if not labels:
        return [Finding("identifier", "passed", "No input is an identifier or a row number.")]
    findings = []
    for name, reason in labels.items():
        does = "numbers the rows" if reason == ROW_NUMBER else "gives each row a label of its own"
        findings.append(Finding("identifier", "info", f"{name!r} is left out: it {does}. {_restores([name])}", (name,)))
    return findings


def _independent_rows(target: Target, dependence: Dependence, most: int) -> Rows:
    """A random sample with every class in it. Where a group has one target, its rows are one piece of evidence."""
    rows = np.arange(len(target.values))
    if dependence.groups is not None:
        _, first, group = np.unique(dependence.groups, return_index=True, return_inverse=True)
        if len(first) >= 8 and (target.values == target.values[first][group]).mean() > 0.95:
            rows = first
    chosen = shuffled(rows, most)
    if target.classes and len(chosen) < len(rows):
        scarce = np.flatnonzero(np.bincount(target.values[chosen], minlength=target.n_classes) < _ROWS_OF_EACH_CLASS)
        more = [shuffled(rows[target.values[rows] == code], _ROWS_OF_EACH_CLASS) for code in scarce[:20]]
        chosen = np.unique(np.concatenate([chosen, *more]))
    return shuffled(chosen, len(chosen))


def _restatements(search: LeakSearch, time: str | None, dates: set[str]) -> list[Leak]:
    sample, target = search.sample, search.target
    # A total that only grows rises exactly with time, and time is no leak.
    found = [leak for leak in search.leaks() if leak.columns != (time,)]
    told = np.isin(sample.names, [leak.columns[0] for leak in found])
    found += search.companions(told)
    if target.classes:
        lasting = follow_up_times(sample.only(~told), target)
        how = f"it looks like the time for which each case was followed, which ends when {target.name!r} happens"
        return found + [Leak((name,), how) for name in lasting if name != time]
    terms = sample.only(
        (sample.numeric | np.isin(sample.names, list(dates))) & ~told
    )  # a stay is one date less another
    for verb, signs in (("=", "+-"), ("is proportional to", "*/")) if len(terms.names) > 1 else ():
        for total in find_sums(terms.matrix, target.values[sample.rows], logarithms=signs == "*/"):
            columns = tuple(terms.names[at] for at in sorted(total.columns))
            found.append(
                Leak(columns, f"{target.name!r} {verb} {total.formula(terms.names, signs)}", could_be_law=True)
            )
    return found


def _without_lags(leak: Leak, table: Table, target: Target, dependence: Dependence) -> Leak:
    """The leak without terms that are the previous target: of last price + change, only the change is unknown."""
    if len(leak.columns) < 2 or dependence.times is None:
        return leak
    rows = np.argsort(dependence.times, kind="stable")[:_MOST_ROWS]
    if len(np.unique(dependence.times[rows])) < len(rows) / 2:  # a panel's rows follow each other series by series
        rows = np.arange(len(rows))[:: -1 if (np.diff(dependence.times) < 0).mean() > 0.5 else 1]

    def is_lag(name: str) -> bool:
        column = table.values[name]
        if not column.dtype.is_numeric():
            return False
        later, earlier = column.to_numpy()[rows[1:]], target.values[rows[:-1]]
        moved = earlier != target.values[rows[1:]]
        return bool(np.isclose(later, earlier)[moved].sum() > 0.7 * moved.sum())

    return replace(leak, columns=tuple(name for name in leak.columns if not is_lag(name)) or leak.columns)


def _screen_leaks(search: LeakSearch, found: list[Leak], keep: Collection[str], time: str | None) -> Screening:
    names, aim = search.sample.names, search.target.name
    leaking = {name for leak in found for name in leak.columns}
    all_there_is = len(leaking) == len(names)
    unused: dict[str, str] = {}
    findings = []
    for leak in found:
        lawful = all_there_is and leak.could_be_law
        dropped = [] if lawful else [name for name in leak.columns if name not in keep]
        unused |= dict.fromkeys(dropped, "leak")
        if dropped:
            message = f"{_are(dropped)} left out: {leak.how}. {_restores(dropped)}"
        else:
            why = "for want of any other input" if lawful else "as asked"
            message = (
                f"{_are(leak.columns)} kept {why}, although {leak.how}. The score holds only if that is known in time."
            )
        findings.append(Finding("leak", "warning", message, leak.columns))
    settled = np.array([name in leaking or name in keep or name == time for name in names])
    suspicious = search.suspicious(settled)
    if not found and not suspicious:
        findings.append(Finding("leak", "passed", f"No column restates {aim!r}."))
    if not suspicious or len(suspicious) + len(unused) == len(names):  # nothing would be left to compare with
        return Screening(unused, [], findings, frozenset(leaking))
    message = (
        f"{_are(suspicious)} kept, but suspiciously strong: {'it' if len(suspicious) == 1 else 'each'} nearly settles "
        f"{aim!r} alone. Use --drop on a column that is not known when the prediction is needed."
    )
    findings.append(Finding("suspicious", "warning", message, tuple(suspicious)))
    return Screening(unused, suspicious, findings, frozenset(leaking))


def _are(names: Collection[str]) -> str:
    return f"{some(names)} {'is' if len(names) == 1 else 'are'}"


def _restores(names: list[str]) -> str:
    return f"--keep {names[0]!r} restores it." if len(names) == 1 else "--keep restores a column."
