"""Metrics whose variance follows from each entry's influence, with no resampling. See docs/validation.md."""

from abc import abstractmethod
from math import hypot, sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.base import Measured, Metric, ordered
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.sampling import Sampling
from foldwise.results import Interval
from foldwise.target import Target


class InfluenceMetric(Metric):
    @abstractmethod
    def influence(self, held_out: HeldOut, value: float) -> Array:
        """The derivative of the score `value` by the logarithm of each entry's weight. These add up to 0."""

    def support(self, held_out: HeldOut) -> float:
        """About how many equally weighted entries the score rests on."""
        weights = row_weights(held_out.target)
        weights = weights / weights.max()
        return float(weights.sum() ** 2 / (weights @ weights))

    def measure(self, held_out: HeldOut, sampling: Sampling) -> Measured | None:
        value = self.score(held_out)
        return None if np.isnan(value) else Measured(value, self.influence(held_out, value), self.support(held_out))

    def margin(self, deviations: Array, sampling: Sampling) -> float:
        return sampling.margin(deviations)

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        return self.measure(constant, sampling)


class BoundedMetric(InfluenceMetric):
    """A score from `worst` to 1, with Wilson's interval."""

    higher_is_better = True
    worst = 0.0
    plain_baseline = "blind guessing"

    def score_margin(self, measured: Measured, sampling: Sampling, target: Target) -> float:
        return sampling.margin(measured.deviations)

    def interval(self, measured: Measured, sampling: Sampling, target: Target) -> Interval:
        span = 1 - self.worst
        share, margin = (measured.value - self.worst) / span, self.score_margin(measured, sampling, target) / span
        rows, units = measured.support * sampling.distinct, sampling.effective_size(measured.support)
        low, high = _wilson(share, margin, rows, units, sampling.reach)
        return ordered(measured.value, self.worst + span * low, self.worst + span * high)

    def advantage(self, first: Measured, second: Measured, sampling: Sampling, target: Target) -> Interval:
        value, span = first.value - second.value, 1 - self.worst
        if not second.deviations.any() and self.worst < second.value < 1:
            # Against a fixed level such as an AUC of 0.5, the score's own interval decides.
            own = self.interval(first, sampling, target)
            return ordered(value, own.low - second.value, own.high - second.value)
        one_more = sampling.reach / (first.support * sampling.distinct)
        margin = hypot(sampling.margin(first.deviations - second.deviations), one_more)
        return ordered(value, max(value - margin, -span), min(value + margin, span))


def mean_influence(amounts: Array, weights: Array) -> Array:
    return weights * (amounts - np.average(amounts, weights=weights)) / weights.sum()


def fixed_level(value: float, held_out: HeldOut) -> Measured:
    """A score that is known exactly, as the AUC of guessing is."""
    return Measured(value, np.zeros(len(held_out.rows)), len(held_out.rows))


def class_sizes(target: Target, codes: Array) -> Array:
    """For each class, the number of equally weighted entries that those with its code are worth."""
    weights = row_weights(target) / row_weights(target).max()
    totals, squares = (np.bincount(codes, amounts, target.n_classes) for amounts in (weights, weights**2))
    return np.divide(totals**2, squares, out=np.zeros(len(totals)), where=squares > 0)


def macro_support(sizes: Array) -> float:
    """The support of a mean over classes of these sizes."""
    return float((sizes > 0).sum() ** 2 / (1 / sizes[sizes > 0]).sum())


def _wilson(value: float, margin: float, rows: float, units: float, reach: float) -> tuple[float, float]:
    """Wilson's interval, for the number of coin flips that would be as uncertain as this score."""
    value = min(max(value, 0), 1)
    flips = (value * (1 - value) + 1 / rows) / ((margin / reach) ** 2 + 1 / (rows * units))
    pull = reach**2 / min(flips, rows)
    centre, half = value + pull / 2, sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max((centre - half) / (1 + pull), 0), min((centre + half) / (1 + pull), 1)
