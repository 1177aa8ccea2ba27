"""How a table's rows depend on each other: as copies, through subjects and in time."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.copies import find_copies, joined, may_repeat
from foldwise.dependence.detected import Detected
from foldwise.dependence.group_choice import best_key, by_key, given_groups
from foldwise.dependence.identifiers import find_identifiers
from foldwise.dependence.keys import Key
from foldwise.dependence.latent import find_latent
from foldwise.dependence.probe import ProbeData
from foldwise.dependence.sample import first_rows
from foldwise.dependence.time_choice import by_row, choose_time, given_time
from foldwise.dependence.timelines import candidate_clocks
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.options import GoalOptions, SplitOptions
from foldwise.splits.layout import ROW_ORDER, UNNAMED
from foldwise.tables.table import Table
from foldwise.target import Target


def group_codes(table: Table, column: str) -> Array:
    return Key.of(table, table.require(column)).codes


def find_dependence(
    table: Table,
    target: Target | None,
    inputs: list[str],
    options: SplitOptions,
    rows: Rows | None = None,
    leaks: Collection[str] = (),
) -> Detected:
    """The dependence of all the table's rows, judged by the labels of `rows` alone.

    Subjects and dates are looked for in every column but the `leaks`: dropping one does not undo its ties.
    """
    if options.group in UNNAMED and options.group not in table.columns:  # from an earlier run: find it afresh
        options = replace(options, group=None)
    in_file_order = options.time in ("row", ROW_ORDER) and options.time not in table.columns
    group = _named(table, target, "--group", options.group)
    time = None if in_file_order else _named(table, target, "--time", options.time)
    if group is not None and group == time:
        raise InputError(f"--group and --time both name {group!r}. Give it to one of the two.")
    by = options.by if isinstance(options, GoalOptions) else None
    data, copies = _probe_data(table, target, inputs, np.arange(len(table)) if rows is None else rows, leaks, by)
    clocks = candidate_clocks(
        table, [name for name in data.candidates if name not in leaks or data.is_date(name)], None
    )
    key = None if options.group else best_key(data, clocks, time)
    grouped = given_groups(data, group) if group else Detected()
    if in_file_order:
        timed = by_row(table, "Validation goes forward through the file's rows, as asked.")
    elif options.time:
        timed = given_time(data, time) if time else Detected()
    else:
        wanted = options.test_from is not None or options.gap not in (None, 0, "0")
        timed = choose_time(data, clocks, key.key if key else grouped.key, key, wanted)
    if key is not None:
        grouped = by_key(key, timed.dependence)
    # A key that is in doubt and looks like no label may be only an attribute of subjects that no column names.
    settled = timed.dependence.time or (grouped.dependence.group and (key is None or key.coded or not grouped.doubt))
    if not settled and not (options.group and options.time) and (latent := find_latent(data, key)):
        if latent.dependence.time and not options.time:
            grouped, timed = Detected(), latent
        elif latent.dependence.group and not options.group:
            grouped = latent
    if not (options.group or grouped.findings):
        message = "No set of related rows was found that would flatter shuffled folds."
        grouped = Detected(findings=[Finding("groups", "passed", message)])
    found = grouped.with_time(timed)
    found = replace(found, unused={name: reason for name, reason in found.unused.items() if name in inputs})
    return _with_copies(found, copies) if group or not options.group else found


def _named(table: Table, target: Target | None, option: str, value: str | None) -> str | None:
    if value is None or (str(value).lower() == "none" and value not in table.columns):
        return None
    if target is not None and table.require(value) == target.name:
        raise InputError(f"{option} names the target {value!r}. Name another column, or use {option} none.")
    return table.require(value)


def _probe_data(
    table: Table, target: Target | None, inputs: list[str], rows: Rows, leaks: Collection[str], by: str | None
) -> tuple[ProbeData, Array | None]:
    """What the searches work on, and a code for each set of copies if there are any."""
    aim = None if target is None else target.name
    names = [name for name, column in table.columns.items() if name != aim and not column.unusable]
    skipped = {*find_identifiers(table, target, names, rows), *leaks}
    subsets = None if by is None else group_codes(table, by)
    data = ProbeData(
        table, target, names, [name for name in names if name not in skipped], set(inputs), leaks, rows, subsets
    )
    undated = [name for name in data.columns if name in data.inputs and not data.is_date(name)]
    if not undated or not may_repeat(table.values[undated]):
        return data, None
    # Copies have the same inputs. Where those repeat naturally, they have the same dates or target too.
    frames = [table.values[undated]]
    if dates := sorted(filter(data.is_date, names)):
        frames.append(table.values[undated + dates])
    if target is not None:
        frames.append(frames[-1].hstack([pl.Series(target.name, target.values)]))
    copies = next((codes for frame in frames if (codes := find_copies(frame, rows)) is not None), None)
    if copies is None:
        return data, None
    labels = 0 if target is None else np.unique(target.values[rows], return_inverse=True)[1]
    # One of each set, or copies would pass for subjects, or for neighbours in time.
    return replace(data, rows=rows[first_rows(copies[rows] * len(table) + labels)]), copies


def _with_copies(found: Detected, copies: Array | None) -> Detected:
    if copies is None:
        passed = Finding("duplicates", "passed", "No rows repeat each other more often than chance explains.")
        return replace(found, findings=[*found.findings, passed])
    tied, repeats = found.dependence, len(copies) - int(copies.max()) - 1
    count = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
    message = f"{count} an earlier row, so copies stay in one fold. --group none lets them part."
    findings = found.findings + [Finding("duplicates", "info", message)] * (tied.times is None)
    groups = copies if tied.groups is None else joined(tied.groups, copies)
    return replace(found, dependence=replace(tied, groups=groups), findings=findings)
