"""From a finished search to its scores, verdict and checks."""

from dataclasses import astuple, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.assess import wording
from foldwise.assess.baseline import Baseline, BaselineComparison, best_baseline
from foldwise.assess.data_checks import check_data
from foldwise.assess.evaluation import evaluate, finite
from foldwise.assess.model_checks import check_model, few_caught
from foldwise.assess.subgroups import check_subgroups, weak_subgroups
from foldwise.findings import Finding
from foldwise.metrics.intervals import difference, estimate
from foldwise.metrics.registry import ACCURACY, applicable
from foldwise.metrics.sampling import Sampling
from foldwise.results import Assessment, BaselineResult, BaselineScores, FamilyScore, GridScore, Interval, Scores, Skill
from foldwise.search.outcome import SearchOutcome
from foldwise.tables.table import Table
from foldwise.target import Target


def assess(
    outcome: SearchOutcome,
    table: Table,
    target: Target,
    used: list[str],
    baselines: dict[str, Array] | None = None,
    known_share: float = 1.0,
) -> tuple[Assessment, list[Finding]]:
    """The scores, and the findings of every check.

    `baselines` are a forecast's naive predictions for every row, by name. `known_share` is the share of the test
    rows that were scored; the others have labels that training lacks, and so count as errors.
    """
    metric, layout, held_out = outcome.metric, outcome.layout, outcome.held_out
    baseline = best_baseline(target, metric, held_out, layout, baselines)
    answers = baseline.predict_folds(held_out, layout)
    comparison = BaselineComparison(held_out, baseline, answers, Sampling.of(held_out, layout.dependence))
    test, on_test = _sealed(outcome, baseline, known_share)
    evaluation = evaluate(comparison, layout.dependence, metric, applicable(target, metric), on_test)
    found, against = evaluation.estimate.get(metric.name), evaluation.baseline
    verdict, skill = _verdict(outcome, comparison, against)
    folds = _fold_scores(outcome)
    assessment = Assessment(
        **vars(evaluation),
        test=test,
        headline=wording.headline(metric, found, against.scores.get(metric.name), baseline.phrase, layout),
        verdict=verdict,
        skill=skill,
        families=_families(outcome),
        best_grid_score=_best_grid_score(outcome, folds),
        folds=folds,
        training_score=finite(metric.score(outcome.training)),
        # Errors in the target's units would only point at large series, which have a check of their own.
        weak_subgroups=weak_subgroups(comparison, table, used, layout.dependence) if target.scale is None else [],
    )
    checks = [*check_model(outcome, comparison, folds), *check_data(outcome, table, target, used)]
    checks += [check_subgroups(assessment)] if target.scale is None else []
    return assessment, [_check_skill(assessment), *few_caught(assessment), *checks]


def _sealed(
    outcome: SearchOutcome, baseline: Baseline, known_share: float
) -> tuple[Scores | None, BaselineScores | None]:
    """The model's and the baseline's scores on the sealed rows, if there are any."""
    sealed, layout = outcome.sealed, outcome.layout
    if sealed is None:
        return None, None
    metrics, sampling = applicable(sealed.target, outcome.metric), Sampling.of(sealed, layout.dependence, sealed=True)
    comparison = BaselineComparison(sealed, baseline, baseline.predict(sealed, layout.development), sampling)
    scores = estimate(sealed, layout.dependence, metrics, sealed=True)
    if known_share < 1:
        scores[ACCURACY.name] = Interval(*(known_share * each for each in astuple(scores[ACCURACY.name])))
    return scores, comparison.scores(outcome.metric, metrics)


def _verdict(outcome: SearchOutcome, comparison: BaselineComparison, against: BaselineResult) -> tuple[str, Skill]:
    sentence, skill = wording.verdict(outcome.metric, against), wording.skill_of(against)
    if skill != "none" and against.difference and (rule := _unbeaten_constant(outcome, comparison, against.difference)):
        return f"{sentence} But it does not beat {rule.phrase}.", "none"
    return sentence, skill


def _check_skill(assessment: Assessment) -> Finding:
    if assessment.skill == "proven":
        return Finding("no_skill", "passed", f"The model beats {assessment.baseline.phrase}.")
    remedy = "Do not rely on it; more rows or more telling columns may help."
    if assessment.skill == "unproven":
        remedy = "Test it on more rows before you rely on it."
    return Finding("no_skill", "warning", f"{assessment.verdict} {remedy}", (assessment.target,))


def _unbeaten_constant(outcome: SearchOutcome, comparison: BaselineComparison, lead: Interval) -> Baseline | None:
    """The constant baseline, if it is better than a forecast's naive one and the model fails to beat it."""
    if comparison.baseline.naive is None:
        return None
    constant = Baseline.constant(comparison.baseline.target, outcome.metric)
    answers = constant.predict_folds(comparison.model, outcome.layout)
    found = replace(comparison, baseline=constant, answers=answers).scores(outcome.metric)
    is_better = found.difference and found.difference.value < lead.value
    return constant if is_better and not found.beaten else None


def _fold_scores(outcome: SearchOutcome) -> list[float | None]:
    held_out = outcome.held_out
    scores: list[float | None] = [None] * len(outcome.layout.outer)
    for entries in held_out.entries_by_fold():
        scores[held_out.fold[entries[0]]] = finite(outcome.metric.score(held_out.take(entries)))
    return scores


def _families(outcome: SearchOutcome) -> list[FamilyScore]:
    metric, by_family = outcome.metric, outcome.by_family
    scores = {family: metric.score(held_out) for family, held_out in by_family.items()}
    order = sorted(scores, key=lambda family: np.inf if np.isnan(scores[family]) else -metric.sign * scores[family])
    families = []
    for family in order:
        behind: Interval | None = Interval(0.0, 0.0, 0.0)
        if family != order[0]:
            behind = difference(by_family[family], by_family[order[0]], outcome.layout.dependence, metric)
        worse, seconds = behind is not None and behind.high < 0, outcome.family_seconds.get(family, 0.0)
        families.append(FamilyScore(family, finite(scores[family]), behind, worse, seconds))
    return families


def _best_grid_score(outcome: SearchOutcome, folds: list[float | None]) -> GridScore | None:
    """What a plain grid search reports: the best candidate's mean over the splits that chose it.

    It is set against the mean of the outer folds, since a mean of RMSEs differs from a pooled one anyway.
    """
    scores, sign = outcome.final.scores, outcome.metric.sign
    defined = np.isfinite(scores).any(axis=0)
    means = scores[:, defined].mean(axis=1) if defined.any() else np.empty(0)
    alike = len(folds) == scores.shape[1] and None not in folds
    nested = float(np.array(folds).mean()) if alike else outcome.metric.score(outcome.held_out)
    if np.isnan(nested) or not np.isfinite(means).any():
        return None
    best = sign * float(np.nanmax(sign * means))
    return GridScore(best, nested, sign * (best - nested))
