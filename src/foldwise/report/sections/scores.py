"""Every score, and the detail of a classifier's or a regression's held-out predictions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.metrics.registry import PRECISION, RECALL, metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import capital, count, distinct_labels, number, percent, shorten
from foldwise.results import (
    ClassRates,
    Evaluation,
    RunResult,
    Scores,
)

MOST_CLASSES = 30
HELD_OUT = "All of this is measured on held-out rows."
_HEADER = ("Metric", "Model", "95% interval", "Baseline")
_SHARE_AXIS = {"range": [-0.02, 1.02], "tickformat": ".0%", "hoverformat": ".1%"}


def scores_section(result: RunResult, chart_data: Json) -> Section:
    metric, band = metric_of(result), result.prediction_interval
    sides = [[f"{capital(metric.label)} {side.name}", *names.score_cells(side), ""] for side in result.side_scores]
    held = (
        f" The {band.level:.0%} prediction intervals held {percent(band.coverage)} of the actual values."
        if band
        else ""
    )
    cards = [score_table(result, held, sides)]
    if result.test:
        rows = count(result.split.sealed.rows, "row") if result.split.sealed else "rows"
        note = f"The saved model, on {rows} that played no part in fitting or choosing it."
        cards.append(
            Card("On the sealed test", note, table=Grid(_HEADER, _score_rows(result, result.test, sealed=True)))
        )
    cards += prediction_cards(result, chart_data, result.split.repeats, bool(names.weight_column(result)))
    return Section("Scores", "How good the predictions are", cards, f"{result.headline} {HELD_OUT}")


def score_table(result: Evaluation, note: str = "", more_rows: Sequence[list[str]] = ()) -> Card:
    note = f"The main metric is {metric_of(result).label}. {names.baselines_in_words(result, result.estimate)}{note}"
    return Card("All scores", note, table=Grid(_HEADER, [*_score_rows(result, result.estimate), *more_rows]))


def prediction_cards(result: Evaluation, chart_data: Json, repeats: int, weighted: bool = False) -> list[Card]:
    """The confusion matrix and curves of a classifier, or the errors of a regression."""
    cards, classes = [], result.classes or []
    if result.confusion and result.per_class:
        matrix, rates = _confusion(result.confusion, classes, repeats), _per_class(result.per_class)
        if weighted:
            matrix = replace(
                matrix, note=f"{matrix.note} It counts rows, while precision, recall and F1 use the weights."
            )
        cards += [replace(matrix, table=rates.table)] if len(classes) <= 3 else [matrix, rates]
    if slider := chart_data.get("slider"):
        cards.append(_slider(slider, result, repeats))
    if calibration := chart_data.get("calibration"):
        cards.append(_calibration(calibration, result))
    if curves := chart_data.get("curves"):
        cards += _ranking_cards(curves, len(classes))
    if errors := chart_data.get("errors"):
        cards += _error_cards(errors, result.target)
    return cards


def _score_rows(result: Evaluation, scores: Scores, sealed: bool = False) -> list[list[str]]:
    metrics = [metric_of(result, name) for name in sorted(scores, key=lambda name: name != result.metric)]
    return [
        [
            capital(metric.label),
            *names.score_cells(scores[metric.name]),
            number(names.baseline_score(result.baseline, metric, sealed)),
        ]
        for metric in metrics
    ]


def _confusion(confusion: list[list[int]], classes: list[Any], repeats: int) -> Card:
    counts = np.array(confusion)
    totals = counts.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    labels, cells = [classes[at] for at in shown], counts[np.ix_(shown, shown)]
    shares = cells / np.maximum(totals[shown, None], 1)
    texts = [
        [
            f"Actual: {charts.tip_label(actual)}\nPredicted: {charts.tip_label(predicted)}\n"
            f"{count(cell, 'row')}, {percent(share)} of that class"
            for predicted, cell, share in zip(labels, row, row_shares, strict=True)
        ]
        for actual, row, row_shares in zip(labels, cells, shares, strict=True)
    ]
    written = [[f"{cell:,}" if cell or len(shown) < 5 else "" for cell in row] for row in cells]
    style: Json = {"showscale": False, "zmin": 0, "zmax": 1, "textfont": {"size": 16 if len(shown) < 5 else 10}}
    style |= charts.cell_labels(written) if len(shown) <= 15 else {}
    x, y, height = _class_axes(labels)
    note = "Right answers lie on the diagonal. The stronger a cell's colour, the more of its row's class it holds."
    if len(shown) < len(counts):
        note += f" These are the {len(shown)} commonest of {len(counts)} classes."
    if repeats > 1:
        note += f" Counts are the mean of {repeats} repeats."
    return Card("Confusion matrix", note, charts.heat_map(shares, x, y, texts, height, **style))


def _class_axes(labels: list[Any]) -> tuple[Json, Json, int]:
    """The axes of a confusion matrix, and the height that their labels need. A few long labels get several lines."""
    classes, longest = len(labels), max(len(str(label)) for label in labels)
    lines = 1 if longest <= 20 or classes > 15 else 3 if classes <= 3 else 2
    y = charts.row_axis(labels, "Actual", lines)
    x = charts.named_axis(labels, "Predicted", 20, lines, narrow=y["narrow"])
    crowded = longest * classes > 24
    if lines > 1:  # plotly tilts single lines by itself
        x |= {"tickangle": 0 if classes <= 3 else -90, "narrow": y["narrow"] | {"tickangle": -90}}
    return x, y, 160 + crowded * 5 * min(longest, 20) + classes * max(20, 17 * lines)


def _slider(slider: Json, result: Evaluation, repeats: int) -> Card:
    note = "Move the slider to trade missed cases against false alarms. It starts at the model's own cut-off."
    if slider["by_fold"]:
        note += " There, as in the confusion matrix, each fold is counted at the cut-off that it chose for itself."
    if repeats > 1:
        note += f" Counts are the mean of {repeats} repeats."
    positive = distinct_labels([result.positive, *(result.classes or ())], 60)[0]
    return Card("Where to draw the line", note, slider=slider | {"positive": positive})


def _per_class(per_class: list[ClassRates]) -> Card:
    rows = [
        [
            str(each.label),
            *(number(rate) for rate in (each.precision, each.recall, each.f1)),
            f"{each.support:,}",
        ]
        for each in per_class
    ]
    note = f"Precision: {PRECISION.meaning.lower()} Recall: {RECALL.meaning.lower()}"
    return Card("Class by class", note, table=Grid(["Class", "Precision", "Recall", "F1", "Support"], rows))


def _ranking_cards(curves: list[Json], classes: int) -> list[Card]:
    roc, precision = [charts.guide([0, 1], [0, 1])], []
    for position, curve in enumerate(curves):
        label, points = (
            curve["label"],
            zip(*(curve[key] for key in ("threshold", "recall", "precision", "alarm_rate")), strict=True),
        )
        texts = [
            f"{charts.tip_label(label)}, from {percent(at)}\nSensitivity {percent(recall)}\n"
            f"Precision {percent(right)}\nSpecificity {percent(1 - alarms)}"
            for at, recall, right, alarms in points
        ]
        roc.append(
            charts.line([0, *curve["alarm_rate"]], [0, *curve["recall"]], label, position, **charts.tips(["", *texts]))
        )
        precision.append(charts.line(curve["recall"], curve["precision"], label, position, **charts.tips(texts)))
    if len(curves) == 1:
        precision.append(charts.guide([0, 1], [curves[0]["share"]] * 2))
    which = "" if classes == 2 else " Each class stands against the rest."
    which += f" These are the {len(curves)} commonest of {classes}." if 1 < len(curves) < classes else ""
    recall_axis = _SHARE_AXIS | {"title": "Sensitivity (recall)"}
    return [
        Card(
            "ROC curve",
            f"The nearer the top left corner, the better; the dotted line is guessing.{which}",
            charts.figure(
                roc, _SHARE_AXIS | {"title": "1 \N{MINUS SIGN} specificity (false positive rate)"}, recall_axis
            ),
        ),
        Card(
            "Precision against recall",
            f"How often a predicted label is right, as more of its cases are caught.{which}",
            charts.figure(precision, recall_axis, _SHARE_AXIS | {"title": "Precision (positive predictive value)"}),
        ),
    ]


def _calibration(calibration: Json, result: Evaluation) -> Card:
    what = quoted(shorten(result.positive, 48)) if result.positive is not None else "the likeliest class"
    x, y = f"Predicted probability of {what}", "Observed frequency"
    curve = charts.line(calibration["stated"], calibration["observed"], mode="lines+markers", **charts.hover(x, y))
    chart = charts.figure([charts.guide([0, 1], [0, 1]), curve], _SHARE_AXIS | {"title": x}, _SHARE_AXIS | {"title": y})
    return Card("Calibration", "On the dotted line, a predicted 70% comes true 70% of the time.", chart)


def _error_cards(errors: Json, target: str) -> list[Card]:
    what = names.CORRECTION if errors["of_changes"] else shorten(target, 60)
    x, y, miss = f"Predicted {what}", f"Actual {what}", "Residual (actual minus predicted)"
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
