"""L1 penalties by coordinate descent (Friedman, Hastie and Tibshirani, 2010), on a growing set of columns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel
from foldwise.solvers.linear.design import DesignMatrix

_MAX_SWEEPS = 10_000
_FEW_COLUMNS = 300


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
