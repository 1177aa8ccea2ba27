"""A run's terms in words."""

import re
from typing import Any

from foldwise.families.registry import family_label
from foldwise.metrics.base import Metric
from foldwise.report.blocks import Json
from foldwise.report.wording import capital, number, shorten
from foldwise.results import (
    BaselineResult,
    Evaluation,
    Interval,
    RunResult,
)


def family_name(family: str) -> str:
    return "blend of models" if family == "blend" else family_label(family)


def metric_axis(metric: Metric) -> str:
    return f"{capital(metric.label)} ({'higher' if metric.higher_is_better else 'lower'} is better)"


def baseline_score(baseline: BaselineResult, metric: Metric, sealed: bool = False) -> float | None:
    scored = baseline.test if sealed else baseline
    return None if scored is None else scored.scores.get(metric.name)


def has_skill(result: RunResult) -> bool:
    return result.baseline.beaten and not any(each.code == "no_skill" for each in result.findings)


def negligible(result: Evaluation, metric: Metric) -> float:
    """A change of score too small to matter: a tenth of the width of the estimate's interval."""
    found = result.estimate.get(metric.name)
    return 0.1 * (found.high - found.low) if found else 0


def source_name(source: str) -> str:
    """A file without its folder."""
    return shorten(source if "://" in source else re.split(r"[/\\]", source)[-1], 80)


def quoted(text: Any) -> str:
    return f"“{shorten(text, 60)}”"


def span(found: Interval | None) -> str:
    return f"{number(found.low)} to {number(found.high)}" if found else number(None)


def setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else shorten(value, 40).removesuffix(".0")


def settings(params: Json) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())
