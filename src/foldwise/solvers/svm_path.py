"""Every pair of classes along a rising path of C, each fit starting from the one before.

A round picks the coefficients that most want to move, solves that block with the rest held still (svm_smo.py states
the problem), and brings all residuals up to date in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm_compile import entry, helper
from foldwise.solvers.svm_kernel import BATCH, Cache, Kernel, Points, add_rows, fetch
from foldwise.solvers.svm_lanes import LANES, if_above, larger, largest, load, narrow, repeat, store, total
from foldwise.solvers.svm_smo import Block, descend, slopes

LARGEST_BLOCK = 2048
TUNE = np.array([384, 192, 0.1, 8, 1.0, 0.5, 0, 0, 0, 0, 0, 0.0])
_PAUSE = 4e8  # work between returns to Python, in rough processor cycles
_FIRST, _SECOND, _STEP, _MOVES, _SIZE, _WORK = range(6)  # the places in `Path.cursor`


class Problem(NamedTuple):
    """Points are sorted by class, and each class is padded to whole tiles with points of no weight.

    Regression has one class that holds every point, and an empty one.
    """

    bounds: Array  # where each class starts, and where the last one ends
    quantities: Array  # empty for classification
    weights: Array
    epsilon: float
    tolerance: float
    most_moves: int  # for one pair at one C


class Path(NamedTuple):
    costs: Array  # rising values of C
    coefficients: Array  # (costs, classes - 1, points)
    intercepts: Array  # (costs, pairs)
    unfinished: Array  # for each cost, whether a pair reached the cap on moves
    cursor: Array
    tune: Array
    stats: Array


class Pair(NamedTuple):
    """The fit in progress."""

    y: Array
    beta: Array
    residual: Array
    lower: Array
    upper: Array
    rise: Array
    fall: Array
    gains: Array  # float32, flat: of raising each coefficient, then of lowering each
    starts: Array  # of a batch of rows in the cache
    factors: Array


@helper
def _begin_pair(problem: Problem, pair: Pair, cache: Cache, spans: Any) -> None:
    row = 0
    for side in range(2):
        for point in range(spans[side][0], spans[side][1]):
            cache.members[row], cache.slot_of[row], cache.row_in[row] = point, -1, -1
            pair.y[row] = pair.residual[row] = problem.quantities[point] if problem.quantities.size else 1 - 2 * side
            pair.beta[row] = pair.lower[row] = pair.upper[row] = 0.0
            row += 1
    cache.clock[1] = -1


@helper
def _begin_cost(problem: Problem, pair: Pair, members: Array, n: int, cost: float, growth: float, tune) -> None:
    """Widen the bounds, and scale the coefficients with them where that starts nearer the solution."""
    bounded = free = 0
    for t in range(n):
        b = pair.beta[t]
        inside = pair.lower[t] < b < pair.upper[t]
        free += b != 0 and inside
        bounded += b != 0 and not inside
    scale = growth if bounded > tune[5] * free else 1.0
    for t in range(n):
        limit, b = cost * problem.weights[members[t]], pair.beta[t]
        if scale > 1 and b != 0:
            b = limit if b == pair.upper[t] else -limit if b == pair.lower[t] else max(-limit, min(limit, b * scale))
        either = problem.quantities.size > 0
        pair.lower[t] = -limit if either or pair.y[t] < 0 else 0.0
        pair.upper[t] = limit if either or pair.y[t] > 0 else 0.0
        pair.beta[t], pair.residual[t] = b, pair.y[t] - scale * (pair.y[t] - pair.residual[t])
        pair.rise[t], pair.fall[t] = slopes(b, pair.lower[t], pair.upper[t], problem.epsilon)


@helper
def _survey(pair: Pair, n: int) -> tuple[float, float]:
    """Fill in the gains, measured from the middle of the gap. Return the gap and its middle."""
    top = bottom = repeat(-np.inf)
    for t in range(0, n, LANES):
        r = load(pair.residual, t)
        top, bottom = larger(load(pair.rise, t) + r, top), larger(load(pair.fall, t) - r, bottom)
    high, low = largest(top), -largest(bottom)
    middle = (high + low) / 2 if high - low > -np.inf else 1.0 if high > -np.inf else -1.0
    for t in range(0, n, LANES):
        r = load(pair.residual, t) - middle
        store(pair.gains, t, narrow(load(pair.rise, t) + r))
        store(pair.gains, n + t, narrow(load(pair.fall, t) - r))
    return high - low, middle


@helper
def _choose(gains: Array, n: int, gap: float, size: int, rows: Array) -> None:
    """List `size` rows in order: half with about the best gains from rising, the rest from falling."""
    taken = 0
    for side in range(2):
        wanted, offset = size // (2 - side) - taken, side * n
        low, high = -gap, gap
        for _ in range(10):
            level, count = (low + high) / 2, repeat(np.float32(0))
            for t in range(0, n, LANES):
                count = count + if_above(load(gains, offset + t), level, 1.0, 0.0)
            if total(count) > wanted:
                low = level
            else:
                high = level
        for level in (high, low, -np.inf):
            for t in range(0, n, LANES):
                if wanted and largest(load(gains, offset + t)) > level:
                    for row in range(t, t + LANES):
                        if gains[offset + row] > level and wanted and gains[row] < np.inf:
                            gains[row], gains[n + row] = np.inf, -np.inf
                            wanted -= 1
                            taken += 1
    spare, count = size - taken, 0
    for row in range(n):
        chosen = gains[row] == np.inf
        rows[count] = row
        count += chosen or spare > 0
        spare -= not chosen


@helper
def _finish(problem: Problem, path: Path, pair: Pair, members: Array, n: int, middle: float) -> None:
    """Record the solution. As in LIBSVM, the intercept is the mean that the free coefficients ask for."""
    a, b, step = path.cursor[_FIRST], path.cursor[_SECOND], path.cursor[_STEP]
    asked, free = 0.0, 0
    for t in range(n):
        path.coefficients[step, b - 1 if members[t] < problem.bounds[b] else a, members[t]] = pair.beta[t]
        if pair.beta[t] != 0 and pair.lower[t] < pair.beta[t] < pair.upper[t]:
            asked += pair.residual[t] + pair.rise[t]
            free += 1
    classes = problem.bounds.size - 1
    path.intercepts[step, a * (2 * classes - a - 1) // 2 + b - a - 1] = asked / free if free else middle
    path.stats[step, 3] += free


@entry
def advance(
    points: Points, kernel: Kernel, problem: Problem, path: Path, pair: Pair, block: Block, cache: Cache
) -> bool:
    """Carry on for a fraction of a second, and say whether the path is finished. Pauses change no result."""
    cursor, bounds, work, tune = path.cursor, problem.bounds, 0.0, path.tune
    while work < _PAUSE:
        a, b, step = cursor[_FIRST], cursor[_SECOND], cursor[_STEP]
        if b >= bounds.size - 1:
            return True
        spans = (bounds[a], bounds[a + 1]), (bounds[b], bounds[b + 1])
        n = bounds[a + 1] - bounds[a] + bounds[b + 1] - bounds[b]
        if cursor[_MOVES] == 0:
            if step == 0:
                _begin_pair(problem, pair, cache, spans)
            growth = path.costs[step] / path.costs[max(step - 1, 0)]
            _begin_cost(problem, pair, cache.members, n, path.costs[step], growth, tune)
            cursor[_SIZE] = tune[1]
        gap, middle = _survey(pair, n)
        work += 30 * n
        if gap < problem.tolerance or cursor[_MOVES] > problem.most_moves:
            path.unfinished[step] |= gap >= problem.tolerance
            _finish(problem, path, pair, cache.members, n, middle)
            cursor[_MOVES], cursor[_STEP] = 0, (step + 1) % path.costs.size
            if cursor[_STEP] == 0:
                cursor[_FIRST], cursor[_SECOND] = (a, b + 1) if b + 2 < bounds.size else (a + 1, a + 2)
            continue

        whole = n <= tune[0]
        size = n if whole else min(cursor[_SIZE], n)
        if whole:
            for k in range(n):
                block.rows[k] = k
        else:
            _choose(pair.gains, n, gap, size, block.rows)
        computed = 0
        matrix = cache.values if whole else block.matrix
        for first in range(0, size, BATCH):
            last = min(first + BATCH, size)
            computed += fetch(points, kernel, cache, spans, block.rows, first, last)
            for k in range(first, last):
                row = block.rows[k]
                start = cache.slot_of[row] * n
                if not whole:
                    for t in range(np.uintp(size)):
                        matrix[np.uintp(k * size) + t] = cache.values[np.uintp(start + block.rows[t])]
                block.diagonal[k], block.residual[k] = cache.values[start + row], pair.residual[row] - middle
                block.rise[k], block.fall[k] = pair.rise[row], pair.fall[row]
                block.beta[k], block.lower[k], block.upper[k] = pair.beta[row], pair.lower[row], pair.upper[row]
        goal = max(0.9 * problem.tolerance, gap * (1e-4 if whole else tune[2]))
        moves = descend(
            block, matrix, size, problem.epsilon, goal, 100_000 if whole else np.intp(tune[3] * size), tune[4]
        )
        cursor[_MOVES] += moves + 1
        changed = 0
        for first in range(0, size, BATCH):
            last, count = min(first + BATCH, size), np.intp(0)
            computed += fetch(points, kernel, cache, spans, block.rows, first, last)
            for k in range(first, last):
                row = block.rows[k]
                pair.starts[count], pair.factors[count] = cache.slot_of[row] * n, pair.beta[row] - block.beta[k]
                count += pair.factors[count] != 0
                pair.beta[row] = block.beta[k]
                pair.rise[row], pair.fall[row] = slopes(block.beta[k], block.lower[k], block.upper[k], problem.epsilon)
            add_rows(pair.residual, np.intp(0), n, cache.values, pair.starts, pair.factors, count)
            changed += count
        path.stats[step, 0] += moves
        path.stats[step, 1] += 1
        path.stats[step, 2] += changed
        work += moves * (150 + size) + size * (size + n) + computed * n * (2 + points.rows.shape[1] / 4)
    return False
