"""Checks of how the model scored."""

from math import sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.baseline import BaselineComparison
from foldwise.assess.wording import apart, skill_of
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import InfluenceMetric
from foldwise.metrics.registry import MASE, RMSE, ROC_AUC
from foldwise.results import Evaluation
from foldwise.search.outcome import SearchOutcome
from foldwise.tables.changes import counted

_FEWEST_IN_FOLD = 5
_FEW_CAUGHT = 0.2  # of a class


def check_model(outcome: SearchOutcome, comparison: BaselineComparison, folds: list[float | None]) -> list[Finding]:
    """A check that cannot be made, such as the stability of a single split, is left out."""
    findings = [_overfit(outcome, comparison), _unstable(outcome, folds), _grid_edge(outcome.on_edge)]
    return [finding for finding in findings if finding is not None]


def few_caught(result: Evaluation) -> list[Finding]:
    """A warning where a model of two classes ranks better than chance, yet its answers miss most of one class."""
    if skill_of(result.baseline) == "none" or result.positive is None or not result.confusion or not result.per_class:
        return []
    for at, rates in enumerate(result.per_class):
        if rates.recall is not None and rates.recall < _FEW_CAUGHT:
            direction = "lower" if rates.label == result.positive else "higher"
            message = (
                f"At its cut-off the model catches only {result.confusion[at][at]:,} of the "
                f"{counted(rates.support, 'row')} of {rates.label!r}. Use its probabilities, or catch more with a "
                f"{direction} --threshold or with --metric balanced_accuracy."
            )
            return [Finding("few_caught", "warning", message, (result.target,))]
    return []


def _skill(model: HeldOut, answers: HeldOut) -> float:
    """0 for no better than the baseline, 1 for flawless."""
    if model.target.classes:
        return 2 * ROC_AUC.score(model) - 1
    metric = RMSE if model.target.scale is None else MASE
    naive = metric.score(answers)
    return 1 - min(metric.score(model) / naive, 10) ** 2 if naive > 0 else np.nan


def _overfit(outcome: SearchOutcome, comparison: BaselineComparison) -> Finding | None:
    training = outcome.training
    # Forward in time the held-out rows can be easier or harder, so the gap must show against both sets' baselines.
    own_answers = comparison.baseline.predict(training, outcome.layout.development)
    learned = np.min([_skill(training, answers) for answers in (own_answers, comparison.answers)])
    kept = _skill(comparison.model, comparison.answers)
    if np.isnan(learned - kept):
        return None
    metric = ROC_AUC if training.target.classes else RMSE if training.target.scale is None else MASE
    fitted, held_out = apart([metric.score(training), metric.score(comparison.model)])
    scores = f"{metric.label} is {fitted} on the training rows and {held_out} on held-out rows"
    memorises = any(outcome.families[outcome.candidates[member].family].memorises for member in outcome.final.members)
    if learned - max(kept, 0) < 0.25 or kept > learned * (1 / 3 if memorises else 0.55):
        return Finding("overfit", "passed", f"There is no sign of serious overfitting: {scores}.")
    message = f"The model overfits: {scores}. The reported score is the held-out one. More rows, fewer columns "
    return Finding("overfit", "warning", message + "(--select) or a simpler model (--models linear) may raise it.")


def _unstable(outcome: SearchOutcome, folds: list[float | None]) -> Finding | None:
    held_out, metric = outcome.held_out, outcome.metric
    if not isinstance(metric, InfluenceMetric):
        return None
    scores, overall = [value for value in folds if value is not None], metric.score(held_out)
    if len(scores) < 2 or np.isnan(overall) or len(held_out.rows) < _FEWEST_IN_FOLD * len(folds):
        return None
    least, most = min(scores), max(scores)
    span = "{} ranges from {} to {} across the folds".format(metric.label, *apart([least, most]))
    wide = most - least > 0.1 if metric.higher_is_better else most > 1.5 * least
    if not (wide and _beyond_chance(held_out, metric.influence(held_out, overall))):
        reason = "which chance explains in folds this small" if wide else "which is steady"
        return Finding("unstable", "passed", f"The {span}, {reason}.")
    dependence = outcome.layout.dependence
    if dependence.times is not None:
        cause, columns = "Some periods are much harder than others; test again as new rows arrive", [dependence.time]
    elif dependence.group is not None:
        cause, columns = (
            f"It depends on which {dependence.group!r} is scored; more of them would help",
            [dependence.group],
        )
    else:
        repeat = ", or average over more folds with --repeats 3" if outcome.layout.repeats == 1 else ""
        cause, columns = f"Look for outlying rows{repeat}", []
    return Finding("unstable", "warning", f"The score is unstable: {span}. {cause}.", tuple(filter(None, columns)))


def _beyond_chance(held_out: HeldOut, influence: Array) -> bool:
    """Cochran's Q: whether the folds differ by more than samples of their size would."""
    if not influence.any():
        return False
    influence = influence / np.abs(influence).max()
    weights = np.bincount(held_out.fold, row_weights(held_out.target) ** 2)
    scored, sums = weights > 0, np.bincount(held_out.fold, influence)
    spread = (sums[scored] ** 2 / weights[scored]).sum() * weights.sum() / (influence @ influence)
    freedom = scored.sum() - 1
    return bool(spread > freedom + 4 * sqrt(2 * freedom))


def _grid_edge(on_edge: list[str]) -> Finding:
    if not on_edge:
        return Finding("grid_edge", "passed", "No score was still clearly improving at an edge of the grid.")
    message = f"The best value of {some(on_edge)} is on the edge of those tried, so a better one may lie beyond. "
    return Finding("grid_edge", "info", message + f"Try further values with --grid {on_edge[0]}=A,B,C.")
