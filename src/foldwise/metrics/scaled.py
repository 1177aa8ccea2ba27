"""Errors of forecasts, each divided by its own series' naive error (Hyndman and Koehler, 2006)."""

from math import sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.losses import MeanLoss
from foldwise.target import Target


class ScaledError(MeanLoss):
    response = "quantities"

    def applies_to(self, target: Target) -> bool:
        return target.naive_errors is not None

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return high or unseen


class Mase(ScaledError):
    name, label = "mase", "MASE"
    meaning = "The average error, as a share of the naive forecast's on the past of the same series; 0 is perfect."
    typical, blend_loss = "median", "absolute"

    def losses(self, target: Target, outputs: Array) -> Array:
        assert target.naive_errors is not None
        return np.abs(outputs - target.values) / target.naive_errors[:, 0]


class Rmsse(ScaledError):
    name, label = "rmsse", "RMSSE"
    meaning = "The RMSE, as a share of the naive forecast's on the past of the same series; 0 is perfect."

    def losses(self, target: Target, outputs: Array) -> Array:
        assert target.naive_errors is not None
        return np.square((outputs - target.values) / target.naive_errors[:, 1])

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return np.sqrt(super().score_outputs(target, outputs))

    def influence(self, held_out: HeldOut, value: float) -> Array:
        return super().influence(held_out, value) / (2 * value or 1)

    def upper_loss(self, loss: float, high: float, unseen: float, target: Target) -> float:
        return high or sqrt(unseen)
