"""L1 penalties by coordinate descent (Friedman, Hastie and Tibshirani, 2010), on a growing set of columns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel
from foldwise.solvers.linear.design import DesignMatrix

_MAX_SWEEPS = 10_000
_FEW_COLUMNS = 300
_EXTRAPOLATED = 6  # sweeps
_LEAST_GAIN = 1e-12  # of a sparse sweep, for each unit of the rows' curvature


@kernel(fastmath=True)
def _sweep(hessian: Array, slope: Array, l1: Array, coef: Array, tolerance: float, sweeps: int) -> bool:
    for _ in range(sweeps):
        largest = 0.0
        for j in range(len(coef)):
            curvature = hessian[j, j]
            if curvature <= 0.0:
                continue
            pull = curvature * coef[j] - slope[j]
            change = np.sign(pull) * max(abs(pull) - l1[j], 0.0) / curvature - coef[j]
            if change != 0.0:
                coef[j] += change
                for i in range(len(coef)):
                    slope[i] += change * hessian[j, i]
                largest = max(largest, curvature * change * change)
        if largest <= tolerance:
            return True
    return False


def descend(
    hessian: Array, slope: Array, l1: Array, start: Array, tolerance: float, checkpoint: Callable[[], None]
) -> tuple[Array, bool]:
    """The minimum of a quadratic with this gradient at `start` plus sum l1 |b|, and whether descent converged."""
    coef, slope = start.copy(), slope.copy()
    sweeps = 20 + min(len(coef) // 16, 50)  # about the time that a Newton step takes
    for _ in range(_MAX_SWEEPS // sweeps):
        checkpoint()
        if _sweep(hessian, slope, l1, coef, tolerance, sweeps):
            return coef, True
        _newton_step(hessian, slope, l1, coef)
    return coef, False


def _newton_step(hessian: Array, slope: Array, l1: Array, coef: Array) -> None:
    """Move the nonzero coefficients towards their joint optimum, which coordinate descent nears only slowly."""
    used = np.flatnonzero(coef)
    own, signs, system = coef[used], np.sign(coef[used]) * (l1[used] > 0), hessian[np.ix_(used, used)]
    pull = slope[used] + l1[used] * signs
    step = -np.linalg.solve(system + np.diag(1e-10 * system.diagonal()), pull)
    for size in 0.25 ** np.arange(6):
        change = np.where((own + size * step) * signs < 0, -own, size * step)
        if change @ (pull + system @ change / 2) < 0:
            coef[used] += change
            slope += change @ hessian[used]
            return


@kernel(fastmath=True)
def _sparse_sweep(
    values: Array,
    rows: Array,
    starts: Array,
    bent: Array,
    means: Array,
    curvatures: Array,
    columns: Array,
    slope: Array,
    total: float,
    l1: float,
    l2: float,
    coef: Array,
) -> float:
    """About twice the gain of one pass over `columns`. Their `means` stand in for an intercept kept at its best."""
    gain, summed = 0.0, slope.sum()
    for j in columns:
        along = -means[j] * summed
        for cell in range(starts[j], starts[j + 1]):
            along += values[cell] * slope[rows[cell]]
        pull = curvatures[j] * coef[j] - along
        change = np.sign(pull) * max(abs(pull) - l1, 0.0) / (curvatures[j] + l2) - coef[j]
        if change != 0.0:
            coef[j] += change
            for cell in range(starts[j], starts[j + 1]):
                slope[rows[cell]] += change * bent[cell]
            summed += change * means[j] * total
            gain += (curvatures[j] + l2) * change * change
    return gain


def descend_sparse(
    x: Any,
    squares: Array,
    slope: Array,
    curvature: Array,
    start: Array,
    l1: float,
    l2: float,
    intercept: bool,
    reduction: float,
    checkpoint: Callable[[], None],
) -> tuple[Array, float, bool]:
    """The step from `start` that minimises a penalised quadratic, the intercept's step, and whether descent converged.

    `x` is a CSC array, `slope` and `curvature` are by row, and `squares` is `curvature @ x**2`. Descent ends when a
    sweep gains only `reduction` of what the first did. Sweeps are sped up by Anderson extrapolation (Bertrand and
    Massias, 2021).
    """
    total, bent = float(curvature.sum()), x.data * curvature[x.indices]
    means = intercept * (curvature @ x) / total
    curvatures = squares - total * means**2
    varying = np.flatnonzero(curvatures > 1e-12 * squares)
    matrix = x.data, x.indices.view(np.uint32), x.indptr.view(np.uint32), bent, means, curvatures
    coef, slope, enough = start.copy(), slope.copy(), None
    for _ in range(_MAX_SWEEPS // _EXTRAPOLATED):
        checkpoint()
        gain = _sparse_sweep(*matrix, varying, slope, total, l1, l2, coef)
        enough = enough or max(reduction * gain, _LEAST_GAIN * total)
        if gain <= enough:
            break
        used = varying[coef[varying] != 0]
        trail = [coef[used]]
        for _ in range(_EXTRAPOLATED):
            _sparse_sweep(*matrix, used, slope, total, l1, l2, coef)
            trail.append(coef[used])
        ahead = coef.copy()
        ahead[used] = _extrapolated(np.array(trail))
        moved = x @ (ahead - coef)
        centred = moved - means @ (ahead - coef)
        penalty = l1 * (np.abs(ahead) - np.abs(coef)).sum() + l2 / 2 * (ahead - coef) @ (ahead + coef)
        if centred @ (slope + curvature * centred / 2) + penalty < 0:
            coef, slope = ahead, slope + curvature * moved
    return coef - start, -intercept * float(slope.sum()) / total, gain <= enough


def _extrapolated(trail: Array) -> Array:
    """Where these iterates (sweeps, coefficients) are heading, stopping at zero."""
    moves = np.diff(trail, axis=0)
    products = moves @ moves.T
    shares = np.linalg.solve(products + (1e-12 * products.trace() + 1e-200) * np.eye(len(moves)), np.ones(len(moves)))
    ahead = shares / shares.sum() @ trail[1:]
    return np.where(ahead * trail[-1] > 0, ahead, 0.0)


def on_working_set(
    design: DesignMatrix,
    model: Array,
    l1: float,
    slope: Callable[[Array], Array],
    solve: Callable[[DesignMatrix, Array], tuple[Array, bool]],
) -> tuple[Array, bool]:
    """Solve for the columns in use and those that most want to enter, until no other column does."""
    if model.size <= _FEW_COLUMNS:
        return solve(design, model)
    model = model.copy()
    chosen = (model[:, :-1] != 0).any(axis=0)
    converged = None
    while True:
        excess = np.where(chosen, 0.0, np.abs(slope(model)[:, :-1]).max(axis=0) - l1)
        entering = np.flatnonzero(excess > 0)
        if converged is not None and not len(entering):
            return model, converged
        chosen[entering[np.argsort(-excess[entering])[: max(50, chosen.sum())]]] = True
        with_intercept = np.append(chosen, True)
        model[:, with_intercept], converged = solve(design.subset(np.flatnonzero(chosen)), model[:, with_intercept])


def elastic_net_path(design: DesignMatrix, y: Array, alphas: Array, l1_ratio: float) -> tuple[Array, bool]:
    """Minimise mean (y - Xb)^2 / 2 + alpha (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2), largest alpha first.

    Returns models (alphas, 1, columns + 1), and whether all converged.
    """
    mean = design.mean(y)
    centred = (y - mean)[:, None]
    tolerance = 1e-15 * float(design.weights @ centred[:, 0] ** 2)
    whole = design.moments(centred) if design.columns <= max(design.rows, _FEW_COLUMNS) else None

    def slope(model: Array) -> Array:
        parts = (
            ((model @ block.T - centred[rows].T) * design.weights[rows]) @ block for rows, block in design.blocks()
        )
        return sum(parts, np.zeros_like(model))

    def solve(l1: float, l2: float, part: DesignMatrix, start: Array) -> tuple[Array, bool]:
        gram, products = whole or part.moments(centred)
        hessian, coef = gram + l2 * np.eye(part.columns), start[0, :-1]
        penalties = np.full(part.columns, l1)
        coef, done = descend(hessian, hessian @ coef - products[:, 0], penalties, coef, tolerance, design.checkpoint)
        return np.append(coef, 0.0)[None], done

    models = np.empty((len(alphas), 1, design.columns + 1))
    model, converged = np.zeros_like(models[0]), True
    for position in np.argsort(-alphas):
        l1, l2 = alphas[position] * design.total * np.array([l1_ratio, 1 - l1_ratio])
        step = partial(solve, l1, l2)
        model, done = step(design, model) if whole else on_working_set(design, model, l1, slope, step)
        models[position], converged = model, converged and done
    models[..., -1] = mean
    return models, converged
