"""A run's terms in words."""

import re
from collections.abc import Iterable
from typing import Any

from foldwise.assess.wording import interval_texts
from foldwise.families.registry import NAMES, family_label, family_named
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report.wording import amount, capital, number, percent, shorten
from foldwise.results import (
    BaselineResult,
    Evaluation,
    Interval,
    MemberSummary,
    RunRecord,
    RunResult,
    Skill,
    SplitSummary,
)
from foldwise.splits.layout import UNNAMED, unit_name
from foldwise.splits.request import sealed_fraction

CORRECTION = "gap to smoothing, in usual errors"  # what a forecast's models learn


def family_name(family: str) -> str:
    return "blend of models" if family == "blend" else family_label(family)


def metric_axis(metric: Metric) -> str:
    return f"{capital(metric.label)} ({'higher' if metric.higher_is_better else 'lower'} is better)"


def baseline_score(baseline: BaselineResult, metric: Metric, sealed: bool = False) -> float | None:
    scored = baseline.test if sealed else baseline
    return None if scored is None else scored.scores.get(metric.name)


def negligible(result: Evaluation, metric: Metric) -> float:
    """A change of score too small to matter: a tenth of the width of the estimate's interval."""
    found = result.estimate.get(metric.name)
    return 0.1 * (found.high - found.low) if found else 0


def source_name(source: str) -> str:
    """A file without its folder."""
    return shorten(source if "://" in source else re.split(r"[/\\]", source)[-1], 80)


def condition(result: RunRecord) -> str:
    """Any `--where`, to follow the source's name."""
    where = result.reproduce.settings.get("where")
    return f" where {where}" if where else ""


def quoted(text: Any) -> str:
    return f"“{shorten(text, 160)}”"


def unit(group: str) -> str:
    """What one group is called: a column's name in quotes, or a plain noun."""
    return unit_name(group) if group in UNNAMED else quoted(group)


def span(found: Interval | None) -> str:
    return interval_texts(found, number)[1] if found else number(None)


def score_cells(found: Interval | None) -> tuple[str, str]:
    """The value and its interval, to the same digits."""
    return interval_texts(found, number) if found else (number(None), number(None))


def setting(value: Any, digits: int = 3) -> str:
    if isinstance(value, float) and abs(value) < 1000:
        return f"{value:.{digits}g}"
    return shorten(value, 400).removesuffix(".0")


def settings(member: MemberSummary) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in member_settings(member).items())


def beats_baseline(skill: Skill | None) -> str:
    """The answer for a table's cell."""
    return {"proven": "yes", "unproven": "unproven"}.get(skill or "", "no")


def baselines_in_words(result: Evaluation, metrics: Iterable[str]) -> str:
    """Which rule each of these metrics' baseline scores is of."""
    by_rule: dict[str, list[str]] = {}
    for name in (name for name in metrics if name in result.baseline.scores):
        rule = result.baseline.phrases.get(name, result.baseline.phrase)
        by_rule.setdefault(rule, []).append(metric_of(result, name).label)
    if len(by_rule) < 2:
        return f"The baseline is {next(iter(by_rule), result.baseline.phrase)}."
    rules = (f"{rule} ({', '.join(labels)})" for rule, labels in by_rule.items())
    return f"Each metric has its own baseline: {'; '.join(rules)}."


def separate_test_table(result: RunResult) -> str | None:
    """The name of the separate table that the sealed rows came from, if they did."""
    given = result.reproduce.settings.get("test")
    return str(given) if result.split.sealed and given is not None and sealed_fraction(given) is None else None


def member_settings(member: MemberSummary) -> dict[str, Any]:
    """Its parameters, after any kernel that it took by default."""
    if member.family not in NAMES:
        return member.params
    kernel = family_named(member.family).path(member.params).get("kernel")
    return ({"kernel": kernel} if kernel else {}) | member.params


def threshold_origin(result: RunResult) -> str:
    """How the cut-off came about, to follow "It was"; empty where it is simply one half."""
    rule, metric = result.decision, metric_of(result)
    if rule and rule.goal:
        return f"set on the inner splits for a {metric_of(result, rule.goal).label} of {percent(rule.level)}"
    if rule and rule.miss_cost:
        return f"set for a miss costing {amount(rule.miss_cost)} false alarms"
    if rule:
        return "fixed in advance"
    if metric.needs_threshold and not result.own_boundary:
        return f"tuned for {metric.label} on the inner splits"
    return "" if result.threshold == 0.5 else "left at the model's own decision boundary"


def splitter_name(result: RunResult) -> str:
    """The class of the user's splitter; empty if the folds were Foldwise's own."""
    name, bracket, _ = str(result.reproduce.settings.get("folds")).partition("(")
    return name if bracket else ""


def weight_column(result: RunResult) -> str | None:
    """The column of row weights, whether `--weight` named it or the file itself did."""
    return next((name for name, column in result.columns.items() if column.reason == "weight"), None)


def steps_note(split: SplitSummary) -> str:
    """A sentence to add wherever a forecast of several steps counts its inputs as rows."""
    steps = split.horizon - (split.first_step or split.horizon) + 1 if split.horizon else 1
    return f" Here a row counts once for each of the {steps} steps." if steps > 1 else ""
