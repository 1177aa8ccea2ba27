"""Logistic regression: minimise sum w logloss + (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2) / C."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.linear.design import DesignMatrix, slices
from foldwise.solvers.linear.lasso import descend, on_working_set
from foldwise.solvers.linear.lbfgs import MEMORY, minimise
from foldwise.solvers.linear.line_search import MAX_STEPS, backtrack, is_last_step
from foldwise.solvers.linear.log_loss import loss_and_slope, mean_penalised_loss
from foldwise.solvers.linear.packed import PackedRows

# Newton's error squares at each step, so the step taken from this near leaves almost none.
_NEAR = 1e-7
_STALE = 1e-4  # about the mean squared change of the scores past which a Hessian is formed anew
_CELLS_AT_ONCE = 2**24
_TYPICAL_CURVATURE = 0.05  # of one row's loss, near a fit


def _hessian(design: DesignMatrix, model: Array) -> Array:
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


class _Hessians:
    """The last Hessian, which serves again until the model has moved, as from one C to the next."""

    def __init__(self) -> None:
        self._design: DesignMatrix | None = None
        self._model = self._hessian = np.empty(0)

    def near(self, design: DesignMatrix, model: Array, value: float) -> Array:
        """A copy of the Hessian at or near `model`, where the objective has this value."""
        moved = (model - self._model).ravel() if design is self._design else None
        if moved is None or moved @ self._hessian @ moved > _STALE * value:
            self._design, self._model, self._hessian = design, model.copy(), _hessian(design, model)
        return self._hessian.copy()


def _newton(
    hessians: _Hessians, y: Array, l1: float, l2: float, design: DesignMatrix, model: Array
) -> tuple[Array, bool]:
    """Damped Newton steps; proximal ones where there is an L1 penalty."""
    penalised = np.tile(np.append(np.ones(design.columns), 0.0), len(model))

    def objective(coef: Array) -> tuple[float, Array]:
        loss, slope = loss_and_slope(design, y, coef.reshape(1, *model.shape))
        return loss[0] + penalised @ (l1 * np.abs(coef) + l2 / 2 * coef**2), slope.ravel() + l2 * penalised * coef

    coef = model.ravel()
    value, slope = objective(coef)
    for _ in range(MAX_STEPS):
        hessian = hessians.near(design, coef.reshape(model.shape), value)
        # The small addition settles directions that change no probability, such as raising every intercept.
        hessian.flat[:: len(coef) + 1] += l2 * penalised + 1e-10 * hessian.diagonal() + 1e-14 * design.total
        if l1:
            step = descend(hessian, slope, l1 * penalised, coef, 1e-11 * value, design.checkpoint)[0] - coef
        else:
            step = -np.linalg.solve(hessian, slope)
        promised = -slope @ step - l1 * penalised @ (np.abs(coef + step) - np.abs(coef))
        if is_last_step(promised, value, design.total, _NEAR):
            return (coef + step).reshape(model.shape), True
        if not (found := backtrack(objective, coef, step, value, promised)):
            break
        coef, value, slope = found
    return coef.reshape(model.shape), False


def newton_path(design: DesignMatrix, y: Array, outputs: int, cs: Array, l1_ratio: float) -> tuple[Array, bool]:
    """Models (cs, outputs, columns + 1), each started from that of the next smaller C; and whether all converged."""
    models = np.empty((len(cs), outputs, design.columns + 1))
    model, converged, hessians = np.zeros_like(models[0]), True, _Hessians()
    for position in np.argsort(cs):
        l1, l2 = l1_ratio / cs[position], (1 - l1_ratio) / cs[position]
        solve = partial(_newton, hessians, y, l1, l2)
        if l1:
            model, done = on_working_set(design, model, l1, lambda at: loss_and_slope(design, y, at[None])[1][0], solve)
        else:
            model, done = solve(design, model)
        models[position], converged = model, converged and done
    if outputs > 1:
        models[..., -1] -= models[..., -1].mean(axis=1, keepdims=True)
    return models, converged


def lbfgs_path(
    design: DesignMatrix, y: Array, outputs: int, cs: Array, tolerance: float, steps: int
) -> tuple[Array, Array]:
    """L2-penalised models (cs, outputs, columns + 1), each started from zero, and the steps that each took.

    It works on whitened columns, so the steps are few whatever their scales.
    """
    width = design.columns + 1
    penalties = np.outer(1 / cs, np.arange(width) < design.columns)[:, None]
    spectrum, basis = np.full(width, design.total), np.eye(width)
    spectrum[:-1], basis[:-1, :-1] = np.linalg.eigh(design.moments(np.empty((design.rows, 0)))[0])
    scales = (design.total / (_TYPICAL_CURVATURE * np.abs(spectrum) + penalties)) ** 0.5

    def models_at(points: Array, which: Array) -> Array:
        return _times(points.reshape(len(which), outputs, width) * scales[which], basis.T)

    def objective(first: int, points: Array, which: Array) -> tuple[Array, Array]:
        which = which + first
        models = models_at(points, which)
        loss, slope = loss_and_slope(design, y, models)
        pull = penalties.take(which, axis=0) * models
        slope = _times(slope + pull, basis) * scales[which]
        loss += np.vecdot(pull.reshape(points.shape), models.reshape(points.shape)) / 2
        return loss / design.total, slope.reshape(points.shape) / design.total

    models, taken = np.empty((len(cs), outputs, width)), np.empty(len(cs), dtype=np.intp)
    for part in _batches(len(cs), outputs, width):
        which = np.arange(part.start, part.stop)
        points, taken[part] = minimise(partial(objective, part.start), len(which), outputs * width, tolerance, steps)
        models[part] = models_at(points, which)
    return models, taken


def plain_lbfgs_path(
    rows: PackedRows, outputs: int, cs: Array, tolerance: float, steps: int, checkpoint: Callable[[], None]
) -> tuple[Array, Array]:
    """The same on the columns as they are, so that the steps, and the point where they stop, are scikit-learn's."""
    width = len(rows.usual)

    def objective(penalties: Array, points: Array, which: Array) -> tuple[Array, Array]:
        checkpoint()
        return mean_penalised_loss(*rows, points, penalties, which)

    models, taken = np.empty((len(cs), outputs * width)), np.empty(len(cs), dtype=np.intp)
    for part in _batches(len(cs), outputs, width):
        penalties = 1 / cs[part]
        models[part], taken[part] = minimise(
            partial(objective, penalties), len(penalties), outputs * width, tolerance, steps
        )
    return models.reshape(len(cs), outputs, width), taken


def _batches(count: int, outputs: int, width: int) -> Iterator[slice]:
    return slices(count, max(1, _CELLS_AT_ONCE // (outputs * max(3 * MEMORY * width, 2**14))))


def _times(models: Array, matrix: Array) -> Array:
    return (models.reshape(-1, len(matrix)) @ matrix).reshape(models.shape)
