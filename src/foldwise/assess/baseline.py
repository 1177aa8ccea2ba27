"""What can be had without a model, and whether the model does better."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.metrics.base import Measured, Metric
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.registry import RMSE
from foldwise.metrics.sampling import Sampling
from foldwise.results import BaselineScores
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
    metric: Metric = RMSE  # whose best constant is predicted otherwise

    @classmethod
    def constant(cls, target: Target, metric: Metric) -> "Baseline":
        name = "class shares" if target.classes else metric.typical
        return cls(name, metric.baseline_phrase(target), target, metric=metric)

    def phrase_for(self, metric: Metric) -> str:
        """The rule behind its score in this metric. Among classes, each metric has its own best way to guess."""
        return metric.baseline_phrase(self.target) if self.target.classes and self.naive is None else self.phrase

    def predict(self, like: HeldOut, train: Rows) -> HeldOut:
        """The rule's answers for the entries of `like`, with whatever it needs learned from `train`."""
        if self.target.classes:
            probabilities = self._shares(train, like.rows)
            codes = probabilities.argmax(axis=1) if self.naive is None else self.naive[like.rows].astype(np.intp)
            return replace(like, predicted=codes, probabilities=probabilities)
        if self.naive is not None:
            return replace(like, predicted=self.naive[like.rows])
        return replace(like, predicted=np.full(len(like.rows), self.metric.best_constant(self.target.take(train))))

    def predict_folds(self, like: HeldOut, layout: Layout) -> HeldOut:
        if layout.dependence.times is None and len(layout.outer) > 1:
            # Taking a fold away tilts the rest against it, which would make the rule too easy to beat.
            return self.predict(like, layout.development)
        folds = like.entries_by_fold()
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


@dataclass(frozen=True)
class BaselineComparison:
    """A model and a baseline on the same entries."""

    model: HeldOut
    baseline: Baseline
    answers: HeldOut
    sampling: Sampling

    def scores(self, tuned: Metric, metrics: Iterable[Metric] = ()) -> BaselineScores:
        """The baseline's scores in these metrics, and the model's lead in the one that it was `tuned` for."""
        measured = {metric: self._measure(metric) for metric in dict.fromkeys([*metrics, tuned])}
        ours, theirs = tuned.measure(self.model, self.sampling), measured[tuned]
        lead = tuned.advantage(ours, theirs, self.sampling, self.model.target) if ours and theirs else None
        return BaselineScores(
            scores={metric.name: found.value for metric, found in measured.items() if found},
            # A model that only repeats the baseline can lead it by rounding error.
            beaten=bool(lead and theirs and lead.low > 1e-9 * abs(theirs.value)),
            difference=lead,
        )

    def _measure(self, metric: Metric) -> Measured | None:
        if self.baseline.naive is None:
            return metric.measure_baseline(self.answers, self.model, self.sampling)
        return metric.measure(self.answers, self.sampling)


def best_baseline(
    target: Target, metric: Metric, held_out: HeldOut, layout: Layout, naive: dict[str, Array] | None
) -> Baseline:
    """For a forecast the best of its naive predictions; where one has none for a row, the first stands in."""
    if not naive:
        return Baseline.constant(target, metric)
    first = next(iter(naive.values()))
    rules = [
        Baseline(name, f"the {name}", target, np.where(np.isnan(values), first, values))
        for name, values in naive.items()
    ]
    utilities = [metric.sign * metric.score(rule.predict_folds(held_out, layout)) for rule in rules]
    return rules[int(np.nan_to_num(utilities, nan=-np.inf).argmax())]
