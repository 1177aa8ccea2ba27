"""How a table's rows depend on each other: as copies, through subjects and in time."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.copies import find_copies, joined, may_repeat
from foldwise.dependence.identifiers import find_identifiers
from foldwise.dependence.keys import Key, parts_of
from foldwise.dependence.marks import Marks
from foldwise.dependence.sample import first_rows
from foldwise.dependence.series import find_series, series_codes
from foldwise.dependence.subjects import SubjectSearch
from foldwise.dependence.timelines import candidate_clocks, continue_throughout, holds_periods
from foldwise.dependence.trends import time_effect
from foldwise.errors import InputError
from foldwise.findings import Finding, Severity
from foldwise.options import GoalOptions, SplitOptions
from foldwise.splits.layout import Dependence
from foldwise.tables.names import names_an_event, time_unit
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import Clock, refined, require_clock
from foldwise.target import Target

_FEWEST_ROWS = 12  # on fewer no test can tell structure from chance
_LONGEST_FOLLOW_UP = 40_000  # a life in days
_FEWEST_YEARS = 8  # that fill the folds without their months


@dataclass(frozen=True)
class Found:
    dependence: Dependence
    findings: list[Finding] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    doubtful_group: str | None = None


def group_codes(table: Table, column: str) -> Array:
    return Key(column, table.values[table.require(column)]).codes


def find_dependence(table: Table, target: Target | None, inputs: list[str], options: SplitOptions) -> Found:
    """Subjects and dates are looked for in every column: leaving one out of the inputs does not undo its ties."""
    group, time = _named(table, target, "--group", options.group), _named(table, target, "--time", options.time)
    if group is not None and group == time:
        raise InputError(f"--group and --time both name {group!r}. Give it to one of the two.")
    search = _DependenceSearch(table, target, inputs)
    if isinstance(options, GoalOptions) and options.horizon:  # the forecast finds and announces its own series
        clock = None if time is None else require_clock(table, time)
        return Found(_dependence(table, None if group is None else group_codes(table, group), group, clock))
    marks = None if options.group else search.likeliest_subjects(time)
    key = search.given_subjects(group) if group else marks.key if marks and marks.certain else None
    wanted = options.test_from is not None or options.gap not in (None, 0, "0")
    clock = search.given_clock(time) if time else None if options.time else search.clock(key, wanted)
    if marks and key and clock and marks.may_be_fixtures and continue_throughout(key.codes, clock.read(table)):
        key = None  # the same stations or shops go on into the future
    doubtful = marks.key.column if marks and key is None and clock is None else None
    if not options.group:
        search.announce_subjects(marks if key or doubtful else None)
    groups = None if key is None else key.codes
    if (group or not options.group) and (copies := search.tied_copies(forward=clock is not None)) is not None:
        groups = copies if groups is None else joined(groups, copies)
    dependence = _dependence(table, groups, None if key is None else key.column, clock)
    unused = {name: reason for name, reason in search.unused.items() if name in inputs}
    return Found(dependence, search.findings, unused, doubtful)


def _named(table: Table, target: Target | None, option: str, value: str | None) -> str | None:
    if value is None or (str(value).lower() == "none" and value not in table.columns):
        return None
    if target is not None and table.require(value) == target.name:
        raise InputError(f"{option} names the target {value!r}. Name another column, or use {option} none.")
    return table.require(value)


def _dependence(table: Table, groups: Array | None, group: str | None, clock: Clock | None) -> Dependence:
    if clock is None:
        return Dependence(groups, group=group)
    return Dependence(groups, clock.read(table), group, clock.column, clock.dated)


class _DependenceSearch:
    """One table's search, which gathers what it announces and leaves out as it goes."""

    def __init__(self, table: Table, target: Target | None, inputs: list[str]) -> None:
        self.table, self.target, self.inputs = table, target, inputs
        self.findings: list[Finding] = []
        self.unused: dict[str, str] = {}
        aim = None if target is None else target.name
        self.names = [name for name, column in table.columns.items() if name != aim and not column.unusable]
        self.dates = {name for name in self.names if table.columns[name].kind == "date"}

    def _say(self, code: str, level: Severity, message: str, *columns: str) -> None:
        self.findings.append(Finding(code, level, message, columns))

    @cached_property
    def _identifiers(self) -> set[str]:
        return set(find_identifiers(self.table, self.target, self.names, np.arange(len(self.table))))

    @cached_property
    def _describing(self) -> list[str]:
        return [name for name in self.names if name not in self._identifiers and name not in self.dates]

    @cached_property
    def _copies(self) -> Array | None:
        """Rows that a model could not tell apart; where inputs repeat naturally, those that repeat the target too."""
        inputs = set(self.inputs)
        undated = [name for name in self._describing if name in inputs]
        if not undated or not may_repeat(self.table.values[undated]):
            return None
        frames = [self.table.values[undated]]
        if self.dates:
            frames.append(self.table.values[[*undated, *sorted(self.dates)]])
        if self.target is not None:
            frames.append(frames[-1].hstack([pl.Series(self.target.name, self.target.values)]))
        for frame in frames:
            if (copies := find_copies(frame)) is not None:
                return copies
        return None

    @cached_property
    def _distinct_rows(self) -> Rows:
        """Copies would pass for a subject's likeness, or for likeness in time."""
        if self._copies is None:
            return np.arange(len(self.table))
        if self.target is None:
            return first_rows(self._copies)
        return first_rows(self._copies * len(self.table) + np.unique(self.target.values, return_inverse=True)[1])

    @cached_property
    def _subject_search(self) -> SubjectSearch:
        return SubjectSearch(self.table, self.target, self._describing, self._distinct_rows)

    def tied_copies(self, forward: bool) -> Array | None:
        if self._copies is None:
            self._say("duplicates", "passed", "No rows repeat each other more often than chance explains.")
            return None
        repeats = len(self.table) - int(self._copies.max()) - 1
        if not forward:
            count = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
            message = f"{count} an earlier row, so copies stay in one fold. --group none lets them part."
            self._say("duplicates", "info", message)
        return self._copies

    def likeliest_subjects(self, time: str | None) -> Marks | None:
        candidates = [name for name in self.names if name not in self.dates and name != time]
        candidates = [name for name in candidates if not holds_periods(self.table, name)]
        return self._subject_search.best(candidates) if len(self._distinct_rows) >= _FEWEST_ROWS else None

    def announce_subjects(self, marks: Marks | None) -> None:
        if marks is None:
            self._say("groups", "passed", "No column marks repeated subjects.")
            return
        key, subjects = marks.key, f"{marks.levels:,} subjects {marks.reason}"
        if marks.certain:
            message = (
                f"Rows are split by {key.label}, which marks {subjects}, so the score is for new subjects."
                f"{self._blanks(key)} --group none overrides this."
            )
            self._leave_out(key)
        else:
            message = (
                f"{key.label} may mark {subjects}. It is used as an ordinary column; if the model is meant for new "
                f"values of it, use --group {key.label}."
            )
        self._say("groups", "info" if marks.certain else "warning", message, key.column)

    def given_subjects(self, name: str) -> Key:
        key = Key(name, self.table.values[name])
        if (levels := key.values.drop_nulls().n_unique()) < 2:
            raise InputError(f"--group {name!r} has fewer than two values, so no split can keep them apart.")
        if levels == key.values.count() and key.values.dtype == pl.String:
            parts = [marks for marks in self._subject_search.marks(parts_of(self.table, name)) if marks.certain]
            key = max(parts, key=lambda marks: marks.points).key if parts else key
            levels = key.values.drop_nulls().n_unique()
        if levels == key.values.count():
            message = (
                f"No two rows share a value of {name!r}, so --group keeps nothing together. Is it the right column?"
            )
            self._say("groups", "warning", message, name)
        else:
            message = f"Rows are split by {key.label} as asked, so the score is for groups other than these {levels:,}."
            self._say("groups", "info", message + self._blanks(key), name)
        self._leave_out(key)
        return key

    @staticmethod
    def _blanks(key: Key) -> str:
        blank = key.values.null_count()
        return f" Rows where it is blank ({blank:,}) each count as a subject of their own." if blank else ""

    def _leave_out(self, key: Key) -> None:
        """A subject's label says nothing about a new subject, and neither does a second label for it."""
        self.unused[key.column] = "identifier" if key.partial else "subject"
        self.unused |= dict.fromkeys(key.other_labels(self.table, self._describing), "subject")

    def clock(self, key: Key | None, wanted: bool) -> Clock | None:
        """`wanted`: an option needs time, whether or not anything depends on it."""
        subjects = None if key is None else key.codes
        names = [name for name in self.names if key is None or name != key.column]
        clocks = candidate_clocks(self.table, names, subjects)
        if wanted and clocks:
            self._announce(clocks[0], clocks[0].read(self.table), "", " --time names another column.")
            return clocks[0]
        for clock in clocks if len(self._distinct_rows) >= _FEWEST_ROWS else ():
            times = clock.read(self.table)
            if self._is_follow_up(clock, times) or (effect := self._effect(clock, times, subjects)) is None:
                continue
            if self._one_class_early(times):
                message = (
                    f"{clock.label} is left out: its earlier rows all have one class, so it gives the target away "
                    f"and leaves nothing to learn going forward. --keep {clock.column!r} restores it."
                )
                self._say("leak", "warning", message, clock.column)
                self.unused[clock.column] = "leak"
                continue
            self._announce(clock, times, f", since {effect}", " --time none overrides this.")
            return clock
        idle = [clock.column for clock in clocks if clock.column not in self.unused]
        said = f"Nothing depends on {' or '.join(map(repr, idle))}" if idle else "No column says when rows happened"
        self._say("time_order", "passed", f"{said}, so the folds ignore time.", *idle)
        return None

    def given_clock(self, name: str) -> Clock:
        clock = require_clock(self.table, name)
        if not clock.dated and self.table.values[name].n_unique() < _FEWEST_YEARS:
            clock = refined(self.table, clock, self.names)
        self._announce(clock, clock.read(self.table), " as asked", "")
        return clock

    def _announce(self, clock: Clock, times: Array, why: str, override: str) -> None:
        blank = int(np.isnan(times).sum())
        blanks = f" Rows with no time ({blank:,}) are left out of validation." if blank else ""
        message = f"Validation goes forward in time by {clock.label}{why}.{blanks}{override}"
        self._say("time_order", "info", message, *clock.parts.values())

    def _effect(self, clock: Clock, times: Array, subjects: Array | None) -> str | None:
        columns = [name for name in self._describing if name not in clock.parts.values() and name not in self.unused]
        keys = find_series(self.table, times, columns) if subjects is None else None
        series = series_codes(self.table, keys) if keys else None
        return time_effect(
            self.table,
            self.target,
            columns,
            self._distinct_rows,
            times,
            dated=clock.dated,
            subjects=subjects,
            series=series,
        )

    def _is_follow_up(self, clock: Clock, times: Array) -> bool:
        """A survival table is often sorted by `time`, which is how long each case lasted and no calendar."""
        if self.target is None or not self.target.classes or not names_an_event(self.target.name):
            return False
        if clock.dated or time_unit(clock.column) != "time" or np.nanmax(times) > _LONGEST_FOLLOW_UP:
            return False
        steps = np.diff(np.unique(times[~np.isnan(times)]))
        return bool(np.isclose(steps, np.median(steps)).mean() < 0.9)

    def _one_class_early(self, times: Array) -> bool:
        if self.target is None or not self.target.classes:
            return False
        return not np.ptp(self.target.values[times <= np.nanquantile(times, 0.4)])
