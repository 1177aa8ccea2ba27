"""Metrics built on the mean of a loss for each row: of probabilities, and of quantities."""

from abc import abstractmethod
from math import exp, log, sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.base import Measured, ordered
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import InfluenceMetric, mean_influence
from foldwise.metrics.sampling import Sampling
from foldwise.results import Interval
from foldwise.target import Target

_SMALLEST_PROBABILITY = 1e-15
_WIDEST_LOG_MARGIN = 5.0


class MeanLoss(InfluenceMetric):
    """Its interval is taken on the log scale of the distance from a perfect score."""

    higher_is_better = False

    @abstractmethod
    def losses(self, target: Target, outputs: Array) -> Array:
        """Each row's loss, for one candidate or many."""

    @abstractmethod
    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        """The upper bound `high`, raised to allow for a share `unseen` of mistakes that the sample missed."""

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        # Summed row by row, not by BLAS, so that a candidate's score does not depend on its neighbours.
        weights = row_weights(target)
        return (self.losses(target, outputs) * weights).sum(axis=1) / weights.sum()

    def influence(self, held_out: HeldOut, value: float) -> Array:
        return mean_influence(self.losses(held_out.target, held_out.outputs), row_weights(held_out.target))

    def interval(self, measured: Measured, sampling: Sampling, target: Target) -> Interval:
        loss, rows = self.sign * (self.perfect - measured.value), measured.support * sampling.distinct
        margin = sampling.margin(measured.deviations) or loss * sampling.reach / rows  # one row shows no scatter
        low, high = _on_log_scale(loss, margin, _skew(-self.sign * measured.deviations))
        unseen = sampling.reach**2 / (sampling.effective_size(measured.support) + sampling.reach**2)
        ends = (self.perfect - self.sign * end for end in (low, self.upper_loss(loss, high, unseen, target)))
        return ordered(measured.value, *sorted(ends))


class ProbabilityLoss(MeanLoss):
    """A few confident mistakes decide these, and a sample without any shows no sign of them."""

    response = "probabilities"

    def claim_for(self, n_classes: int) -> str | None:
        return None


class LogLoss(ProbabilityLoss):
    name = "log_loss"
    meaning = "The penalty for wrong probabilities, heaviest when they are confident; 0 is perfect."

    def losses(self, target: Target, outputs: Array) -> Array:
        return -np.log(np.clip(_of_actual(target, outputs), _SMALLEST_PROBABILITY, 1))

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return max(high, loss + unseen * log(target.n_classes))


class Brier(ProbabilityLoss):
    name, label = "brier", "Brier score"
    meaning = "The squared error of the probabilities; 0 is perfect."

    def losses(self, target: Target, outputs: Array) -> Array:
        of_actual = _of_actual(target, outputs)
        if target.n_classes == 2:
            return np.square(1 - of_actual)
        return np.maximum(np.square(outputs, dtype=float).sum(axis=-1) - 2 * of_actual + 1, 0)

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        worst = 1 if target.n_classes == 2 else 2
        return min(max(high, loss + unseen * worst / 2), worst)


class Mae(MeanLoss):
    name, label = "mae", "MAE"
    meaning = "The average error in the target's units."
    claim = "an average error of {value} {interval}"
    response, typical, blend_loss = "quantities", "median", "absolute"

    def losses(self, target: Target, outputs: Array) -> Array:
        return np.abs(_errors(target, outputs))

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return super().score_outputs(target, outputs) * unit_of(target)

    def influence(self, held_out: HeldOut, value: float) -> Array:
        return super().influence(held_out, value) * unit_of(held_out.target)

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return high or _deviation(target) * unseen


class SquaredError(MeanLoss):
    response = "quantities"

    def losses(self, target: Target, outputs: Array) -> Array:
        return np.square(_errors(target, outputs))


class Rmse(SquaredError):
    name, label = "rmse", "RMSE"
    meaning = "The root of the mean squared error, in the target's units. Large misses count most."
    claim = "a root-mean-square error of {value} {interval}"

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return np.sqrt(super().score_outputs(target, outputs)) * unit_of(target)

    def influence(self, held_out: HeldOut, value: float) -> Array:
        of_squares, unit = super().influence(held_out, value), unit_of(held_out.target)
        return of_squares / (2 * value / unit) * unit if value > 0 else of_squares

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return high or _deviation(target) * sqrt(unseen)


class R2(SquaredError):
    name, label = "r2", "R²"
    meaning = "The share of the target's variation that is explained; 1 is perfect."
    higher_is_better = True

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        weights = row_weights(target)
        return 1 - super().score_outputs(target, outputs) / (
            (_squares_about_mean(target) * weights).sum() / weights.sum()
        )

    def influence(self, held_out: HeldOut, value: float) -> Array:
        target, weights = held_out.target, row_weights(held_out.target)
        spread = _squares_about_mean(target)
        return weights * ((1 - value) * spread - self.losses(target, held_out.outputs)) / (weights @ spread)

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return high or unseen


def unit_of(target: Target) -> float:
    """A power of two near the target's size. Errors are measured in it, so that their squares cannot overflow."""
    return float(np.ldexp(0.5, np.frexp(np.abs(target.values).max())[1]))


def _errors(target: Target, outputs: Array) -> Array:
    return (outputs - target.values) / unit_of(target)


def _of_actual(target: Target, probabilities: Array) -> Array:
    return np.ascontiguousarray(probabilities[..., np.arange(len(target.values)), target.values], dtype=float)


def _squares_about_mean(target: Target) -> Array:
    """The squared errors of predicting the mean, in `unit_of(target)`: exactly 0 for a constant target."""
    shifted, weights = (target.values - target.values[0]) / unit_of(target), row_weights(target)
    return np.square(shifted - (shifted * weights).sum() / weights.sum())


def _deviation(target: Target) -> float:
    return sqrt(_squares_about_mean(target).mean()) * unit_of(target)


def _skew(influence: Array) -> float:
    """The skewness of the score itself: near 0 for many like rows, and 1 when one row decides it."""
    if not influence.any():
        return 0.0
    scaled = influence / np.abs(influence).max()
    squares = scaled * scaled
    return float(squares @ scaled / squares.sum() ** 1.5)


def _on_log_scale(loss: float, margin: float, skew: float) -> tuple[float, float]:
    """An interval on the log scale, stretched upward: most samples hold too few of the largest errors."""
    if loss <= 0:
        return 0.0, 0.0
    factor = exp(min(margin / loss, _WIDEST_LOG_MARGIN))
    return loss / factor, loss + loss * (factor - 1) * (1 + max(skew, 0))
