"""Unpenalised least squares and logistic regression, with what their standard errors need."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.decisions import row_weights
from foldwise.recipe.blocks import blocks
from foldwise.target import Target
from foldwise.threads import checkpoint

_MOST_STEPS, _CONVERGED = 25, 1e-8
_SINGULAR = 1e-11  # of the largest eigenvalue, for columns of equal length
_NEGLIGIBLE = 1e-100  # a probability below which products would be subnormal, and slow


@dataclass(frozen=True)
class GlmFit:
    """Coefficients are numbered output after output. Classes have an output for each but the reference class."""

    coefficients: Array
    standard_errors: Array  # the classical standard errors; NaN for a coefficient that the data do not determine
    degrees_of_freedom: float  # of those errors
    _design: Array
    _residuals: Array  # (rows, outputs), times the rows' weights
    _inverse: Array  # of the Hessian

    def influence(self, position: int) -> Array:
        """Each row's influence on one coefficient."""
        direction = self._inverse[position].reshape(self._residuals.shape[1], -1)
        return np.einsum("ik,ik->i", self._design @ direction.T, self._residuals)


def reference_class(target: Target) -> int:
    """The class that the others' odds are taken against."""
    return 0 if target.positive is None else 1 - target.positive


def fit_glm(design: Array, target: Target, offset: Array | float = 0.0) -> GlmFit:
    """The maximum likelihood fit by Newton's method. `design` is (rows, terms), with any column of ones."""
    weights = row_weights(target) / row_weights(target).mean()
    size = np.abs(design).max(axis=0) + np.finfo(float).tiny
    lengths = np.linalg.norm(design / size, axis=0) * size + np.finfo(float).tiny
    x = design / lengths
    actual = target.values[:, None]
    if target.classes:
        actual = np.delete(np.eye(target.n_classes), reference_class(target), axis=1)[target.values]
    outputs, beta = actual.shape[1], np.zeros((actual.shape[1], x.shape[1]))
    aliased = np.tile(_undetermined(x.T @ (x * weights[:, None])), outputs)
    for _ in range(_MOST_STEPS if target.classes else 2):  # a second step mends the rounding of the first
        checkpoint()
        fitted = _mean(x @ beta.T + np.reshape(offset, (-1, 1)), bool(target.classes))
        residuals = (actual - fitted) * weights[:, None]
        inverse = np.linalg.pinv(_hessian(x, fitted, weights, bool(target.classes)), 1e-14, hermitian=True)
        step = (inverse @ (residuals.T @ x).ravel()).reshape(beta.shape)
        moved = np.abs(step) * size / lengths  # the most that it changes any row's output
        beta += step / max(1, np.abs(x @ step.T).max() / 10) if target.classes else step
        if moved.max() < _CONVERGED:
            break
    degrees_of_freedom = max(len(x) - x.shape[1], 1) if not target.classes else np.inf
    variance = 1.0 if target.classes else float((np.square(actual - x @ beta.T)[:, 0] @ weights) / degrees_of_freedom)
    # Where a term separates the classes, its coefficient grows for ever.
    unbounded = (moved.ravel() > 1e-3) & bool(target.classes)
    scale = np.tile(1 / lengths, outputs)
    standard_errors = np.where(aliased | unbounded, np.nan, np.sqrt(variance * np.abs(np.diag(inverse))) * scale)
    return GlmFit(beta.ravel() * scale, standard_errors, degrees_of_freedom, x, residuals, inverse * scale[:, None])


def _mean(outputs: Array, classes: bool) -> Array:
    if not classes:
        return outputs
    top = np.maximum(outputs.max(axis=1, keepdims=True), 0)
    odds = np.exp(outputs - top)
    return odds / (np.exp(-top) + odds.sum(axis=1, keepdims=True))


def _hessian(x: Array, fitted: Array, weights: Array, classes: bool) -> Array:
    """The block of outputs j and k sums weight * p_j (1[j = k] - p_k) x x' over the rows."""
    terms, outputs = x.shape[1], fitted.shape[1]
    hessian, own = np.zeros((outputs * terms,) * 2), np.zeros((outputs, terms, terms))
    for rows in blocks(len(x), outputs * terms):
        part = x[rows].T * np.sqrt(weights[rows])
        shares = np.maximum(fitted[rows].T[:, None], _NEGLIGIBLE)
        curved = part * np.sqrt(shares * (1 - shares)) if classes else part[None]
        own += curved @ curved.transpose(0, 2, 1)
        if outputs > 1:
            crossed = (shares * part).reshape(outputs * terms, -1)
            hessian -= crossed @ crossed.T
    # The diagonal blocks are found apart, since p - p ** 2 loses its digits where p is near 1.
    hessian.reshape(outputs, terms, outputs, terms)[range(outputs), :, range(outputs)] = own
    return hessian


def _undetermined(products: Array) -> Array:
    """Which terms are combinations of others."""
    sizes, directions = np.linalg.eigh(products)
    return np.square(directions[:, sizes <= _SINGULAR * sizes.max()]).sum(axis=1) > 1e-6
