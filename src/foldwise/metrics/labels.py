"""Metrics of predicted labels. Each is a function of the counts by class, so its influence is a gradient."""

from abc import abstractmethod
from dataclasses import replace
from math import hypot

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.base import Measured
from foldwise.metrics.decisions import ClassCounts, row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import BoundedMetric, class_sizes, fixed_level, macro_support, mean_influence
from foldwise.metrics.sampling import Sampling
from foldwise.target import Target


class LabelMetric(BoundedMetric):
    response = "labels"

    @abstractmethod
    def of_counts(self, counts: ClassCounts, positive: int | None) -> Array:
        """One score for each candidate."""

    @abstractmethod
    def gradient(self, counts: ClassCounts, positive: int | None) -> ClassCounts:
        """The derivatives of the score by each of the counts."""

    def threshold_utility(self, counts: ClassCounts) -> Array:
        """What the threshold maximises, where the second of two classes is positive."""
        return self.of_counts(counts, 1)

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return self.of_counts(ClassCounts.of(target, outputs), target.positive)

    def influence(self, held_out: HeldOut, value: float) -> Array:
        target, predicted = held_out.target, held_out.predicted
        slope = self.gradient(ClassCounts.of(target, predicted[None]), target.positive)
        of_right = (target.values == predicted) * slope.right[0, predicted]
        return row_weights(target) * (of_right + slope.predicted[0, predicted] + slope.actual[0, target.values])

    def best_thresholds(self, target: Target, probabilities: Array) -> Array:
        """Each candidate's own best; of equally good ones, the nearest to 0.5."""
        return np.array([self._best_threshold(target, each[:, target.positive]) for each in probabilities])

    def _best_threshold(self, target: Target, chances: Array) -> float:
        if (found := candidate_thresholds(target, chances)) is None:
            return 0.5
        thresholds, utility = found[0], self.threshold_utility(found[1])
        best = thresholds[utility >= utility.max() - 1e-12]
        return float(best[np.abs(best - 0.5).argmin()])


def candidate_thresholds(target: Target, chances: Array) -> tuple[Array, ClassCounts] | None:
    """A rising threshold for each way to cut the rows by their `chances`, and its counts; None with one class."""
    weights, positive = row_weights(target), target.values == target.positive
    levels, level = np.unique(chances.astype(float), return_inverse=True)
    # Entry i flags the rows from levels[i] up; the last entry flags none.
    hits, alarms = (
        np.append(np.cumsum(np.bincount(level, weights * side)[::-1])[::-1], 0) for side in (positive, ~positive)
    )
    if not (hits[0] > 0 and alarms[0] > 0 and np.isfinite(levels).all()):
        return None
    below, above = np.append(0, levels), np.append(levels, 1)
    thresholds = np.where((below < 0.5) & (above >= 0.5), 0.5, (below + above) / 2)
    # No threshold lies between two levels that are all but equal, or above a probability of 1.
    possible = (thresholds > below) | (np.arange(len(thresholds)) == 0)
    return thresholds[possible], ClassCounts.of_flagged(hits[possible], alarms[possible])


class Accuracy(LabelMetric):
    name = "accuracy"
    meaning = "The share of rows that get the right label."
    claim = "the right answer {value} of the time {interval}"
    plain_baseline = "always giving the commonest answer"
    as_percent = True

    def of_counts(self, counts: ClassCounts, positive: int | None) -> Array:
        return counts.right.sum(axis=1) / counts.total[:, 0]

    def gradient(self, counts: ClassCounts, positive: int | None) -> ClassCounts:
        each = np.ones(counts.actual.shape) / counts.total
        return ClassCounts(each, 0 * each, -self.of_counts(counts, positive)[:, None] * each)

    def baseline_phrase(self, target: Target) -> str:
        return "always predicting the commonest class"

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        commonest = np.bincount(model.target.values, model.target.weights).argmax()
        return self.measure(replace(constant, predicted=np.full(len(model.rows), commonest)), sampling)


class ClassRatio(LabelMetric):
    """right / (share x predicted + (1 - share) x actual), of the positive class or as a mean over classes."""

    predicted_share: float
    plain_baseline = ""
    two_class_claim = ""

    def denominator(self, counts: ClassCounts) -> Array:
        return self.predicted_share * counts.predicted + (1 - self.predicted_share) * counts.actual

    def by_class(self, counts: ClassCounts) -> Array:
        """The ratio of each class; 0 where it is undefined."""
        return _ratio(counts.right, self.denominator(counts))

    def averaged(self, counts: ClassCounts, positive: int | None) -> Array:
        """Which classes the metric is the mean of."""
        if positive is not None:
            return (np.arange(counts.actual.shape[1]) == positive) & (self.denominator(counts) > 0)
        return (counts.actual + counts.predicted if self.predicted_share else counts.actual) > 0

    def of_counts(self, counts: ClassCounts, positive: int | None) -> Array:
        averaged = self.averaged(counts, positive)
        return (self.by_class(counts) * averaged).sum(axis=1) / averaged.sum(axis=1)

    def gradient(self, counts: ClassCounts, positive: int | None) -> ClassCounts:
        averaged = self.averaged(counts, positive)
        gain = _ratio(averaged, self.denominator(counts) * averaged.sum())
        cost = gain * self.by_class(counts)
        return ClassCounts(gain, -self.predicted_share * cost, (self.predicted_share - 1) * cost)

    def support(self, held_out: HeldOut) -> float:
        target = held_out.target
        sizes = class_sizes(target, held_out.predicted if self.predicted_share == 1 else target.values)
        return macro_support(sizes) if target.positive is None else max(float(sizes[target.positive]), 1.0)

    def claim_for(self, n_classes: int) -> str | None:
        return self.two_class_claim if n_classes == 2 and self.two_class_claim else self.claim

    def baseline_phrase(self, target: Target) -> str:
        if target.positive is None:
            return super().baseline_phrase(target)
        return f"always predicting {target.classes[target.positive]!r}"

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        """The commonest class alone has an F1 of 0, which a model of pure noise would beat."""
        if (positive := model.target.positive) is not None:
            return self.measure(replace(constant, predicted=np.full(len(model.rows), positive)), sampling)
        return self._chance(model)

    def _chance(self, model: HeldOut) -> Measured:
        classes = self.averaged(ClassCounts.of(model.target, model.predicted[None]), None).sum()
        return fixed_level(1 / max(classes, 1), model)


class BalancedAccuracy(ClassRatio):
    name = "balanced_accuracy"
    meaning = "The share that get the right label, with every class counting equally."
    claim = "the right answer {value} of the time, averaged over the classes {interval}"
    plain_baseline = "blind guessing"
    predicted_share, as_percent, balances_classes = 0.0, True, True

    def averaged(self, counts: ClassCounts, positive: int | None) -> Array:
        return (counts.actual > 0) & ((counts.actual > 0).sum(axis=1, keepdims=True) > 1)

    def support(self, held_out: HeldOut) -> float:
        return macro_support(class_sizes(held_out.target, held_out.target.values))

    def baseline_phrase(self, target: Target) -> str:
        return LabelMetric.baseline_phrase(self, target)

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        return self._chance(model)


class F1(ClassRatio):
    name, label = "f1", "F1"
    meaning = "Precision and recall in one figure; 1 is perfect."
    predicted_share, balances_classes = 0.5, True

    def support(self, held_out: HeldOut) -> float:
        # A mistake of either kind lowers it by half of what a missed row takes from recall.
        return super().support(held_out) * (1 if held_out.target.positive is None else 2)


class _OneSided(LabelMetric):
    """A rate that flagging every row, or almost none, makes perfect. Its threshold maximises an F score instead."""

    as_percent = True
    tuned_class, tuned_precision_weight = 1, 0.2  # 0.2 gives F2, and 0.8 gives F0.5

    def threshold_utility(self, counts: ClassCounts) -> Array:
        weight = self.tuned_precision_weight
        return (counts.right / (weight * counts.predicted + (1 - weight) * counts.actual))[:, self.tuned_class]

    def score_margin(self, measured: Measured, sampling: Sampling, target: Target) -> float:
        """These swing with where a model draws its line, and the final model draws its own."""
        between = 0.0 if target.positive is None else sampling.margin_between_models(measured.deviations)
        return hypot(sampling.margin(measured.deviations), between)


class Precision(_OneSided, ClassRatio):
    name = "precision"
    meaning = "Of the rows given a label, the share that really have it."
    two_class_claim = "{value} of its {positive} answers to be right {interval}"
    predicted_share, tuned_precision_weight = 1.0, 0.8


class Recall(_OneSided, ClassRatio):
    name = "recall"
    meaning = "Of the rows that really have a label, the share that are given it."
    two_class_claim = "the model to catch {value} of the {positive} cases {interval}"
    predicted_share, balances_classes = 0.0, True

    def baseline_phrase(self, target: Target) -> str:
        return super().baseline_phrase(target) if target.positive is None else "flagging as many rows at random"

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        if model.target.positive is None:
            return self._chance(model)
        return _share_of(model.predicted == model.target.positive, model)


class Specificity(Recall):
    """The recall of "not this class"."""

    name = "specificity"
    meaning = "Of the rows that do not have a label, the share that are not given it."
    two_class_claim = "the model to clear {value} of the {negative} cases {interval}"
    tuned_class, balances_classes = 0, False

    def denominator(self, counts: ClassCounts) -> Array:
        return counts.total - counts.actual

    def by_class(self, counts: ClassCounts) -> Array:
        others = self.denominator(counts)
        return _ratio(others - counts.predicted + counts.right, others)

    def averaged(self, counts: ClassCounts, positive: int | None) -> Array:
        present = counts.actual + counts.predicted > 0
        wanted = present if positive is None else np.arange(present.shape[1]) == positive
        return wanted & (self.denominator(counts) > 0)

    def gradient(self, counts: ClassCounts, positive: int | None) -> ClassCounts:
        averaged = self.averaged(counts, positive)
        gain = _ratio(averaged, self.denominator(counts) * averaged.sum())
        by_others = gain * (1 - self.by_class(counts))  # a row of one class adds to the others of every other class
        return ClassCounts(gain, -gain, by_others.sum() - by_others)

    def support(self, held_out: HeldOut) -> float:
        target = held_out.target
        sizes = class_sizes(target, target.values)
        return max(float(sizes.sum() - (0 if target.positive is None else sizes[target.positive])), 1.0)

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        if model.target.positive is None:
            return fixed_level(1 - self._chance(model).value, model)
        return _share_of(model.predicted != model.target.positive, model)


class MatthewsCorrelation(LabelMetric):
    """For any number of classes (Gorodkin, 2004). It is 0 where one class is always predicted."""

    name, label = "mcc", "Matthews correlation"
    meaning = "The correlation of the predicted labels with the actual ones: 0 is guessing and 1 is perfect."
    worst = -1.0

    def of_counts(self, counts: ClassCounts, positive: int | None) -> Array:
        covariance, of_predicted, of_actual = self._moments(counts)
        return np.where(of_actual > 0, _ratio(covariance, np.sqrt(of_predicted * of_actual)), np.nan)[:, 0]

    def gradient(self, counts: ClassCounts, positive: int | None) -> ClassCounts:
        _, of_predicted, of_actual = self._moments(counts)
        value, total = self.of_counts(counts, positive)[:, None], counts.total
        predicted, actual = counts.predicted / total, counts.actual / total
        scale = _ratio(np.ones(actual.shape), np.sqrt(of_predicted * of_actual))
        by_total = scale * counts.right.sum() / total - value * (_ratio(1.0, of_predicted) + _ratio(1.0, of_actual))
        by_predicted = value * _ratio(predicted, of_predicted) - scale * actual
        by_actual = value * _ratio(actual, of_actual) - scale * predicted + by_total
        return ClassCounts(scale / total, by_predicted / total, by_actual / total)

    def support(self, held_out: HeldOut) -> float:
        return macro_support(class_sizes(held_out.target, held_out.target.values))

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        return fixed_level(0.0, model)

    @staticmethod
    def _moments(counts: ClassCounts) -> tuple[Array, Array, Array]:
        """The covariance of predicted and actual labels, and the variance of each."""

        def beyond_chance(agreement: Array | float, first: Array, second: Array) -> Array:
            chance = (first / first.sum(axis=1, keepdims=True) * second / second.sum(axis=1, keepdims=True)).sum(axis=1)
            return np.where(np.abs(agreement - chance) < 1e-14, 0, agreement - chance)[:, None]

        predicted, actual = counts.predicted, counts.actual
        covariance = beyond_chance(counts.right.sum(axis=1) / counts.total[:, 0], predicted, actual)
        return covariance, beyond_chance(1.0, predicted, predicted), beyond_chance(1.0, actual, actual)


def _ratio(part: Array | float, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros(np.broadcast(part, whole).shape), where=whole > 0)


def _share_of(chosen: Array, model: HeldOut) -> Measured:
    weights = row_weights(model.target)
    return Measured(float(np.average(chosen, weights=weights)), mean_influence(chosen, weights), len(chosen))
