"""Score against each parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Json, Section
from foldwise.report.sections import names
from foldwise.report.wording import amount, capital, count, listed, number
from foldwise.results import (
    Evaluation,
)

_WORDS = {"C": "cost (C)", "k": "neighbours (k)"}


@dataclass(frozen=True)
class Line:
    name: str
    position: int  # sets its colour
    values: list[Any]
    scores: list[float | None]
    chosen: int | None
    final: bool = False


def tuning_section(result: Evaluation, chart_data: Json) -> Section:
    views = [view for view in chart_data.get("tuning", ()) if view["parameters"]]
    if not views:
        return Section("Tuning", "")
    first, *others = views
    lead = (
        f"{capital(names.family_name(first['family']))}: {_summary(first, result)} Each line shows the best score at "
        "each value, and a star marks the choice. These scores chose the settings, so they run a little high."
    )
    folded = {
        f"{capital(names.family_name(view['family']))}: {_summary(view, result)}": _cards(view, result)
        for view in others
    }
    return Section("Tuning", "How the settings were chosen", _cards(first, result), lead, folded)


def idle_parameters(view: Json, result: Evaluation) -> list[str]:
    """Those whose best and worst values scored closer together than the data can tell apart."""
    tolerance = names.negligible(result, metric_of(result))
    return [each["name"] for each in view["parameters"] if each["spread"] is not None and each["spread"] <= tolerance]


def _summary(view: Json, result: Evaluation) -> str:
    how_many = "all" if view["dropped"] == view["candidates"] else f"{view['dropped']:,} of them"
    dropped = f", {how_many} dropped early" if view["dropped"] else ""
    idle = idle_parameters(view, result)
    difference = f"; {listed(idle)} made no real difference" if idle else ""
    return f"{count(view['candidates'], 'candidate')}{dropped}{difference}."


def _cards(view: Json, result: Evaluation) -> list[Card]:
    metric, idle, cards = metric_of(result), idle_parameters(view, result), []
    drawn = [_lines(parameter, view["folds"], view["label"]) for parameter in view["parameters"]]
    y_range = score_range([line for lines in drawn for line in lines], metric)
    for parameter, lines in zip(view["parameters"], drawn, strict=True):
        note = (
            ""
            if parameter["chosen"] is None
            else f"Best at {names.setting(parameter['values'][parameter['chosen']])}. "
        )
        if parameter["name"] in idle:
            note += "It made no real difference."
        elif parameter["spread"] is not None:
            note += f"The worst value scored {number(parameter['spread'])} worse."
        chart = parameter_chart(parameter["name"], lines, metric, y_range)
        cards.append(Card(f"Score against {parameter_name(parameter['name'])}", note, chart))
    return [*cards, _map_card(view["map"], metric)] if view["map"] else cards


def _lines(parameter: Json, folds: list[int], label: str) -> list[Line]:
    values = parameter["values"]
    by_fold = enumerate(parameter["by_fold"])
    lines = [Line(f"Fold {folds[at]}", at, values, each["scores"], each["chosen"]) for at, each in by_fold]
    return [*lines, Line(label, len(lines), values, parameter["scores"], parameter["chosen"], final=True)]


def parameter_name(name: str) -> str:
    return _WORDS.get(name, name)


def score_range(lines: Sequence[Line], metric: Metric) -> list[float] | None:
    """One range for a family's charts, so that flat looks flat. A diverged fit must not flatten the others."""
    scores = np.array([score for line in lines for score in line.scores if score is not None])
    if len(scores) == 0 or np.ptp(scores) == 0:
        return None
    sign = metric.sign
    gaps = (sign * scores).max() - sign * scores
    best, depth = scores[gaps.argmin()], min(gaps.max(), 10 * np.quantile(gaps, 0.75)) or gaps.max()
    return sorted([best + sign * 0.08 * depth, best - sign * 1.06 * depth])


def parameter_chart(name: str, lines: Sequence[Line], metric: Metric, y_range: list[float] | None) -> Figure:
    values = list(dict.fromkeys(value for line in lines for value in line.values))
    if numeric := not any(isinstance(value, str) for value in values):
        values.sort()
    x_axis = charts.named_axis(
        [names.setting(value) for value in values], parameter_name(name), 14, range=[-0.4, len(values) - 0.6]
    )
    place = {value: position for position, value in enumerate(values)}
    if numeric and (axis := _number_axis(values, parameter_name(name))):
        place, x_axis = {value: value for value in values}, axis
    traces = []
    for line in lines:
        position = line.position
        shade = charts.INK if line.final else charts.colour(position)
        kept = [at for at, score in enumerate(line.scores) if score is not None]
        texts = [f"{line.name}\n{name} = {names.setting(line.values[at])}\n{amount(line.scores[at])}" for at in kept]
        x, y = [place[line.values[at]] for at in kept], [line.scores[at] for at in kept]
        trace = charts.line(
            x, y, line.name, position, mode="lines+markers", legendgroup=str(position), **charts.tips(texts)
        )
        trace["line"] |= {"color": shade, "width": 3 if line.final else 1.3}
        traces.append(trace | {"marker": {"size": 5, "symbol": charts.SYMBOLS[position % len(charts.SYMBOLS)]}})
        if line.chosen in kept:
            at = kept.index(line.chosen)
            traces.append(_star(x[at], y[at], shade, 17 if line.final else 11) | {"legendgroup": str(position)})
    return charts.figure(traces, x_axis, {"title": names.metric_axis(metric), "range": y_range}, 320)


def _number_axis(values: list[float], title: str) -> Json | None:
    """None for powers of ten beside a zero, which neither a plain axis nor a logarithmic one can show."""
    positive = [value for value in values if value > 0]
    if not positive or positive[-1] / positive[0] < 15:
        return {"title": title}
    if len(positive) < len(values):
        return None
    ticks = values[:: 1 + (len(values) - 1) // 6]
    return {"title": title, "type": "log", "tickvals": ticks, "ticktext": [names.setting(tick) for tick in ticks]}


def _star(x: float, y: float | None, shade: str, size: int) -> Json:
    marker = {"symbol": "star", "size": size, "color": shade, "line": {"color": "#fff", "width": 1}}
    return charts.points([x], [y], marker=marker, hoverinfo="skip")


def _map_card(view: Json, metric: Metric) -> Card:
    x, y, higher = view["x"], view["y"], metric.higher_is_better
    across, down = ([names.setting(value) for value in axis["values"]] for axis in (x, y))
    texts = [
        [
            f"{y['name']} = {row_value}, {x['name']} = {value}\n{amount(score)}"
            for value, score in zip(across, row, strict=True)
        ]
        for row_value, row in zip(down, view["scores"], strict=True)
    ]
    scores = np.array(view["scores"], dtype=float)
    low, high = np.nanquantile(scores, [0.2, 1] if higher else [0, 0.8])
    chosen = [] if None in (x["chosen"], y["chosen"]) else [_star(x["chosen"], y["chosen"], charts.ORANGE, 17)]
    axes = [
        charts.named_axis(labels, parameter_name(axis["name"]), 14, range=[-0.5, len(labels) - 0.5])
        for labels, axis in ((across, x), (down, y))
    ]
    chart = charts.heat_map(scores, axes[0], axes[1], texts, over=chosen, zmin=low, zmax=high, reversescale=not higher)
    title = capital(f"{parameter_name(y['name'])} and {parameter_name(x['name'])} together")
    return Card(title, f"Darker is a better {metric.label}. Blank cells were not tried.", chart)
