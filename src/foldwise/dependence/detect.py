"""The decision: how a table's rows depend on each other, as copies, through subjects and in time."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.copies import find_copies, joined, may_repeat
from foldwise.dependence.correlation import runs_on_across_levels
from foldwise.dependence.identifiers import find_identifiers
from foldwise.dependence.keys import Key, candidate_keys, parts_of
from foldwise.dependence.probe import Evidence
from foldwise.dependence.sample import first_rows
from foldwise.dependence.subjects import KeyStudy, Verdict, likeliest_subjects
from foldwise.dependence.timelines import (
    candidate_clocks,
    continue_throughout,
    counters,
    counts_periods,
    follows_calendar,
    holds_periods,
    in_order,
    on_calendar,
)
from foldwise.dependence.trends import depends_on_time
from foldwise.dependence.unnamed import Unnamed, find_blocks, find_order
from foldwise.errors import InputError
from foldwise.findings import Finding, Severity
from foldwise.options import GoalOptions, SplitOptions
from foldwise.splits.layout import NEAR_COPIES, ROW_ORDER, STRETCH, UNNAMED, Dependence
from foldwise.tables.names import role
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, Clock, refined, require_clock
from foldwise.target import Target

_FEWEST_ROWS, _FEWEST_FOR_UNNAMED = 12, 25  # on fewer no test can tell structure from chance
_FEWEST_YEARS = 8  # that fill the folds without their months
_NO_TIME = " --time none overrides this."
_LONG_PANEL = 24  # steps; fewer are the visits of a study
_MOST_IN_PANEL = 100  # more units than this are a sample of a population


@dataclass(frozen=True)
class Found:
    dependence: Dependence
    findings: list[Finding] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None  # "groups" or "time_order", where the data cannot show that the split is needed
    recurring: str | None = None  # an input whose new values deserve a score of their own
    key: Key | None = None
    clock: Clock | None = None


def group_codes(table: Table, column: str) -> Array:
    return Key.of(table, table.require(column)).codes


def find_dependence(
    table: Table,
    target: Target | None,
    inputs: list[str],
    options: SplitOptions,
    rows: Rows | None = None,
    leaks: Collection[str] = (),
) -> Found:
    """The dependence of all the table's rows, judged by the labels of `rows` alone.

    Subjects and dates are looked for in every column but the `leaks`: dropping one does not undo its ties.
    """
    if options.group in UNNAMED and options.group not in table.columns:  # from an earlier run: find it afresh
        options = replace(options, group=None)
    group = _named(table, target, "--group", options.group)
    by_row = options.time in ("row", ROW_ORDER) and options.time not in table.columns
    time = None if by_row else _named(table, target, "--time", options.time)
    if group is not None and group == time:
        raise InputError(f"--group and --time both name {group!r}. Give it to one of the two.")
    if isinstance(options, GoalOptions) and options.horizon:  # the forecast finds and announces its own series
        tied = Dependence(None if group is None else group_codes(table, group), group=group)
        return Found(tied if time is None else _timed(tied, require_clock(table, time), table))
    search = _Search(table, target, inputs, np.arange(len(table)) if rows is None else rows, leaks)
    if isinstance(options, GoalOptions) and options.by:
        search.subsets = group_codes(table, options.by)
    if group:
        search.given_subjects(group)
    study = None if options.group else search.likeliest_subjects(time)
    if by_row:
        search.go_by_row("Validation goes forward through the file's rows, as asked.")
    elif time:
        search.given_clock(time)
    elif not options.time:
        search.find_clock(study, wanted=options.test_from is not None or options.gap not in (None, 0, "0"))
    if study is not None:
        search.settle_subjects(study)
    search.find_unnamed(blocks=not options.group, order=not options.time, study=study)
    if group or not options.group:
        search.tie_copies()
    return search.found(groups=not options.group, time=not options.time)


def _named(table: Table, target: Target | None, option: str, value: str | None) -> str | None:
    if value is None or (str(value).lower() == "none" and value not in table.columns):
        return None
    if target is not None and table.require(value) == target.name:
        raise InputError(f"{option} names the target {value!r}. Name another column, or use {option} none.")
    return table.require(value)


def _timed(dependence: Dependence, clock: Clock, table: Table) -> Dependence:
    return replace(dependence, times=clock.read(table), time=clock.column, dated=clock.dated)


class _Search:
    """One table's search, which gathers what it decides, announces and leaves out as it goes."""

    def __init__(
        self, table: Table, target: Target | None, inputs: list[str], rows: Rows, leaks: Collection[str]
    ) -> None:
        self.table, self.target, self.inputs, self.rows, self.leaks = table, target, set(inputs), rows, leaks
        self.result = Found(Dependence())
        aim = None if target is None else target.name
        self.names = [name for name, column in table.columns.items() if name != aim and not column.unusable]
        self.dates = {name for name in self.names if table.columns[name].kind == "date"}
        self.idle: list[str] = []  # times on which nothing depends
        self.subsets: Array | None = None  # of --by

    def found(self, groups: bool, time: bool) -> Found:
        """The result, with the searches that were made and found nothing listed as passed."""
        said = {finding.code for finding in self.result.findings}
        if groups and "groups" not in said:
            self._say("groups", "passed", "No set of related rows was found that would flatter shuffled folds.")
        if time and "time_order" not in said:
            names = " or ".join(map(repr, self.idle))
            none = f"Nothing depends on {names}" if names else "No column says when rows happened"
            self._say("time_order", "passed", f"{none}, so the folds ignore time.", *self.idle)
        return replace(
            self.result, unused={name: why for name, why in self.result.unused.items() if name in self.inputs}
        )

    def _say(self, code: str, level: Severity, message: str, *columns: str) -> None:
        self.result.findings.append(Finding(code, level, message, columns))

    def _group_by(self, groups: Array, name: str | None, key: Key | None = None) -> None:
        grouped = replace(self.result.dependence, groups=groups, group=name)
        self.result = replace(self.result, dependence=grouped, key=key)

    def _divides_subsets(self, groups: Array) -> bool:
        """False for groups that only repeat the subsets of --by, which each have a model of their own."""
        if self.subsets is None:
            return True
        pairs = np.unique(self.subsets * len(groups) + np.unique(groups, return_inverse=True)[1])
        return bool(np.median(np.bincount(pairs // len(groups))) >= 3)

    @cached_property
    def _describing(self) -> list[str]:
        identifiers = find_identifiers(self.table, self.target, self.names, self.rows)
        return [name for name in self.names if name not in identifiers and name not in self.leaks]

    @cached_property
    def _copies(self) -> Array | None:
        """Codes for rows with the same inputs; where those repeat naturally, for rows that repeat the target too."""
        undated = [name for name in self._describing if name in self.inputs and name not in self.dates]
        if not undated or not may_repeat(self.table.values[undated]):
            return None
        frames = [self.table.values[undated]]
        if self.dates:
            frames.append(self.table.values[[*undated, *sorted(self.dates)]])
        if self.target is not None:
            frames.append(frames[-1].hstack([pl.Series(self.target.name, self.target.values)]))
        return next((copies for frame in frames if (copies := find_copies(frame, self.rows)) is not None), None)

    @cached_property
    def evidence(self) -> Evidence:
        rows = self.rows
        if self._copies is not None:  # copies would pass for subjects, or for neighbours in time
            labels = 0 if self.target is None else np.unique(self.target.values[rows], return_inverse=True)[1]
            rows = rows[first_rows(self._copies[rows] * len(self.table) + labels)]
        return Evidence(self.table, self.target, self._describing, self.inputs, rows)

    def tie_copies(self) -> None:
        if self._copies is None:
            self._say("duplicates", "passed", "No rows repeat each other more often than chance explains.")
            return
        dependence = self.result.dependence
        self._group_by(
            self._copies if dependence.groups is None else joined(dependence.groups, self._copies),
            dependence.group,
            self.result.key,
        )
        if dependence.times is None:
            repeats = len(self.table) - int(self._copies.max()) - 1
            count = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
            message = f"{count} an earlier row, so copies stay in one fold. --group none lets them part."
            self._say("duplicates", "info", message)

    def likeliest_subjects(self, time: str | None) -> KeyStudy | None:
        if len(self.evidence.rows) < _FEWEST_ROWS:
            return None
        timely = {time, *self.dates, *(name for name in self.names if holds_periods(self.table, name))}
        timely |= {clock.column for clock in self._clocks if on_calendar(clock, clock.read(self.table))}
        keys = candidate_keys(self.table, [name for name in self.names if name not in timely], self.evidence.rows)
        # A label that each subject keeps makes the subject's key look like a leak, so leaks stay among the candidates.
        keys = [key for key in keys if not (key.column in self.leaks and self.target and not self.target.classes)]
        study = likeliest_subjects(
            [key for key in keys if not follows_calendar(self.table, key.values) and self._divides_subsets(key.codes)],
            self.evidence,
        )
        if study is None or (study.key.column in self.leaks and not study.recognisable):
            return None
        if self._clocks and role(study.key.column) != "subject":  # a week's rows are alike by being close in time
            probe = self.evidence.probe_along(self._clocks[0].read(self.table))
            signals = np.vstack([probe.outcome, probe.features(study.labels)])
            if runs_on_across_levels(signals, study.key.codes[probe.sample.rows]):
                return None
        return study

    def settle_subjects(self, study: KeyStudy) -> None:
        key, times = study.key, self.result.dependence.times
        verdict = Verdict.SUBJECT if key.column in self.leaks else study.verdict
        if times is not None and _is_panel(study, times, self.result.dependence.dated):
            verdict = Verdict.RECURRING
        alike = "resemble each other" if study.resemblance >= 0.1 else "have similar targets"
        values = f"{len(study.sizes):,} values whose rows {alike}"
        if verdict == Verdict.RECURRING:
            self.result = replace(self.result, recurring=key.column)
            message = (
                f"{key.label} has {values}. New rows are taken to have the same values, so it is an ordinary input; "
                f"if the model is meant for new ones, use --group {key.label}."
            )
        elif verdict == Verdict.DOUBTFUL:
            self.result = replace(self.result, doubt="groups")
            message = (
                f"{key.label} may mark subjects: it has {values}. Rows are split by it, so the score is for new values,"
                f" and it stays an input.{_blanks(key)} If new rows will have the same values, use --group none."
            )
        else:
            self._leave_out(key, study.labels)
            message = (
                f"Rows are split by {key.label}, which marks {len(study.sizes):,} subjects whose rows {alike}, so the "
                f"score is for new subjects.{_blanks(key)} --group none overrides this."
            )
        if verdict != Verdict.RECURRING:
            self._group_by(key.codes, key.column, key)
        self._say("groups", "warning" if verdict == Verdict.DOUBTFUL else "info", message, key.column)

    def given_subjects(self, name: str) -> None:
        key = Key.of(self.table, name)
        if (levels := key.values.drop_nulls().n_unique()) < 2:
            raise InputError(f"--group {name!r} has fewer than two values, so no split can keep them apart.")
        if levels == key.values.count() and key.values.dtype == pl.String and len(self.rows) >= _FEWEST_ROWS:
            study = likeliest_subjects(parts_of(self.table, name), self.evidence)
            key = study.key if study else key
            levels = key.values.drop_nulls().n_unique()
        if levels == key.values.count():
            message = (
                f"No two rows share a value of {name!r}, so --group keeps nothing together. Is it the right column?"
            )
            self._say("groups", "warning", message, name)
        else:
            message = f"Rows are split by {key.label} as asked, so the score is for groups other than these {levels:,}."
            self._say("groups", "info", message + _blanks(key), name)
        self._leave_out(key, key.other_labels(self.table, self.evidence.probe.sample) if levels >= 10 else [])
        self._group_by(key.codes, name, key)

    def _leave_out(self, key: Key, labels: list[str]) -> None:
        """Mark the key and its other spellings as unused: they say nothing about a new subject."""
        self.result.unused.update(dict.fromkeys(labels, "subject"))
        self.result.unused[key.column] = "identifier" if key.partial else "subject"

    @cached_property
    def _clocks(self) -> list[Clock]:
        return candidate_clocks(self.table, [n for n in self.names if n in self.dates or n not in self.leaks], None)

    def find_clock(self, study: KeyStudy | None, wanted: bool) -> None:
        """`wanted`: an option needs time, whether or not anything depends on it."""
        key, subjects = self.result.dependence.group, self.result.dependence.groups
        if study is not None:
            key, subjects = study.key.column, study.key.codes
        clocks = [clock for clock in self._clocks if self._divides_subsets(clock.read(self.table))]
        if subjects is not None:
            clocks = candidate_clocks(
                self.table, [name for clock in clocks for name in clock.parts.values() if name != key], subjects
            )
        if wanted and clocks:
            self._go_forward(clocks[0], "", " --time names another column.")
            return
        if len(self.evidence.rows) < _FEWEST_ROWS:
            return
        counted = [name for name in counters(self.table, self._describing) if name != key]
        counted = [name for name in counted if self.table.values[name].n_unique() < len(self.table) / 2]
        aim = "the other columns change" if self.target is None else f"{self.target.name!r} changes"
        for clock in [*clocks, *(Clock({"number": name}) for name in counted)]:
            times = clock.read(self.table)
            steps = not on_calendar(clock, times) and not in_order(times)
            if steps and subjects is not None and len(np.unique(times)) < max(_LONG_PANEL, subjects.max() / 2):
                continue  # the visits of a study
            if clock not in clocks:
                if counts_periods(self.evidence, clock.column):
                    self._go_forward(clock, f", which seems to count periods over which {aim}", _NO_TIME)
                    self.result = replace(self.result, doubt="time_order")
                    return
            elif study is not None and study.planned and _is_panel(study, times, clock.dated):
                self._go_forward(clock, f", since each {study.key.label} is followed through it", _NO_TIME)
                return
            elif not depends_on_time(self.evidence, times, clock.dated, subjects):
                self.idle.append(clock.column)
            elif self._one_class_early(times):
                message = (
                    f"{clock.label} is left out: its earlier rows all have one class, so it gives the target away "
                    f"and leaves nothing to learn going forward. --keep {clock.column!r} restores it."
                )
                self._say("leak", "warning", message, clock.column)
                self.result.unused[clock.column] = "leak"
            else:
                self._go_forward(clock, f", since {aim} over time", _NO_TIME)
                return

    def _one_class_early(self, times: Array) -> bool:
        if self.target is None or not self.target.classes:
            return False
        return not np.ptp(self.target.values[self.rows][times[self.rows] <= np.nanquantile(times[self.rows], 0.4)])

    def given_clock(self, name: str) -> None:
        clock = require_clock(self.table, name)
        if not clock.dated and self.table.values[name].n_unique() < _FEWEST_YEARS:
            clock = refined(self.table, clock, self.names)
        self._go_forward(clock, " as asked", "")

    def _go_forward(self, clock: Clock, why: str, override: str) -> None:
        self.result = replace(self.result, dependence=_timed(self.result.dependence, clock, self.table), clock=clock)
        blank = int(np.isnan(clock.read(self.table)).sum())
        blanks = f" Rows with no time ({blank:,}) are left out of validation." if blank else ""
        message = f"Validation goes forward in time by {clock.label}{why}.{blanks}{override}"
        self._say("time_order", "info", message, *clock.parts.values())

    def go_by_row(self, message: str) -> None:
        timed = replace(self.result.dependence, times=self.table.row_numbers.astype(float), time=ROW_ORDER)
        self.result = replace(self.result, dependence=timed)
        self._say("time_order", "info", message)

    def find_unnamed(self, blocks: bool, order: bool, study: KeyStudy | None) -> None:
        """Look for what no column names, unless a column already governs the split."""
        dependence = self.result.dependence
        settled = dependence.group and (study is None or study.coded or not self.result.doubt)
        if dependence.time or settled or not (blocks or order) or len(self.evidence.rows) < _FEWEST_FOR_UNNAMED:
            return
        found, counter = find_order(self.evidence, self.table.row_numbers.astype(float)), None
        for name in counters(self.table, [name for name in self.names if name not in self.leaks]):
            steps = self.table.values[name].to_numpy()
            if found is None and len(np.unique(steps)) == len(steps) and not in_order(steps):
                found, counter = find_order(self.evidence, steps), name
        # A series passes through clusters of its own, and stretches hold whole subjects only roughly.
        bonus = {ROW_ORDER: 0.15, STRETCH: -0.1}
        candidates = filter(None, (found, find_blocks(self.evidence)))
        best = max(candidates, key=lambda each: each.share + bonus.get(each.name, 0), default=None)
        if best is None or not (order if best.name == ROW_ORDER else blocks) or not self._divides_subsets(best.values):
            return
        if study is None or (best.name != STRETCH and best.share > study.optimism.share + 0.1):
            findings = [finding for finding in self.result.findings if finding.code != "groups"]
            self.result = Found(Dependence(), findings, self.result.unused)
            self._adopt(best, counter)

    def _adopt(self, found: Unnamed, counter: str | None) -> None:
        hides = f"shuffled folds hide about {found.share:.0%} of a quick model's error"
        hides = hides if found.share >= 0.05 else "shuffled folds would ignore that"
        if found.name != ROW_ORDER:
            self._group_by(found.values, found.name)
            message = f"{found.seen}, and {hides}. So each set stays in one fold. --group none overrides this."
            self._say("groups", "info" if found.name == NEAR_COPIES else "warning", message, *found.columns)
        elif counter is None:
            self.go_by_row(
                f"{found.seen}, and {hides}. So validation goes forward through the file's rows. --time none overrides "
                "this; if the newest row comes first, reverse the file."
            )
        else:
            self._go_forward(Clock({"number": counter}), f", since {hides}", _NO_TIME)
        doubt = "time_order" if found.name == ROW_ORDER else None if found.name == NEAR_COPIES else "groups"
        self.result = replace(self.result, doubt=doubt)


def _is_panel(study: KeyStudy, times: Array, dated: bool) -> bool:
    """Whether the levels are states or shops, which go on into the future, and not people, whom others follow."""
    named, few = role(study.key.column), len(study.sizes) < _MOST_IN_PANEL
    if named == "subject" or study.key.partial or not continue_throughout(study.key.codes, times):
        return False
    if named == "category" or study.verdict != Verdict.SUBJECT:
        return True
    if dated and np.diff(np.unique(times)[:2]) < 27 * DAY:  # only names tell shops from patients, so be cautious
        return few and not (study.coded and study.recognisable)
    return few or not study.coded


def _blanks(key: Key) -> str:
    blank = key.values.null_count()
    return f" Rows where it is blank ({blank:,}) each count as a subject of their own." if blank else ""
