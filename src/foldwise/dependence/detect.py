"""Choosing among the candidates by what each would hide from shuffled folds, and saying so."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Rows
from foldwise.dependence.candidates import Candidates
from foldwise.dependence.keys import Key
from foldwise.dependence.probe import ProbeData
from foldwise.dependence.subjects import KeyProfile, likeliest_subjects
from foldwise.dependence.timelines import are_visits, follows_times
from foldwise.dependence.trends import counts_periods, depends_on_time, measure_order
from foldwise.findings import Finding
from foldwise.splits.layout import NEAR_COPIES, Dependence, unit_name
from foldwise.tables.typing.clock import Clock
from foldwise.target import Target

_FEWEST_ROWS, _OVERRIDE = 12, "--time none overrides this"


@dataclass(frozen=True)
class Detected:
    dependence: Dependence = field(default_factory=Dependence)
    findings: list[Finding] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None  # "groups" or "time_order", where the data cannot show that the split is needed
    recurring: str | None = None  # an input whose new values deserve a score of their own
    key: Key | None = None
    clock: Clock | None = None


def find_dependence(listed: Candidates, target: Target | None, rows: Rows, leaks: Collection[str]) -> Detected:
    """The dependence of all the table's rows, judged by the labels of `rows` alone and without the `leaks`."""
    data = replace(listed.data.without(leaks), target=target, rows=listed.data.rows[np.isin(listed.data.rows, rows)])
    asked = listed.options.group is not None
    key = next(iter(listed.keys), None) if asked else likeliest_subjects(listed.keys, data, leaks)
    found = _by_time(listed, data, key, leaks) or Detected()
    if key and (asked or found.dependence.times is None or not follows_times(key.key, found.dependence.times)):
        found = _by_key(key, found, asked, asked or key.key.column in leaks)
    if not (found.dependence.time or found.dependence.group) and (unnamed := _unnamed(listed, data)):
        found = replace(unnamed, findings=found.findings + unnamed.findings, unused=found.unused)
    tied, findings, idle = listed.with_copies(found.dependence), list(found.findings), [c.column for c in listed.dated]
    if not asked and not tied.group and not found.recurring:
        findings.append(Finding("groups", "passed", "No related rows were found that would flatter shuffled folds."))
    if not (listed.options.time or tied.time or "leak" in found.unused.values()):
        said = f"Nothing depends on {' or '.join(map(repr, idle))}" if idle else "No column says when rows happened"
        findings.append(Finding("time_order", "passed", f"{said}, so the folds ignore time.", tuple(idle)))
    if not (repeats := 0 if listed.copies is None else len(listed.copies) - listed.copies.max() - 1):
        findings.append(Finding("duplicates", "passed", "No rows repeat each other more often than chance explains."))
    elif tied.groups is not None and tied.times is None:
        said = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
        message = f"{said} an earlier row, so copies stay in one fold. --group none lets them part."
        findings.append(Finding("duplicates", "info", message))
    unused = {name: why for name, why in found.unused.items() if name in {*data.inputs} - {*listed.options.keep}}
    return replace(found, dependence=tied, findings=findings, unused=unused)


def _by_time(listed: Candidates, data: ProbeData, key: KeyProfile | None, leaks: Collection[str]) -> Detected | None:
    """The first clock on which something depends, beside any subjects."""
    target, options = data.target, listed.options
    changes = "the other columns change" if target is None else f"{target.name!r} changes"
    for clock in listed.clocks:
        if clock is None or options.time:
            return _forward(listed, clock, " as asked.")
        if clock in listed.dated and (options.test_from is not None or options.gap not in (None, 0, "0")):
            return _forward(listed, clock, ". --time names another column.")
        times = clock.read(data.table)
        if (clock.column in leaks and not clock.dated) or np.isfinite(times[data.rows]).sum() < _FEWEST_ROWS:
            continue
        if clock not in listed.dated and counts_periods(data, clock.column):
            return _forward(listed, clock, f", which seems to count periods over which {changes}. {_OVERRIDE}.", True)
        if clock not in listed.dated or (key and not clock.dated and are_visits(times, key.key)):
            continue
        if key and key.planned and not options.group and key.is_panel(listed.along(clock)):
            return _forward(listed, clock, f", since each {key.key.label} is followed through it. {_OVERRIDE}.")
        if depends_on_time(data, times, clock.dated, key.key.codes if key else None):
            early = data.rows[times[data.rows] <= np.nanquantile(times[data.rows], 0.4)]
            if target is None or not target.classes or np.ptp(target.values[early]):
                return _forward(listed, clock, f", since {changes} over time. {_OVERRIDE}.")
            message = (
                f"{clock.label} is left out: its earlier rows all have one class, so it gives the target away and "
                f"leaves nothing to learn going forward. --keep {clock.column!r} restores it."
            )
            finding = Finding("leak", "warning", message, (clock.column,))
            return Detected(Dependence(), [finding], {clock.column: "leak"})
    return None


def _forward(listed: Candidates, clock: Clock | None, why: str, doubt: bool = False) -> Detected:
    timed, how = listed.along(clock), f"in time by {clock.label}" if clock else "through the file's rows"
    if clock and (blank := np.isnan(clock.read(listed.data.table)).sum()):
        why += f" Rows with no time ({blank:,}) are left out of validation."
    columns = tuple(clock.parts.values()) if clock else ()
    finding = Finding("time_order", "info", f"Validation goes forward {how}{why}", columns)
    return Detected(timed, [finding], doubt="time_order" if doubt else None, clock=clock)


def _by_key(found: KeyProfile, timed: Detected, asked: bool, sure: bool) -> Detected:
    """What was found of time, with the groups, unused columns and finding that the key's role calls for."""
    key, count = found.key, found.key.values.drop_nulls().n_unique()
    has = f"has {count:,} values whose rows {'resemble each other' if found.alike else 'have similar targets'}"
    if not sure and (found.role == "recurring" or found.is_panel(timed.dependence)):
        said = f"{key.label} {has}. New rows are taken to have the same values, so it is an ordinary input; if the"
        said += f" model is meant for new ones, use --group {key.label}."
        findings = [Finding("groups", "info", said, (key.column,)), *timed.findings]
        return replace(timed, findings=findings, recurring=key.column)
    doubt, idle = not sure and found.role == "doubtful", count == key.values.count()
    if idle:
        said = f"No two rows share a value of {key.label}, so --group keeps nothing together. Is it the right column?"
    elif asked:
        said = f"Rows are split by {key.label} as asked, so the score is for groups other than these {count:,}."
    elif doubt:
        said = f"{key.label} may mark subjects: it {has}. It stays an input, and rows are split by it."
        said += " If new rows will have the same values, use --group none."
    else:
        said = f"Rows are split by {key.label}, which marks {count:,} subjects, so the score is for new subjects."
        said += " --group none overrides this."
    if blank := key.values.null_count():
        said += f" Rows where it is blank ({blank:,}) each count as a subject of their own."
    findings = [Finding("groups", "warning" if doubt or idle else "info", said, (key.column,)), *timed.findings]
    unused = {} if doubt else dict.fromkeys(found.labels, "identifier" if key.pattern else "subject")
    tied = replace(timed.dependence, groups=key.codes, group=key.column)
    return Detected(tied, findings, timed.unused | unused, "groups" if doubt else timed.doubt, None, key, timed.clock)


def _unnamed(listed: Candidates, data: ProbeData) -> Detected | None:
    """A series, or else the blocks that flatter shuffled folds most, if any do so materially."""
    found = []
    if listed.runs and (order := measure_order(data, listed.runs.codes)):
        series = order[1] and listed.runs.gradual
        if series and listed.options.time is None:  # it passes through clusters of its own
            why = ", since each row resembles the one before it, as in a series or in runs of one subject."
            return _forward(listed, None, f"{why} {_OVERRIDE}; if the newest row comes first, reverse the file.", True)
        found += [(order[0].share, listed.runs)] * (not series and listed.options.group is None)
    if not (found := found + [(share, each) for each in listed.blocks if (share := each.hides(data))]):
        return None
    share, best = max(found, key=lambda pair: pair[0])
    hides = f"hide about {share:.0%} of a quick model's error" if share >= 0.05 else "would ignore that"
    message = f"{best.seen}, and shuffled folds {hides}. So each {unit_name(best.name)} stays in one fold."
    sure = best.name == NEAR_COPIES
    finding = Finding("groups", "info" if sure else "warning", f"{message} --group none overrides this.", best.columns)
    return Detected(Dependence(best.codes, group=best.name), [finding], doubt=None if sure else "groups")
