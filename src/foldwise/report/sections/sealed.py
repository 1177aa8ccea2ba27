"""The model on rows from elsewhere: the sealed test's own charts, and folds that are whole sites."""

from dataclasses import replace

from foldwise.metrics.registry import metric_of
from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.sections.names import quoted
from foldwise.report.sections.scores import prediction_cards
from foldwise.report.wording import amount, capital, number
from foldwise.results import CalibrationLine, RunResult


def sealed_section(result: RunResult, chart_data: Json) -> Section:
    drawn = {part: data for part, data in chart_data.get("sealed", {}).items() if part != "slider"}
    cards = prediction_cards(replace(result, confusion=None), drawn, 1)
    lead = " ".join(
        filter(None, ["The saved model, on the test rows alone.", calibration_sentence(result.test_calibration)])
    )
    titled = [replace(card, title=f"{card.title} on the test rows") for card in cards]
    return Section("Test", "On the test rows", titled, lead if cards else "")


def calibration_sentence(line: CalibrationLine | None) -> str:
    if line is None or line.slope is None or line.intercept is None:
        return ""
    intercept = amount(float(f"{line.intercept:.2g}"))
    return f"The calibration slope is {line.slope:.2f} and the intercept {intercept}, where 1 and 0 are ideal."


def sites_section(result: RunResult) -> Section:
    if not result.fold_names:
        return Section("Sites", "")
    group = result.split.group
    rows = [[name, number(score)] for name, score in zip(result.fold_names, result.folds, strict=True)]
    table = Grid([str(group), capital(metric_of(result).label)], rows, searchable=len(rows) > 15)
    card = Card("Score by fold", "Each was scored by a model that was tuned and trained without it.", table=table)
    return Section("Sites", f"On each {quoted(group)} that was left out", [card])
