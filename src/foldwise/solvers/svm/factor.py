"""The free coefficients of an SVM, with a factorisation U'DU of their kernel matrix that gains and loses rows.

U is unit upper triangular, and its row j starts at (j + 1) * stride. Loops take whole tiles, so each row keeps zeros
to the left of its diagonal within that tile, and every line keeps zeros for a tile's length past the last column.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import helper
from foldwise.solvers.svm.simd import SIMD_WIDTH, aligned, if_above, load, positions, repeat, store, total

SLACK = 3 * SIMD_WIDTH  # room that the stride must leave past the last column
_STATE = np.dtype([("count", np.intp), ("stride", np.intp), ("ridge", np.float64)])
_LINES = 8


class FreeSet(NamedTuple):
    state: Any
    u: Array
    length: int  # from one of the next eight lines to the next
    pivots: Array  # D
    ones: Array  # (U'D)^-1 times a vector of ones
    slope: Array  # (U'D)^-1 times the objective's downward slope
    room_up: Array
    room_down: Array
    sign: Array  # the side of zero that the coefficient keeps to
    place: Array  # in the block
    row: Array  # in the problem
    column: Array  # scratch, as are the rest
    step: Array
    settled: Array
    starts: Array


def make_free_set(side: int) -> FreeSet:
    length = side + SLACK + SIMD_WIDTH
    state, u = np.zeros(1, _STATE)[0], aligned((length * length,), np.float64)
    return FreeSet._make((state, u, length, *aligned((_LINES + 3, length), np.float64), np.zeros(length, np.intp)))


@helper
def solve_transposed(u: Array, stride: int, count: int, x: Array) -> None:
    """Multiply x by the inverse of U'."""
    store(x, count, repeat(0.0))
    for tile in range(0, count, SIMD_WIDTH):
        end, part, indices = min(tile + SIMD_WIDTH, count), load(x, tile), positions(repeat(np.float64(tile)))
        for j in range(tile, end & -4, 4):  # four at a time, since each store keeps the next load waiting
            at, a = (j + 1) * stride, x[j]
            b = x[j + 1] - u[at + j + 1] * a
            c = x[j + 2] - u[at + j + 2] * a - u[at + stride + j + 2] * b
            d = x[j + 3] - u[at + j + 3] * a - u[at + stride + j + 3] * b - u[at + 2 * stride + j + 3] * c
            part = if_above(indices, j, part - load(u, at + tile) * a, part)
            part = if_above(indices, j + 1, part - load(u, at + stride + tile) * b, part)
            part = if_above(indices, j + 2, part - load(u, at + 2 * stride + tile) * c, part)
            part = if_above(indices, j + 3, part - load(u, at + 3 * stride + tile) * d, part)
            store(x, tile, part)
        for j in range(end & -4, end - 1):
            part = if_above(indices, j, part - load(u, (j + 1) * stride + tile) * x[j], part)
            store(x, tile, part)
        for j in range(tile, end if end < count else tile, 4):
            at, a, b, c, d = (j + 1) * stride, x[j], x[j + 1], x[j + 2], x[j + 3]
            for t in range(end, count, SIMD_WIDTH):
                rest = load(x, t) - load(u, at + t) * a - load(u, at + stride + t) * b
                store(x, t, rest - load(u, at + 2 * stride + t) * c - load(u, at + 3 * stride + t) * d)


@helper
def solve(u: Array, stride: int, count: int, x: Array) -> None:
    """Multiply x by the inverse of U."""
    store(x, count, repeat(0.0))
    for tile in range((count - 1) & -SIMD_WIDTH, -1, -SIMD_WIDTH):
        end = min(tile + SIMD_WIDTH, count)
        for j in range(tile, end if end < count else tile, 4):
            at = (j + 1) * stride
            a = b = c = d = repeat(0.0)
            for t in range(end, count, SIMD_WIDTH):
                known = load(x, t)
                a, b = a + load(u, at + t) * known, b + load(u, at + stride + t) * known
                c, d = c + load(u, at + 2 * stride + t) * known, d + load(u, at + 3 * stride + t) * known
            x[j] -= total(a)
            x[j + 1] -= total(b)
            x[j + 2] -= total(c)
            x[j + 3] -= total(d)
        for j in range(end - 2, tile - 1, -1):
            rest = x[j]
            for t in range(end - 1, j, -1):
                rest -= u[(j + 1) * stride + t] * x[t]
            x[j] = rest


@helper
def append(free: FreeSet) -> None:
    """Make `column` the last column of U, and start an empty place at the end of each line."""
    count, stride, zero = free.state.count, free.state.stride, repeat(0.0)
    store(free.u, (count + 1) * stride + (count & -SIMD_WIDTH), zero)
    free.column[count] = 1.0
    for j in range(count + 1):
        store(free.u, (j + 1) * stride + count, if_above(positions(zero), 0.0, 0.0, free.column[j]))
    for line in range(_LINES):
        store(free.pivots, line * free.length + count, zero)
    free.state.count += 1


@helper
def delete(free: FreeSet, gone: int) -> None:
    """Take out a row and column by a rank-one update of what follows (Gill, Golub, Murray and Saunders, 1974)."""
    u, v, count, stride = free.u, free.column, free.state.count, free.state.stride
    for t in range(gone & -SIMD_WIDTH, count, SIMD_WIDTH):
        store(v, t, load(u, (gone + 1) * stride + t))
    v[gone] = 0.0
    weight, ones, slope = free.pivots[gone], free.ones[gone], free.slope[gone]
    for j in range(gone + 1, count):
        p, pivot = v[j], free.pivots[j]
        free.pivots[j] = grown = pivot + weight * p * p
        share, weight = p * (weight / grown), pivot * (weight / grown)
        ones, slope = ones - p * free.ones[j], slope - p * free.slope[j]
        free.ones[j] += share * ones
        free.slope[j] += share * slope
        for t in range(j & -SIMD_WIDTH, count, SIMD_WIDTH):
            row = load(u, (j + 1) * stride + t)
            rest = load(v, t) - row * p
            store(v, t, rest)
            store(u, j * stride + t - 1, row + rest * share)
        store(u, j * stride + count - 1, repeat(0.0))
    for j in range(-_LINES, gone):  # close the gap in the lines, and in the rows above it
        array, start = (free.pivots, (j + _LINES) * free.length) if j < 0 else (u, (j + 1) * stride)
        for t in range(start + gone, start + count - 1, SIMD_WIDTH):
            store(array, t, load(array, t + 1))
        store(array, start + count - 1, repeat(0.0))
    free.state.count -= 1
