"""Sequential minimal optimisation on a small dense block, with second-order pair selection (Fan, Chen and Lin, 2005).

Classification and regression are one problem, with one coefficient b for each row:

    minimise  b'Kb / 2 - y'b + epsilon |b|   subject to  sum(b) = 0,  lower <= b <= upper

With the residual r = y - Kb, raising a coefficient gains r + rise for each unit, and lowering it gains fall - r,
where `rise` and `fall` are +-epsilon, or minus infinity at a bound. The gap is the best gain of raising one and
lowering another; as in LIBSVM, the problem is solved when that is below the tolerance.
"""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import ZERO, helper
from foldwise.solvers.svm.simd import (
    SIMD_WIDTH,
    aligned,
    larger,
    largest,
    load,
    position_in,
    repeat,
    rough_inverse_root,
    store,
    with_positions,
)

_FLAT = 1e-12  # the curvature assumed between identical rows


class Block(NamedTuple):
    """The part of a problem that is being worked on."""

    rows: Array
    matrix: Array  # in the kernel's precision, as are the next four
    diagonal: Array
    residual: Array
    rise: Array
    fall: Array
    exact: Array  # the residual in float64
    beta: Array
    lower: Array
    upper: Array


def make_block(side: int, dtype: type) -> Block:
    diagonal, residual, rise, fall = aligned((4, side), dtype)
    exact, beta, lower, upper = aligned((4, side), np.float64)
    matrix = aligned((side * side + SIMD_WIDTH,), dtype)
    return Block(np.zeros(side, np.intp), matrix, diagonal, residual, rise, fall, exact, beta, lower, upper)


@helper
def slopes(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """A coefficient's `rise` and `fall`."""
    rise = (epsilon if beta < 0 else -epsilon) if beta < upper else -np.inf
    fall = (epsilon if beta > 0 else -epsilon) if beta > lower else -np.inf
    return rise, fall


@helper
def descend(block: Block, matrix: Array, size: int, epsilon: float, tolerance: float, most: int) -> int:
    """Move pairs of coefficients until the gap is below `tolerance`, or `most` times. Return the number of moves."""
    residual, rise, fall, beta, diagonal = block.residual, block.rise, block.fall, block.beta, block.diagonal
    i = j = ZERO
    step, mask, none = 0.0, ZERO + SIMD_WIDTH - 1, repeat(np.float32(-np.inf))
    while mask < size - 1:
        mask += mask + 1
    for moves in range(most):
        best = none
        for t in range(0, size, SIMD_WIDTH):
            r = load(residual, t) - (load(matrix, i * size + t) - load(matrix, j * size + t)) * step
            store(residual, t, r)
            best = larger(with_positions(r + load(rise, t), t, mask), best)
        i = position_in(largest(best), mask)
        best, top, own = none, residual[i] + rise[i], diagonal[i]
        for t in range(0, size, SIMD_WIDTH):
            curvature = larger(load(diagonal, t) + own - load(matrix, i * size + t) * 2.0, _FLAT)
            gain = (load(fall, t) - load(residual, t) + top) * rough_inverse_root(curvature)
            best = larger(with_positions(gain, t, mask), best)
        j = position_in(largest(best), mask)
        slope = fall[j] - residual[j] + top
        if not slope >= tolerance:
            steepest = load(fall, 0) - load(residual, 0)
            for t in range(SIMD_WIDTH, size, SIMD_WIDTH):
                steepest = larger(load(fall, t) - load(residual, t), steepest)
            if not largest(steepest) + top >= tolerance:
                return moves

        # Each coefficient stops at zero, where its slope changes, or at its bound.
        ceiling = 0.0 if beta[i] < 0 else block.upper[i]
        floor = 0.0 if beta[j] > 0 else block.lower[j]
        bend = max(np.float64(own) + diagonal[j] - 2.0 * matrix[i * size + j], _FLAT)
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        step = min(slope / bend, room_i, room_j)
        if not step > 0:  # the gains were too small to tell apart
            return moves
        beta[i] = ceiling if step >= room_i * (1 - 1e-12) else beta[i] + step
        beta[j] = floor if step >= room_j * (1 - 1e-12) else beta[j] - step
        rise[i], fall[i] = slopes(beta[i], block.lower[i], block.upper[i], epsilon)
        rise[j], fall[j] = slopes(beta[j], block.lower[j], block.upper[j], epsilon)
    return most
