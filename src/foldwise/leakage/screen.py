"""Columns that a model must not learn from, and those that are only suspiciously strong."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.identifiers import ROW_NUMBER, find_identifiers
from foldwise.dependence.sample import Sample, first_rows, matrix_of, row_budget, shuffled
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.leakage.leaks import Leak, find_leaks, strengths
from foldwise.splits.layout import NEAR_COPIES, Dependence
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_ROWS, _ROWS_OF_EACH_CLASS = 5_000, 30
_NEAR_PERFECT, _ALONE_STRONG = 0.97, {"classification": 0.75, "regression": 0.87}


@dataclass(frozen=True)
class Screening:
    unused: dict[str, str]
    findings: list[Finding]
    suspicious: list[str]
    leaks: frozenset[str] = frozenset()  # left out or kept


def screen_columns(
    table: Table, target: Target | None, inputs: list[str], keep: Collection[str], tied: Dependence
) -> Screening:
    unused = {name: reason for name in inputs if (reason := table.columns[name].unusable)}
    names, groups = [name for name in inputs if name not in unused], tied.groups
    rows = np.arange(len(table)) if groups is None or tied.group not in (None, NEAR_COPIES) else first_rows(groups)
    lone = len(names) == 1 and table.columns[names[0]].kind == "number"  # 1, 2, 3 is then the x of a curve
    screened = [name for name in names if not lone and name not in (*keep, tied.time)]
    labels = find_identifiers(table, target, screened, rows)
    findings = [Finding("identifier", "passed", "No input is an identifier or a row number.")] * (not labels)
    for name, reason in labels.items():
        does = "numbers the rows" if reason == ROW_NUMBER else "gives each row a label of its own"
        findings.append(Finding("identifier", "info", f"{name!r} is left out: it {does}. {_restores([name])}", (name,)))
    if target is None or not (names := [name for name in names if name not in labels]):
        return Screening(unused | labels, findings, [])
    sample = Sample(table, names, _independent_rows(target, groups, row_budget(len(names), _MOST_ROWS)))
    leaks = _screen_leaks(table, sample, target, keep, tied)
    return replace(leaks, unused=unused | labels | leaks.unused, findings=findings + leaks.findings)


def _independent_rows(target: Target, groups: Array | None, most: int) -> Rows:
    """A random sample with every class in it. Where a group has one target, its rows are one piece of evidence."""
    rows = np.arange(len(target.values))
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        rows = first if len(first) >= 8 and (target.values == target.values[first][group]).mean() > 0.95 else rows
    codes = range(target.n_classes if len(rows) > most and target.n_classes <= 20 else 0)
    more = [shuffled(rows[target.values[rows] == code], _ROWS_OF_EACH_CLASS) for code in codes]
    return shuffled(np.unique(np.concatenate([shuffled(rows, most), *more])), len(rows))


def _screen_leaks(table: Table, sample: Sample, target: Target, keep: Collection[str], tied: Dependence) -> Screening:
    names, strength = sample.names, strengths(sample, target, tied.groups)
    summable = np.array([table.columns[name].kind in ("number", "date") for name in names])  # a stay is a difference
    times = sample.rows if tied.times is None else tied.times[sample.rows]
    # A total that only grows rises exactly with time, and time is no leak.
    found = [leak for leak in find_leaks(sample, target, strength, times, summable) if leak.columns != (tied.time,)]
    found = [leak if tied.times is None else _without_lags(leak, table, target, tied.times) for leak in found]
    leaking, unused, findings = frozenset(name for leak in found for name in leak.columns), dict[str, str](), []
    for leak in found:
        lawful = leak.could_be_law and len(leaking) == len(names)
        dropped = [name for name in leak.columns if not lawful and name not in keep]
        unused |= dict.fromkeys(dropped, "leak")
        why = "for want of any other input" if lawful else "as asked"
        kept = f"{_are(leak.columns)} kept {why}, although {leak.how}. The score holds only if that is known in time."
        message = f"{_are(dropped)} left out: {leak.how}. {_restores(dropped)}" if dropped else kept
        findings.append(Finding("leak", "warning", message, leak.columns))
    strength *= sample.filled / len(sample.rows) * ~np.isin(names, [*leaking, *keep, str(tied.time)])
    top = strength.argmax()
    same = np.abs(sample.ranks @ sample.ranks[top]) > 0.999 * len(sample.rows)  # a column and its logarithm are one
    alone = strength[top] >= _ALONE_STRONG[target.task] and (strength[~same] < 0.7 * strength[top]).all()
    suspicious = sample.named(same & (strength > 0) if alone else strength >= _NEAR_PERFECT) * (len(sample.rows) >= 30)
    if not found and not suspicious:
        findings.append(Finding("leak", "passed", f"No column restates {target.name!r}."))
    suspicious = suspicious if len(suspicious) + len(unused) < len(names) else []  # nothing is left to compare with
    if suspicious:
        said = f"{_are(suspicious)} kept, but suspiciously strong: {'each' if suspicious[1:] else 'it'} nearly settles"
        said += f" {target.name!r} alone. Use --drop on a column that is not known when the prediction is needed."
        findings.append(Finding("suspicious", "warning", said, tuple(suspicious)))
    return Screening(unused, findings, suspicious, leaking)


def _without_lags(leak: Leak, table: Table, target: Target, times: Array) -> Leak:
    """The leak without terms that are the previous target: of last price + change, only the change is unknown."""
    rows = np.argsort(times, kind="stable")
    if len(np.unique(times)) < len(rows) / 2:  # a panel's rows follow each other series by series
        rows = np.arange(len(rows))[:: -1 if (np.diff(times) < 0).mean() > 0.5 else 1]
    values, later = target.values[rows[:_MOST_ROWS]], matrix_of(table, list(leak.columns), rows[1:_MOST_ROWS])
    lags = np.isclose(later, values[:-1])[:, np.diff(values) != 0].sum(axis=1) > 0.7 * np.count_nonzero(np.diff(values))
    return replace(leak, columns=tuple(compress(leak.columns, ~lags)) or leak.columns)


def _are(names: Collection[str]) -> str:
    return f"{some(names)} {'is' if len(names) == 1 else 'are'}"


def _restores(names: list[str]) -> str:
    return f"--keep {names[0]!r} restores it." if len(names) == 1 else "--keep restores a column."
