"""Score against each parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.assess.wording import apart
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.wording import amount, capital, count, listed, number, percent
from foldwise.results import Evaluation

_WORDS = {"C": "cost (C)", "k": "neighbours (k)"}
_DODGE = 0.06  # of the axis: how far lines are spread sideways, so that equal ones all show
_MOST_TICKS = 9


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    values: list[Any]
    scores: list[float | None]
    saved: Sequence[Json] = ()  # the saved model's members
    legend: str = ""  # shared by lines that are drawn alike
    width: float = 1.5
    stars: str = ""  # their colour, if it is not the line's


def tuning_section(result: Evaluation, chart_data: Json) -> Section:
    views = [view for view in chart_data.get("tuning", ()) if view["parameters"]]
    if not views:
        return Section("Tuning", "")
    first, *others = views
    stars = " Stars mark what is in the saved model." if any(view["weight"] for view in views) else ""
    some = len(first["folds"])
    folds = f" {some} of the {first['outer_folds']:,} outer folds are drawn." if 0 < some < first["outer_folds"] else ""
    lead = (
        f"{_summary(first, result)} Each line shows the best score at each value, and a ring marks the line's best."
        f"{stars}{folds} These scores chose the settings, so they run a little high."
    )
    folded = {_summary(view, result): _cards(view, result) for view in others}
    return Section("Tuning", "How the settings were chosen", _cards(first, result), lead, folded)


def idle_parameters(view: Json, result: Evaluation) -> list[str]:
    """Those whose best and worst values scored closer together than the data can tell apart."""
    tolerance = names.negligible(result, metric_of(result))
    return [each["name"] for each in view["parameters"] if each["spread"] is not None and each["spread"] <= tolerance]


def _summary(view: Json, result: Evaluation) -> str:
    how_many = "none" if view["dropped"] == view["candidates"] else f"{view['dropped']:,} of them not"
    dropped = f", {how_many} scored on every split" if view["dropped"] else ""
    share = f" ({percent(view['weight'])} of the saved blend)" if 0 < view["weight"] < 0.999999 else ""
    joined = {each["name"] for each in view["parameters"] if each["joined"]}
    idle = ["the preset" if name in joined else name for name in idle_parameters(view, result)]
    difference = f"; {listed(idle)} made no real difference" if idle else ""
    not_drawn = f" Not drawn: {listed(view['not_drawn'])}." if view["not_drawn"] else ""
    family = capital(names.family_name(view["family"]))
    return f"{family}{share}: {count(view['candidates'], 'candidate')}{dropped}{difference}.{not_drawn}"


def _cards(view: Json, result: Evaluation) -> list[Card]:
    metric, idle = metric_of(result), idle_parameters(view, result)
    drawn = [_lines(parameter, view["folds"], view["label"]) for parameter in view["parameters"]]
    y_range = score_range([line for lines in drawn for line in lines], metric)
    cards = [
        parameter_card(parameter, lines, metric, y_range, _note(parameter, metric, parameter["name"] in idle))
        for parameter, lines in zip(view["parameters"], drawn, strict=True)
    ]
    return [*cards, _map_card(view["map"], metric)] if view["map"] else cards


def _note(parameter: Json, metric: Metric, idle: bool) -> str:
    labels, sentences = _labels(parameter["values"], parameter["joined"]), []
    if parameter["joined"]:
        sentences.append("These parameters only changed together, so no one of them can be credited with the gap.")
    if (best := _best(parameter["scores"], metric)) is not None:
        sentences.append(f"Best at {labels[best]}.")
    if saved := [labels[at] for at in sorted({member["at"] for member in parameter["saved"]})]:
        sentences.append(f"The saved model uses {listed(saved, 12)}.")
    if idle:
        sentences.append("It made no real difference.")
    elif parameter["spread"] is not None:
        sentences.append(f"The worst scored {number(parameter['spread'])} worse.")
        if not (parameter["alone"] or parameter["joined"]):
            sentences.append("Other parameters changed along with it, and share in that gap.")
    if parameter["distinct"] > len(labels):
        how = "The first" if isinstance(parameter["values"][0], str) else "Neighbours are pooled into"
        sentences.append(f"{how} {len(labels)} of the {parameter['distinct']:,} values tried.")
    return " ".join(sentences)


def _lines(parameter: Json, folds: list[int], label: str) -> list[Line]:
    values = parameter["values"]
    lines = [
        Line(f"Fold {fold}", charts.GREY, values, scores, legend="Each outer fold", width=1)
        for fold, scores in zip(folds, parameter["by_fold"], strict=True)
    ]
    return [
        *lines,
        Line(label, charts.BLUE, values, parameter["scores"], parameter["saved"], width=3, stars=charts.ORANGE),
    ]


def _parameter_name(name: str) -> str:
    return _WORDS.get(name, name)


def _labels(values: Sequence[Any], joined: bool = False) -> list[str]:
    if joined:
        return [f"preset\N{NO-BREAK SPACE}{at}" for at in range(1, len(values) + 1)]
    return apart(values, names.setting)


def _best(scores: Sequence[float | None], metric: Metric) -> int | None:
    utilities = {at: metric.sign * score for at, score in enumerate(scores) if score is not None}
    return max(utilities, key=utilities.__getitem__, default=None)


def score_range(lines: Sequence[Line], metric: Metric) -> list[float] | None:
    """One range for a family's charts, so that flat looks flat. A diverged fit must not flatten the others."""
    scores = np.array([score for line in lines for score in line.scores if score is not None])
    if len(scores) == 0 or np.ptp(scores) == 0:
        return None
    sign = metric.sign
    gaps = (sign * scores).max() - sign * scores
    best, depth = scores[gaps.argmin()], min(gaps.max(), 10 * np.quantile(gaps, 0.75)) or gaps.max()
    stars = [member["score"] for line in lines for member in line.saved if member["score"] is not None]
    depth = max([depth, *(abs(best - score) for score in stars)])
    return sorted([best + sign * 0.08 * depth, best - sign * 1.06 * depth])


def parameter_card(
    parameter: Json, lines: Sequence[Line], metric: Metric, y_range: list[float] | None, note: str = ""
) -> Card:
    """Values are spaced evenly, whatever their scale."""
    values = list(dict.fromkeys(value for line in lines for value in line.values))
    step = 1
    if not any(isinstance(value, str) for value in values):
        values, step = sorted(values), 1 + (len(values) - 1) // _MOST_TICKS
    labels, name = _labels(values, parameter["joined"]), _parameter_name(parameter["name"])
    x_axis = charts.named_axis(labels, "" if parameter["joined"] else name, 14, range=[-0.5, len(values) - 0.5])
    x_axis |= {key: x_axis[key][::step] for key in ("tickvals", "ticktext")}
    # The last line, which is the final model's, stays nearest to the ticks.
    shifts = sorted((np.arange(len(lines)) - len(lines) // 2) / len(lines), key=abs, reverse=True)
    legends, traces, stars = [line.legend or line.name for line in lines], [], []
    for at, (line, shift) in enumerate(zip(lines, min(_DODGE * len(values), 0.4) * np.array(shifts), strict=True)):
        places, first = [values.index(value) for value in line.values], legends.index(legends[at])
        x, group = [place + shift for place in places], {"legendgroup": str(first)}
        own = _traces(line, x, [labels[place] for place in places], legends[at] if at == first else "", metric)
        traces += [trace | group for trace in own]
        stars += [_member_stars(line, x) | group] if line.saved else []
    scores = [score for line in lines for score in line.scores if score is not None]
    if y_range and scores and (min(scores) < y_range[0] or max(scores) > y_range[1]):
        note += " Far worse scores lie off the chart."
    chart = charts.figure([*traces, *stars], x_axis, {"title": names.metric_axis(metric), "range": y_range}, 320)
    if not parameter["joined"]:
        return Card(f"Score against {name}", note, chart)
    table = Grid([], [[capital(label), value] for label, value in zip(labels, values, strict=True)], 2)
    return Card("Score of each preset", note, chart, table=table)


def _traces(line: Line, x: list[float], labels: list[str], legend: str, metric: Metric) -> list[Json]:
    """The line, and a ring on its best score."""
    texts = [f"{line.name}\n{label}\n{amount(score)}" for label, score in zip(labels, line.scores, strict=True)]
    style: Json = {"line": {"color": line.colour, "width": line.width}, "marker": {"size": 3 + line.width}}
    drawn = charts.line(x, line.scores, legend, mode="lines+markers", connectgaps=True, **style) | charts.tips(texts)
    if (best := _best(line.scores, metric)) is None:
        return [drawn]
    ring = {"symbol": "circle-open", "size": 7 + 2 * line.width, "color": line.colour}
    return [drawn, charts.points([x[best]], [line.scores[best]], marker=ring, hoverinfo="skip")]


def _member_stars(line: Line, x: list[float]) -> Json:
    """One star for the members at each value, at the score of the heaviest."""
    members: dict[int, list[Json]] = {}
    for member in line.saved:
        members.setdefault(member["at"], []).append(member)
    texts = [
        f"{line.name}\n{count(len(own), 'member')} of the saved model\nWeight {percent(sum(m['weight'] for m in own))}"
        for own in members.values()
    ]
    return _stars(
        [x[at] for at in members], [own[0]["score"] for own in members.values()], line.stars or line.colour
    ) | charts.tips(texts)


def _stars(x: Sequence[float], y: Sequence[float | None], colour: str) -> Json:
    marker = {"symbol": "star", "size": 14, "color": colour, "line": {"color": charts.INK, "width": 0.8}}
    return charts.points(x, y, marker=marker, hoverinfo="skip")


def _map_card(view: Json, metric: Metric) -> Card:
    x, y, higher = view["x"], view["y"], metric.higher_is_better
    across, down = _labels(x["values"]), _labels(y["values"])
    texts = [
        [
            f"{y['name']} = {row_value}, {x['name']} = {value}\n{amount(score)}"
            for value, score in zip(across, row, strict=True)
        ]
        for row_value, row in zip(down, view["scores"], strict=True)
    ]
    scores = np.array(view["scores"], dtype=float)
    low, high = np.nanquantile(scores, [0.2, 1] if higher else [0, 0.8])
    rows, columns = np.nonzero(np.isnan(scores))
    cross = {"symbol": "x-thin", "size": 5, "line": {"color": charts.GREY, "width": 1}}
    over = [charts.points(columns, rows, marker=cross, hoverinfo="skip")] if len(rows) else []
    if view["saved"]:
        over.append(_stars([at for at, _ in view["saved"]], [at for _, at in view["saved"]], charts.RED))
    x_axis, y_axis = (
        charts.named_axis(labels, _parameter_name(axis["name"]), 14, range=[-0.5, len(labels) - 0.5])
        for labels, axis in ((across, x), (down, y))
    )
    shading: Json = {"zmin": low, "zmax": high, "colorscale": charts.WORST_TO_BEST, "reversescale": not higher}
    title = capital(f"{_parameter_name(y['name'])} and {_parameter_name(x['name'])} together")
    note = f"Yellow is the best {metric.label}, and purple the worst fifth of the cells."
    note += " A cross has no score: it was not tried, or failed." if len(rows) else ""
    return Card(title, note, charts.heat_map(scores, x_axis, y_axis, texts, over=over, **shading))
