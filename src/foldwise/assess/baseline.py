"""What can be had without a model, and whether the model does better."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.intervals import advantage
from foldwise.metrics.decisions import Tally, row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import Measured, mean_influence, measure
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.scores import METRICS, applicable, entries_by_fold, score
from foldwise.splits.layout import Layout
from foldwise.target import Target

_PRIOR_ROWS = 0.5  # of each class, so that a class which training lacks has a finite log loss


@dataclass(frozen=True)
class Baseline:
    """A rule that ignores the inputs: a typical value, the class shares, or a forecast's naive prediction."""

    name: str
    phrase: str  # completes "The model beats ..."
    target: Target
    naive: Array | None = None  # a forecast's prediction for every row of the table

    @classmethod
    def constant(cls, target: Target, metric: str) -> "Baseline":
        if not target.classes:
            name = "median" if metric == "mae" else "mean"
            return cls(name, f"always predicting the {name}", target)
        phrases = {"accuracy": "always predicting the commonest class"}
        if target.positive is not None:
            phrases |= dict.fromkeys(("precision", "f1"), f"always predicting {target.classes[target.positive]!r}")
            phrases["recall"] = "flagging as many rows at random"
        return cls("class shares", phrases.get(metric, "guessing from the class shares"), target)

    def predict(self, like: HeldOut, train: Rows) -> HeldOut:
        """The rule's answers for the entries of `like`, with whatever it needs learned from `train`."""
        if self.target.classes:
            probabilities = self._shares(train, like.rows)
            codes = probabilities.argmax(axis=1) if self.naive is None else self.naive[like.rows].astype(np.intp)
            return replace(like, predicted=codes, probabilities=probabilities)
        if self.naive is not None:
            return replace(like, predicted=self.naive[like.rows])
        known = self.target.take(train)
        if self.name == "median":
            typical = np.quantile(known.values, 0.5, weights=row_weights(known), method="inverted_cdf")
        else:
            typical = np.average(known.values, weights=known.weights)
        return replace(like, predicted=np.full(len(like.rows), typical))

    def predict_folds(self, like: HeldOut, layout: Layout) -> HeldOut:
        if layout.dependence.times is None and len(layout.outer) > 1:
            # Taking a fold away tilts the rest against it, which would make the rule too easy to beat.
            return self.predict(like, layout.development)
        folds = entries_by_fold(like)
        parts = [self.predict(like.take(entries), layout.outer[like.fold[entries[0]]].train) for entries in folds]
        back = np.argsort(np.concatenate(folds))
        shares = [part.probabilities for part in parts if part.probabilities is not None]
        return replace(
            like,
            predicted=np.concatenate([part.predicted for part in parts])[back],
            probabilities=np.concatenate(shares)[back] if shares else None,
        )

    def _shares(self, train: Rows, rows: Rows) -> Array:
        """Class shares; for a forecast, among the training rows that had the same naive label."""
        known, n_classes = self.target.take(train), self.target.n_classes
        given = np.zeros(len(self.target.values), np.intp) if self.naive is None else self.naive.astype(np.intp)
        weights = row_weights(known)
        counts = np.bincount(given[train] * n_classes + known.values, weights / weights.mean(), n_classes**2)
        counts = np.maximum(counts.reshape(n_classes, n_classes), _PRIOR_ROWS)
        return (counts / counts.sum(axis=1, keepdims=True))[given[rows]]

    def measure(self, metric: str, answers: HeldOut, model: HeldOut) -> Measured | None:
        """The score of the rule's `answers`; for class shares, the best that a blind guess gets on this metric.

        The commonest class alone has an F1 of 0, which a model of pure noise would beat.
        """
        judges, positive = METRICS[metric].judges, self.target.positive
        if self.naive is not None or metric == "accuracy" or judges in ("probabilities", "quantities"):
            return measure(metric, answers)
        entries, weights = len(model.rows), row_weights(model.target)
        if metric == "average_precision":
            return measure(metric, replace(answers, probabilities=np.zeros((entries, self.target.n_classes))))
        if metric == "roc_auc":
            return Measured(0.5, np.zeros(entries), entries)
        if positive is None or metric == "balanced_accuracy":
            counted = Tally.of(model.target, model.predicted[None]).counted(metric, None).sum()
            return Measured(1 / max(counted, 1), np.zeros(entries), entries)
        if metric == "recall":  # of flagging as many rows as the model does, at random
            flagged = model.predicted == positive
            return Measured(float(np.average(flagged, weights=weights)), mean_influence(flagged, weights), entries)
        return measure(metric, replace(answers, predicted=np.full(entries, positive)))


@dataclass(frozen=True)
class BaselineComparison:
    """A model and a baseline on the same entries."""

    model: HeldOut
    baseline: Baseline
    answers: HeldOut
    sampling: Sampling

    def scores(self) -> dict[str, float]:
        measured = {
            name: self.baseline.measure(name, self.answers, self.model) for name in applicable(self.model.target)
        }
        return {name: found.value for name, found in measured.items() if found}

    def judge(self, metric: str) -> dict[str, Any]:
        ours, theirs = measure(metric, self.model), self.baseline.measure(metric, self.answers, self.model)
        lead = advantage(metric, ours, theirs, self.sampling, self.model.target) if ours and theirs else None
        # A model that only repeats the baseline can lead it by rounding error.
        beaten = bool(lead and theirs and lead["low"] > 1e-9 * abs(theirs.value))
        return {"beaten": beaten, "difference": lead}


def best_baseline(
    target: Target, metric: str, held_out: HeldOut, layout: Layout, naive: dict[str, Array] | None
) -> Baseline:
    """For a forecast the best of its naive predictions; where one has none for a row, the first stands in."""
    if not naive:
        return Baseline.constant(target, metric)
    first = next(iter(naive.values()))
    rules = [
        Baseline(name, f"the {name}", target, np.where(np.isnan(values), first, values))
        for name, values in naive.items()
    ]
    merits = [METRICS[metric].sign * score(metric, rule.predict_folds(held_out, layout)) for rule in rules]
    return rules[int(np.nan_to_num(merits, nan=-np.inf).argmax())]
