"""Every pair of classes along a rising path of C, each fit starting from the one before.

A round picks the coefficients that most want to move, solves that block with the rest held still, and brings all
residuals up to date in float64. Blocks go to SMO until that has cost a share of what Newton steps would, and then to
those. Work is counted in rough processor cycles, never by the clock.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import ZERO, entry, helper, inlined, pointers
from foldwise.solvers.svm.decide import pair_number
from foldwise.solvers.svm.factor import SLACK, FreeSet
from foldwise.solvers.svm.kernel import BATCH, KernelCache, fetch
from foldwise.solvers.svm.newton import pivot, step_work
from foldwise.solvers.svm.pair import (
    Pair,
    copy_all_to_block,
    copy_to_block,
    fill_gains,
    optimality_gap,
    select_working_set,
    update_from_block,
)
from foldwise.solvers.svm.simd import SIMD_WIDTH, load, store
from foldwise.solvers.svm.smo import descend, slopes

_PAUSE = 3e8  # work between returns to Python
_SMALL_BLOCK, _SMALL_PROBLEM = 128, 512  # rows; a small problem is one block
_BOUNDED_CANDIDATES = 24  # bounded rows that a round of Newton steps may choose from
_MOVE_WORK = 300  # for one SMO move, besides one for each row of its block
_PATIENCE, _PATIENCE_AFTER_NEWTON = 0.35, 0.15  # SMO's work at one C, as a share of the price of Newton steps
_MOST_RIDGE = 1e-4  # past this the kernel itself must be indefinite, which only SMO can deal with
_CURSOR = np.dtype(
    [(name, np.intp) for name in ("first", "second", "step", "rounds", "newton", "needed_newton", "all_cached")]
    + [("work", np.float64), ("smo_work", np.float64)]
)


class DualProblem(NamedTuple):
    """The training data, sorted by class. Each class is padded to whole SIMD vectors with points of no weight.

    Regression has one class that holds every point, and an empty one.
    """

    classes: int
    bounds: Array  # where each class starts, and where the last one ends
    regression: bool
    quantities: Array
    weights: Array
    epsilon: float
    tolerance: float
    rounding: float  # of a kernel value, relative to its size
    largest_block: int
    most_work: float  # for one pair at one C


class SolutionPath(NamedTuple):
    """The solutions at each C: a pair's coefficients at the C before, times its scale, plus mostly zero changes."""

    steps: int
    costs: Array  # rising values of C
    scales: Array  # (steps, pairs)
    changes: Array  # (steps, classes - 1, points): as in LIBSVM, a line for each rival of the point's class
    intercepts: Array  # (steps, pairs)
    unfinished: Array  # for each step, whether a pair ran out of work
    cursor: Any


def make_path(costs: Array, classes: int, points: int) -> SolutionPath:
    cursor = np.zeros(1, _CURSOR)[0]
    cursor["second"] = 1
    shape = len(costs), classes * (classes - 1) // 2
    scales, intercepts = np.empty(shape), np.empty(shape)
    scales[0] = 1.0
    changes = np.zeros((len(costs), classes - 1, points))
    return SolutionPath(len(costs), costs, scales, changes, intercepts, np.zeros(len(costs), np.uint8), cursor)


@helper
def _begin_pair(problem: DualProblem, path: SolutionPath, pair: Pair, cache: KernelCache, n: int, split: int) -> None:
    first, second = problem.bounds[path.cursor.first], problem.bounds[path.cursor.second]
    for row in range(n):
        point = first + row if row < split else second + row - split
        cache.members[row], cache.slot_of[row], cache.row_in[row] = point, -1, -1
        y = problem.quantities[point] if problem.regression else 1.0 if row < split else -1.0
        limit = path.costs[0] * problem.weights[point]
        pair.y[row], pair.residual[row], pair.beta[row], pair.start[row] = y, y, 0.0, 0.0
        pair.lower[row] = lower = -limit if problem.regression or y < 0 else 0.0
        pair.upper[row] = upper = limit if problem.regression or y > 0 else 0.0
        pair.rise[row], pair.fall[row] = slopes(0.0, lower, upper, problem.epsilon)
    cache.clock[1], path.cursor.all_cached = -1, 0


@helper
def _raise_cost(pair: Pair, n: int, epsilon: float, growth: float, scale: float) -> None:
    for t in range(0, n, SIMD_WIDTH):
        y, beta = load(pair.y, t), load(pair.beta, t) * scale
        store(pair.beta, t, beta)
        store(pair.start, t, beta)
        store(pair.residual, t, y - (y - load(pair.residual, t)) * scale)
        store(pair.lower, t, load(pair.lower, t) * growth)
        store(pair.upper, t, load(pair.upper, t) * growth)
    for row in range(n if scale != growth else 0):
        pair.rise[row], pair.fall[row] = slopes(pair.beta[row], pair.lower[row], pair.upper[row], epsilon)


@helper
def _finish(
    problem: DualProblem, path: SolutionPath, pair: Pair, n: int, split: int, middle: float, free: int, bound: int
) -> None:
    """Record the solution, and move on to the next C or the next pair."""
    cursor, classes, points = path.cursor, problem.classes, problem.bounds[problem.classes]
    first, second, step, pairs = cursor.first, cursor.second, cursor.step, classes * (classes - 1) // 2
    for t in range(0, n, SIMD_WIDTH):
        rival, point = (
            (second - 1, problem.bounds[first] + t) if t < split else (first, problem.bounds[second] + t - split)
        )
        store(path.changes, (step * (classes - 1) + rival) * points + point, load(pair.beta, t) - load(pair.start, t))
    asked = 0.0  # as in LIBSVM, the intercept is the mean that the free coefficients ask for
    for k in range(free):
        asked += pair.residual[pair.free[k]] + pair.rise[pair.free[k]]
    place = step * pairs + pair_number(first, second, classes)
    path.intercepts[place] = asked / free if free else middle

    cursor.needed_newton = cursor.newton
    cursor.step, cursor.rounds, cursor.newton = (step + 1) % path.steps, 0, 0
    cursor.work = cursor.smo_work = 0.0
    if cursor.step == 0:
        cursor.first, cursor.second = (first, second + 1) if second + 1 < classes else (first + 1, first + 2)
        cursor.needed_newton = 0
        return
    # Coefficients at a bound mostly stay there as it moves, and free ones mostly stay where they are.
    growth = path.costs[step + 1] / path.costs[step]
    path.scales[place + pairs] = scale = growth if bound > free / 4 else 1.0
    _raise_cost(pair, n, problem.epsilon, growth, scale)


@helper
def _plan(problem: DualProblem, path: SolutionPath, held: FreeSet, n: int, free: int) -> tuple[int, int]:
    """Choose this round's method. Return the size of its block, and the most moves that SMO may make."""
    cursor, state, largest = path.cursor, held.state, min(n, problem.largest_block)
    allowance = (free + 10) * step_work(free) * (_PATIENCE_AFTER_NEWTON if cursor.needed_newton else _PATIENCE)
    possible = free > 1 and (largest == n or free + 2 * SLACK < largest) and state.ridge < _MOST_RIDGE
    was_newton = cursor.newton  # it is given up only if the free set has doubled
    cursor.newton = possible and cursor.smo_work > (allowance / 8 if was_newton else allowance)
    if not (was_newton and cursor.newton) or state.count + 2 * SLACK > state.stride < largest:
        state.count = 0
        state.stride = min(largest + SLACK, (2 * free + 4 * SLACK) & -SIMD_WIDTH) + 8  # an odd number of cache lines
    if cursor.newton:
        return min(largest, max(free, state.count) + _BOUNDED_CANDIDATES), 0
    # Blocks that split the free coefficients between them converge very slowly.
    size = max(_SMALL_BLOCK, (free + free // 4 + 64) & -SIMD_WIDTH if cursor.rounds else 0)
    size = n if largest == n and (n <= _SMALL_PROBLEM or size > 0.4 * n) else min(size, largest)
    affordable = (allowance - cursor.smo_work) / (_MOVE_WORK + size) if possible else np.inf
    return size, max(size, int(min(affordable, 12.0 * size)))


@helper
def _list_rows(pair: Pair, held: FreeSet, rows: Array, n: int, free: int, size: int) -> int:
    """Put the free set's rows at the end of the block, and other free rows at its start. Return the latter's number."""
    gains, taken, count = pair.gains, ZERO, held.state.count
    for j in range(count):
        row = rows[size - count + j] = np.intp(held.row[j])
        gains[row] = gains[n + row] = -np.inf
    for k in range(free if free <= size - SIMD_WIDTH or size == n else 0):
        row = pair.free[k]
        if gains[row] > -np.inf and taken < size - count:
            rows[taken], gains[row], gains[n + row] = row, -np.inf, -np.inf
            taken += 1
    return taken


@inlined
def _round(parts: Any, n: int, split: int, gap: float, middle: float, free: int) -> float:
    """Improve one block. Return the work done, including that of computing kernel rows."""
    kernel, problem, path, pair, block, cache, held = parts
    cursor, epsilon, tolerance = path.cursor, problem.epsilon, problem.tolerance
    size, most_moves = _plan(problem, path, held, n, free)
    offered, whole, newly_free = size - held.state.count, size == n and not cursor.newton, ZERO
    if whole:
        for k in range(0 if cursor.all_cached else n):
            block.rows[k] = k
    else:
        fill_gains(pair, n, middle)
        newly_free = _list_rows(pair, held, block.rows, n, free if cursor.newton or size > _SMALL_BLOCK else 0, size)
        select_working_set(pair.gains, n, gap, block.rows, newly_free, offered)
    computed = 0
    for first in range(0, size, BATCH):
        if not cursor.all_cached:
            computed += fetch(kernel, cache, n, split, block.rows, first, min(first + BATCH, size))
        for k in range(first, 0 if whole else min(first + BATCH, size)):
            copy_to_block(pair, cache, n, middle, block, size, k, size if k < offered else offered)
    if whole:
        cursor.all_cached = 1
        copy_all_to_block(pair, cache, n, middle, block)

    work = size * (n / 4 + (0 if whole else offered)) + 10 * n
    if cursor.newton:
        work += pivot(held, block, size, newly_free, epsilon, max(0.4 * tolerance, 0.1 * gap))
    else:
        matrix, goal = cache.values if whole else block.matrix, max(0.9 * tolerance, gap * (1e-4 if whole else 0.03))
        work += (_MOVE_WORK + size) * descend(block, matrix, size, epsilon, goal, most_moves)
        cursor.smo_work += work
    cursor.rounds, cursor.work = cursor.rounds + 1, cursor.work + work

    for first in range(0, size, BATCH):
        if not cursor.all_cached:
            computed += fetch(kernel, cache, n, split, block.rows, first, min(first + BATCH, size))
        update_from_block(pair, cache, n, epsilon, block, first, min(first + BATCH, size))
    return work + computed * n * (2 + kernel.features / 6)


@entry
def advance(*given: Any) -> bool:
    """Return whether the path is finished, after working on it for a fraction of a second. Pauses change no result.

    It is given a Kernel, DualProblem, SolutionPath, Pair, Block, KernelCache and FreeSet.
    """
    kernel, problem, path = pointers(given[0]), pointers(given[1]), pointers(given[2])
    pair, block, cache, held = pointers(given[3]), pointers(given[4]), pointers(given[5]), pointers(given[6])
    cursor, bounds, work = path.cursor, problem.bounds, 0.0
    while work < _PAUSE and cursor.second < problem.classes:
        split = bounds[cursor.first + 1] - bounds[cursor.first]
        n = split + bounds[cursor.second + 1] - bounds[cursor.second]
        if cursor.step == 0 and cursor.rounds == 0:
            _begin_pair(problem, path, pair, cache, n, split)
            held.state.ridge = problem.rounding
        gap, middle, free, bound = optimality_gap(pair, n)
        if gap >= problem.tolerance and cursor.work < problem.most_work:
            work += _round((kernel, problem, path, pair, block, cache, held), n, split, gap, middle, free)
        else:
            path.unfinished[cursor.step] |= not gap < problem.tolerance
            _finish(problem, path, pair, n, split, middle, free, bound)
            work += 1000 + 10 * n
    return cursor.second >= problem.classes
