"""Rows of the kernel matrix: computing them, keeping as many as fit, and summing them.

A kernel value is a function of one product of two prepared points (for RBF, their squared distance). Products are
summed in float64; they and the kernel are kept in float32 or float64, as the caller's arrays are. Each value has the
same bits whether it was stored or computed again, so the size of the cache never changes a result.
"""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import ZERO, entry, helper, pointers
from foldwise.solvers.svm.simd import (
    ROUNDER,
    SIMD_WIDTH,
    aligned,
    larger,
    load,
    narrow,
    power_of_two,
    repeat,
    store,
    widen,
)

BATCH = 32  # rows made at a time
FEWEST_SLOTS = 4 * BATCH


class Kernel(NamedTuple):
    """exp(-gamma p) - shift if `degree` is negative, otherwise (gamma p + shift) ** degree, of the product p.

    Coefficients sum to zero, so a shift leaves an RBF model as it is; shifting values near one saves their digits.
    """

    gamma: float
    shift: float
    degree: int
    features: int
    columns: int  # the training points, then those to predict
    stored: bool  # whether `products` is filled in
    rows: Array  # (training points, features)
    tiles: Array  # (columns / SIMD_WIDTH, features, SIMD_WIDTH)
    products: Array  # (training points, columns)
    wanted: Array  # a batch of points to compute rows for
    places: Array  # and where each of those rows goes


class KernelCache(NamedTuple):
    """Kernel rows of one problem."""

    cells: int
    values: Array  # slots of one row each
    members: Array  # the point behind each row
    slot_of: Array  # -1 for a row that is not held
    row_in: Array
    last_used: Array
    clock: Array  # rows asked for, and the last slot given out


def make_cache(n: int, cells: int, dtype: type) -> KernelCache:
    members, slot_of, row_in, last_used, clock = np.zeros((5, n), np.intp)
    return KernelCache(cells, aligned((cells,), dtype), members, slot_of, row_in, last_used, clock)


@helper
def _multiply(kernel: Kernel, count: int, first: int, last: int, out: Array, offset: int) -> None:
    """Write the products of the wanted points with columns first..last to `out`, at their places + offset."""
    rows, features, wanted, places = kernel.rows, kernel.features, kernel.wanted, kernel.places
    stride = SIMD_WIDTH * (1 + 160 // features)  # columns whose tiles stay in the processor's first cache
    for begin in range(first, last, stride):
        for k in range(0, count, 2):  # the sums of more rows would not fit in AVX2's registers
            other = min(k + 1, count - 1)
            a, b = wanted[k] * features, wanted[other] * features
            out_a, out_b = places[k] + offset - first, places[other] + offset - first
            for column in range(begin, min(begin + stride, last), SIMD_WIDTH):
                sum_a = sum_b = repeat(0.0)
                for f in range(features):
                    tile = load(kernel.tiles, column * features + f * SIMD_WIDTH)
                    sum_a, sum_b = sum_a + tile * rows[a + f], sum_b + tile * rows[b + f]
                store(out, out_a + column, sum_a)
                store(out, out_b + column, sum_b)


@helper
def fill_rows(kernel: Kernel, count: int, first: int, last: int, out: Array, offset: int) -> None:
    """Write the kernel between the wanted points and columns first..last to `out`, at their places + offset."""
    if not kernel.stored:
        _multiply(kernel, count, first, last, out, offset)
    # A loop that only copies has many reads from memory under way at once. The long loop below would wait for each.
    for k in range(count if kernel.stored else 0):
        at, start = kernel.places[k] + offset, kernel.wanted[k] * kernel.columns + first
        for t in range(0, last - first, SIMD_WIDTH):
            store(out, at + t, load(kernel.products, start + t))
    for k in range(count):
        at = kernel.places[k] + offset
        if kernel.degree >= 0:
            for t in range(0, last - first, SIMD_WIDTH):
                base, power = widen(load(out, at + t)) * kernel.gamma + kernel.shift, repeat(1.0)
                for _ in range(kernel.degree):
                    power = power * base
                store(out, at + t, power)
            continue
        for t in range(0, last - first, SIMD_WIDTH):
            z = larger(larger(narrow(load(out, at + t)), 0.0) * -kernel.gamma, -50.0)  # no slow denormals
            rounded = z * 1.4426950408889634 + ROUNDER
            r, scale = z - (rounded - ROUNDER) * 0.6931471805599453, power_of_two(rounded)
            # (exp(r) - 1) / r to eight digits, for r up to half of log(2) in size.
            series = ((r * 0.0013941111 + 0.00836915101) * r + 0.0416663529) * r + 0.166665052
            store(out, at + t, (scale * r) * ((series * r + 0.500000004) * r + 1.0) + (scale - kernel.shift))


@entry
def store_products(given: Kernel, first: int, last: int) -> None:
    """Fill in rows first..last of the products."""
    kernel = pointers(given)
    for begin in range(first, last, BATCH):
        count = min(BATCH, last - begin)
        for k in range(count):
            kernel.wanted[k], kernel.places[k] = begin + k, (begin + k) * kernel.columns
        _multiply(kernel, count, ZERO, kernel.columns, kernel.products, ZERO)


@helper
def fetch(kernel: Kernel, cache: KernelCache, n: int, split: int, rows: Array, first: int, last: int) -> int:
    """Make sure that rows[first:last], at most a batch, are held. Return how many had to be computed.

    The problem's n rows are two runs of points, the second starting at row `split`.
    """
    slots, count, clock = cache.cells // n, ZERO, cache.clock
    for k in range(first, last):
        row = slot = rows[k]
        clock[0] += 1
        if cache.slot_of[row] < 0:
            while slots < n:  # take the next slot whose row was not asked for lately
                slot = clock[1] = (clock[1] + 1) % slots
                if cache.row_in[slot] < 0:
                    break
                if clock[0] - cache.last_used[slot] > slots // 2:
                    cache.slot_of[cache.row_in[slot]] = -1
                    break
            cache.slot_of[row], cache.row_in[slot] = slot, row
            kernel.wanted[count], kernel.places[count] = cache.members[row], slot * n
            count += 1
        cache.last_used[cache.slot_of[row]] = clock[0]
    begin = ZERO
    while count and begin < n:
        end = n if begin else split
        fill_rows(kernel, count, cache.members[begin], cache.members[begin] + end - begin, cache.values, begin)
        begin = end
    return count


@helper
def add_rows(out: Array, at: int, width: int, values: Array, starts: Array, factors: Array, count: int) -> None:
    """Add factors[k] times the row at starts[k] to float64 out[at : at + width], in order."""
    for k in range(0, count - 3, 4):
        a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        fa, fb, fc, fd = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for t in range(0, width, SIMD_WIDTH):
            sums = load(out, at + t) + widen(load(values, a + t)) * fa + widen(load(values, b + t)) * fb
            store(out, at + t, sums + widen(load(values, c + t)) * fc + widen(load(values, d + t)) * fd)
    for k in range(count & -4, count):
        a, fa = starts[k], factors[k]
        for t in range(0, width, SIMD_WIDTH):
            store(out, at + t, load(out, at + t) + widen(load(values, a + t)) * fa)
