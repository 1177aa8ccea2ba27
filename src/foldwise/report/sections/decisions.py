"""Acting on the model: lift, net benefit, a linear model's coefficients, and the sealed test's own charts."""

import math

from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Section
from foldwise.report.sections.names import quoted, span
from foldwise.report.wording import amount, number, percent, shorten
from foldwise.results import Coefficient, LiftTenth, NetBenefit, RunResult

MOST_TERMS = 300


def decisions_section(result: RunResult) -> Section:
    positive = quoted(result.positive)
    cards = _lift_cards(result.lift, positive) if result.lift else []
    if result.net_benefit:
        cards.append(_net_benefit(result.net_benefit, positive))
    return Section("Decisions", "What acting on it would give", cards, cost_sentence(result))


def cost_sentence(result: RunResult) -> str:
    rule = result.decision
    if rule is None or rule.cost is None:
        return ""
    return (
        f"With a miss costing {amount(rule.miss_cost)} false alarms, a held-out row costs {number(rule.cost.value)} "
        f"(95% interval {span(rule.cost)}), against {number(rule.blind_cost)} for the cheaper of flagging all and none."
    )


def _lift_cards(tenths: list[LiftTenth], positive: str) -> list[Card]:
    rows = [
        [str(at), f"{each.rows:,}", f"{each.positives:,}", f"{each.lift:.2f}", percent(each.gain)]
        for at, each in enumerate(tenths, 1)
    ]
    total, flagged = sum(each.rows for each in tenths), [0.0]
    for each in tenths:
        flagged.append(flagged[-1] + each.rows / total)
    x, y = "Share of rows, riskiest first", f"Share of {shorten(positive)} cases caught"
    gains = charts.line(flagged, [0, *(each.gain for each in tenths)], mode="lines+markers", **charts.hover(x, y))
    share = {"range": [-0.02, 1.02], "tickformat": ".0%", "hoverformat": ".0%"}
    chart = charts.figure([charts.guide([0, 1], [0, 1]), gains], share | {"title": x}, share | {"title": y})
    note = f"Held-out rows by risk. Lift is a tenth's rate of {positive} over that of all rows."
    return [
        Card("Lift by tenths", note, table=Grid(["Tenth", "Rows", shorten(positive), "Lift", "Caught so far"], rows)),
        Card("Cumulative gains", f"The riskiest tenth holds {percent(tenths[0].gain)} of the {positive} cases.", chart),
    ]


def _net_benefit(points: list[NetBenefit], positive: str) -> Card:
    x, y, thresholds = "Threshold probability", "Net benefit", [each.threshold for each in points]
    lines = [
        charts.line(thresholds, [each.model for each in points], "Model", **charts.hover(x, y, "Model")),
        charts.line(thresholds, [each.flag_all for each in points], "Flag all", 1, **charts.hover(x, y, "Flag all")),
        charts.guide([0, thresholds[-1]], [0, 0], "Flag none"),
    ]
    top = max(1e-6, *(max(each.model, each.flag_all) for each in points))
    chart = charts.figure(lines, {"title": x, "tickformat": "~%"}, {"title": y, "range": [-0.2 * top, 1.1 * top]})
    note = (
        f"{positive} cases caught for each row, less false alarms weighed by the odds of the threshold. The model is "
        "worth using at the thresholds where it lies above both other lines. Far below zero is not drawn."
    )
    return Card("Net benefit", note, chart)


def coefficients_section(result: RunResult) -> Section:
    if not result.coefficients:
        return Section("Coefficients", "")
    header, rows = coefficient_table(result.coefficients[:MOST_TERMS])
    more = f"The first {MOST_TERMS} of {len(result.coefficients):,}; result.json has all."
    table = Grid(header, rows, searchable=len(rows) > 15)
    card = Card("In the columns' own units", more if result.coefficients[MOST_TERMS:] else "", table=table, wide=True)
    return Section("Coefficients", "The linear model's coefficients", [card], result.coefficients_note or "")


def coefficient_table(coefficients: list[Coefficient]) -> tuple[list[str], list[list[str]]]:
    """Headings and rows, for the page and the terminal."""
    odds = any(each.odds_ratio is not None for each in coefficients)
    shrunk = any(each.unpenalised not in (None, each.value) for each in coefficients)

    def between(low: float | None, high: float | None, exponent: bool = False) -> str:
        if low is None or high is None:
            return number(None)
        return " to ".join(_figure(math.exp(min(end, 700)), 1) if exponent else _figure(end) for end in (low, high))

    rows = [
        [
            each.term if each.label is None else f"{each.label}: {each.term}",
            _figure(each.value),
            between(each.low, each.high),
            *([_figure(each.unpenalised)] if shrunk else []),
            *([_figure(each.odds_ratio, 1), between(each.low, each.high, exponent=True)] if odds else []),
        ]
        for each in coefficients
    ]
    return ["Term", "Value", "95% interval", *["Unpenalised"] * shrunk, *["Odds ratio", "95% interval"] * odds], rows


def _figure(value: float | None, neutral: float = 0) -> str:
    """Three digits; more for an odds ratio that would otherwise read as 1."""
    if value is None or not neutral or not 0 < abs(value - neutral) < 0.05:
        return number(value)
    return f"{value:.{min(1 - math.floor(math.log10(abs(value - neutral))), 12)}f}"
