"""The HTML report of `nested_cv`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise.arrays import Array
from foldwise.assess.baseline import Baseline, BaselineComparison
from foldwise.assess.chart_data.gather import prediction_charts
from foldwise.assess.chart_data.tuning import tuning_views
from foldwise.assess.evaluation import evaluate
from foldwise.ensemble.training_data import Candidate
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.registry import METRICS, applicable
from foldwise.metrics.sampling import Sampling
from foldwise.report.blocks import Card, Grid, Json, Section, Tile
from foldwise.report.page import render_page
from foldwise.report.sections.scores import HELD_OUT, prediction_cards, score_table
from foldwise.report.sections.tuning import tuning_section
from foldwise.report.wording import count, number, shorten
from foldwise.results import Evaluation
from foldwise.search.outcome import TuningScores
from foldwise.sklearn_api.nested_scores import NestedScores
from foldwise.sklearn_api.scoring import MetricMapping, mapping_of
from foldwise.splits.layout import Layout

_MOST_TABLE_ROWS = 25


def render_nested(nested: NestedScores) -> str:
    found, mapping = nested.estimate, mapping_of(nested.scorer, nested.predictions.classes)
    label, interval = _label(nested.scorer, mapping), f"95% interval {number(found.low)} to {number(found.high)}"
    means = np.array([scores.mean(axis=1) for scores in nested.inner_scores])
    chosen = means[np.arange(len(means)), nested.best_indices]
    sections = [_folds_section(nested, means, chosen)]
    if mapping and nested.held_out:
        evaluation, chart_data, repeats = _evaluation(nested, nested.held_out, mapping)
        cards = [score_table(evaluation), *prediction_cards(evaluation, chart_data, repeats)]
        scores = Section("Scores", "How good the predictions are", cards, HELD_OUT)
        sections = [scores, *sections, tuning_section(evaluation, chart_data)]
    return render_page(
        title=f"Tuning {_name(nested.estimator)}",
        kind="nested cross-validation",
        subtitle=f"{count(len(nested.candidates), 'candidate')} on {count(len(nested.splits.outer), 'outer fold')}.",
        summary=f"On new data, expect this search's {label} to be {number(found.value)} ({interval}).",
        tiles=[
            Tile("Nested score", number(found.value), interval),
            Tile("Best inner score", number(chosen.mean()), "on the rows that chose the parameters, so it can flatter"),
            Tile("Settings chosen", f"{len(set(nested.best_indices)):,}", "different winners among the outer folds"),
        ],
        sections=sections,
    )


def _name(estimator: Any) -> str:
    return type(estimator[-1] if isinstance(estimator, Pipeline) else estimator).__name__


def _label(scorer: Any, mapping: MetricMapping | None) -> str:
    if mapping is None:
        return f"score, {shorten(getattr(scorer, '__name__', scorer), 80)},"
    return ("negative " if mapping.sign < 0 else "") + ("MSE" if mapping.squared else METRICS[mapping.metric].label)


def _settings(params: dict[str, Any]) -> str:
    shown = (
        f"{key}={format(value, '.4g') if isinstance(value, float) else shorten(value, 60)}"
        for key, value in params.items()
    )
    return ", ".join(shown) or "as given"


def _folds_section(nested: NestedScores, means: Array, chosen: Array) -> Section:
    folds = [
        [str(fold), _settings(params), number(inner), number(outer)]
        for fold, (params, inner, outer) in enumerate(zip(nested.best_params, chosen, nested.scores, strict=True), 1)
    ]
    overall = means.mean(axis=0)
    best = [
        [
            _settings(nested.candidates[at]),
            nested.paths[at].name,
            number(overall[at]),
            str(nested.best_indices.count(at)),
        ]
        for at in np.argsort(-overall, kind="stable")[:_MOST_TABLE_ROWS]
    ]
    by_fold = Grid(["Fold", "Chosen", "Inner score", "Outer score"], folds[:_MOST_TABLE_ROWS], words=2)
    leaders = Grid(["Candidate", "Path", "Mean inner score", "Folds won"], best, words=2)
    cards = [
        Card(
            "Outer folds", f"The first {_MOST_TABLE_ROWS}." * (len(folds) > _MOST_TABLE_ROWS), table=by_fold, wide=True
        ),
        Card("Leading candidates", "Higher is better.", table=leaders, wide=True),
    ]
    lead = "Each outer fold chose its parameters without its own rows, refitted them, and was then scored once."
    return Section("Folds", "What each fold chose", cards, lead)


def _evaluation(nested: NestedScores, held_out: HeldOut, mapping: MetricMapping) -> tuple[Evaluation, Json, int]:
    """The pooled scores, the data of their charts, and the number of repeats."""
    target, outer = nested.target, nested.splits.outer
    assert target is not None
    if target.n_classes == 2 and target.positive is None:
        target = replace(target, positive=1)
        held_out = replace(held_out, target=target.take(held_out.rows))
    metric, responses, scored = METRICS[mapping.metric], {"labels", "quantities"}, held_out
    if held_out.probabilities is not None:
        responses |= {"ranking", "probabilities"}
    elif nested.ranked is not None:
        responses, scored = responses | {"ranking"}, replace(nested.ranked, target=held_out.target)
    rows = np.arange(len(target.values))
    layout = Layout("random", nested.dependence, outer, nested.splits.inner, outer, rows, rows[:0])
    baseline, sampling = Baseline.constant(target, metric), Sampling.of(scored, nested.dependence)
    comparison = BaselineComparison(scored, baseline, baseline.predict_folds(scored, layout), sampling)
    metrics = [each for each in applicable(target) if each.response in responses]
    evaluation = evaluate(comparison, nested.dependence, metric, metrics)
    choices = [
        TuningScores({best: 1.0}, best, (mapping.sign * scores) ** (0.5 if mapping.squared else 1), None)
        for best, scores in zip(nested.best_indices, nested.inner_scores, strict=True)
    ]
    candidates = [Candidate(_name(nested.estimator), params) for params in nested.candidates]
    repeats = max(1, len(held_out.rows) // len(rows))
    tuning = {"tuning": tuning_views(candidates, choices, None, metric)}
    return evaluation, prediction_charts(held_out, repeats=repeats) | tuning, repeats
