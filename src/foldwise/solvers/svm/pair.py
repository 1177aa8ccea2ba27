"""The fit in progress, of one pair of classes: selecting a working set, and copying it to a dense block."""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import ZERO, helper
from foldwise.solvers.svm.kernel import BATCH, KernelCache, add_rows
from foldwise.solvers.svm.simd import (
    SIMD_WIDTH,
    aligned,
    bits_above,
    if_above,
    larger,
    largest,
    load,
    lowest_bit,
    repeat,
    store,
    total,
)
from foldwise.solvers.svm.smo import Block, slopes

_NO_GAIN = -1e30  # the gain of a coefficient that cannot move that way; minus infinity marks a row that is taken


class Pair(NamedTuple):
    y: Array
    beta: Array
    start: Array  # what `beta` was when this C began
    residual: Array
    lower: Array
    upper: Array
    rise: Array
    fall: Array
    gains: Array  # float32: of raising each coefficient, then of lowering each
    free: Array  # the rows whose coefficients are neither zero nor at a bound
    starts: Array  # of a batch of rows in the cache
    factors: Array


def make_pair(n: int) -> Pair:
    scratch = aligned((2 * n,), np.float32), np.zeros(n, np.intp), np.zeros(BATCH, np.intp), np.zeros(BATCH)
    return Pair._make((*aligned((8, n), np.float64), *scratch))


@helper
def optimality_gap(pair: Pair, n: int) -> tuple[float, float, int, int]:
    """Return the gap, its middle, and the numbers of free and of bounded coefficients. Also fills in `pair.free`."""
    top = bottom = repeat(-np.inf)
    free, nonzero = ZERO, repeat(0.0)
    for t in range(0, n, SIMD_WIDTH):
        r, rise, fall, beta = load(pair.residual, t), load(pair.rise, t), load(pair.fall, t), load(pair.beta, t)
        top, bottom, size = larger(rise + r, top), larger(fall - r, bottom), larger(beta, beta * -1.0)
        nonzero = nonzero + if_above(size, 0.0, 1.0, 0.0)
        bits = bits_above(size, 0.0) & bits_above(rise + fall, -np.inf)
        while bits:
            pair.free[free] = t + lowest_bit(bits)
            free, bits = free + 1, bits & (bits - 1)
    high, low = largest(top), -largest(bottom)
    # Where a class has no weight nothing can move, and the other class wins.
    middle = (high + low) / 2 if high - low > -np.inf else 1.0 if high > -np.inf else -1.0
    return high - low, middle, free, np.intp(total(nonzero)) - free


@helper
def fill_gains(pair: Pair, n: int, middle: float) -> None:
    for t in range(0, n, SIMD_WIDTH):
        r = load(pair.residual, t) - middle
        store(pair.gains, t, larger(load(pair.rise, t) + r, _NO_GAIN))
        store(pair.gains, n + t, larger(load(pair.fall, t) - r, _NO_GAIN))


@helper
def select_working_set(gains: Array, n: int, gap: float, rows: Array, taken: int, size: int) -> None:
    """Fill rows[taken:size]: half with about the best gains from rising, the rest from falling."""
    for side in range(2):
        end, offset = taken + (size - taken) // (2 - side), side * n
        near, far = gap / 64, gap * 4096  # distances below the best gain, with the wanted number between them
        for _ in range(7):
            between, count = np.sqrt(near * far), repeat(np.float32(0))
            for t in range(0, n, SIMD_WIDTH):
                count = count + if_above(load(gains, offset + t), gap / 2 - between, 1.0, 0.0)
            near, far = (near, between) if total(count) > end - taken else (between, far)
        for sweep in range(3):
            level = gap / 2 - (near if sweep == 0 else far if sweep == 1 else np.inf)
            for t in range(0, n if taken < end else 0, SIMD_WIDTH):
                bits = bits_above(load(gains, offset + t), level)
                while bits and taken < end:
                    row = rows[taken] = t + lowest_bit(bits)
                    gains[row] = gains[n + row] = -np.inf
                    taken, bits = taken + 1, bits & (bits - 1)


@helper
def copy_to_block(
    pair: Pair, cache: KernelCache, n: int, middle: float, block: Block, size: int, k: int, width: int
) -> None:
    """Copy the block's row k, with the first `width` of its kernel values."""
    row = block.rows[k]
    start = cache.slot_of[row] * n
    for t in range(0, width - 3, 4):
        for offset in range(4):
            block.matrix[k * size + t + offset] = cache.values[start + block.rows[t + offset]]
    for t in range(width & -4, width):
        block.matrix[k * size + t] = cache.values[start + block.rows[t]]
    block.diagonal[k] = cache.values[start + row]
    block.residual[k] = block.exact[k] = pair.residual[row] - middle
    block.rise[k], block.fall[k] = pair.rise[row], pair.fall[row]
    block.beta[k], block.lower[k], block.upper[k] = pair.beta[row], pair.lower[row], pair.upper[row]


@helper
def copy_all_to_block(pair: Pair, cache: KernelCache, n: int, middle: float, block: Block) -> None:
    """Copy every row in order, for SMO. The cache then holds them all, and serves as the block's matrix."""
    for k in range(n):
        block.rows[k], block.diagonal[k] = k, cache.values[k * n + k]
    for t in range(0, n, SIMD_WIDTH):
        store(block.residual, t, load(pair.residual, t) - middle)
        store(block.rise, t, load(pair.rise, t))
        store(block.fall, t, load(pair.fall, t))
        store(block.beta, t, load(pair.beta, t))
        store(block.lower, t, load(pair.lower, t))
        store(block.upper, t, load(pair.upper, t))


@helper
def update_from_block(
    pair: Pair, cache: KernelCache, n: int, epsilon: float, block: Block, first: int, last: int
) -> None:
    """Accept the block's coefficients first..last, at most a batch, and bring all residuals up to date."""
    count = ZERO
    for k in range(first, last):
        row, beta, lower, upper = block.rows[k], block.beta[k], block.lower[k], block.upper[k]
        if beta != pair.beta[row]:
            beta = upper if beta > upper * (1 - 1e-12) else lower if beta < lower * (1 - 1e-12) else beta
            pair.starts[count], pair.factors[count] = cache.slot_of[row] * n, pair.beta[row] - beta
            pair.beta[row] = beta
            pair.rise[row], pair.fall[row] = slopes(beta, lower, upper, epsilon)
            count += 1
    add_rows(pair.residual, ZERO, n, cache.values, pair.starts, pair.factors, count)
