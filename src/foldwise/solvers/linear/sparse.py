"""Linear models on a matrix that is mostly zeros, as one-hot columns make it.

Newton's method, without ever forming the Hessian: each step is found by conjugate gradients or, with an L1 penalty,
by coordinate descent. Either costs time in proportion to the cells that are not zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.linear.design import slices
from foldwise.solvers.linear.line_search import MAX_STEPS, backtrack, is_last_step

_MAX_ITERATIONS = 2000
_NEAR = 1e-8  # the gain that a last step promises, as a share of the objective; the step is still taken
_FORCING, _EXACT = 1e-3, 1e-11  # how far the squared residual falls within a step, and within the only one
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Expansion:
    """A loss at some scores (rows, outputs): its sum, and its first two derivatives by each score."""

    value: float
    slope: Array
    curvature: Array
    shares: Array | None = None  # probabilities of several classes, which tie a row's scores together


Loss = Callable[[Array, Array, Array], Expansion]  # of scores, y and weights


def squared_loss(scores: Array, y: Array, weights: Array) -> Expansion:
    errors = scores - y[:, None]
    return Expansion(float(weights @ errors[:, 0] ** 2) / 2, weights[:, None] * errors, weights[:, None])


def log_loss(scores: Array, y: Array, weights: Array) -> Expansion:
    if scores.shape[1] == 1:
        wrongness = np.where(y[:, None], -scores, scores).clip(-300, 300)
        wrong, right = 1 / (1 + np.exp(-wrongness)), 1 / (1 + np.exp(wrongness))
        pull = weights[:, None] * wrong
        return Expansion(float(-weights @ np.log(right[:, 0])), np.where(y[:, None], -pull, pull), pull * right)
    shares, own = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -300)), (np.arange(len(y)), y)
    shares /= shares.sum(axis=1, keepdims=True)
    curvature = weights[:, None] * shares
    slope = curvature.copy()
    slope[own] -= weights
    return Expansion(float(-weights @ np.log(shares[own])), slope, curvature, shares)


def tweedie_loss(power: float, scores: Array, y: Array, weights: Array) -> Expansion:
    """Half the deviance, but for a constant."""
    logs, up, down = scores[:, 0].clip(-60, 60), 2 - power, 1 - power
    rising, falling = weights * np.exp(up * logs), weights * y * np.exp(down * logs)
    value = rising.sum() / up - (falling.sum() / down if down else falling @ logs)
    return Expansion(float(value), (rising - falling)[:, None], (up * rising - down * falling)[:, None])


class SparseDesign:
    """The columns, centred only implicitly, and then one for the intercept. Models are (columns + 1, outputs)."""

    def __init__(self, x: Array, weights: Array | None, intercept: bool, checkpoint: Callable[[], None]) -> None:
        from scipy.sparse import csr_array

        self.rows, self.columns = x.shape
        self.weights = np.ones(self.rows) if weights is None else np.asarray(weights, np.float64)
        self.total, self.intercept, self.checkpoint = float(self.weights.sum()), intercept, checkpoint
        values, columns, counts = [], [], [np.zeros(1, np.intp)]
        for rows in slices(self.rows, 1 + _BLOCK_CELLS // self.columns):
            checkpoint()
            cells = np.flatnonzero(x[rows] != 0)
            values.append(x[rows].ravel()[cells].astype(np.float64))
            columns.append((cells % self.columns).astype(np.int32))
            counts.append(np.bincount(cells // self.columns, minlength=rows.stop - rows.start))
        starts = np.cumsum(np.concatenate(counts)).astype(np.int32)
        self.x = csr_array((np.concatenate(values), np.concatenate(columns), starts), x.shape).tocsc()
        self.centre = intercept * (self.weights @ self.x) / self.total
        # A column without zeros may lie far from zero, where centring it late would lose digits.
        filled = np.diff(self.x.indptr)
        self._late_centre = np.where(filled == self.rows, 0.0, self.centre)
        self.x.data -= np.repeat(self.centre - self._late_centre, filled)
        self._x_t, self._squares_t = self.x.T, self.x.power(2).T

    def scores(self, model: Array) -> Array:
        self.checkpoint()
        return self.x @ model[:-1] + (self.intercept * model[-1] - self._late_centre @ model[:-1])

    def by_column(self, by_row: Array) -> Array:
        """The transpose of `scores`."""
        sums = np.einsum("rk->k", by_row)
        return np.vstack([self._x_t @ by_row - self._late_centre[:, None] * sums, self.intercept * sums])

    def _bend(self, at: Expansion, direction: Array) -> Array:
        """The Hessian times a direction."""
        if at.shares is not None:
            change = self.scores(direction)
            return self.by_column(at.curvature * (change - np.einsum("rk,rk->r", at.shares, change)[:, None]))
        from foldwise.solvers.linear.sparse_product import hessian_product

        self.checkpoint()
        curvature = np.ascontiguousarray(at.curvature[:, 0])
        return hessian_product(*self._by_row, self._late_centre, float(self.intercept), curvature, direction.ravel())

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        x = self.x.tocsr()
        return x.data, x.indices.view(np.uint32), x.indptr.view(np.uint32)

    def diagonal(self, curvature: Array) -> Array:
        """Of the Hessian."""
        sums, centre = curvature.sum(axis=0), self._late_centre[:, None]
        return np.vstack([self._squares_t @ curvature - centre * (2 * (self._x_t @ curvature) - centre * sums), sums])

    def l1_step(self, at: Expansion, model: Array, l1: float, l2: float, reduction: float) -> tuple[Array, bool]:
        from foldwise.solvers.linear.lasso import descend_sparse

        slope, curvature, start = at.slope[:, 0], at.curvature[:, 0], model[:-1, 0]
        step, shift, done = descend_sparse(
            self.x,
            self._squares_t @ curvature,
            slope,
            curvature,
            start,
            l1,
            l2,
            self.intercept,
            reduction,
            self.checkpoint,
        )
        return np.append(step, shift + self._late_centre @ step)[:, None], done

    def l2_step(self, at: Expansion, slope: Array, l2: Array, reduction: float) -> tuple[Array, bool]:
        """Conjugate gradients, with the diagonal as preconditioner."""
        diagonal = np.maximum(self.diagonal(at.curvature) + l2, 1e-14 * self.total)
        # The same for all classes, so that no step raises them all alike, which changes no probability.
        diagonal = diagonal.mean(axis=1, keepdims=True)
        step, residual = np.zeros_like(slope), -slope
        direction = residual / diagonal
        size = first = np.vdot(residual, direction)
        for _ in range(_MAX_ITERATIONS):
            if size <= max(reduction * first, 1e-26 * self.total):
                return step, True
            bent = self._bend(at, direction) + l2 * direction
            length = size / np.vdot(direction, bent)
            step += length * direction
            residual -= length * bent
            scaled = residual / diagonal
            last, size = size, np.vdot(residual, scaled)
            direction = scaled + size / last * direction
        return step, False


def sparse_path(
    design: SparseDesign, loss: Loss, y: Array, outputs: int, penalties: Array, l1_ratio: float
) -> tuple[Array, bool]:
    """Models (penalties, outputs, columns + 1) for the columns as they were given, and whether all converged.

    Each minimises loss + penalty (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2). An L1 penalty needs a single output.
    """
    models = np.empty((len(penalties), outputs, design.columns + 1))
    model, converged = np.zeros((design.columns + 1, outputs)), True
    for position in np.argsort(-penalties, kind="stable"):
        model, done = _newton(design, loss, y, model, *penalties[position] * np.array([l1_ratio, 1 - l1_ratio]))
        models[position], converged = model.T, converged and done
    models[..., -1] -= models[..., :-1] @ design.centre
    return models, converged


def _newton(design: SparseDesign, loss: Loss, y: Array, model: Array, l1: float, l2: float) -> tuple[Array, bool]:
    ridge = np.append(np.full(design.columns, l2), 0.0)[:, None]

    def objective(point: Array) -> tuple[float, Expansion]:
        at = loss(design.scores(point), y, design.weights)
        return at.value + l1 * np.abs(point[:-1]).sum() + np.vdot(point, ridge * point) / 2, at

    value, at = objective(model)
    reduction = _EXACT if loss is squared_loss else _FORCING
    for _ in range(MAX_STEPS):
        slope = design.by_column(at.slope) + ridge * model
        step, done = design.l1_step(at, model, l1, l2, reduction) if l1 else design.l2_step(at, slope, ridge, reduction)
        promised = -np.vdot(slope, step) - l1 * (np.abs(model + step) - np.abs(model))[:-1].sum()
        if loss is squared_loss or is_last_step(promised, value, design.total, _NEAR):
            return model + step, done
        if not (found := backtrack(objective, model, step, value, promised)):
            break
        model, value, at = found
    return model, False
