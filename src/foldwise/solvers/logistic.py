"""Logistic regression: minimise sum w logloss + (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2) / C.

A model has one row of coefficients for two classes, and otherwise one for each class.
"""

from functools import partial

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.design import Design

_MAX_STEPS = 100
_MAX_HALVINGS = 30
# Newton's error squares at each step, so the step taken from this near leaves almost none.
_NEAR = 1e-7
# Past this margin, log(1 + exp(margin)) is the margin to the last bit.
_CERTAIN = 37.0


def log_loss(scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
    """The loss of each model, and its derivative by `scores` (models, outputs, rows), which are overwritten."""
    if scores.shape[1] == 1:
        signs = 1.0 - 2.0 * y
        scores *= signs
        excess = np.maximum(scores[:, 0] - _CERTAIN, 0) @ weights if scores.max() > _CERTAIN else 0.0
        odds = np.exp(np.clip(scores, -300.0, _CERTAIN, out=scores), out=scores)
        loss = np.log1p(odds[:, 0]) @ weights + excess
        odds /= odds + 1.0
        odds *= signs * weights
        return loss, odds
    rows = np.arange(len(y))
    scores -= scores.max(axis=1, keepdims=True)
    actual = scores[:, y, rows]
    shares = np.exp(np.maximum(scores, -300.0, out=scores), out=scores)
    totals = shares.sum(axis=1)
    shares *= (weights / totals)[:, None]
    shares[:, y, rows] -= weights
    return (np.log(totals) - actual) @ weights, shares


def loss_and_slope(design: Design, y: Array, models: Array) -> tuple[Array, Array]:
    """The unpenalised loss and gradient of each of `models` (models, outputs, columns + 1)."""
    flat = models.reshape(-1, models.shape[-1])
    loss, slope = np.zeros(len(models)), np.zeros_like(flat)
    for rows, block in design.blocks():
        part, residuals = log_loss((flat @ block.T).reshape(*models.shape[:2], -1), y[rows], design.weights[rows])
        loss += part
        slope += residuals.reshape(len(flat), -1) @ block
    return loss, slope.reshape(models.shape)


def _hessian(design: Design, model: Array) -> Array:
    outputs, width = model.shape
    hessian = np.zeros((model.size, model.size))
    for rows, block in design.blocks():
        scores, roots = model @ block.T, np.sqrt(design.weights[rows])
        if outputs == 1:
            scaled = block * (roots / (2 * np.cosh(np.clip(scores[0], -300, 300) / 2)))[:, None]
            hessian += scaled.T @ scaled
            continue
        shares = np.exp(np.maximum(scores - scores.max(axis=0), -100.0))
        shares /= shares.sum(axis=0)
        weighted = block.T * roots
        by_class = (shares[:, None, :] * weighted).reshape(model.size, -1)
        hessian -= by_class @ by_class.T
        own = (by_class @ weighted.T).reshape(outputs, width, width)
        hessian.reshape(outputs, width, outputs, width)[range(outputs), :, range(outputs), :] += own
    return hessian


def _newton(y: Array, l1: float, l2: float, design: Design, model: Array) -> tuple[Array, bool]:
    """Damped Newton steps; proximal ones where there is an L1 penalty."""
    penalised = np.tile(np.append(np.ones(design.columns), 0.0), len(model))

    def objective(coef: Array) -> tuple[float, Array]:
        loss, slope = loss_and_slope(design, y, coef.reshape(1, *model.shape))
        return loss[0] + penalised @ (l1 * np.abs(coef) + l2 / 2 * coef**2), slope.ravel() + l2 * penalised * coef

    coef = model.ravel()
    value, slope = objective(coef)
    for _ in range(_MAX_STEPS):
        hessian = _hessian(design, coef.reshape(model.shape))
        # The small addition settles directions that change no probability, such as raising every intercept.
        hessian.flat[:: len(coef) + 1] += l2 * penalised + 1e-10 * hessian.diagonal() + 1e-14 * design.total
        if l1:
            from foldwise.solvers.lasso import descend

            step = descend(hessian, slope, l1 * penalised, coef, 1e-11 * value, design.checkpoint)[0] - coef
        else:
            step = -np.linalg.solve(hessian, slope)
        promised = -slope @ step - l1 * penalised @ (np.abs(coef + step) - np.abs(coef))
        if promised <= _NEAR * (value + 1e-4 * design.total):
            return (coef + step).reshape(model.shape), True
        for size in 0.5 ** np.arange(_MAX_HALVINGS):
            reached, slope = objective(coef + size * step)
            if reached <= value - 1e-4 * size * promised:
                break
        else:
            break
        coef, value = coef + size * step, reached
    return coef.reshape(model.shape), False


def newton_path(design: Design, y: Array, outputs: int, cs: Array, l1_ratio: float) -> tuple[Array, bool]:
    """Models (cs, outputs, columns + 1), each started from that of the next smaller C; and whether all converged."""
    models = np.empty((len(cs), outputs, design.columns + 1))
    model, converged = np.zeros_like(models[0]), True
    for position in np.argsort(cs):
        l1, l2 = l1_ratio / cs[position], (1 - l1_ratio) / cs[position]
        solve = partial(_newton, y, l1, l2)
        if l1:
            from foldwise.solvers.lasso import on_working_set

            model, done = on_working_set(design, model, l1, lambda at: loss_and_slope(design, y, at[None])[1][0], solve)
        else:
            model, done = solve(design, model)
        models[position], converged = model, converged and done
    if outputs > 1:
        models[..., -1] -= models[..., -1].mean(axis=1, keepdims=True)
    return models, converged
