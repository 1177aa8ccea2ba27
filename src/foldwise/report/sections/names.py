"""A run's terms in words."""

import re
from typing import Any

from foldwise.assess.wording import interval_texts, settings_of
from foldwise.families.registry import family_label
from foldwise.metrics.base import Metric
from foldwise.report.wording import capital, number, shorten
from foldwise.results import (
    BaselineResult,
    Evaluation,
    Interval,
    MemberSummary,
    RunRecord,
)
from foldwise.splits.layout import UNNAMED, unit_name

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
    return ", ".join(f"{name}={setting(value)}" for name, value in settings_of(member).items())
