"""The metrics, and scoring a whole grid of candidates in one pass. An undefined score is NaN."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError, unknown
from foldwise.metrics.decisions import Tally, row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.ranking import Ranking
from foldwise.target import Target

_SMALLEST_PROBABILITY = 1e-15
_CELLS_AT_ONCE = 250_000  # keeps the working arrays in cache


@dataclass(frozen=True)
class Metric:
    label: str  # for the middle of a sentence
    judges: Literal["labels", "ranking", "probabilities", "quantities"]
    higher_is_better: bool

    @property
    def needs_threshold(self) -> bool:
        return self.judges == "labels"

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


METRICS = {
    "accuracy": Metric("accuracy", "labels", True),
    "balanced_accuracy": Metric("balanced accuracy", "labels", True),
    "precision": Metric("precision", "labels", True),
    "recall": Metric("recall", "labels", True),
    "f1": Metric("F1", "labels", True),
    "roc_auc": Metric("ROC AUC", "ranking", True),
    "average_precision": Metric("average precision", "ranking", True),
    "log_loss": Metric("log loss", "probabilities", False),
    "brier": Metric("Brier score", "probabilities", False),
    "rmse": Metric("RMSE", "quantities", False),
    "mae": Metric("MAE", "quantities", False),
    "r2": Metric("R²", "quantities", True),
}


def applicable(target: Target) -> list[str]:
    return [name for name, metric in METRICS.items() if (metric.judges != "quantities") == bool(target.classes)]


def choose_metric(name: str | None, target: Target) -> str:
    if name is None:
        return {0: "rmse", 2: "roc_auc"}.get(target.n_classes, "log_loss")
    chosen = str(name).lower().replace("-", "_")
    if chosen not in METRICS:
        raise unknown("metric", name, applicable(target))
    if chosen not in applicable(target):
        raise InputError(
            f"The metric {name!r} does not apply to {target.task}, which is the task for {target.name!r}. "
            f"Choose from {', '.join(applicable(target))}, or change the task with --task."
        )
    return chosen


def decide(probabilities: Array, positive: int | None, threshold: float | None = 0.5) -> Array:
    """Class codes: the positive class from `threshold` up, or with more than two classes the likeliest."""
    if positive is None or probabilities.shape[-1] != 2:
        return probabilities.argmax(axis=-1)
    return np.where(probabilities[..., positive] >= (0.5 if threshold is None else threshold), positive, 1 - positive)


def score_many(metric: str, target: Target, values: Array, threshold: float | None = 0.5) -> Array:
    """Score (candidates, rows) quantities or (candidates, rows, classes) probabilities for the rows of `target`."""
    scores = np.full(len(values), np.nan)
    if values.size == 0:
        return scores
    step = max(1, _CELLS_AT_ONCE // values[0].size)
    with np.errstate(all="ignore"):
        for start in range(0, len(values), step):
            some = values[start : start + step]
            found = _score_some(metric, target, some, threshold)
            sound = np.isfinite(some.reshape(len(some), -1)).all(axis=1) & np.isfinite(found)
            scores[start : start + step] = np.where(sound, found, np.nan)
    return scores


def _score_some(metric: str, target: Target, values: Array, threshold: float | None) -> Array:
    judges, weights = METRICS[metric].judges, row_weights(target)
    if judges == "labels":
        return Tally.of(target, decide(values, target.positive, threshold)).score(metric, target.positive)
    if judges == "ranking":
        codes = ranked_classes(target)
        rankings = (Ranking.of(values[..., code], target.values == code, weights) for code in codes)
        return sum((getattr(ranking, metric)() for ranking in rankings), np.zeros(len(values))) / len(codes)
    # Summed row by row, not by BLAS, so that a candidate's score does not depend on its neighbours.
    mean = (losses(metric, target, values) * weights).sum(axis=1) / weights.sum()
    if metric == "r2":
        return 1 - mean / ((spread_losses(target) * weights).sum() / weights.sum())
    if judges == "quantities":
        return (np.sqrt(mean) if metric == "rmse" else mean) * unit_of(target)
    return mean


def ranked_classes(target: Target) -> list[int]:
    """The classes that a ranking metric sets against the rest; none if only one class occurs."""
    present = np.flatnonzero(np.bincount(target.values, target.weights))
    if len(present) < 2:
        return []
    return present.tolist() if target.positive is None else [target.positive]


def unit_of(target: Target) -> float:
    """A power of two near the target's size. Errors are measured in it, so that their squares cannot overflow."""
    return float(np.ldexp(0.5, np.frexp(np.abs(target.values).max())[1]))


def losses(metric: str, target: Target, values: Array) -> Array:
    """Each row's loss, for the metrics that are built on a mean of them. Errors are in `unit_of(target)`."""
    if METRICS[metric].judges == "quantities":
        errors = (values - target.values) / unit_of(target)
        return np.abs(errors) if metric == "mae" else np.square(errors)
    of_actual = np.ascontiguousarray(values[..., np.arange(len(target.values)), target.values], dtype=float)
    if metric == "log_loss":
        return -np.log(np.clip(of_actual, _SMALLEST_PROBABILITY, 1))
    if target.n_classes == 2:
        return np.square(1 - of_actual)
    return np.maximum(np.square(values, dtype=float).sum(axis=-1) - 2 * of_actual + 1, 0)


def spread_losses(target: Target) -> Array:
    """The squared errors of predicting the mean: exactly 0 for a constant target."""
    shifted = (target.values - target.values[0]) / unit_of(target)
    weights = row_weights(target)
    return np.square(shifted - (shifted * weights).sum() / weights.sum())


def outputs(held_out: HeldOut) -> Array:
    return held_out.predicted if held_out.probabilities is None else held_out.probabilities


def entries_by_fold(held_out: HeldOut) -> list[Rows]:
    order = np.argsort(held_out.fold, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(held_out.fold[order])) + 1)


def comparable_entries(held_out: HeldOut, code: int) -> list[Rows]:
    """The sets of entries within which ROC AUC compares a class with the rest.

    Each fold has its own model, so only one fold's scores are on one scale. Folds are pooled only when most rows
    would have nothing to be compared with, as in leave-one-out.
    """
    weights, positive = row_weights(held_out.target), held_out.target.values == code
    hits, misses = np.bincount(held_out.fold, weights * positive), np.bincount(held_out.fold, weights * ~positive)
    mixed = (hits > 0) & (misses > 0)
    if hits[mixed].sum() < hits.sum() / 2 or misses[mixed].sum() < misses.sum() / 2:
        return [np.arange(len(weights))]
    return [np.flatnonzero(held_out.fold == fold) for fold in np.flatnonzero(mixed)]


def score(metric: str, held_out: HeldOut) -> float:
    """The score of all entries together; ROC AUC is the mean over folds, weighted by their size."""
    target = held_out.target
    if len(target.values) == 0:
        return np.nan
    if metric == "roc_auc":
        by_class = [_mean_auc(held_out, code) for code in ranked_classes(target)]
        return float(np.mean(by_class)) if by_class and np.isfinite(outputs(held_out)).all() else np.nan
    if METRICS[metric].needs_threshold:
        with np.errstate(all="ignore"):
            return float(Tally.of(target, held_out.predicted[None]).score(metric, target.positive)[0])
    return float(score_many(metric, target, outputs(held_out)[None])[0])


def _mean_auc(held_out: HeldOut, code: int) -> float:
    weights, positive, scores = row_weights(held_out.target), held_out.target.values == code, outputs(held_out)[:, code]
    parts = comparable_entries(held_out, code)
    areas = [Ranking.of(scores[None, part], positive[part], weights[part]).roc_auc()[0] for part in parts]
    return float(np.average(areas, weights=[weights[part].sum() for part in parts]))
