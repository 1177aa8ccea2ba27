"""Ridge regression for every penalty from one decomposition: minimise sum w (y - Xb)^2 + alpha |b|^2."""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.design import EPSILON, Design

# Normal equations lose as many digits as their condition number has. Past this, QR takes over.
_WORST_CONDITION = 1e7


def ridge_path(design: Design, y: Array, alphas: Array) -> Array:
    """Models (alphas, targets, columns + 1) for `y` (rows, targets). Alpha 0 gives least squares of least norm."""
    return design.in_row_space(lambda tall: _tall_path(tall, y, alphas))


def _tall_path(design: Design, y: Array, alphas: Array) -> Array:
    mean = design.mean(y)
    models = np.empty((len(alphas), y.shape[1], design.columns + 1))
    models[..., -1] = mean
    if design.columns:
        values, vectors, projected = _spectrum(design, y - mean, alphas.min())
        shrunk = projected.T / (values + alphas[:, None, None])
        models[..., :-1] = shrunk @ vectors.T
    return models


def _spectrum(design: Design, y: Array, least_alpha: float) -> tuple[Array, Array, Array]:
    """The eigenvalues and eigenvectors of X'WX, and X'Wy in that basis."""
    gram, products = design.moments(y)
    values, vectors = np.linalg.eigh(gram)
    if (values[0] + least_alpha) * _WORST_CONDITION > values[-1]:
        return values, vectors, vectors.T @ products
    triangle = np.empty((0, design.columns + y.shape[1]))
    for block in design.weighted_blocks(y):
        triangle = np.linalg.qr(np.concatenate([triangle, block]), mode="r")
    left, singular, right = np.linalg.svd(triangle[:, : design.columns], full_matrices=False)
    rounding = max(EPSILON * design.rows, float(np.finfo(design.x.dtype).eps) * 4)
    kept = singular > singular[0] * rounding
    projected = singular[kept, None] * (left[:, kept].T @ triangle[:, design.columns :])
    return singular[kept] ** 2, right[kept].T, projected
