"""L-BFGS on many problems side by side, so that one matrix product evaluates them all.

The steps and stopping rules are those of L-BFGS-B without bounds (Byrd, Lu, Nocedal and Zhu, 1995), with the line
search of Moré and Thuente (1994). So each problem stops where scipy would stop it, not merely near the optimum.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine

MEMORY = 10
_EPSILON = float(np.finfo(np.float64).eps)
_DECREASE, _FLATNESS, _NARROW, _LONGEST, _MOST_TRIALS = 1e-3, 0.9, 0.1, 1e10, 50
_RUNNING, _FINISHED, _FAILED = 0, 1, 2
# A line search keeps three (step, value, slope) points: its start, the best so far, and its bracket's other end.
_STATE = np.dtype(
    [(name, np.int64) for name in ("status", "steps", "pairs", "trials", "bracketed", "settled")]
    + [(name, np.float64) for name in ("step", "low", "high", "width", "last_width")]
)


def minimise(
    objective: Callable[[Array, Array], tuple[Array, Array]], problems: int, size: int, tolerance: float, steps: int
) -> tuple[Array, Array]:
    """Each problem's solution from a start at zero, and its iterations: fewer than `steps` if it converged.

    `objective(points, which)` gives the values and gradients of the problems numbered `which`.
    A problem whose line search fails counts as `steps + 1`.
    """
    states, lines = np.zeros(problems, _STATE), np.zeros((problems, 3, 3))
    vectors, history = np.zeros((problems, 3, size)), np.zeros((problems, 2, MEMORY, size))
    points, which, running = np.zeros((problems, size)), np.arange(problems), problems
    while running:
        values, slopes = objective(points[:running], which[:running])
        running = _advance(states, lines, vectors, history, points, which, values, slopes, tolerance, steps)
    return vectors[:, 0], np.where(states["status"] == _FAILED, steps + 1, states["steps"])


@kernel()
def _advance(
    states: Array,
    lines: Array,
    vectors: Array,
    history: Array,
    points: Array,
    which: Array,
    values: Array,
    slopes: Array,
    tolerance: float,
    steps: int,
) -> int:
    """Return how many problems still run after these evaluations, with their next points at the front."""
    running = 0
    for place in range(len(values)):
        own = which[place]
        state, line, position, direction = states[own], lines[own], vectors[own, 0], vectors[own, 2]
        value, along = values[place], _dot(slopes[place], direction)
        if not math.isfinite(value) or state.trials >= _MOST_TRIALS:
            state.status = _FAILED
        elif state.trials == 0 or _search(state, line, value, along):
            _accept(state, line, vectors[own], history[own], value, slopes[place], tolerance, steps)
        if state.status == _RUNNING:
            state.trials += 1
            for j in range(len(position)):
                points[running, j] = position[j] + state.step * direction[j]
            which[running] = own
            running += 1
    return running


@subroutine()
def _accept(
    state: Any, line: Array, vectors: Array, history: Array, value: float, slope: Array, tolerance: float, steps: int
) -> None:
    """Move to the point just evaluated; then stop, or begin the next line search."""
    position, last_slope, direction = vectors[0], vectors[1], vectors[2]
    moved, last_value, last_along = state.trials > 0, line[0, 1], line[0, 2]
    remembered = moved and _dot(slope, direction) - last_along > -_EPSILON * last_along
    steepest = 0.0
    for j in range(len(position)):
        if remembered:
            history[0, state.pairs % MEMORY, j] = state.step * direction[j]
            history[1, state.pairs % MEMORY, j] = slope[j] - last_slope[j]
        position[j] += state.step * direction[j]
        last_slope[j], direction[j], steepest = slope[j], -slope[j], max(steepest, abs(slope[j]))
    state.pairs += remembered
    state.steps += moved
    stalled = moved and last_value - value <= 64 * _EPSILON * max(abs(last_value), abs(value), 1.0)
    if state.steps >= steps or steepest <= tolerance or stalled:
        state.status = _FINISHED
        return
    _apply_inverse(history, state.pairs, direction)
    along = _dot(slope, direction)
    for point in range(3):
        line[point, 0], line[point, 1], line[point, 2] = 0.0, value, along
    state.step = 1.0 if moved else min(1 / math.sqrt(-along), _LONGEST)
    state.trials = state.bracketed = state.settled = 0
    state.low, state.high, state.width, state.last_width = 0.0, 5 * state.step, _LONGEST, 2 * _LONGEST
    if not along < 0:
        state.status = _FAILED


@subroutine(fastmath=True)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@subroutine(error_model="numpy")
def _apply_inverse(history: Array, pairs: int, direction: Array) -> None:
    """The two-loop recursion: multiply by the inverse Hessian that the remembered pairs imply."""
    kept, scale = min(pairs, MEMORY), 1.0
    curvatures, shares = np.empty(MEMORY), np.empty(MEMORY)
    for age in range(kept):
        move, change = history[0, (pairs - 1 - age) % MEMORY], history[1, (pairs - 1 - age) % MEMORY]
        curvatures[age] = _dot(move, change)
        share = shares[age] = _dot(move, direction) / curvatures[age]
        for j in range(len(direction)):
            direction[j] -= share * change[j]
        if age == 0:
            scale = curvatures[0] / _dot(change, change)
    for j in range(len(direction)):
        direction[j] *= scale
    for age in range(kept - 1, -1, -1):
        move, change = history[0, (pairs - 1 - age) % MEMORY], history[1, (pairs - 1 - age) % MEMORY]
        share = shares[age] - _dot(change, direction) / curvatures[age]
        for j in range(len(direction)):
            direction[j] += share * move[j]


@subroutine(error_model="numpy")
def _search(state: Any, line: Array, value: float, along: float) -> bool:
    """Whether the step tried is good enough. If not, choose the next."""
    step, wanted = state.step, _DECREASE * line[0, 2]
    enough = value <= line[0, 1] + step * wanted
    if (enough and abs(along) <= -_FLATNESS * line[0, 2]) or _exhausted(state, step):
        return True
    state.settled |= enough and along >= 0
    # Until a step both lowers the value enough and slopes upward, judge by the excess over that decrease.
    tilt = wanted if not state.settled and not enough and value <= line[1, 1] else 0.0
    best = line[1, 0], line[1, 1] - tilt * line[1, 0], line[1, 2] - tilt
    other = line[2, 0], line[2, 1] - tilt * line[2, 0], line[2, 2] - tilt
    tried = step, value - tilt * step, along - tilt
    higher, turned = tried[1] > best[1], tried[2] * best[2] < 0
    proposed = _interpolate(state, best, other, tried)
    if turned and not higher:
        line[2, 0], line[2, 1], line[2, 2] = line[1, 0], line[1, 1], line[1, 2]
    replaced = 2 if higher else 1
    line[replaced, 0], line[replaced, 1], line[replaced, 2] = step, value, along
    state.bracketed |= higher or turned
    near, far = line[1, 0], line[2, 0]
    if state.bracketed:
        if abs(far - near) >= 0.66 * state.last_width:
            proposed = near + (far - near) / 2
        state.last_width, state.width = state.width, abs(far - near)
        state.low, state.high = min(near, far), max(near, far)
    else:
        state.low, state.high = proposed + 1.1 * (proposed - near), proposed + 4 * (proposed - near)
    proposed = min(max(proposed, 0.0), _LONGEST)
    state.step = near if _exhausted(state, proposed) else proposed
    return False


@subroutine()
def _exhausted(state: Any, step: float) -> bool:
    is_open = state.low < step < state.high and state.high - state.low > _NARROW * state.high
    return state.bracketed == 1 and not is_open


@subroutine(error_model="numpy")
def _interpolate(state: Any, best: Any, other: Any, tried: Any) -> float:
    """The paper's four cases for the next trial step."""
    step, span = tried[0], tried[0] - best[0]
    limit = state.high if span > 0 else state.low
    if tried[1] > best[1]:
        cubic = best[0] + _cubic_share(best, tried) * span
        quadratic = best[0] + best[2] / ((best[1] - tried[1]) / span + best[2]) / 2 * span
        return cubic if abs(cubic - best[0]) <= abs(quadratic - best[0]) else (cubic + quadratic) / 2
    share = _cubic_share(tried, best)
    cubic, secant = step - share * span, step - tried[2] / (tried[2] - best[2]) * span
    if tried[2] * best[2] < 0:
        return cubic if abs(cubic - step) > abs(secant - step) else secant
    if abs(tried[2]) >= abs(best[2]):
        return step + _cubic_share(tried, other) * (other[0] - step) if state.bracketed else limit
    cubic = cubic if share < 0 else limit
    if not state.bracketed:
        return max(state.low, min(state.high, cubic if abs(cubic - step) > abs(secant - step) else secant))
    nearer, bound = cubic if abs(cubic - step) < abs(secant - step) else secant, step + 0.66 * (other[0] - step)
    return min(bound, nearer) if span > 0 else max(bound, nearer)


@subroutine(error_model="numpy")
def _cubic_share(start: Any, end: Any) -> float:
    """How far from `start` towards `end` the cubic through both has its minimum; NaN if it has none."""
    theta = 3 * (start[1] - end[1]) / (end[0] - start[0]) + start[2] + end[2]
    unit = max(abs(theta), abs(start[2]), abs(end[2]))
    root = unit * np.sqrt((theta / unit) ** 2 - (start[2] / unit) * (end[2] / unit))
    root = root if end[0] > start[0] else -root
    return (root - start[2] + theta) / (root - start[2] + root + end[2])
