"""Every score, and the detail of a classifier's or a regression's held-out predictions."""

from dataclasses import replace

import numpy as np

from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import capital, number, percent, shorten

MOST_CLASSES = 30
_SHARE_AXIS = {"range": [-0.02, 1.02], "tickformat": ".0%", "hoverformat": ".1%"}


def scores_section(result: Json, evidence: Json) -> Section:
    cards = _score_tables(result)
    if result.get("confusion") and result.get("per_class"):
        matrix, rates = _confusion(result), _per_class(result)
        cards += [replace(matrix, table=rates.table)] if len(result["classes"]) <= 3 else [matrix, rates]
    if slider := evidence.get("slider"):
        note = "Move the slider to trade missed cases against false alarms. It starts at the model's own threshold."
        cards.append(Card("Where to draw the line", note, slider=slider | {"positive": shorten(result["positive"])}))
    if calibration := evidence.get("calibration"):
        cards.append(_calibration(calibration, result))
    if curves := evidence.get("curves"):
        cards += _ranking_cards(curves, len(result["classes"]))
    if errors := evidence.get("errors"):
        cards += _error_cards(errors, result["target"])
    lead = f"{result.get('headline', '')} All of this is measured on held-out rows."
    return Section("Scores", "How good the predictions are", cards, lead)


def _score_rows(result: Json, sealed: bool) -> list[list[str]]:
    scores = result["test"] if sealed else result["estimate"]
    return [
        [
            capital(names.metric_name(metric)),
            number(found["value"]),
            names.span(found),
            number(names.baseline_score(result, metric, sealed)),
        ]
        for metric, found in sorted(scores.items(), key=lambda item: item[0] != result["metric"])
    ]


def _score_tables(result: Json) -> list[Card]:
    header, label = ["Metric", "Model", "95% interval", "Baseline"], names.metric_name(result["metric"])
    sides = [
        [f"{capital(label)} {side['name']}", number(side["value"]), names.span(side), ""]
        for side in result.get("side_scores") or ()
    ]
    note = f"Tuned for {label}."
    if result.get("baseline"):
        note += f" The baseline is {names.baseline_phrase(result)}."
    if (band := result.get("prediction_interval")) and band["coverage"] is not None:
        note += f" The {band['level']:.0%} prediction intervals held {percent(band['coverage'])} of the actual values."
    cards = [Card("All scores", note, table=Grid(header, _score_rows(result, False) + sides))]
    if result.get("test"):
        note = "The final model, on rows that nothing touched until it was fixed."
        cards.append(Card("On the sealed test", note, table=Grid(header, _score_rows(result, True))))
    return cards


def _confusion(result: Json) -> Card:
    counts = np.array(result["confusion"])
    totals = counts.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    labels, cells = [result["classes"][at] for at in shown], counts[np.ix_(shown, shown)]
    shares = cells / np.maximum(totals[shown, None], 1)
    texts = [
        [
            f"Actual {quoted(actual)}, predicted {quoted(predicted)}\n{cell:,} rows, {percent(share)} of that class"
            for predicted, cell, share in zip(labels, row, row_shares, strict=True)
        ]
        for actual, row, row_shares in zip(labels, cells, shares, strict=True)
    ]
    written = [[f"{cell:,}" if cell or len(shown) < 5 else "" for cell in row] for row in cells]
    style: Json = {"showscale": False, "zmin": 0, "zmax": 1, "textfont": {"size": 16 if len(shown) < 5 else 10}}
    style |= charts.cell_labels(written) if len(shown) <= 15 else {}
    x, y = charts.named_axis(labels, "Predicted", 14), charts.row_axis(labels, "Actual")
    note = "Right answers lie on the diagonal. Darker cells hold more of their row's class."
    if len(shown) < len(counts):
        note += f" These are the {len(shown)} commonest of {len(counts)} classes."
    if (repeats := result.get("split", {}).get("repeats") or 1) > 1:
        note += f" Each row is counted in each of {repeats} repeats."
    height = min(160 + 20 * len(shown), 560)
    return Card("Confusion matrix", note, charts.heat_map(shares, x, y, texts, height, **style))


def _per_class(result: Json) -> Card:
    rows = [
        [
            shorten(each["label"], 60),
            *(number(each[rate]) for rate in ("precision", "recall", "f1")),
            f"{each['support']:,}",
        ]
        for each in result["per_class"]
    ]
    note = f"Precision: {names.MEANINGS['precision'].lower()} Recall: {names.MEANINGS['recall'].lower()}"
    return Card("Class by class", note, table=Grid(["Class", "Precision", "Recall", "F1", "Support"], rows))


def _ranking_cards(curves: list[Json], classes: int) -> list[Card]:
    roc, precision = [charts.guide([0, 1], [0, 1])], []
    for position, curve in enumerate(curves):
        label, points = (
            curve["label"],
            zip(*(curve[key] for key in ("threshold", "recall", "precision", "alarm_rate")), strict=True),
        )
        texts = [
            f"{quoted(label)} from {percent(at)}\nRecall {percent(recall)}, precision {percent(right)}\n"
            f"False alarms {percent(alarms)}"
            for at, recall, right, alarms in points
        ]
        roc.append(
            charts.line([0, *curve["alarm_rate"]], [0, *curve["recall"]], label, position, **charts.tips(["", *texts]))
        )
        precision.append(charts.line(curve["recall"], curve["precision"], label, position, **charts.tips(texts)))
    if len(curves) == 1:
        precision.append(charts.guide([0, 1], [curves[0]["share"]] * 2))
    which = "" if classes == 2 else " Each class stands against the rest."
    which += f" These are the {len(curves)} commonest." if 1 < len(curves) < classes else ""
    recall_axis = _SHARE_AXIS | {"title": "Cases caught (recall)"}
    return [
        Card(
            "ROC curve",
            f"The nearer the top left corner, the better; the dotted line is guessing.{which}",
            charts.figure(roc, _SHARE_AXIS | {"title": "False alarm rate"}, recall_axis),
        ),
        Card(
            "Precision against recall",
            f"How often a predicted label is right, as more of its cases are caught.{which}",
            charts.figure(precision, recall_axis, _SHARE_AXIS | {"title": "Precision"}),
        ),
    ]


def _calibration(calibration: Json, result: Json) -> Card:
    what = quoted(shorten(result["positive"], 14)) if len(result["classes"]) == 2 else "the likeliest class"
    x, y = f"Stated probability of {what}", "How often it came true"
    curve = charts.line(calibration["stated"], calibration["observed"], mode="lines+markers", **charts.hover(x, y))
    chart = charts.figure([charts.guide([0, 1], [0, 1]), curve], _SHARE_AXIS | {"title": x}, _SHARE_AXIS | {"title": y})
    return Card("Calibration", "On the dotted line, a stated 70% comes true 70% of the time.", chart)


def _error_cards(errors: Json, target: str) -> list[Card]:
    what = f"change in {shorten(target)}" if errors["of_changes"] else shorten(target)
    x, y, miss = f"Predicted {what}", f"Actual {what}", "Actual minus predicted"
    actual, predicted = np.array(errors["actual"], dtype=float), np.array(errors["predicted"], dtype=float)
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    sample = f" A sample of {len(actual):,} of {errors['rows']:,}." if len(actual) < errors["rows"] else ""
    against = [charts.points(predicted, actual, **charts.hover(x, y)), charts.guide(ends, ends)]
    residuals = [
        charts.points(predicted, actual - predicted, **charts.hover(x, miss)),
        charts.line(errors["trend"]["x"], errors["trend"]["y"], position=1, **charts.hover(x, "Mean error")),
    ]
    spread = errors["histogram"]
    outside = f" {spread['outside']:,} extreme errors lie beyond the chart." if spread["outside"] else ""
    return [
        Card(
            "Predicted against actual",
            f"Perfect predictions would lie on the dotted line.{sample}",
            charts.figure(against, x, y),
        ),
        Card(
            "Residuals",
            "The orange line is the mean error. Away from zero, the model is biased there.",
            charts.figure(residuals, x, {"title": miss, "zeroline": True}),
        ),
        Card(
            "Size of the errors",
            f"Right of zero, the prediction was too low.{outside}",
            charts.histogram(spread["edges"], spread["counts"], miss),
        ),
    ]
