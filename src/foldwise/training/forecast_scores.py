"""What only a forecast reports: a score for each step and each series, and the path that it expects."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.baseline import best_baseline
from foldwise.assess.chart_data.summaries import Json, moments, plain, spaced
from foldwise.assess.evaluation import finite
from foldwise.assess.wording import figure
from foldwise.findings import Finding, noticed, passed
from foldwise.forecast.spec import STEP, ForecastSpec, as_written
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.intervals import estimate
from foldwise.metrics.registry import MASE, RMSSE
from foldwise.results import ForecastScores, SeriesScore, StepScore
from foldwise.search.outcome import SearchOutcome
from foldwise.serve.forecasting import predictions_for
from foldwise.serve.model import Model
from foldwise.tables.table import Table
from foldwise.training.task import LearningTask

_MOST_LISTED, _MOST_NAMED, _MOST_DRAWN = 1_000, 3, 8
_FEWEST_FORECASTS = 10
_BEHIND, _STANDARD_ERRORS = 1.1, 2.5  # times the baseline's error, and how surely
_UNUSUAL = 2.5  # times the middling series' score


def with_forecast_scores(
    model: Model, chart_data: Json, task: LearningTask, outcome: SearchOutcome
) -> tuple[Model, Json]:
    """The model with these scores and their check in its result, and the chart data with its paths."""
    assert task.forecast is not None
    (scores, checks), result = _scores(task, outcome), model.result
    findings = [*result.findings, *result.passed, *checks]
    model = replace(model, result=replace(result, forecast=scores, findings=noticed(findings), passed=passed(findings)))
    if model.classes:
        return model, chart_data
    paths = {"series": _paths(model, task.source), "known": [each.name for each in task.forecast.plan.known]}
    return model, chart_data | {"paths": paths}


def validation_columns(task: LearningTask, outcome: SearchOutcome) -> dict[str, Any]:
    """What validation.csv adds for a forecast. A total is no one row of the table, so it has its series and time."""
    assert task.forecast is not None
    spec, columns, rows = task.forecast, dict[str, Any](), task.table.take(outcome.held_out.rows)
    if (bounds := _bounds(outcome)) is not None:
        columns |= {"low": bounds[0], "high": bounds[1]}
    if (naive := outcome.held_out.target.naive_errors) is not None:
        columns |= {"naive_mae": naive[:, 0], "naive_rmse": naive[:, 1]}
    if spec.horizon.is_path:
        columns["step"] = rows.values[STEP].cast(pl.Int64)
    if spec.sum_by:
        columns |= {name: as_written(rows.values[name]) for name in spec.series}
        columns[spec.clock.column] = spec.written(spec.step_clock.read(rows), rows)
    return columns


def _bounds(outcome: SearchOutcome) -> tuple[Array, Array] | None:
    """The prediction interval of each held-out forecast of a quantity, from its own fold's inner search."""
    held_out = outcome.held_out
    learned = held_out.target.as_learned(held_out.predicted)
    ends = np.empty((2, len(learned)))
    for fold, choice in enumerate(outcome.outer):
        if choice.bands is None:
            return None
        ends[:, held_out.fold == fold] = choice.bands.around(learned[held_out.fold == fold])
    return held_out.target.restored(ends[0]), held_out.target.restored(ends[1])


def _scores(task: LearningTask, outcome: SearchOutcome) -> tuple[ForecastScores, list[Finding]]:
    """The scores, and for a panel the check of whether any series is served badly."""
    assert task.forecast is not None
    model, layout, metric = outcome.held_out, task.layout, task.metric
    baseline = best_baseline(task.target, metric, model, layout, task.baselines)
    naive, bounds = baseline.predict_folds(model, layout), _bounds(outcome)
    inside = None if bounds is None else (bounds[0] <= model.target.values) & (model.target.values <= bounds[1])
    steps, by_step = task.table.values[STEP].to_numpy()[model.rows], []
    for step in np.unique(steps):
        entries = np.flatnonzero(steps == step)
        score = estimate(model.take(entries), layout.dependence, [metric]).get(metric.name)
        coverage = None if inside is None else float(inside[entries].mean())
        by_step.append(StepScore(int(step), score, finite(metric.score(naive.take(entries))), coverage))
    scores = ForecastScores(by_step, [], None)
    if inside is None or not task.forecast.series:
        return scores, []
    scaled = RMSSE if metric is RMSSE else MASE
    series = _by_series(task, model, naive, inside)
    check = _check_series(series, scaled.label, baseline.phrase, task.forecast.series)
    return replace(scores, series=series[:_MOST_LISTED], series_metric=scaled.name), [check]


def _series_names(spec: ForecastSpec, table: Table) -> list[str]:
    columns = [as_written(table.values[name]).cast(pl.String).fill_null("(blank)") for name in spec.series]
    return [", ".join(parts) for parts in zip(*columns, strict=True)]


def _by_series(task: LearningTask, model: HeldOut, naive: HeldOut, inside: Array) -> list[SeriesScore]:
    """Those that are served badly first, and then the worst."""
    dependence, scaled = task.layout.dependence, RMSSE if task.metric is RMSSE else MASE
    assert task.forecast is not None and dependence.groups is not None and dependence.times is not None
    _, first, codes = np.unique(dependence.groups[model.rows], return_index=True, return_inverse=True)
    ours, theirs = (scaled.losses(model.target, each.predicted) for each in (model, naive))
    weights = row_weights(model.target)

    def means(values: Array) -> Array:
        return np.bincount(codes, values * weights) / np.maximum(np.bincount(codes, weights), 1e-300)

    score, baseline = (means(each) ** (0.5 if scaled is RMSSE else 1) for each in (ours, theirs))
    counts, gap = np.bincount(codes), means(ours - theirs)
    # Forecasts that overlap err together, so each counts for less the further it looks.
    error = np.sqrt(means((ours - theirs - gap[codes]) ** 2) / counts * np.sqrt(dependence.horizon))
    behind = (score > _BEHIND * baseline) & (gap > _STANDARD_ERRORS * error)
    weak = (behind | (score > max(_UNUSUAL * np.median(score), 1))) & (counts >= _FEWEST_FORECASTS)
    names, coverage = _series_names(task.forecast, task.table.take(model.rows[first])), means(inside)
    return [
        SeriesScore(
            names[at], int(counts[at]), float(score[at]), float(baseline[at]), float(coverage[at]), bool(weak[at])
        )
        for at in np.lexsort((-score, ~weak))
    ]


def _check_series(series: list[SeriesScore], label: str, phrase: str, columns: tuple[str, ...]) -> Finding:
    if not (weak := [each for each in series if each.weak]):
        message = f"No series is forecast clearly worse than by {phrase}, or far worse than the others."
        return Finding("weak_series", "passed", message)
    named = ", ".join(
        f"{each.name!r} ({figure(each.score)} against {figure(each.baseline)})" for each in weak[:_MOST_NAMED]
    )
    message = (
        f"{len(weak):,} of the {len(series):,} series {'is' if len(weak) == 1 else 'are'} served badly, with a {label} "
        f"clearly above that of {phrase} or far above the middling series' "
        f"{figure(float(np.median([each.score for each in series])))}: {named}. Look for breaks or errors in their "
        "history; the report lists every series."
    )
    return Finding("weak_series", "warning", message, columns)


def _paths(model: Model, table: Table) -> list[Json]:
    """The recent history and the forecast of some series, from the largest to the smallest, and of the weakest."""
    spec, scores = model.forecast, model.result.forecast
    assert spec is not None and scores is not None
    history = spec.history(table)
    values, latest = history.numbers(model.target), history.latest
    names = _series_names(spec, history.table.take(history.rows[latest])) or [model.target]
    by_size = np.argsort(-np.add.reduceat(np.abs(values), latest - history.position[latest]), kind="stable")
    weak = [names.index(each.name) for each in scores.series[:_MOST_NAMED] if each.weak and each.name in names]
    drawn = list(dict.fromkeys([*by_size[spaced(len(by_size), _MOST_DRAWN)], *weak]))
    rows = spec.next_rows(history.only(history.series[latest[drawn]]), usual_plan=True)
    paths = predictions_for(model, rows)[0]
    back = int(np.clip(max(6 * spec.horizon.last, 4 * min(spec.plan.seasons.values(), default=0)), 60, 500))
    charts, count = [], len(spec.horizon.steps)
    for at in drawn:
        past = np.arange(latest[at] - min(history.position[latest[at]], back), latest[at] + 1)
        start = sorted(drawn).index(at) * count
        times = moments([*history.times[past], *rows.lags.times[start : start + count]], spec.clock.dated)
        path = {name: plain(paths[name][start : start + count]) for name in ("prediction", "low", "high")}
        charts.append({"name": names[at], "times": times, "actual": plain(values[past]), **path})
    return charts
