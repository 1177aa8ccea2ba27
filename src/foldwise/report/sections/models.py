"""The families side by side, the saved model, and its fit to its own training rows."""

from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.wording import capital, duration, listed, number, percent
from foldwise.results import (
    FamilyScore,
    Interval,
    RunResult,
)

MOST_DOTS = 200


def models_section(result: RunResult, chart_data: Json) -> Section:
    families, cards, lead = result.families, [], ""
    compared = {each.family: each.difference for each in families if each.difference}
    if len(compared) > 1:
        cards.append(_differences(compared, metric_of(result)))
        level = [names.family_name(family) for family, gap in list(compared.items())[1:] if gap.high >= 0]
        lead = f"{capital(names.family_name(families[0].family))} did best of the families. " + (
            f"The gap to {listed(level)} could be chance." if level else "Its lead over the others is more than chance."
        )
    if families:
        tried = [view["family"] for view in chart_data.get("tuning", ())]
        cards.append(_family_table(families, tried, metric_of(result)))
    cards.append(_final_model(result))
    if any(score is not None for score in result.folds):
        cards.append(_training_against_folds(result))
    return Section("Models", "The models that were compared", cards, lead)


def _differences(gaps: dict[str, Interval], metric: Metric) -> Card:
    labels = [capital(names.family_name(family)) for family in gaps]
    level = charts.guide([0, 0], [-0.5, len(labels) - 0.5])
    chart = charts.intervals(
        labels,
        list(gaps.values()),
        f"{capital(metric.label)} gap (left is worse)",
        [level],
    )
    note = "Paired 95% intervals, on the same rows. One that reaches the dotted line may be as good as the best."
    return Card("Gap to the best family", note, chart)


def _family_table(families: list[FamilyScore], tried: list[str], metric: Metric) -> Card:
    rows = [[capital(names.family_name(each.family)), number(each.score), duration(each.seconds)] for each in families]
    finished = {each.family for each in families}
    rows += [[capital(names.family_name(family)), "not finished", ""] for family in tried if family not in finished]
    note = "Each family was tuned on inner folds and scored on the outer ones. Time is summed over cores."
    return Card("Score and time", note, table=Grid(["Family", capital(metric.label), "Time"], rows))


def _final_model(result: RunResult) -> Card:
    model = result.model
    rows = [
        [
            capital(names.family_name(member.family)),
            names.settings(member),
            percent(member.weight),
        ]
        for member in model.members
    ]
    note = ""
    if result.threshold is not None and result.positive is not None:
        note = f"It answers {names.quoted(result.positive)} from a probability of {percent(result.threshold, 3)}."
        note += f" That cut-off was {origin}." if (origin := names.threshold_origin(result)) else ""
    return Card("The saved model", note, table=Grid(["Family", "Settings", "Weight"], rows, 2))


def _training_against_folds(result: RunResult) -> Card:
    metric, training = metric_of(result), result.training_score
    folds = [(at + 1, score) for at, score in enumerate(result.folds[:MOST_DOTS]) if score is not None]
    texts = [f"Fold {fold}: {number(score)}" for fold, score in folds]
    traces = [
        charts.points(
            [score for _, score in folds],
            [0] * len(folds),
            marker={"size": 11, "color": charts.BLUE, "opacity": 0.6},
            **charts.tips(texts),
        )
    ]
    labels, note = ["Held-out folds"], "Each dot is one outer fold."
    if len(folds) < len(result.folds):
        note += f" {len(folds):,} of the {len(result.folds):,} are drawn."
    if training is not None:
        marker = {"size": 11, "color": charts.ORANGE, "symbol": "square"}
        traces.append(charts.points([training], [1], marker=marker, **charts.tips([f"Training: {number(training)}"])))
        labels.append("Training rows")
        note += (
            " A model usually does better on its own training rows; only the held-out score carries over to new ones."
        )
    return Card(
        "Training against validation",
        note,
        charts.figure(traces, names.metric_axis(metric), charts.row_axis(labels), 160),
    )
