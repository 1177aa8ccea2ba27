"""Rows of the kernel matrix: computing them, keeping as many as fit, and summing them.

A kernel value is a function of one product of two prepared points (for RBF, their squared distance). Products are
summed in float64 and kept in float32. Each value has the same bits whether it was stored or computed again, so the
memory at hand never changes a result.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm_compile import entry, helper
from foldwise.solvers.svm_lanes import LANES, larger, load, narrow, power_of_two, repeat, store, widen

BATCH = 32  # rows made at a time
FEWEST_SLOTS = 4 * BATCH


class Kernel(NamedTuple):
    """exp(-gamma p) - shift if `degree` is negative, otherwise (gamma p + shift) ** degree, of the product p.

    Coefficients sum to zero, so a shift leaves an RBF model as it is; shifting values near one saves their digits.
    """

    gamma: float
    shift: float
    degree: int


class Points(NamedTuple):
    rows: Array  # (training points, features)
    tiles: Array  # (tiles, features, LANES): the training points, then those to predict
    products: Array  # float32 (training points, tiles * LANES), or empty where they are not worth storing


class Cache(NamedTuple):
    """Kernel rows of one problem, which spans two ranges of the points."""

    values: Array  # float32, flat: slots of one row each
    members: Array  # the point behind each row
    slot_of: Array  # -1 for a row that is not held
    row_in: Array
    last_used: Array
    clock: Array  # rows asked for, and the next slot to consider
    missing: Array  # (2, BATCH): points to compute, and where their rows start in `values`


@helper
def _multiply(points: Points, which: Array, count: int, first: int, last: int, out: Array, offset: int) -> None:
    """Write the products of points which[0] with columns first..last to `out`, at which[1] + offset."""
    rows, tiles, features = points.rows, points.tiles, np.uintp(points.rows.shape[1])
    stride = LANES * (1 + 2048 // rows.shape[1])  # columns whose tiles stay in the processor's cache
    for begin in range(first, last, stride):
        for k in range(0, count, 4):
            k1, k2, k3 = min(k + 1, count - 1), min(k + 2, count - 1), min(k + 3, count - 1)
            a, b, c, d = rows[which[0, k]], rows[which[0, k1]], rows[which[0, k2]], rows[which[0, k3]]
            for column in range(begin, min(begin + stride, last), LANES):
                sum_a = sum_b = sum_c = sum_d = repeat(0.0)
                for f in range(features):
                    tile = load(tiles, column * rows.shape[1] + np.intp(f) * LANES)
                    sum_a = sum_a + tile * a[f]
                    sum_b = sum_b + tile * b[f]
                    sum_c = sum_c + tile * c[f]
                    sum_d = sum_d + tile * d[f]
                at = offset + column - first
                store(out, which[1, k] + at, narrow(sum_a))
                store(out, which[1, k1] + at, narrow(sum_b))
                store(out, which[1, k2] + at, narrow(sum_c))
                store(out, which[1, k3] + at, narrow(sum_d))


@helper
def _transform(kernel: Kernel, source: Array, start: int, count: int, out: Array, at: int) -> None:
    if kernel.degree >= 0:
        for t in range(0, count, LANES):
            base, power = widen(load(source, start + t)) * kernel.gamma + kernel.shift, repeat(1.0)
            for _ in range(kernel.degree):
                power = power * base
            store(out, at + t, narrow(power))
        return
    for t in range(0, count, LANES):
        z = larger(larger(load(source, start + t), 0.0) * -kernel.gamma, -50.0)  # denormal numbers are slow
        whole = (z * 1.4426950408889634 + 12582912.0) - 12582912.0  # adding 1.5 * 2**23 rounds to a whole number
        r = z - whole * 0.6931471805599453
        series = ((((r * (1 / 5040) + 1 / 720) * r + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5
        scale = power_of_two(whole)
        store(out, at + t, scale * (series * r * r + r) + (scale - kernel.shift))


@helper
def fill_rows(points: Points, kernel: Kernel, which: Array, count: int, span: Any, out: Array, offset: int) -> None:
    """Write the kernel between points which[0] and the columns in `span` to `out`, at which[1] + offset."""
    first, last = span
    stored = points.products.size > 0
    if not stored:
        _multiply(points, which, count, first, last, out, offset)
    for k in range(count):
        at = which[1, k] + offset
        start = which[0, k] * points.tiles.shape[0] * LANES + first if stored else at
        _transform(kernel, points.products if stored else out, start, last - first, out, at)


@entry
def store_products(points: Points, which: Array, first: int, last: int) -> None:
    """Fill rows first..last of `points.products`."""
    width = points.tiles.shape[0] * LANES
    for begin in range(first, last, BATCH):
        count = min(BATCH, last - begin)
        for k in range(count):
            which[0, k], which[1, k] = begin + k, (begin + k) * width
        _multiply(points, which, count, np.intp(0), width, points.products, np.intp(0))


@helper
def fetch(points: Points, kernel: Kernel, cache: Cache, spans: Any, rows: Array, first: int, last: int) -> int:
    """Make sure that rows[first:last], at most a batch, are held. Return how many had to be computed."""
    split = spans[0][1] - spans[0][0]
    n = split + spans[1][1] - spans[1][0]
    slots, count = cache.values.size // n, np.intp(0)
    for k in range(first, last):
        row = rows[k]
        cache.clock[0] += 1
        if cache.slot_of[row] < 0:
            slot = row if slots >= n else _evict(cache, slots)
            cache.slot_of[row], cache.row_in[slot] = slot, row
            cache.missing[0, count], cache.missing[1, count] = cache.members[row], slot * n
            count += 1
        cache.last_used[cache.slot_of[row]] = cache.clock[0]
    for side in range(2):
        fill_rows(points, kernel, cache.missing, count, spans[side], cache.values, side * split)
    return count


@helper
def _evict(cache: Cache, slots: int) -> int:
    """Free the next slot whose row was not asked for lately."""
    while True:
        slot = cache.clock[1] = (cache.clock[1] + 1) % slots
        if cache.row_in[slot] < 0:
            return slot
        if cache.clock[0] - cache.last_used[slot] > slots // 2:
            cache.slot_of[cache.row_in[slot]] = -1
            return slot


@helper
def add_rows(out: Array, at: int, width: int, values: Array, starts: Array, factors: Array, count: int) -> None:
    """Add factors[k] times the float32 row at starts[k] to float64 out[at : at + width], in order."""
    for k in range(count, count + (-count) % 4):
        starts[k], factors[k] = starts[0], 0.0
    for k in range(0, count, 4):
        a, b, c, d = starts[k], starts[k + 1], starts[k + 2], starts[k + 3]
        fa, fb, fc, fd = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for t in range(0, width, LANES):
            sums = load(out, at + t) + widen(load(values, a + t)) * fa + widen(load(values, b + t)) * fb
            store(out, at + t, sums + widen(load(values, c + t)) * fc + widen(load(values, d + t)) * fd)


@entry
def add_decisions(
    points: Points, kernel: Kernel, cache: Cache, factors: Array, model: Any, span: Any, out: Array, at: int
) -> None:
    """Add the decision values of the points in `span` to out[model, pair, at:], but for the intercepts.

    `model` is (class boundaries, coefficients), the latter shaped (models, classes - 1, points) as in LIBSVM.
    """
    bounds, coefficients = model
    classes, width, starts = bounds.size - 1, span[1] - span[0], cache.row_in
    for own in range(classes):
        for begin in range(bounds[own], bounds[own + 1], BATCH):
            count = min(BATCH, bounds[own + 1] - begin)
            for k in range(count):
                cache.missing[0, k], cache.missing[1, k] = begin + k, k * width
            fill_rows(points, kernel, cache.missing, count, span, cache.values, np.intp(0))
            for rival in range(classes - 1):
                a, b = (rival, own) if rival < own else (own, rival + 1)
                pair = a * (2 * classes - a - 1) // 2 + b - a - 1
                for m in range(coefficients.shape[0]):
                    used = np.intp(0)
                    for k in range(count):
                        starts[used], factors[used] = k * width, coefficients[m, rival, begin + k]
                        used += factors[used] != 0
                    place = (m * out.shape[1] + pair) * out.shape[2] + at
                    add_rows(out, place, width, cache.values, starts, factors, used)
