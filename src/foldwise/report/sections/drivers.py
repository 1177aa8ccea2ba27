"""What the predictions depend on, where they are weak, and whether more data would help."""

from collections import Counter

from foldwise.assess.chart_data.effects import MOST_LEVELS
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN
from foldwise.assess.subgroups import MOST_REPORTED, none_found
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import METRICS, metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import CORRECTION, quoted
from foldwise.report.wording import amount, capital, count, distinct_labels, listed, number, percent, shorten
from foldwise.results import (
    Interval,
    RunResult,
)

MOST_BARS = 15


def drivers_section(result: RunResult, chart_data: Json) -> Section:
    cards, sentences, subject = [], [], "model"
    if result.forecast and not result.classes:
        subject = "correction"
        sentences.append(
            "The forecast starts from exponential smoothing, which holds each series' level, trend and season and the "
            "straight effect of any known columns. These charts show only what drives the correction to it."
        )
    if importance := chart_data.get("importance"):
        cards.append(_importance(importance, metric_of(result, chart_data["refitted"]["metric"])))
        leading = [quoted(name) for name in leading_columns(result, chart_data)]
        if result.skill != "proven":
            sentences.append("The model is not proven to beat the baseline, so what it relies on may be noise.")
        else:
            sentences.append(
                f"The {subject} relies most on {listed(leading)}."
                if leading
                else "No one column matters much on its own."
            )
    if effects := chart_data.get("effects"):
        cards.append(_effects(effects, result))
    if refitted := chart_data.get("refitted"):
        members = len(result.model.members)
        model = f"the saved blend, with all {members} members" if members > 1 else "the saved model"
        sentences.append(
            f"The charts describe {model}. To score it on {count(refitted['held_out'], 'held-out row')}, it was "
            f"refitted on {refitted['rows']:,} other rows at a time.{names.steps_note(result.split)}"
        )
        if result.split.horizon and not result.classes:
            sentences.append("They show only what moves a forecast away from smoothing the target's own past.")
    if skipped := chart_data.get("skipped"):
        sentences.append(f"Left out because {skipped['why']}: {listed(skipped['parts'])}.")
    if learning := chart_data.get("learning"):
        cards.append(_learning(learning, metric_of(result, chart_data["refitted"]["metric"])))
    if any(each.code == "weak_subgroup" for each in (*result.findings, *result.passed)):  # they were looked for
        cards.append(_subgroups(result))
    return Section("Drivers", "What drives the predictions", cards, " ".join(sentences))


def leading_columns(result: RunResult, chart_data: Json) -> list[str]:
    """Up to three that matter by more than the data's noise, in a model that has skill."""
    if not chart_data.get("importance") or result.skill != "proven":
        return []
    least = names.negligible(result, metric_of(result, chart_data["refitted"]["metric"]))
    return [each["name"] for each in chart_data["importance"]["columns"] if each["low"] > least][:3]


def _importance(importance: Json, metric: Metric) -> Card:
    columns, loss = importance["columns"][:MOST_BARS], f"Loss of {metric.label} when shuffled"
    if not metric.higher_is_better:
        loss = f"Rise in {metric.label} when shuffled"
    note = "How much worse the score gets when one column is shuffled. Similar columns can stand in for each other."
    if importance["shuffles"] > 1:
        note += f" Whiskers span {importance['shuffles']} shuffles."
    if importance["tried"] < importance["of"]:
        note += f" Of {importance['of']:,} columns, the {importance['tried']} most related to the target were tried."
    if len(columns) < importance["tried"]:
        note += f" These are the top {len(columns)} of {importance['tried']}."
    spans = [Interval(each["value"], each["low"], each["high"]) for each in columns]
    spread: Json = {"error_x": charts.whiskers(spans)} if importance["shuffles"] > 1 else {}
    chart = charts.bars([each["name"] for each in columns], [each["value"] for each in columns], loss, **spread)
    return Card("Importance of each column", note, chart)


def _effects(effects: list[Json], result: RunResult) -> Card:
    labels, classes = distinct_labels([effect["name"] for effect in effects], 60), len(result.classes or ())
    sentences = [
        "The average prediction as this column is changed and the others stay as they are. It shows what the model "
        "does, not what causes what."
    ]
    for label, effect in zip(labels, effects, strict=True):
        if (shown := len(effect["values"])) < (effect["levels"] or 0):
            which = f"those with {FEWEST_ROWS_SHOWN} rows or more"
            if shown == MOST_LEVELS:
                which = "the commonest, and those whose target stands out most"
            sentences.append(f"{quoted(label)} shows {shown} of its {effect['levels']:,} categories: {which}.")
    if classes > 2 and (drawn := len(effects[0]["lines"])) < classes:
        sentences.append(f"Each chart has the {drawn} of the {classes} classes that its column moves most.")
    views = {label: _effect(effect, result) for label, effect in zip(labels, effects, strict=True)}
    return Card("Effect of the top columns", " ".join(sentences), views=views)


def _effect(effect: Json, result: RunResult) -> Figure:
    name, values, lines = effect["name"], effect["values"], effect["lines"]
    axis: Json = {"title": f"Predicted {CORRECTION if result.split.horizon else shorten(result.target, 60)}"}
    if result.classes:
        what = f" of {quoted(shorten(result.positive, 48))}" if len(result.classes) == 2 else ""
        axis = {
            "title": f"Predicted probability{what}",
            "tickformat": "~%",
            "hoverformat": ".1%",
            "rangemode": "tozero",
        }
    traces, write = [], percent if result.classes else number
    for position, (label, means) in enumerate(lines.items()):
        symbol = charts.SYMBOLS[position % len(charts.SYMBOLS)]
        marker, of_class = {"color": charts.colour(position), "symbol": symbol}, label if len(lines) > 1 else ""
        if effect["kind"] == "category":
            pairs = zip(values, means, strict=True)
            texts = [f"{charts.tip_label(level)}\n{charts.tip_label(of_class)} {write(mean)}" for level, mean in pairs]
            rows = list(range(len(values)))
            dots = charts.points(means, rows, label, marker=marker | {"size": 10}, **charts.tips(texts))
            bars = {"type": "bar", "orientation": "h", "width": 0.6, "marker": {"color": marker["color"]}}
            traces.append(dots | bars if result.positive is not None else dots)  # only a probability starts from zero
        else:
            tooltip = charts.hover(shorten(name, 40), axis["title"], charts.tip_label(of_class))
            traces.append(charts.line(values, means, label, position, mode="lines+markers", marker=marker, **tooltip))
    if effect["kind"] != "category":
        return charts.figure(traces, name, axis)
    height = max(260, 80 + charts.row_height(values, 20) * len(values))
    return charts.figure(traces, axis, charts.row_axis(values, name, 2) | {"showgrid": True}, height)


def _learning(learning: Json, metric: Metric) -> Card:
    label = capital(metric.label)
    lines = [
        charts.line(learning["rows"], learning[key], name, position, mode="lines+markers")
        | {"marker": {"symbol": charts.SYMBOLS[position], "size": 7}}
        | charts.hover("Training rows", label, name)
        for position, (key, name) in enumerate((("held_out", "Held-out rows"), ("training", "Its own training rows")))
    ]
    chart = charts.figure(lines, {"title": "Training rows", "rangemode": "tozero"}, names.metric_axis(metric))
    return Card("Would more data help?", more_data(learning, metric), chart)


def more_data(learning: Json, metric: Metric) -> str:
    """The answer, from the paired gain of the curve's last step. Under 2% of the remaining error counts as none."""
    gain, score = learning["gain"], learning["held_out"][-1]
    if gain is None:
        return "There are too few held-out rows to tell."
    slight = 0.02 * abs(metric.perfect - score)
    change = float(f"{abs(gain['value']):.2g}")
    step = (
        f"Going from {learning['rows'][-2]:,} to {learning['rows'][-1]:,} rows made the {metric.label} "
        f"{'better' if gain['value'] >= 0 else 'worse'} by {amount(change)}"
    )
    if gain["high"] <= slight or (gain["low"] > 0 and gain["value"] <= slight):
        return f"Hardly: the curve has levelled off. {step}. Better columns are the likelier gain."
    if gain["low"] > 0:
        return f"Probably: the score is still improving. {step}."
    return f"{'Perhaps' if gain['value'] > slight else 'No sign of it'}. {step}, which could be chance."


def _subgroups(result: RunResult) -> Card:
    if not (subgroups := result.weak_subgroups):
        return Card("Where it is weak", none_found(result), wide=True)
    rows = [
        [
            f"{each.column} is {each.value}",
            capital(METRICS[each.metric].label) + ("" if each.label is None else f" of {quoted(each.label)}"),
            f"{each.rows:,}",
            number(each.score),
            number(each.others),
        ]
        for each in subgroups
    ]
    note = "Trust the model less on these rows."
    if any(each.label is not None for each in subgroups):
        note += " For recall, only the rows of that class are counted."
    if MOST_REPORTED in Counter(each.metric for each in subgroups).values():
        note += f" Each metric has its {MOST_REPORTED} costliest at most."
    table = Grid(["Rows where", "Metric", "Rows", "There", "Elsewhere"], rows, 2)
    return Card("Where it is weak", note, table=table, wide=True)
