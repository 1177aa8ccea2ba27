"""The log loss of many linear models at once, with its gradient.

A model has one row of coefficients for two classes, and otherwise one for each class.
"""

import math

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel
from foldwise.solvers.linear.design import DesignMatrix

_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_LEAST_EXPONENT = -300.0  # keeps products clear of subnormal numbers, which are slow


def loss_and_slope(design: DesignMatrix, y: Array, models: Array) -> tuple[Array, Array]:
    """The summed loss and its gradient for each of `models` (models, outputs, columns + 1)."""
    count, outputs, width = models.shape
    flat = models.reshape(-1, width)
    loss, slope = np.zeros(count), np.zeros(flat.shape)
    for rows, block in design.blocks():
        scores = flat @ block.T
        (_two_classes if outputs == 1 else _many_classes)(scores, y[rows], design.weights[rows], loss)
        slope += scores @ block
    return loss, slope.reshape(models.shape)


# The library's exp and log are calls, which stop a loop from being vectorised. These are as accurate.
@kernel(fastmath=True, error_model="numpy", inline="always")
def _exp(value: float) -> float:
    value = max(value, _LEAST_EXPONENT)
    halvings = np.floor(value / _LOG_2 + 0.5)
    rest, total = value - halvings * _LOG_2, 0.0
    for term in _EXP_SERIES:
        total = total * rest + term
    return total * np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64)


@kernel(fastmath=True, error_model="numpy", inline="always")
def _log(value: float) -> float:
    bits = np.float64(value).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)
    ratio, total = (rest - 1) / (rest + 1), 0.0
    for term in _ATANH_SERIES:
        total = total * (ratio * ratio) + term
    return float(total * ratio + np.int32(doublings) * _LOG_2)


@kernel(fastmath=True, error_model="numpy")
def _two_classes(scores: Array, y: Array, weights: Array, loss: Array) -> None:
    """Add to `loss`, and replace the scores with the loss's derivatives by them."""
    for model in range(len(loss)):
        own, total = scores[model], 0.0
        for row in range(len(y)):
            sign = -1.0 if y[row] else 1.0
            wrongness = sign * own[row]
            odds = _exp(-abs(wrongness))
            total += weights[row] * (_log(1 + odds) + max(wrongness, 0.0))
            own[row] = sign * weights[row] * (1.0 if wrongness > 0 else odds) / (1 + odds)
        loss[model] += total


@kernel(fastmath=True, error_model="numpy")
def _many_classes(scores: Array, y: Array, weights: Array, loss: Array) -> None:
    rows, classes = len(y), len(scores) // len(loss)
    highest, sums = np.empty(rows), np.empty(rows)
    for model in range(len(loss)):
        first, total = model * classes, 0.0
        for row in range(rows):
            highest[row], sums[row] = scores[first, row], 0.0
        for code in range(1, classes):
            own = scores[first + code]
            for row in range(rows):
                highest[row] = max(highest[row], own[row])
        for code in range(classes):
            own = scores[first + code]
            for row in range(rows):
                below = own[row] - highest[row]
                total -= weights[row] * below * (y[row] == code)
                odds = _exp(below)
                own[row] = odds
                sums[row] += odds
        for row in range(rows):
            total += weights[row] * _log(sums[row])
            sums[row] = 1 / sums[row]
        for code in range(classes):
            own = scores[first + code]
            for row in range(rows):
                own[row] = weights[row] * (own[row] * sums[row] - (y[row] == code))
        loss[model] += total
