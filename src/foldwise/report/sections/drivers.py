"""What the predictions depend on, where they are weak, and whether more data would help."""

from foldwise.metrics.scores import METRICS
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import amount, capital, count, listed, number, shorten


def drivers_section(result: Json, evidence: Json) -> Section:
    cards, sentences = [], []
    if importance := evidence.get("importance"):
        cards.append(_importance(importance, evidence["probe"]["metric"]))
        leading = [quoted(name) for name in leading_columns(result, evidence)]
        if result.get("baseline") and not names.has_skill(result):
            sentences.append("The model does not beat the baseline, so what it relies on may be noise.")
        else:
            sentences.append(
                f"The model relies most on {listed(leading)}." if leading else "No one column matters much on its own."
            )
    if effects := evidence.get("effects"):
        views = {effect["name"]: _effect(effect, result) for effect in effects}
        note = "The average prediction as this column is changed and the others stay as they are. It shows what the "
        cards.append(Card("Effect of the top columns", note + "model does, not what causes what.", views=views))
    if probe := evidence.get("probe"):
        sentences.append(
            f"This is measured on {count(probe['held_out'], 'held-out row')}, with one fold's best single candidate "
            f"({names.family_name(probe['family'])}), trained on {probe['rows']:,} rows at a time."
        )
    if skipped := evidence.get("skipped"):
        sentences.append(f"Left out because {skipped['why']}: {listed(skipped['parts'])}.")
    if learning := evidence.get("learning"):
        cards.append(_learning(learning, evidence["probe"]["metric"], result))
    if result.get("weak_subgroups") is not None:
        cards.append(_subgroups(result["weak_subgroups"]))
    return Section("Drivers", "What drives the predictions", cards, " ".join(sentences))


def leading_columns(result: Json, evidence: Json) -> list[str]:
    """Up to three that matter by more than the data's noise, in a model that has skill."""
    if not evidence.get("importance") or (result.get("baseline") and not names.has_skill(result)):
        return []
    least = names.negligible(result, evidence["probe"]["metric"])
    return [each["name"] for each in evidence["importance"]["columns"] if each["low"] > least][:3]


def _importance(importance: Json, metric: str) -> Card:
    columns, loss = importance["columns"], f"Loss of {names.metric_name(metric)} when shuffled"
    if not METRICS[metric].higher_is_better:
        loss = f"Rise in {names.metric_name(metric)} when shuffled"
    note = "How much worse the score gets when one column is shuffled. Similar columns can stand in for each other."
    if importance["shuffles"] > 1:
        note += f" Whiskers span {importance['shuffles']} shuffles."
    if importance["tried"] < importance["of"]:
        note += f" Of {importance['of']:,} columns, the {importance['tried']} most related to the target were tried."
    spread: Json = {"error_x": charts.whiskers(columns)} if importance["shuffles"] > 1 else {}
    chart = charts.bars([each["name"] for each in columns], [each["value"] for each in columns], loss, **spread)
    return Card("Importance of each column", note, chart)


def _effect(effect: Json, result: Json) -> Figure:
    name, values, lines = effect["name"], effect["values"], effect["lines"]
    change = "change in " if result.get("split", {}).get("horizon") else ""
    y: Json = {"title": f"Predicted {change}{shorten(result['target'])}"}
    if result.get("classes"):
        what = f" of {quoted(shorten(result['positive']))}" if len(result["classes"]) == 2 else ""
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
            traces.append(dots | bars if result.get("classes") else dots)
        else:
            tooltip = charts.hover(shorten(name), y["title"], shorten(label) if len(lines) > 1 else "")
            traces.append(charts.line(values, means, label, position, mode="lines+markers", marker=marker, **tooltip))
    x = charts.named_axis(values, name, 16, range=[-0.5, len(values) - 0.5]) if effect["kind"] == "category" else name
    return charts.figure(traces, x, y, bargap=0.4)


def _learning(learning: Json, metric: str, result: Json) -> Card:
    label = capital(names.metric_name(metric))
    lines = [
        charts.line(learning["rows"], learning[key], name, position, mode="lines+markers")
        | {"marker": {"symbol": charts.SYMBOLS[position], "size": 7}}
        | charts.hover("Training rows", label, name)
        for position, (key, name) in enumerate((("held_out", "Held-out rows"), ("training", "Its own training rows")))
    ]
    chart = charts.figure(lines, {"title": "Training rows", "rangemode": "tozero"}, names.metric_axis(metric))
    return Card("Would more data help?", more_data(learning, metric), chart)


def more_data(learning: Json, metric: str) -> str:
    """The answer, from the paired gain of the curve's last step. Under 2% of the remaining error counts as none."""
    gain, score = learning["gain"], learning["held_out"][-1]
    if gain is None:
        return "There are too few held-out rows to tell."
    slight = 0.02 * (1 - score if METRICS[metric].higher_is_better else score)
    change = float(f"{abs(gain['value']):.2g}")
    step = (
        f"Going from {learning['rows'][-2]:,} to {learning['rows'][-1]:,} rows made the {names.metric_name(metric)} "
        f"{'better' if gain['value'] >= 0 else 'worse'} by {amount(change)}"
    )
    if gain["high"] <= slight or (gain["low"] > 0 and gain["value"] <= slight):
        return f"Hardly: the curve has levelled off. {step}. Better columns are the likelier gain."
    if gain["low"] > 0:
        return f"Probably: the score is still improving. {step}."
    return f"{'Perhaps' if gain['value'] > slight else 'No sign of it'}. {step}, which could be chance."


def _subgroups(subgroups: list[Json]) -> Card:
    if not subgroups:
        return Card("Where it is weak", "No single column picks out rows on which the model is much worse.", wide=True)
    header = ["Column", "Value", "Rows", f"{capital(names.metric_name(subgroups[0]['metric']))} there", "Elsewhere"]
    rows = [
        [
            shorten(each["column"], 60),
            shorten(each["value"], 60),
            f"{each['rows']:,}",
            number(each["score"]),
            number(each["others"]),
        ]
        for each in subgroups
    ]
    return Card("Where it is weak", "Trust the model less on these rows.", table=Grid(header, rows, 2))
