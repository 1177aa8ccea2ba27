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
from foldwise.metrics.registry import ACCURACY, METRICS, RMSE, applicable, metric_of
from foldwise.metrics.sampling import Sampling
from foldwise.report.blocks import Card, Grid, Section, Tile
from foldwise.report.page import render_page
from foldwise.report.sections.scores import HELD_OUT, prediction_cards, score_table
from foldwise.report.sections.tuning import tuning_section
from foldwise.report.wording import count, listed, number, shorten
from foldwise.results import CustomMetric, Evaluation, Interval
from foldwise.search.outcome import TuningScores
from foldwise.sklearn_api import private
from foldwise.sklearn_api.nested_scores import NestedScores
from foldwise.sklearn_api.scoring import MetricMapping, mapping_of
from foldwise.splits.layout import Layout

_MOST_TABLE_ROWS = 25


def render_nested(nested: NestedScores) -> str:
    found, mapping = nested.estimate, mapping_of(nested.scorer, nested.predictions.classes)
    label, interval = _label(nested.scorer, mapping), f"95% interval {number(found.low)} to {number(found.high)}"
    basis = "all folds pooled" if np.isnan(nested.scores.mean()) else "the mean of the folds"
    means = np.array([scores.mean(axis=1) for scores in nested.inner_scores])
    chosen = means[np.arange(len(means)), nested.best_indices]
    candidates = [_candidate(nested.estimator, params) for params in nested.candidates]
    sections = [_folds_section(nested, means, chosen)]
    if nested.held_out:
        evaluation, cards = _pooled_scores(nested, nested.held_out, mapping)
        note = f"Every held-out row is scored together here, whereas the nested score is {basis}."
        note = note * (basis != "all folds pooled") + f" The baseline is {evaluation.baseline.phrase}."
        table = replace(score_table(evaluation), title="Scores of all folds pooled", note=note.strip())
        scores = Section("Scores", "How good the predictions are", [table, *cards], HELD_OUT)
        sections = [scores, *sections, _tuning_section(nested, candidates, evaluation, mapping)]
    failed = f" {len(nested.failures):,} failed." if nested.failures else ""
    folds = count(len(nested.splits.outer), "outer fold")
    return render_page(
        title=f"Tuning {listed(list(dict.fromkeys(each.family for each in candidates)), 4)}",
        kind="nested cross-validation",
        subtitle=f"{count(len(candidates), 'candidate')} on {folds}.{failed}",
        summary=f"On new data, expect this search's {label} to be {number(found.value)} ({basis}; {interval}).",
        tiles=[
            Tile("Nested score", number(found.value), f"{basis}; {interval}"),
            Tile("Best inner score", number(chosen.mean()), "on the rows that chose the parameters, so it can flatter"),
            Tile("Settings chosen", f"{len(set(nested.best_indices)):,}", "different winners among the outer folds"),
        ],
        sections=sections,
    )


def _candidate(estimator: Any, params: dict[str, Any]) -> Candidate:
    """The candidate under the name of its own last step, which the grid may have replaced."""
    prefix, rest = "", dict(params)
    while isinstance(estimator, Pipeline):
        name, last = rest.pop(f"{prefix}steps", estimator.steps)[-1]
        prefix, estimator = f"{prefix}{name}__", rest.pop(prefix + name, last)
    return Candidate(type(estimator).__name__, rest)


def _label(scorer: Any, mapping: MetricMapping | None) -> str:
    """The scorer's name for the middle of a sentence, as in "f1 score (average=weighted)"."""
    if mapping:
        return ("negative " if mapping.sign < 0 else "") + ("MSE" if mapping.squared else METRICS[mapping.metric].label)
    if private.MISSING or type(scorer) is not private.Scorer:
        return shorten(getattr(scorer, "__name__", "score").strip("<>").replace("_", " "), 60)
    function, sign, options, _ = private.scorer_parts(scorer)
    details = _settings({name: value for name, value in options.items() if value is not None}, "")
    return ("negative " if sign < 0 else "") + _label(function, None) + (f" ({details})" if details else "")


def _settings(params: dict[str, Any], if_none: str = "as given") -> str:
    shown = (
        f"{key}={format(value, '.4g') if isinstance(value, float) else shorten(value, 60)}"
        for key, value in params.items()
    )
    return ", ".join(shown) or if_none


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
            "failed" if at in nested.failures else number(overall[at]),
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
    if failures := [[_settings(nested.candidates[at]), shorten(why, 200)] for at, why in nested.failures.items()]:
        note = "Each of these could not be fitted or scored on at least one split."
        table = Grid(["Candidate", "Cause"], failures[:_MOST_TABLE_ROWS], words=2)
        cards.append(Card("Failed candidates", note, table=table, wide=True))
    lead = "Each outer fold chose its parameters without its own rows, refitted them, and was then scored once."
    return Section("Folds", "What each fold chose", cards, lead)


def _pooled_scores(
    nested: NestedScores, held_out: HeldOut, mapping: MetricMapping | None
) -> tuple[Evaluation, list[Card]]:
    """The scores of all held-out predictions together, and their charts."""
    target, outer = nested.target, nested.splits.outer
    assert target is not None
    if target.n_classes == 2 and target.positive is None:
        target = replace(target, positive=1)
        held_out = replace(held_out, target=target.take(held_out.rows))
    metric = METRICS[mapping.metric] if mapping else ACCURACY if target.classes else RMSE
    responses, scored = {"labels", "quantities"}, held_out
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
    repeats = max(1, len(held_out.rows) // len(rows))
    return evaluation, prediction_cards(evaluation, prediction_charts(held_out, repeats=repeats), repeats)


def _tuning_section(
    nested: NestedScores, candidates: list[Candidate], evaluation: Evaluation, mapping: MetricMapping | None
) -> Section:
    """Inner scores against each parameter, in our metric's units or else in the scorer's own."""
    inner = nested.inner_scores
    if mapping:
        inner = [(mapping.sign * scores) ** (0.5 if mapping.squared else 1) for scores in inner]
    else:
        described = CustomMetric(_label(nested.scorer, None), metric_of(evaluation).response, True, 1.0)
        estimate = {"scorer": Interval(**vars(nested.estimate))}
        evaluation = replace(evaluation, metric="scorer", custom_metric=described, estimate=estimate)
    # A candidate that failed on one split has no mean, whatever it scored on the others.
    whole = [np.where(np.isnan(scores).any(axis=1, keepdims=True), np.nan, scores) for scores in inner]
    choices = [TuningScores({best: 1.0}, best, own, None) for best, own in zip(nested.best_indices, whole, strict=True)]
    views = tuning_views(candidates, choices, None, metric_of(evaluation))
    return tuning_section(evaluation, {"tuning": [view | {"dropped": 0} for view in views]})  # a grid drops none
