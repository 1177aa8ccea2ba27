"""Ridge regression for every penalty from one decomposition: minimise sum w (y - Xb)^2 + alpha |b|^2."""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.linear.design import EPSILON, DesignMatrix

# Normal equations lose as many digits as their condition number has. Past this, QR takes over.
_WORST_CONDITION = 1e9
_WORST_SCALE_RATIO = 1e5
_WIDE = 60  # columns from which an eigendecomposition takes most of the time


def ridge_path(design: DesignMatrix, y: Array, alphas: Array) -> Array:
    """Models (alphas, targets, columns + 1) for `y` (rows, targets). Alpha 0 gives least squares of least norm."""
    return design.in_row_space(lambda tall: _tall_path(tall, y, alphas))


def _tall_path(design: DesignMatrix, y: Array, alphas: Array) -> Array:
    mean = design.mean(y)
    models = np.empty((len(alphas), y.shape[1], design.columns + 1))
    models[..., -1] = mean
    if design.columns:
        gram, products = design.moments(y - mean)
        if design.columns >= _WIDE and (solved := _without_eigenvectors(gram, products, alphas)) is not None:
            models[..., :-1] = solved
            return models
        values, vectors = np.linalg.eigh(gram)
        if (values[0] + alphas.min()) * _WORST_CONDITION > values[-1]:
            models[..., :-1] = _shrunk(values, vectors, vectors.T @ products, alphas)
        else:
            models[..., :-1] = _by_qr(design, y - mean, alphas)
    return models


def _without_eigenvectors(gram: Array, products: Array, alphas: Array) -> Array | None:
    """Coefficients (alphas, targets, columns) from the tridiagonal form of X'WX; None if it may be ill-conditioned.

    That form is the first third of the work of an eigendecomposition, and adding alpha to its diagonal keeps it.
    """
    from scipy.linalg import lapack

    if not alphas.min() * _WORST_CONDITION > gram.trace():  # which is at least the largest eigenvalue
        return None
    if len(alphas) == 1:
        _, solved, failed = lapack.dposv(gram.T + np.diag(np.full(len(gram), alphas[0])), products, overwrite_a=True)
        return None if failed else solved.T[None]
    packed, diagonal, beside, scales, _ = lapack.dsytrd(gram.T, lower=True, lwork=32 * len(gram))
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotated(vectors: Array, direction: str) -> Array:
        rest = lapack.dormqr("L", direction, reflectors, scales, vectors[1:], 64 * (vectors.shape[1] + 65))[0]
        return np.concatenate([vectors[:1], rest])

    wanted = rotated(products, "T")
    *_, solved, failed = zip(*(lapack.dptsv(diagonal + alpha, beside, wanted) for alpha in alphas), strict=True)
    return None if any(failed) else rotated(np.hstack(solved), "N").T.reshape(len(alphas), -1, len(gram))


def _shrunk(values: Array, vectors: Array, projected: Array, alphas: Array) -> Array:
    """From the eigenvalues and eigenvectors of X'WX, and X'Wy in that basis."""
    shrunk = projected.T / (values + alphas[:, None, None])
    return (shrunk.reshape(len(alphas) * projected.shape[1], -1) @ vectors.T).reshape(*shrunk.shape[:2], -1)


def _by_qr(design: DesignMatrix, y: Array, alphas: Array) -> Array:
    triangle = np.empty((0, design.columns + y.shape[1]))
    for block in design.weighted_blocks(y):
        triangle = np.asarray(np.linalg.qr(np.concatenate([triangle, block]), mode="r"))
    x, y = triangle[:, : design.columns], triangle[:, design.columns :]
    rounding = max(EPSILON * design.rows, float(np.finfo(design.x.dtype).eps) * 4)
    lengths = np.linalg.norm(x, axis=0)
    varies = lengths > 16 * EPSILON * np.abs(design.centre) * design.total**0.5
    x[:, ~varies] = 0
    if lengths[varies].max(initial=0) > _WORST_SCALE_RATIO * lengths[varies].min(initial=np.inf):
        return np.array([_equilibrated(design, x, y, alpha, rounding) for alpha in alphas])
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    kept = singular > singular[0] * rounding
    return _shrunk(singular[kept] ** 2, right[kept].T, singular[kept, None] * (left[:, kept].T @ y), alphas)


def _equilibrated(design: DesignMatrix, x: Array, y: Array, alpha: float, rounding: float) -> Array:
    """One penalty alone, with columns of equal length: a shared decomposition would lose the shortest ones."""
    design.checkpoint()
    system = np.concatenate([x, alpha**0.5 * np.eye(design.columns)])
    lengths = np.linalg.norm(system, axis=0)
    lengths[lengths == 0] = 1
    wanted = np.concatenate([y, np.zeros((design.columns, y.shape[1]))])
    return np.linalg.lstsq(system / lengths, wanted, rcond=rounding)[0].T / lengths
