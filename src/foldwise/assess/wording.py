"""The headline and the verdict, in sentences that need no statistics to read."""

from math import floor, log10

from foldwise.metrics.base import Metric
from foldwise.results import BaselineResult, Interval
from foldwise.splits.layout import Layout
from foldwise.tables.changes import counted


def figure(value: float) -> str:
    """Three significant digits, or all the digits of a whole part."""
    size = abs(value)
    if size < 1e-12:
        return "0" if size == 0 else f"{value:.3g}"
    if not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - floor(log10(size)))}f}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.0995 <= share < 0.995 or share == 1 else f"{share:.1%}"


def with_interval(found: Interval) -> str:
    return f"{figure(found.value)} (95% interval {figure(found.low)} to {figure(found.high)})"


def headline(metric: Metric, found: Interval | None, baseline_score: float | None, phrase: str, layout: Layout) -> str:
    label = metric.label
    if found is None:
        return f"The {label} is undefined on the held-out rows. Choose another metric with --metric."
    against = "" if baseline_score is None else f", against {figure(_tidy(baseline_score))} for {phrase}"
    return f"{_scope(layout)}, the expected {label} is {with_interval(found)}{against}."


def _tidy(value: float) -> float:
    """The mean's R² is 0 up to rounding."""
    return 0.0 if abs(value) < 1e-14 else value


def _scope(layout: Layout) -> str:
    dependence = layout.dependence
    if dependence.horizon:
        return f"Forecasting {counted(dependence.horizon, 'step')} ahead"
    later = "On later rows" if dependence.times is not None else "On new rows"
    if layout.kind in ("grouped", "grouped_time"):
        return f"{later} from a {dependence.group!r} that the model has not seen"
    return later


def verdict(metric: Metric, folds: BaselineResult) -> str:
    """Whether the model beats the baseline, on the folds and on any sealed rows."""
    phrase, sealed = folds.phrase, folds.test
    label, lead = metric.label, folds.difference
    if lead is None:
        sentence = f"The model cannot be shown to beat {phrase}: its {label} is undefined on the held-out rows."
    elif folds.beaten:
        sentence = f"The model beats {phrase}: its {label} is better by {with_interval(lead)}."
    else:
        sentence = f"The model does not beat {phrase}: {_shortfall(label, lead)}."
    if sealed is None or sealed.difference is None:
        return sentence
    if sealed.beaten:
        outcome = "it does so too" if folds.beaten else f"it does, by {with_interval(sealed.difference)}"
    elif folds.beaten:
        outcome = f"it does not beat {phrase}: {_shortfall(label, sealed.difference)}"
    else:
        outcome = "it does not either"
    return f"{sentence} On the sealed test rows {outcome}."


def _shortfall(label: str, lead: Interval) -> str:
    if lead.value > 0:
        return f"its lead in {label} of {with_interval(lead)} could be chance"
    return f"its {label} is no better" if lead.high >= 0 else f"its {label} is worse by {figure(-lead.value)}"
