"""Losses that judge an error by the size of the quantity, for prices, counts and other values that are not negative."""

from math import sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.base import weighted_median
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.losses import MeanLoss
from foldwise.target import Target


class RelativeLoss(MeanLoss):
    response, blend_loss = "quantities", "own"
    needs = "values of 0 or more"

    def applies_to(self, target: Target) -> bool:
        return not target.classes and bool((target.values >= 0).all())

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        """Where no error was seen, that share of the rows may be predicted no better than by a constant."""
        constant = np.full((1, len(target.values)), self.best_constant(target))
        return high or float(np.nan_to_num(self.score_many(target, constant)[0])) * unseen


class Mape(RelativeLoss):
    name, label = "mape", "MAPE"
    meaning = "The average error as a share of the actual value; 0.1 is 10%."
    claim, as_percent = "an average error of {value} {interval} of the actual value", True
    typical, target_form, needs = "weighted median", "log", "values above 0"

    def applies_to(self, target: Target) -> bool:
        # A quantity that passes through 0 has no finite expected error of this kind.
        return not target.classes and bool((target.values > 0).all())

    def losses(self, target: Target, outputs: Array) -> Array:
        return np.abs(outputs / target.values - 1)

    def best_constant(self, target: Target) -> float:
        return weighted_median(target.values, row_weights(target) / target.values)

    def best_factor(self, target: Target, predicted: Array) -> float:
        return weighted_median(target.values / predicted, row_weights(target) * predicted / target.values)


class Rmsle(RelativeLoss):
    name, label = "rmsle", "RMSLE"
    meaning = "The typical error of log(1 + value); for large values, 0.1 is about 10%."
    typical, target_form = "geometric mean", "log1p"

    def losses(self, target: Target, outputs: Array) -> Array:
        return np.square(np.log1p(outputs) - np.log1p(target.values))

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return np.sqrt(super().score_outputs(target, outputs))

    def influence(self, held_out: HeldOut, value: float) -> Array:
        return super().influence(held_out, value) / (2 * value or 1.0)

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return super().upper_loss(loss, high, sqrt(unseen), target)

    def best_constant(self, target: Target) -> float:
        return float(np.expm1(np.average(np.log1p(target.values), weights=target.weights)))

    def best_factor(self, target: Target, predicted: Array) -> float:
        return 1.0


class PoissonDeviance(RelativeLoss):
    name, label = "poisson_deviance", "Poisson deviance"
    meaning = "The error of expected counts, with a miss counting more where few were expected; 0 is perfect."
    target_form, least_prediction = "poisson", 0.01

    def losses(self, target: Target, outputs: Array) -> Array:
        actual = target.values
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.where(actual > 0, actual * np.log(actual / outputs), 0.0)
        return np.where(outputs < 0, np.nan, np.maximum(2 * (ratios - actual + outputs), 0))
