"""Whether a retrained model is clearly worse than the one that serves."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.assess.intervals import difference
from foldwise.ensemble.refit import refitted
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.scores import METRICS, score
from foldwise.search.nested import predictions_on
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.tables.texts import fold
from foldwise.training.fitting import Trained

_FEWEST_ROWS = 10
_ALLOWANCE = 0.02  # of the old model's error: the new one is judged by a stand-in trained on fewer rows


def judged(
    model: Model | SubsetModels, before: dict[str, LabelledPredictions], trained: dict[str, Trained], force: bool
) -> dict[str, Any]:
    """Whether to promote, and why. Subsets vote by their rows. `before` holds the old predictions for new rows."""
    parts: dict[str, dict[str, Any]] = {
        value: {"old_on_new_rows": _scores(before.get(value)), "comparison": _compare(old, before.get(value), new)}
        for value, old in models_of(model).items()
        if (new := trained.get(value))
    }
    rows = {value: len(trained[value].task.table) for value in parts}

    def mostly(flag: str) -> bool:
        return 2 * sum(rows[value] for value, part in parts.items() if part["comparison"][flag]) > sum(rows.values())

    if mostly("worse"):
        reason = "The new model is clearly worse than the old one on rows that neither was fitted on."
    elif mostly("lost_skill"):
        reason = (
            "Unlike the old model, the new one does not beat its baseline. Check the new labels or, if things have "
            "really changed, keep only the latest rows with --window."
        )
    elif any(part["comparison"]["rows"] for part in parts.values()):
        reason = "The new model is not clearly worse than the old one."
    else:
        reason = "The two models could not be compared on enough new rows."
    return {
        "promoted": force or not (mostly("worse") or mostly("lost_skill")),
        "reason": reason,
        "new_rows": sum(len(each.table) for each in before.values()),
        **parts.get("", {"subsets": parts}),
    }


def _scores(found: LabelledPredictions | None) -> dict[str, Any] | None:
    return None if found is None else found.scores()


def _compare(old: Model, on_new_rows: LabelledPredictions | None, new: Trained) -> dict[str, Any]:
    """Both models' scores on the same rows, which neither was fitted on, and whether the new one is clearly worse."""
    comparison: dict[str, Any] = {"rows": 0, "old": None, "new": None, "difference": None}
    pair = _paired(on_new_rows, old.classes, new) if on_new_rows is not None else None
    metric, worse = new.task.metric, False
    if pair is not None and np.isfinite(before := score(metric, pair[0])):
        gap = difference(pair[1], pair[0], new.task.layout.dependence, metric)
        error = abs(1 - before) if METRICS[metric].higher_is_better else before
        worse = gap is not None and gap["high"] < 0 and gap["value"] < -_ALLOWANCE * error
        comparison = {"rows": len(pair[0].rows), "old": before, "new": score(metric, pair[1]), "difference": gap}
    behind = _clearly_behind(old.result, new.run.result)
    if old.result["reproduce"]["fingerprint"] == new.run.result["reproduce"]["fingerprint"] and pair is None:
        worse = behind and old.result["split"] == new.run.result["split"]  # only the settings changed
    # Spoilt labels make both models look equally bad on the new rows; it shows as a table with nothing to learn.
    lost_skill = behind and old.result["baseline"]["beaten"] and not new.run.result["baseline"]["beaten"]
    return comparison | {"worse": bool(worse), "lost_skill": bool(lost_skill)}


def _clearly_behind(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the whole of the new estimate's interval is worse than the old one's."""
    metric = new["metric"]
    before, after = old["estimate"].get(metric), new["estimate"].get(metric)
    if not before or not after:
        return False
    return bool(after["high"] < before["low"] if METRICS[metric].higher_is_better else after["low"] > before["high"])


def _paired(old: LabelledPredictions, old_classes: tuple[Any, ...], new: Trained) -> tuple[HeldOut, HeldOut] | None:
    task = new.task
    challenger = new.searched.outcome.held_out
    times = task.layout.dependence.times
    if times is not None:
        # Forward folds stop long before the newest rows, which would favour the old model. So the new one is
        # refitted up to the middle of the new rows, and both are judged on the rest.
        fresh = np.flatnonzero(np.isin(task.table.row_numbers, old.table.row_numbers) & np.isfinite(times))
        cut = np.median(times[fresh]) if len(fresh) else np.inf
        past, later = np.flatnonzero(times < cut), fresh[times[fresh] >= cut]
        if min(len(past), len(later)) < _FEWEST_ROWS:
            return None
        ensemble = refitted(new.searched.ensemble, new.training_data, past)
        challenger = predictions_on(ensemble, new.training_data.features, task.target, later)
    numbers = task.table.row_numbers[challenger.rows]
    _, theirs, ours = np.intersect1d(old.table.row_numbers, numbers, return_indices=True)
    if len(ours) < _FEWEST_ROWS:
        return None
    challenger = challenger.take(ours)
    champion = _in_terms_of(challenger, old.held_out.take(theirs), old_classes)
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
