"""The numbers behind a run's charts. Any part may be absent, and `skipped` says why where that needs saying."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.baseline import best_baseline
from foldwise.assess.chart_data import curves
from foldwise.assess.chart_data.effects import column_effects
from foldwise.assess.chart_data.fold_picture import fold_picture
from foldwise.assess.chart_data.importance import permutation_importance
from foldwise.assess.chart_data.learning import SIZES, learning_curve, refit_at_sizes
from foldwise.assess.chart_data.refits import DiagnosticRefits, NoTimeForChart
from foldwise.assess.chart_data.summaries import Json, spaced
from foldwise.assess.chart_data.timeline import coarser, timeline
from foldwise.assess.chart_data.tuning import tuning_views
from foldwise.metrics.heldout import HeldOut
from foldwise.recipe.features import Features
from foldwise.search.outcome import SearchOutcome
from foldwise.tables.table import Table
from foldwise.target import Target

_PROBED = {"importance": "column importance", "learning": "the learning curve", "effects": "column effects"}


def gather_chart_data(
    outcome: SearchOutcome,
    table: Table,
    features: Features,
    target: Target,
    *,
    workers: int = 1,
    deadline: float | None = None,
    baselines: dict[str, Array] | None = None,
) -> Json:
    """`deadline` is in `time.monotonic`; `baselines` are a forecast's naive predictions, as `assess` takes them."""
    chart_data = {
        "folds": fold_picture(outcome.layout, len(target.values)),
        "tuning": tuning_views(outcome.candidates, outcome.outer, outcome.final, outcome.metric),
        **prediction_charts(outcome.held_out, outcome.final.threshold, outcome.layout.repeats),
    }
    if outcome.sealed is not None:
        chart_data["sealed"] = prediction_charts(outcome.sealed)
    if (times := outcome.layout.dependence.times) is not None:
        chart_data["timeline"] = _timeline(outcome, target, times, baselines)
    return chart_data | _refitted_charts(DiagnosticRefits.plan(outcome, features, target, workers, deadline), table)


def prediction_charts(held_out: HeldOut, threshold: float | None = None, repeats: int = 1) -> Json:
    """The charts that need nothing but held-out predictions."""
    target, probabilities = held_out.target, held_out.probabilities
    if not target.classes:
        return {"errors": curves.regression_errors(held_out)}
    if probabilities is None:
        return {}
    chart_data = {
        "curves": curves.class_curves(held_out, probabilities),
        "calibration": curves.calibration(held_out, probabilities),
    }
    if target.positive is not None:
        start = 0.5 if threshold is None else threshold
        chart_data["slider"] = curves.threshold_counts(held_out, probabilities, start, repeats)
    return chart_data


def thinned(chart_data: Json, step: int) -> Json:
    """The same charts with one point for every `step`: a sample of each scatter, and means through time."""
    smaller = dict(chart_data)
    if errors := chart_data.get("errors"):
        kept = spaced(len(errors["actual"]), curves.SCATTER_POINTS // step)
        smaller["errors"] = errors | {key: [errors[key][at] for at in kept] for key in ("actual", "predicted")}
    if sealed := chart_data.get("sealed"):
        smaller["sealed"] = thinned(sealed, step)
    if (through_time := chart_data.get("timeline")) and through_time["series"]:
        smaller["timeline"] = through_time | {"series": coarser(through_time["series"], step)}
    return smaller


def _timeline(outcome: SearchOutcome, target: Target, times: Array, baselines: dict[str, Array] | None) -> Json:
    layout, model, sealed = outcome.layout, outcome.held_out, outcome.sealed
    baseline = best_baseline(target, outcome.metric, model, layout, baselines)
    answers = baseline.predict_folds(model, layout)
    if sealed is not None:
        answers = _joined(answers, baseline.predict(sealed, layout.development), target)
        model = _joined(model, sealed, target)
    return timeline(model, answers, times, layout.dependence.dated, outcome.metric, layout.sealed)


def _joined(first: HeldOut, second: HeldOut, whole: Target) -> HeldOut:
    second = replace(second, fold=second.fold + first.fold.max() + 1)
    names = ("rows", "fold", "predicted", *(("probabilities",) if whole.classes else ()))
    arrays = {name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names}
    return HeldOut(target=whole.take(arrays["rows"]), **arrays)


def _refitted_charts(refits: DiagnosticRefits, table: Table) -> Json:
    """The charts that need further fits, the most useful first."""
    found: Json = {}
    try:
        # The smaller sizes use the other cores meanwhile, unless they might take the time that importance needs.
        sizes = refit_at_sizes(refits, SIZES if refits.deadline is None else SIZES[:1])
        if (stage := sizes[0]) is None:
            return {"skipped": {"parts": list(_PROBED.values()), "why": "there are too few rows for further fits"}}
        found["refitted"] = {
            "metric": refits.metric.name,
            "rows": stage.rows,
            "held_out": len(refits.rows),
        }
        importance = found["importance"] = permutation_importance(refits, stage, table)
        found["learning"] = learning_curve(refits, sizes + refit_at_sizes(refits, SIZES[len(sizes) :]))
        found["effects"] = importance and column_effects(refits, table, importance)
        why = "there are too few rows to score them"
    except NoTimeForChart:
        why = "the time limit left no room"
    missing = [label for part, label in _PROBED.items() if found.get(part) is None]
    return found | {"skipped": {"parts": missing, "why": why} if missing else None}
