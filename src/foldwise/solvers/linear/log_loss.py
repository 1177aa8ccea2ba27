"""The log loss of many linear models at once, with its gradient.

A model has one row of coefficients for two classes, and otherwise one for each class.
"""

import math

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine
from foldwise.solvers.linear.design import DesignMatrix

_LOG_2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12))
_ATANH_SERIES = tuple(2 / power for power in range(1, 24, 2))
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


@kernel(fastmath=True, error_model="numpy")
def mean_penalised_loss(
    blocks: Array,
    y: Array,
    weights: Array,
    dense: Array,
    usual: Array,
    ends: Array,
    cells: Array,
    offsets: Array,
    points: Array,
    penalties: Array,
    which: Array,
) -> tuple[Array, Array]:
    """The objective and its gradient at each of `points`, a flattened model with the L2 penalty `penalties[which]`.

    The arguments before `points` are the fields of a `PackedRows`.
    """
    width, total = len(usual), weights.sum()
    flat = points.reshape(points.size // width, width)
    lines, outputs = len(flat), len(flat) // len(points)
    # The last dense column holds ones, and stands for the usual values of the sparse ones and for the intercept.
    own, own_slope = np.empty((lines, len(dense) + 1)), np.zeros((lines, len(dense) + 1))
    for line in range(lines):
        own[line, -1] = 0.0
        for j in range(width):
            own[line, -1] += flat[line, j] * usual[j]
        for j in range(len(dense)):
            own[line, j] = flat[line, dense[j]]
    loss, slope, part = np.zeros(len(points)), np.zeros((lines, width)), np.empty(own.shape)
    scores = np.empty((lines, blocks.shape[2]))
    for block in range(len(blocks)):
        np.dot(own, blocks[block], scores)
        for k in range(ends[block], ends[block + 1]):
            row, column, offset = cells[k, 0], cells[k, 1], offsets[k]
            for line in range(lines):
                scores[line, row] += flat[line, column] * offset
        if outputs == 1:
            _two_classes(scores, y[block], weights[block], loss)
        else:
            _many_classes(scores, y[block], weights[block], loss)
        for k in range(ends[block], ends[block + 1]):
            row, column, offset = cells[k, 0], cells[k, 1], offsets[k]
            for line in range(lines):
                slope[line, column] += scores[line, row] * offset
        np.dot(scores, blocks[block].T, part)
        for line in range(lines):
            for j in range(len(dense) + 1):
                own_slope[line, j] += part[line, j]
    for line in range(lines):
        penalty, squares = penalties[which[line // outputs]], 0.0
        for j in range(len(dense)):
            slope[line, dense[j]] = own_slope[line, j]
        for j in range(width):
            penalised = flat[line, j] if j < width - 1 else 0.0
            slope[line, j] = (slope[line, j] + own_slope[line, -1] * usual[j] + penalty * penalised) / total
            squares += penalised * penalised
        loss[line // outputs] += penalty * squares / 2
    for model in range(len(loss)):
        loss[model] /= total
    return loss, slope.reshape(points.shape)


@subroutine(fastmath={"contract"})
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """The sum of c[k] x**k over twelve terms, by Estrin's scheme, in which few steps wait for another."""
    square = x * x
    low, middle = c[0] + c[1] * x + (c[2] + c[3] * x) * square, c[4] + c[5] * x + (c[6] + c[7] * x) * square
    high = c[8] + c[9] * x + (c[10] + c[11] * x) * square
    return low + (middle + high * (square * square)) * (square * square)


# The library's exp and log are calls, which stop a loop from being vectorised. These are good to 14 digits.
@subroutine(fastmath=True, error_model="numpy", inline="always")
def _exp(value: float) -> float:
    value = max(value, _LEAST_EXPONENT)
    halvings = np.floor(value / _LOG_2 + 0.5)
    power = np.int64((np.int64(np.int32(halvings)) + 1023) << 52).view(np.float64)
    return _polynomial(_EXP_SERIES, value - halvings * _LOG_2) * float(power)


@subroutine(fastmath=True, error_model="numpy", inline="always")
def _log(value: float) -> float:
    bits = np.float64(value).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    return float(_polynomial(_ATANH_SERIES, ratio * ratio) * ratio + np.int32(doublings) * _LOG_2)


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
