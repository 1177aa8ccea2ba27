"""Newton steps on the free coefficients: an active-set method for the problem in smo.py.

At a large C the kernel matrix of the free coefficients is ill-conditioned, and SMO needs thousands of moves for each
of them. Here they all move at once to their joint optimum. One that meets a bound on the way leaves the free set, and
then the bounded one that most wants to move joins it.

One is added to every entry of the matrix to make it definite, which changes nothing as steps sum to zero. A tiny ridge
covers rounding: it shortens steps but does not move the solution.
"""

import numpy as np

from foldwise.solvers.svm.compile import ZERO, helper, inlined
from foldwise.solvers.svm.factor import SLACK, FreeSet, append, delete, solve, solve_transposed
from foldwise.solvers.svm.kernel import add_rows
from foldwise.solvers.svm.simd import SIMD_WIDTH, if_above, larger, largest, load, repeat, store, total, where_largest
from foldwise.solvers.svm.smo import Block

_MOST_WORK = 3e8  # in one call, in rough processor cycles
_ROWS_FOR_EACH_ADMITTED = 16  # a large free set admits several rows between steps


@helper
def step_work(count: int) -> float:
    return 1000 + count * (100 + count / 3)


@helper
def _level(free: FreeSet) -> float:
    """The slope that all free coefficients share at their optimum: the intercept."""
    above = below = repeat(0.0)
    for t in range(0, free.state.count, SIMD_WIDTH):
        weighted = load(free.ones, t) * load(free.pivots, t)
        above, below = above + weighted * load(free.slope, t), below + weighted * load(free.ones, t)
    return total(above) / total(below)


@helper
def _step(free: FreeSet, level: float) -> int:
    """Step towards the optimum of the free set. Return the coefficient whose bound cut the step short, or -1."""
    step, count = free.step, free.state.count
    for t in range(0, count, SIMD_WIDTH):
        store(step, t, load(free.slope, t) - load(free.ones, t) * level)
    solve(free.u, free.state.stride, count, step)
    worst = where = here = repeat(0.0)
    for t in range(0, count, SIMD_WIDTH):
        move = load(step, t)
        room = if_above(move, 0.0, load(free.room_up, t), load(free.room_down, t))
        overshoot = larger(move, move * -1.0) / larger(room, 1e-200)
        where, worst, here = if_above(overshoot, worst, here, where), larger(overshoot, worst), here + SIMD_WIDTH
    length = 1 / max(largest(worst), 1.0)
    for t in range(0, count, SIMD_WIDTH):
        move, slope = load(step, t) * length, load(free.slope, t)
        store(free.room_up, t, load(free.room_up, t) - move)
        store(free.room_down, t, load(free.room_down, t) + move)
        store(free.slope, t, slope - (slope - load(free.ones, t) * level) * length)
    return where_largest(worst, where) if length < 1 else -1


@helper
def _describe(free: FreeSet, at: int, block: Block, k: int) -> None:
    positive = free.sign[at] > 0
    free.room_up[at] = (block.upper[k] if positive else 0.0) - block.beta[k]
    free.room_down[at] = block.beta[k] - (0.0 if positive else block.lower[k])
    free.place[at], free.row[at] = k, block.rows[k]


@helper
def _admit(free: FreeSet, block: Block, size: int, k: int, sign: float, epsilon: float) -> bool:
    """Add the block's row k to the free set, if there is room. If the matrix turns out indefinite, empty the set."""
    if free.state.count + SLACK > free.state.stride:
        return False
    column, count, scale = free.column, free.state.count, max(abs(block.diagonal[k]), 1e-6)
    for j in range(count):
        value = block.matrix[k * size + np.intp(free.place[j])]
        column[j], scale = 1.0 + value, max(scale, abs(value))
    solve_transposed(free.u, free.state.stride, count, column)
    explained = ones = slope = repeat(0.0)
    for t in range(0, count, SIMD_WIDTH):
        entry = load(column, t)
        scaled = entry / larger(load(free.pivots, t), 1e-200)
        store(column, t, scaled)
        explained = explained + entry * scaled
        ones, slope = ones + entry * load(free.ones, t), slope + entry * load(free.slope, t)
    ridge = free.state.ridge * scale
    pivot = 1.0 + block.diagonal[k] + ridge - total(explained)
    if not pivot > ridge / 2:
        free.state.count, free.state.ridge = 0, free.state.ridge * 4
        return False
    append(free)
    free.pivots[count], free.sign[count], free.ones[count] = pivot, sign, (1 - total(ones)) / pivot
    free.slope[count] = (block.exact[k] - sign * epsilon - total(slope)) / pivot
    _describe(free, count, block, k)
    block.rise[k] = block.fall[k] = -np.inf
    return True


@helper
def _update_residuals(free: FreeSet, block: Block, size: int, offered: int) -> None:
    """Bring the block's coefficients, and the residuals of the candidate rows, up to date."""
    for j in range(free.state.count):
        free.settled[np.intp(free.place[j])] = free.room_down[j] if free.sign[j] > 0 else -free.room_up[j]
    moved = ZERO
    for k in range(size):
        change = block.beta[k] - free.settled[k]
        free.starts[moved], free.column[moved], block.beta[k] = k * size, change, free.settled[k]
        moved += change != 0
    add_rows(block.exact, ZERO, offered, block.matrix, free.starts, free.column, moved)


@helper
def _worst_violator(block: Block, offered: int, level: float, least: float) -> tuple[int, float]:
    """The candidate row that gains most from moving, if that is above `least`, and the side of zero it moves on."""
    k, sign = -1, 0.0
    for t in range(offered):
        up, down = block.exact[t] - level + block.rise[t], level - block.exact[t] + block.fall[t]
        if max(up, down) > least:
            k, least, sign = t, max(up, down), block.beta[t] if block.beta[t] != 0 else up - down
    return k, 1.0 if sign > 0 else -1.0


@helper
def _resume(free: FreeSet, block: Block, size: int, offered: int, epsilon: float) -> None:
    """Take the free set's places and slopes from a new block, which wipes out the rounding of earlier steps."""
    count = free.state.count
    for j in range(count):
        _describe(free, j, block, offered + j)
        free.column[j] = block.exact[offered + j] - free.sign[j] * epsilon
    solve_transposed(free.u, free.state.stride, count, free.column)
    for j in range(count):
        free.slope[j] = free.column[j] / free.pivots[j]
    for k in range(size):
        free.settled[k] = block.beta[k]


@inlined
def _settle(free: FreeSet, block: Block, work: float) -> float:
    """Step to the optimum of the free set, dropping each coefficient that meets a bound. Add to `work`."""
    while free.state.count > 1 and work < _MOST_WORK:
        work += step_work(free.state.count)
        gone = _step(free, _level(free))
        if gone < 0:
            break
        k, rose = np.intp(free.place[gone]), free.step[gone] > 0
        outward = rose == (free.sign[gone] > 0)
        free.settled[k] = (block.upper[k] if rose else block.lower[k]) if outward else 0.0
        delete(free, gone)
    return work


@inlined
def pivot(free: FreeSet, block: Block, size: int, newly_free: int, epsilon: float, goal: float) -> float:
    """Optimise a block until no row gains more than `goal`. Return the work done.

    The block's rows are `newly_free` ones, then bounded candidates, then those of the free set.
    """
    state, work = free.state, 0.0
    offered = size - state.count
    _resume(free, block, size, offered, epsilon)
    for k in range(newly_free):
        work += step_work(state.count) / 2
        if work > _MOST_WORK or not _admit(free, block, size, k, 1.0 if block.beta[k] > 0 else -1.0, epsilon):
            return work
    while state.count:
        work = _settle(free, block, work)
        _update_residuals(free, block, size, offered)
        level = _level(free)
        for admitted in range(1 + state.count // _ROWS_FOR_EACH_ADMITTED):
            k, sign = _worst_violator(block, offered, level, goal)
            if k < 0 and admitted:
                break
            work += step_work(state.count) / 2
            if k < 0 or work > _MOST_WORK or not _admit(free, block, size, k, sign, epsilon):
                return work
    return work
