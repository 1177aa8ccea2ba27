"""Whether a retrained model is clearly worse than the one that serves."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.api.fitting import Trained
from foldwise.assess.intervals import difference
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.scores import METRICS, score
from foldwise.search.nested import predictions_on
from foldwise.search.refit import refitted
from foldwise.serve.model import Model
from foldwise.serve.scoring import Scored

_FEWEST_ROWS = 10
_ALLOWANCE = 0.02  # of the old model's error: the new one is judged by a stand-in trained on fewer rows


def compare(old: Model, on_new_rows: Scored | None, new: Trained) -> dict[str, Any]:
    """Both models' scores on the same rows, which neither was fitted on, and whether the new one is clearly worse."""
    comparison: dict[str, Any] = {"rows": 0, "old": None, "new": None, "difference": None}
    pair = _paired(on_new_rows, new) if on_new_rows is not None else None
    metric, worse = new.study.metric, False
    if pair is not None and np.isfinite(before := score(metric, pair[0])):
        gap = difference(pair[1], pair[0], new.study.layout.dependence, metric)
        error = abs(1 - before) if METRICS[metric].higher_is_better else before
        worse = gap is not None and gap["high"] < 0 and gap["value"] < -_ALLOWANCE * error
        comparison = {"rows": len(pair[0].rows), "old": before, "new": score(metric, pair[1]), "difference": gap}
    return comparison | {"worse": bool(worse), "lost_skill": _lost_skill(old.result, new.run.result)}


def _lost_skill(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Spoilt labels make both models look equally bad on the new rows; it shows as a table with nothing to learn."""
    metric = new["metric"]
    before, after = old["estimate"].get(metric), new["estimate"].get(metric)
    if not before or not after or not old["baseline"]["beaten"] or new["baseline"]["beaten"]:
        return False
    return bool(after["high"] < before["low"] if METRICS[metric].higher_is_better else after["low"] > before["high"])


def _paired(old: Scored, new: Trained) -> tuple[HeldOut, HeldOut] | None:
    study = new.study
    if old.held_out.target.classes != study.target.classes:
        return None
    challenger = new.searched.outcome.held_out
    times = study.layout.dependence.times
    if times is not None:
        # Forward folds stop long before the newest rows, which would favour the old model. So the new one is
        # refitted up to the middle of the new rows, and both are judged on the rest.
        fresh = np.flatnonzero(np.isin(study.table.row_numbers, old.table.row_numbers) & np.isfinite(times))
        cut = np.median(times[fresh]) if len(fresh) else np.inf
        past, later = np.flatnonzero(times < cut), fresh[times[fresh] >= cut]
        if min(len(past), len(later)) < _FEWEST_ROWS:
            return None
        ensemble = refitted(new.searched.ensemble, new.problem, past)
        challenger = predictions_on(ensemble, new.problem.features, study.target, later)
    numbers = study.table.row_numbers[challenger.rows]
    _, theirs, ours = np.intersect1d(old.table.row_numbers, numbers, return_indices=True)
    if len(ours) < _FEWEST_ROWS:
        return None
    challenger = challenger.take(ours)
    return replace(old.held_out.take(theirs), rows=challenger.rows, fold=challenger.fold), challenger
