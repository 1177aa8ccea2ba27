"""What the predictions depend on, where they are weak, and whether more data would help."""

from foldwise.metrics.base import Metric
from foldwise.metrics.registry import METRICS, metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import amount, capital, count, listed, number, shorten
from foldwise.results import (
    Interval,
    RunResult,
    WeakSubgroup,
)


def drivers_section(result: RunResult, chart_data: Json) -> Section:
    cards, sentences = [], []
    if importance := chart_data.get("importance"):
        cards.append(_importance(importance, metric_of(result, chart_data["refitted"]["metric"])))
        leading = [quoted(name) for name in leading_columns(result, chart_data)]
        if not names.has_skill(result):
            sentences.append("The model does not beat the baseline, so what it relies on may be noise.")
        else:
            sentences.append(
                f"The model relies most on {listed(leading)}." if leading else "No one column matters much on its own."
            )
    if effects := chart_data.get("effects"):
        views = {effect["name"]: _effect(effect, result) for effect in effects}
        note = "The average prediction as this column is changed and the others stay as they are. It shows what the "
        cards.append(Card("Effect of the top columns", note + "model does, not what causes what.", views=views))
    if refitted := chart_data.get("refitted"):
        sentences.append(
            f"This is measured on {count(refitted['held_out'], 'held-out row')}, with the saved model refitted on "
            f"{refitted['rows']:,} other rows at a time."
        )
    if skipped := chart_data.get("skipped"):
        sentences.append(f"Left out because {skipped['why']}: {listed(skipped['parts'])}.")
    if learning := chart_data.get("learning"):
        cards.append(_learning(learning, metric_of(result, chart_data["refitted"]["metric"])))
    cards.append(_subgroups(result.weak_subgroups))
    return Section("Drivers", "What drives the predictions", cards, " ".join(sentences))


def leading_columns(result: RunResult, chart_data: Json) -> list[str]:
    """Up to three that matter by more than the data's noise, in a model that has skill."""
    if not chart_data.get("importance") or not names.has_skill(result):
        return []
    least = names.negligible(result, metric_of(result, chart_data["refitted"]["metric"]))
    return [each["name"] for each in chart_data["importance"]["columns"] if each["low"] > least][:3]


def _importance(importance: Json, metric: Metric) -> Card:
    columns, loss = importance["columns"], f"Loss of {metric.label} when shuffled"
    if not metric.higher_is_better:
        loss = f"Rise in {metric.label} when shuffled"
    note = "How much worse the score gets when one column is shuffled. Similar columns can stand in for each other."
    if importance["shuffles"] > 1:
        note += f" Whiskers span {importance['shuffles']} shuffles."
    if importance["tried"] < importance["of"]:
        note += f" Of {importance['of']:,} columns, the {importance['tried']} most related to the target were tried."
    spans = [Interval(each["value"], each["low"], each["high"]) for each in columns]
    spread: Json = {"error_x": charts.whiskers(spans)} if importance["shuffles"] > 1 else {}
    chart = charts.bars([each["name"] for each in columns], [each["value"] for each in columns], loss, **spread)
    return Card("Importance of each column", note, chart)


def _effect(effect: Json, result: RunResult) -> Figure:
    name, values, lines = effect["name"], effect["values"], effect["lines"]
    change = "change in " if result.split.horizon else ""
    y: Json = {"title": f"Predicted {change}{shorten(result.target)}"}
    if result.classes:
        what = f" of {quoted(shorten(result.positive))}" if len(result.classes) == 2 else ""
        y = {"title": f"Probability{what}", "tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"}
    traces = []
    for position, (label, means) in enumerate(lines.items()):
        size = 12 if effect["kind"] == "category" else 7
        marker = {"color": charts.colour(position), "symbol": charts.SYMBOLS[position], "size": size}
        if effect["kind"] == "category":
            texts = [
                f"{shorten(level, 60)}\n{shorten(label)}: {number(mean)}"
                for level, mean in zip(values, means, strict=True)
            ]
            dots = charts.points(list(range(len(values))), means, label, marker=marker, **charts.tips(texts))
            bars = {"type": "bar", "marker": {"color": marker["color"]}}  # only a probability starts from zero
            traces.append(dots | bars if result.classes else dots)
        else:
            tooltip = charts.hover(shorten(name), y["title"], shorten(label) if len(lines) > 1 else "")
            traces.append(charts.line(values, means, label, position, mode="lines+markers", marker=marker, **tooltip))
    x = charts.named_axis(values, name, 16, range=[-0.5, len(values) - 0.5]) if effect["kind"] == "category" else name
    return charts.figure(traces, x, y, bargap=0.4)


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


def _subgroups(subgroups: list[WeakSubgroup]) -> Card:
    if not subgroups:
        return Card("Where it is weak", "No single column picks out rows on which the model is much worse.", wide=True)
    header = ["Column", "Value", "Rows", f"{capital(METRICS[subgroups[0].metric].label)} there", "Elsewhere"]
    rows = [
        [
            shorten(each.column, 60),
            shorten(each.value, 60),
            f"{each.rows:,}",
            number(each.score),
            number(each.others),
        ]
        for each in subgroups
    ]
    return Card("Where it is weak", "Trust the model less on these rows.", table=Grid(header, rows, 2))
