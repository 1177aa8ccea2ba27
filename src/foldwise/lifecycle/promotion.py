"""Whether a retrained model is clearly worse than the one that serves."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.ensemble.refit import refitted
from foldwise.metrics.base import Metric
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.intervals import difference
from foldwise.results import PairedScores, Promotion, RunResult, SubsetRetraining
from foldwise.search.nested import predictions_on
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, entry_keys
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.tables.texts import fold
from foldwise.training.fitting import Trained

_FEWEST_ROWS = 10
_ALLOWANCE = 0.02  # of the old model's error: the new one is judged by a stand-in trained on fewer rows


def decide_promotion(
    model: Model | SubsetModels, before: dict[str, LabelledPredictions], trained: dict[str, Trained], force: bool
) -> Promotion:
    """Whether to promote, and why. Subsets vote by their rows. `before` holds the old predictions for new rows."""
    parts = {
        value: SubsetRetraining(
            before[value].scores(new.task.metric) if value in before else None, _compare(old, before.get(value), new)
        )
        for value, old in models_of(model).items()
        if (new := trained.get(value))
    }
    rows = {value: len(trained[value].task.table) for value in parts}

    def mostly(holds: Callable[[PairedScores], bool]) -> bool:
        return 2 * sum(rows[value] for value, part in parts.items() if holds(part.comparison)) > sum(rows.values())

    worse, lost_skill = mostly(lambda pair: pair.worse), mostly(lambda pair: pair.lost_skill)
    if worse:
        reason = "The new model is clearly worse than the old one on rows that neither was fitted on."
    elif lost_skill:
        reason = (
            "Unlike the old model, the new one does not beat its baseline. Check the new labels or, if things have "
            "really changed, keep only the latest rows with --window."
        )
    elif any(part.comparison.rows for part in parts.values()):
        reason = "The new model is not clearly worse than the old one."
    else:
        reason = "The two models could not be compared on enough new rows."
    decision = Promotion(force or not (worse or lost_skill), reason, sum(each.rows for each in before.values()))
    return replace(decision, **vars(parts[""])) if "" in parts else replace(decision, subsets=parts)


def _compare(old: Model, on_new_rows: LabelledPredictions | None, new: Trained) -> PairedScores:
    """Both models' scores on the same rows, which neither was fitted on, and whether the new one is clearly worse."""
    metric, was, now = new.task.metric, old.result, new.model.result
    pair = _paired(on_new_rows, old, new) if on_new_rows is not None else None
    behind = _clearly_behind(was, now, metric)
    # Spoilt labels make both models look equally bad on the new rows; it shows as a table with nothing to learn.
    lost_skill = behind and was.baseline.beaten and not now.baseline.beaten
    if pair is None or not np.isfinite(before := metric.score(pair[0])):
        only_settings_changed = was.reproduce.fingerprint == now.reproduce.fingerprint and was.split == now.split
        return PairedScores(0, None, None, None, pair is None and only_settings_changed and behind, lost_skill)
    gap = difference(pair[1], pair[0], new.task.layout.dependence, metric)
    worse = gap is not None and gap.high < 0 and gap.value < -_ALLOWANCE * abs(metric.perfect - before)
    return PairedScores(len(pair[0].rows), before, metric.score(pair[1]), gap, bool(worse), lost_skill)


def _clearly_behind(old: RunResult, new: RunResult, metric: Metric) -> bool:
    """Whether the whole of the new estimate's interval is worse than the old one's."""
    before, after = old.estimate.get(metric.name), new.estimate.get(metric.name)
    if not before or not after:
        return False
    return after.high < before.low if metric.higher_is_better else after.low > before.high


def _paired(old: LabelledPredictions, model: Model, new: Trained) -> tuple[HeldOut, HeldOut] | None:
    task = new.task
    old_keys, keys = entry_keys(model, old.table), entry_keys(new.model, task.table)
    challenger = new.searched.outcome.held_out
    times = task.layout.dependence.times
    if times is not None:
        # Forward folds stop long before the newest rows, which would favour the old model. So the new one is
        # refitted up to the middle of the new rows, and both are judged on the rest.
        fresh = np.flatnonzero(np.isin(keys, old_keys) & np.isfinite(times))
        cut = np.median(times[fresh]) if len(fresh) else np.inf
        past, later = np.flatnonzero(times < cut), fresh[times[fresh] >= cut]
        if min(len(past), len(later)) < _FEWEST_ROWS:
            return None
        ensemble = refitted(new.searched.ensemble, new.training_data, past)
        challenger = predictions_on(ensemble, new.training_data.features, task.target, later)
    _, theirs, ours = np.intersect1d(old_keys, keys[challenger.rows], return_indices=True)
    if len(ours) < _FEWEST_ROWS:
        return None
    challenger = challenger.take(ours)
    champion = _in_terms_of(challenger, old.held_out.take(theirs), model.classes)
    return None if champion is None else (champion, challenger)


def _in_terms_of(challenger: HeldOut, old: HeldOut, old_classes: tuple[Any, ...]) -> HeldOut | None:
    """The old predictions beside the new target, whose classes may be more, or be spelt otherwise."""
    classes = challenger.target.classes
    if bool(classes) != bool(old_classes):
        return None
    if old.probabilities is None:
        return replace(challenger, predicted=old.predicted)
    names = [fold(str(label)) for label in classes]
    if not {fold(str(label)) for label in old_classes} <= set(names):
        return None
    places = np.array(
        [classes.index(label) if label in classes else names.index(fold(str(label))) for label in old_classes]
    )
    probabilities = np.zeros((len(old.rows), len(classes)))
    probabilities[:, places] = old.probabilities[:, : len(old_classes)]
    return replace(challenger, predicted=places[old.predicted], probabilities=probabilities)
