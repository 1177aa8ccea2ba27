"""The headline and the verdict, in sentences that need no statistics to read."""

from collections.abc import Callable, Sequence
from math import floor, log10
from typing import Any, TypeAlias

from foldwise.metrics.base import Metric
from foldwise.results import (
    BaselineResult,
    Interval,
    SideScore,
    Skill,
    steps_ahead,
)
from foldwise.splits.layout import Layout, unit_name

Writer: TypeAlias = Callable[..., str]  # takes a number, and optionally how many digits to give


def figure(value: float, digits: int = 3) -> str:
    """This many significant digits, or all the digits of a whole part."""
    size = abs(value)
    if size == 0:
        return "0"
    if not 1e-4 <= size < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - floor(log10(size)))}f}"


def amount(value: float, digits: int = 4) -> str:
    """A value from the data: at least four digits with no padding, and a year with no comma."""
    digits = max(digits, 4)
    return f"{value:.{digits}g}" if abs(value) < 9999.5 else figure(value, digits)


def percent(share: float, digits: int = 2) -> str:
    """Never 0% or 100% unless it is exactly that."""
    if share in (0, 1):
        return f"{share:.0%}"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.{digits - (2 if 0.0995 <= share < 0.995 else 1)}%}"


def apart(values: Sequence[Any], write: Writer = figure) -> list[str]:
    """The values as text, with as many further digits as it takes for different ones to read differently."""
    texts = [write(value) for value in values]
    for digits in range(3, 13):
        if len(set(texts)) >= len(set(values)):
            return texts
        longer = [write(value, digits) for value in values]
        if len(set(longer)) > len(set(texts)):
            texts = longer
    return texts


def between(low: float, high: float, write: Writer = figure) -> str:
    """A range whose ends read differently, or one value where they are the same."""
    return " to ".join(dict.fromkeys(apart([low, high], write)))


def with_interval(found: Interval) -> str:
    return "{} (95% interval {})".format(*interval_texts(found))


def interval_texts(found: Interval, write: Writer = figure) -> tuple[str, str]:
    """The value and its range, with enough digits that the ends differ."""
    digits = next((each for each in range(3, 13) if write(found.low, each) != write(found.high, each)), 0)
    more = (digits,) if digits and write(found.low) == write(found.high) else ()
    return write(found.value, *more), f"{write(found.low, *more)} to {write(found.high, *more)}"


def headline(metric: Metric, found: Interval | None, baseline_score: float | None, phrase: str, layout: Layout) -> str:
    label = metric.label
    if found is None:
        return f"The {label} is undefined on the held-out rows. Choose another metric with --metric."
    against = "" if baseline_score is None else f", against {figure(_tidy(baseline_score))} for {phrase}"
    return f"{_scope(layout)}, the expected {label} is {with_interval(found)}{against}."


def with_doubts(sentence: str, label: str, sides: list[SideScore]) -> str:
    """The sentence, continued with each other score that may be the true one."""
    clauses = (f"; {side.condition}, the {label} is {with_interval(side)}" for side in sides if side.condition)
    return f"{sentence.removesuffix('.')}{''.join(clauses)}."


def _tidy(value: float) -> float:
    """The mean's R² is 0 up to rounding."""
    return 0.0 if abs(value) < 1e-14 else value


def _scope(layout: Layout) -> str:
    dependence = layout.dependence
    if dependence.horizon:
        return f"Forecasting {steps_ahead(dependence.first_step, dependence.horizon)}"
    later = "On later rows" if dependence.times is not None else "On new rows"
    if layout.kind in ("grouped", "grouped_time"):
        return f"{later} from a {unit_name(str(dependence.group))} that the model has not seen"
    return later


def skill_of(against: BaselineResult) -> Skill:
    """Proven takes a lead beyond chance that any sealed rows do not reverse."""
    on_test = against.test and against.test.difference
    if against.beaten and not (on_test and on_test.value <= 0):
        return "proven"
    ahead = against.beaten or _is_ahead(against.difference) or (against.test is not None and against.test.beaten)
    return "unproven" if ahead else "none"


def _is_ahead(lead: Interval | None) -> bool:
    """A lead of under a tenth of its interval's width is as good as none."""
    return lead is not None and lead.value > 0.1 * (lead.high - lead.low) and lead.value > 1e-12


def verdict(metric: Metric, folds: BaselineResult) -> str:
    """Whether the model beats the baseline, on the folds and on any sealed rows."""
    phrase, sealed = folds.phrase, folds.test
    label, lead, skill = metric.label, folds.difference, skill_of(folds)
    if lead is None:
        sentence = f"The model cannot be shown to beat {phrase}: its {label} is undefined on the held-out rows."
    elif skill == "proven":
        sentence = f"The model beats {phrase}: its {label} is better by {with_interval(lead)}."
    elif folds.beaten:
        sentence = (
            f"The model is better than {phrase} in validation, by {with_interval(lead)} in {label}, but unproven."
        )
    elif _is_ahead(lead):
        sentence = f"The model is better than {phrase}, but unproven: {_shortfall(label, lead)}."
    else:
        sentence = f"The model does not beat {phrase}: {_shortfall(label, lead)}."
    if sealed is None or (on_test := sealed.difference) is None:
        return sentence
    if sealed.beaten:
        outcome = "it does so too" if skill == "proven" else f"it is clearly better, by {with_interval(on_test)}"
    elif skill == "none":
        outcome = "it does not either"
    elif on_test.value > 0:
        outcome = f"it leads by {with_interval(on_test)}, which alone could be chance"
    else:
        outcome = f"it does not beat {phrase}: {_shortfall(label, on_test)}"
    return f"{sentence} On the sealed test rows {outcome}."


def _shortfall(label: str, lead: Interval) -> str:
    if lead.value > 0:
        return f"its lead in {label} of {with_interval(lead)} could be chance"
    return f"its {label} is no better" if lead.high >= 0 else f"its {label} is worse by {figure(-lead.value)}"
