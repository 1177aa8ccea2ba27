"""Checks of how the model scored."""

from math import sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.baseline import BaselineComparison
from foldwise.assess.wording import figure
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import InfluenceMetric
from foldwise.metrics.registry import RMSE, ROC_AUC
from foldwise.search.outcome import SearchOutcome

_FEWEST_IN_FOLD = 5


def check_model(outcome: SearchOutcome, comparison: BaselineComparison, folds: list[float | None]) -> list[Finding]:
    """A check that cannot be made, such as the stability of a single split, is left out."""
    findings = [_overfit(outcome, comparison), _unstable(outcome, folds), _grid_edge(outcome.on_edge)]
    return [finding for finding in findings if finding is not None]


def _skill(model: HeldOut, answers: HeldOut) -> float:
    """0 for no better than the baseline, 1 for flawless."""
    if model.target.classes:
        return 2 * ROC_AUC.score(model) - 1
    naive = RMSE.score(answers)
    return 1 - min(RMSE.score(model) / naive, 10) ** 2 if naive > 0 else np.nan


def _overfit(outcome: SearchOutcome, comparison: BaselineComparison) -> Finding | None:
    training = outcome.training
    learned = _skill(training, comparison.baseline.predict(training, outcome.layout.development))
    kept = _skill(comparison.model, comparison.answers)
    if np.isnan(learned - kept):
        return None
    metric = ROC_AUC if training.target.classes else RMSE
    scores = f"{metric.label} is {figure(metric.score(training))} on the training rows and "
    scores += f"{figure(metric.score(comparison.model))} on held-out rows"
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
    span = f"{metric.label} ranges from {figure(least)} to {figure(most)} across the folds"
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
        cause, columns = "Look for outlying rows, or average over more folds with --repeats 3", []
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
        return Finding("grid_edge", "passed", "No chosen value lies on an edge of the grid that could be widened.")
    message = f"The best value of {some(on_edge)} is on the edge of those tried, so a better one may lie beyond. "
    return Finding("grid_edge", "info", message + f"Try further values with --grid {on_edge[0]}=A,B,C.")
