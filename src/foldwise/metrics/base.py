"""What a metric is: one object with its score, its uncertainty, its baseline and its wording."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.decisions import decide, row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.sampling import Sampling
from foldwise.results import Interval, Response
from foldwise.target import Target

_CELLS_AT_ONCE = 250_000  # keeps the working arrays in cache
_THRESHOLDS_TRIED = 40


@dataclass(frozen=True)
class Measured:
    """A score with its sampling error, in a form that can be subtracted from another's on the same entries."""

    value: float
    deviations: Array  # of bootstrap replicates from `value`; for an InfluenceMetric, each entry's influence
    support: float  # about how many equally weighted entries the score rests on


class Metric(ABC):
    """A subclass needs `name`, `response`, `higher_is_better` and `score_outputs`; its intervals are bootstrapped."""

    name: str  # its key in a result
    response: Response
    higher_is_better: bool

    meaning = ""  # one plain sentence
    claim = "its {label} to be {value} {interval}"  # completes "On new data, expect ..."
    as_percent = False  # whether the claim gives it as a percentage
    plain_baseline = ""  # the class shares' best guess in everyday words, where `baseline_phrase` is not
    typical = "mean"  # what `best_constant` is called
    # The loss that blends of quantities minimise; "own" is a MeanLoss's `losses`.
    blend_loss: Literal["squared", "absolute", "own"] = "squared"
    target_form: str | None = None  # the form in which candidates learn a quantity, if the metric has one of its own
    least_prediction = 0.0  # as a share of the mean, where a prediction of 0 can score infinitely badly
    needs = ""  # what `applies_to` asks of a quantity, in words
    balances_classes = False  # whether each of many classes counts equally, so that fits should be weighted so

    @abstractmethod
    def score_outputs(self, target: Target, outputs: Array) -> Array:
        """One score for each candidate, NaN where it is undefined.

        `outputs` is (candidates, rows) class codes or quantities, or (candidates, rows, classes) probabilities.
        """

    @property
    def label(self) -> str:
        """The name for the middle of a sentence."""
        return self.name.replace("_", " ")

    @property
    def perfect(self) -> float:
        """The score of flawless predictions."""
        return 1.0 if self.higher_is_better else 0.0

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def needs_threshold(self) -> bool:
        return self.response == "labels"

    def applies_to(self, target: Target) -> bool:
        return (self.response != "quantities") == bool(target.classes)

    def claim_for(self, n_classes: int) -> str | None:
        """The claim's template, which may also name {positive} and {negative}; None if accuracy must speak for it."""
        return self.claim

    def score_many(self, target: Target, values: Array, threshold: float | None = 0.5) -> Array:
        """The scores of (candidates, rows) quantities or (candidates, rows, classes) probabilities."""
        scores = np.full(len(values), np.nan)
        if values.size == 0:
            return scores
        step = max(1, _CELLS_AT_ONCE // values[0].size)
        with np.errstate(all="ignore"):
            for start in range(0, len(values), step):
                some = values[start : start + step]
                outputs = decide(some, target.positive, threshold) if self.needs_threshold else some
                found = self.score_outputs(target, outputs)
                sound = np.isfinite(some.reshape(len(some), -1)).all(axis=1) & np.isfinite(found)
                scores[start : start + step] = np.where(sound, found, np.nan)
        return scores

    def score(self, held_out: HeldOut) -> float:
        """The score of all entries together, NaN where it is undefined."""
        if not len(held_out.rows):
            return np.nan
        if not self.needs_threshold:
            return float(self.score_many(held_out.target, held_out.outputs[None])[0])
        with np.errstate(all="ignore"):
            return float(self.score_outputs(held_out.target, held_out.predicted[None])[0])

    def best_constant(self, target: Target) -> float:
        """The one quantity that scores best on these rows."""
        if self.typical == "median":
            return weighted_median(target.values, row_weights(target))
        return float(np.average(target.values, weights=row_weights(target) / row_weights(target).sum()))

    def best_factor(self, target: Target, predicted: Array) -> float:
        """What to multiply positive predictions by, so that they aim at the value that the metric rewards."""
        weights = row_weights(target)
        if self.typical == "median":
            return weighted_median(target.values / predicted, weights * predicted)
        return float(weights @ target.values / (weights @ predicted))

    def best_thresholds(self, target: Target, probabilities: Array) -> Array:
        """A threshold for each candidate's calibrated (rows, 2) probabilities. Here all share that of their mean."""
        mean = probabilities.mean(axis=0)
        quantiles = np.quantile(mean[:, target.positive], np.arange(1, _THRESHOLDS_TRIED) / _THRESHOLDS_TRIED)
        tried = np.append(0.5, quantiles[np.argsort(np.abs(quantiles - 0.5))])  # ties go to the nearest to a half
        scores = self.score_outputs(target, np.array([decide(mean, target.positive, each) for each in tried]))
        return np.full(len(probabilities), tried[np.nan_to_num(self.sign * scores, nan=-np.inf).argmax()])

    def measure(self, held_out: HeldOut, sampling: Sampling) -> Measured | None:
        """The score with its sampling error; None where it is undefined."""
        value = self.score(held_out)
        if np.isnan(value):
            return None
        replicates = np.array([[self.score(held_out.take(each)) for each in own] for own in sampling.resamples()])
        return Measured(value, np.where(np.isfinite(replicates), replicates - value, np.nan), len(held_out.rows))

    def margin(self, deviations: Array, sampling: Sampling) -> float:
        """Half the width of a 95% interval."""
        return sampling.bootstrap_margin(deviations)

    def interval(self, measured: Measured, sampling: Sampling, target: Target) -> Interval:
        value = measured.value
        # Where every resample scores alike, one row's worth of doubt remains.
        margin = self.margin(measured.deviations, sampling) or (abs(value) or 1) * sampling.reach / measured.support
        if self.higher_is_better:
            return ordered(value, value - margin, min(value + margin, self.perfect))
        return ordered(value, max(value - margin, self.perfect), value + margin)

    def advantage(self, first: Measured, second: Measured, sampling: Sampling, target: Target) -> Interval:
        """The paired difference of two scores of the same entries, positive when the first is better."""
        value = self.sign * (first.value - second.value)
        # One more disagreement than was seen, so that a handful of rows never proves a difference.
        one_more = sampling.reach / (first.support * sampling.distinct)
        margin = self.margin(first.deviations - second.deviations, sampling) or one_more * abs(value)
        return ordered(value, value - margin, value + margin)

    def baseline_phrase(self, target: Target) -> str:
        """What the rule that ignores the inputs does; it completes "The model beats ..."."""
        return "guessing from the class shares" if target.classes else f"always predicting the {self.typical}"

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        """The best score to be had without the inputs. `constant` predicts the typical value or the class shares."""
        if not self.needs_threshold:
            return self.measure(constant, sampling)
        # The commonest class alone may score 0, which a model of pure noise would beat. So each class is tried, and
        # the model's own answers in a random order.
        answers = [np.full(len(model.rows), code) for code in np.unique(model.target.values)]
        answers.append(np.random.default_rng(0).permutation(model.predicted))
        scores = np.nan_to_num(self.sign * self.score_outputs(model.target, np.array(answers)), nan=-np.inf)
        return self.measure(HeldOut(model.rows, model.fold, model.target, answers[scores.argmax()]), sampling)

    def __repr__(self) -> str:
        return f"<metric {self.name}>"


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[min(np.searchsorted(totals, totals[-1] / 2), len(order) - 1)]])


def ordered(value: float, low: float, high: float) -> Interval:
    return Interval(float(value), float(min(low, value)), float(max(high, value)))
