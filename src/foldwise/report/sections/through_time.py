"""Predictions and scores through time."""

from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Json, Section
from foldwise.report.sections import names
from foldwise.report.wording import count, number, shorten
from foldwise.results import (
    RunResult,
)


def time_section(result: RunResult, chart_data: Json) -> Section:
    timeline = chart_data.get("timeline")
    if not timeline:
        return Section("Over time", "")
    ahead, scored = periods_ahead(timeline, metric_of(result))
    lead = f"The model was ahead of the baseline in {ahead} of {count(scored, 'period')}."
    cards = [_series(timeline, result)] if timeline["series"] else []
    return Section(
        "Over time", "How it did over time", [*cards, _periods(timeline["periods"], metric_of(result))], lead
    )


def periods_ahead(timeline: Json, metric: Metric) -> tuple[int, int]:
    """In how many periods the model scored better than the baseline, and in how many both have a score."""
    periods = timeline["periods"]
    pairs = [pair for pair in zip(periods["model"], periods["baseline"], strict=True) if None not in pair]
    return sum(metric.sign * (model - baseline) > 0 for model, baseline in pairs), len(pairs)


def _series(timeline: Json, result: RunResult) -> Card:
    series, classes = timeline["series"], result.classes
    y = f"Share of {names.quoted(result.positive)}" if classes else shorten(result.target, 60)
    styles = {"actual": (charts.FAINT, 4), "baseline": (charts.ORANGE, 1.2), "model": (charts.BLUE, 1.2)}
    lines = [
        charts.line(series["times"], series[key], key.title(), line={"color": shade, "width": width})
        | charts.hover("Time", y, key.title())
        for key, (shade, width) in styles.items()
    ]
    note = "Each fold's predictions come from a model trained only on earlier rows."
    if series["rows_each"] > 1:
        note += f" A point is the mean of about {series['rows_each']:,g} rows.{names.steps_note(result.split)}"
    shapes = []
    if timeline["sealed_from"] is not None:
        note += " The shaded part is the sealed test."
        place = {"x0": timeline["sealed_from"], "x1": series["times"][-1], "y0": 0, "y1": 1, "yref": "paper"}
        shapes.append(
            {"type": "rect", "layer": "below", "fillcolor": charts.GREEN, "opacity": 0.1, "line": {"width": 0}} | place
        )
    return Card("Predicted and actual", note, charts.figure(lines, "", y, 360, shapes=shapes), wide=True)


def _periods(periods: Json, metric: Metric) -> Card:
    lines = []
    for position, key in enumerate(("model", "baseline")):
        texts = [
            f"{start} to {end}\n{key.title()}: {number(score)}"
            for start, end, score in zip(periods["from"], periods["to"], periods[key], strict=True)
        ]
        marker = {"symbol": charts.SYMBOLS[position], "size": 6 if position else 11}
        lines.append(
            charts.line(
                periods["from"],
                periods[key],
                key.title(),
                position,
                mode="lines+markers",
                marker=marker,
                **charts.tips(texts),
            )
        )
    chart = charts.figure(lines, "Start of the period", names.metric_axis(metric))
    return Card("Score by period", "The periods hold about equally many rows.", chart, wide=True)
