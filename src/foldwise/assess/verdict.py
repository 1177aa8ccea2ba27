"""From a finished search to its scores, verdict and checks, as plain JSON."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.assess import wording
from foldwise.assess.baseline import Baseline, BaselineComparison, best_baseline
from foldwise.assess.data_checks import check_data
from foldwise.assess.intervals import Interval, difference, estimate
from foldwise.assess.model_checks import check_model
from foldwise.assess.subgroups import check_subgroups, weak_subgroups
from foldwise.findings import Finding
from foldwise.metrics.decisions import Tally
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.scores import METRICS, applicable, entries_by_fold, score
from foldwise.search.outcome import SearchOutcome
from foldwise.tables.table import Table
from foldwise.target import Target


def assess(
    outcome: SearchOutcome, table: Table, target: Target, used: list[str], baselines: dict[str, Array] | None = None
) -> tuple[dict[str, Any], list[Finding]]:
    """`baselines` are a forecast's naive predictions for every row, by name."""
    metric, layout, held_out = outcome.metric, outcome.layout, outcome.held_out
    baseline = best_baseline(target, metric, held_out, layout, baselines)
    comparison = BaselineComparison(
        held_out, baseline, baseline.predict_folds(held_out, layout), Sampling.of(held_out, layout.dependence)
    )
    estimates = estimate(held_out, layout.dependence, applicable(target))
    test, on_test = _sealed(outcome, baseline)
    against: dict[str, Any] = {
        "name": baseline.name,
        "phrase": baseline.phrase,
        "scores": comparison.scores(),
        "test": on_test,
    }
    against |= comparison.judge(metric)
    verdict, skill = _verdict(outcome, comparison, against)
    folds = _fold_scores(outcome)
    subgroups = weak_subgroups(comparison, table, used, layout.dependence)
    result = {
        "estimate": estimates,
        "baseline": against,
        "test": test,
        "verdict": verdict,
        "headline": wording.headline(
            metric, estimates.get(metric), against["scores"].get(metric), baseline.phrase, layout
        ),
        "families": _families(outcome),
        "best_grid_score": _best_grid_score(outcome, folds),
        **class_results(held_out),
        "folds": folds,
        "training_score": _number(score(metric, outcome.training)),
        "weak_subgroups": subgroups,
    }
    checks = [*check_model(outcome, comparison, folds), *check_data(outcome, table, target, used)]
    return result, [skill, *checks, check_subgroups(subgroups)]


def class_results(held_out: HeldOut) -> dict[str, Any]:
    """`confusion` counts entries, with a row for each actual class; the rates in `per_class` use their weights."""
    target = held_out.target
    if not target.classes:
        return {"confusion": None, "per_class": None}
    cells = target.values * target.n_classes + held_out.predicted
    confusion = np.bincount(cells, minlength=target.n_classes**2).reshape(target.n_classes, -1)
    tally = Tally.of(target, held_out.predicted[None])
    rates = {
        name: np.where(tally.base(name) > 0, tally.by_class(name), np.nan)[0] for name in ("precision", "recall", "f1")
    }
    per_class = [
        {"label": label, **{name: _number(rate[code]) for name, rate in rates.items()}, "support": int(support)}
        for code, (label, support) in enumerate(zip(target.classes, confusion.sum(axis=1), strict=True))
    ]
    return {"confusion": confusion.tolist(), "per_class": per_class}


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _sealed(outcome: SearchOutcome, baseline: Baseline) -> tuple[dict[str, Interval] | None, dict[str, Any] | None]:
    sealed, layout = outcome.sealed, outcome.layout
    if sealed is None:
        return None, None
    sampling = Sampling.of(sealed, layout.dependence, sealed=True)
    comparison = BaselineComparison(sealed, baseline, baseline.predict(sealed, layout.development), sampling)
    scores = estimate(sealed, layout.dependence, applicable(sealed.target), sealed=True)
    return scores, {"scores": comparison.scores(), **comparison.judge(outcome.metric)}


def _verdict(outcome: SearchOutcome, comparison: BaselineComparison, against: dict[str, Any]) -> tuple[str, Finding]:
    """The verdict, and the `no_skill` check that goes with it."""
    sentence = wording.verdict(outcome.metric, comparison.baseline.phrase, against, against["test"])
    on_test = against["test"] and against["test"]["difference"]
    skilled = against["beaten"] and not (on_test and on_test["value"] <= 0)
    if skilled and (unbeaten := _unbeaten_constant(outcome, comparison, against["difference"])):
        skilled, sentence = False, f"{sentence} But it does not beat {unbeaten.phrase}."
    if skilled:
        return sentence, Finding("no_skill", "passed", f"The model beats {comparison.baseline.phrase}.")
    remedy = "Do not rely on it; more rows or more telling columns may help."
    return sentence, Finding("no_skill", "warning", f"{sentence} {remedy}", (comparison.model.target.name,))


def _unbeaten_constant(outcome: SearchOutcome, comparison: BaselineComparison, lead: Interval) -> Baseline | None:
    """On a series of pure noise a constant is a better forecast than the last value, and the one to beat."""
    if comparison.baseline.naive is None:
        return None
    constant = Baseline.constant(comparison.baseline.target, outcome.metric)
    answers = constant.predict_folds(comparison.model, outcome.layout)
    found = replace(comparison, baseline=constant, answers=answers).judge(outcome.metric)
    is_better = found["difference"] and found["difference"]["value"] < lead["value"]
    return constant if is_better and not found["beaten"] else None


def _fold_scores(outcome: SearchOutcome) -> list[float | None]:
    held_out = outcome.held_out
    scores: list[float | None] = [None] * len(outcome.layout.outer)
    for entries in entries_by_fold(held_out):
        scores[held_out.fold[entries[0]]] = _number(score(outcome.metric, held_out.take(entries)))
    return scores


def _families(outcome: SearchOutcome) -> list[dict[str, Any]]:
    """Best first. `difference` is paired, to the best family, and `worse` says that it is beyond chance."""
    metric, sign = outcome.metric, METRICS[outcome.metric].sign
    scores = {family: score(metric, held_out) for family, held_out in outcome.by_family.items()}
    order = sorted(scores, key=lambda family: np.inf if np.isnan(scores[family]) else -sign * scores[family])
    families = []
    for family in order:
        behind: Interval | None = {"value": 0.0, "low": 0.0, "high": 0.0}
        if family != order[0]:
            behind = difference(
                outcome.by_family[family], outcome.by_family[order[0]], outcome.layout.dependence, metric
            )
        families.append(
            {
                "family": family,
                "score": _number(scores[family]),
                "difference": behind,
                "worse": behind is not None and behind["high"] < 0,
                "seconds": outcome.family_seconds.get(family, 0.0),
            }
        )
    return families


def _best_grid_score(outcome: SearchOutcome, folds: list[float | None]) -> dict[str, float] | None:
    """What a plain grid search reports: the best candidate's mean over the splits that chose it.

    It is set against `nested`, the mean of the outer folds, since a mean of RMSEs differs from a pooled one anyway.
    """
    scores, sign = outcome.final.scores, METRICS[outcome.metric].sign
    defined = np.isfinite(scores).any(axis=0)
    means = scores[:, defined].mean(axis=1) if defined.any() else np.empty(0)
    alike = len(folds) == scores.shape[1] and None not in folds
    nested = float(np.array(folds).mean()) if alike else score(outcome.metric, outcome.held_out)
    if np.isnan(nested) or not np.isfinite(means).any():
        return None
    best = sign * float(np.nanmax(sign * means))
    return {"value": best, "nested": nested, "overstated_by": sign * (best - nested)}
