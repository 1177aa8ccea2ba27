"""Kernel ridge regression for every fold and penalty at once, by the Lanczos method.

A penalty only shifts the kernel's spectrum, so one Krylov basis serves them all (Frommer and Maass, 1999). The folds
and responses advance side by side, so that each step takes one product with the kernel.
"""

from collections.abc import Callable

import numpy as np

from foldwise.arrays import Array

PENALTIES = np.array([30, 10, 5, 2.5, 1.2, 0.6, 0.3, 0.1])  # for a kernel whose diagonal averages 1
MOST_STEPS = 32
_STEPS_BETWEEN_CHECKS = 4
_LEAST_GAIN = 2e-3  # in `_skills`, from one check to the next
# Scores that must be stretched more were shrunk too far, and would overshoot on a text that training holds many times.
_MOST_SLOPE = 1.2
_EXHAUSTED = 1e-4  # a shorter vector is rounding error


def cross_fitted_ridge(
    kernel: Callable[[Array], Array], responses: Array, weights: Array, known: Array, folds: Array
) -> Array:
    """Dual coefficients (rows, fits, responses), at the penalty whose held-out scores follow the responses best.

    `kernel` multiplies a float32 (rows, any) array by the kernel matrix. Fit f learns from the rows where
    `known[:, f]`, less their mean response, and is judged on those where `folds == f`.
    """
    rows, fits, outputs = *known.shape, responses.shape[1]
    own = known * weights[:, None]
    means = own.T @ responses / np.maximum(own.sum(axis=0), 1e-300)[:, None]
    roots = np.repeat(np.sqrt(own), outputs, axis=1).astype(np.float32)
    vector = roots * (responses[:, None] - means).reshape(rows, -1).astype(np.float32)
    basis: list[Array] = []
    lengths, diagonal, held_out, reached = [], [], [], -np.inf
    while True:
        length = np.sqrt(np.einsum("rl,rl->l", vector, vector))
        lengths.append(np.where(length > _EXHAUSTED, length, 0))
        basis.append(vector / np.where(length > _EXHAUSTED, length, np.inf))
        vector = kernel(roots * basis[-1])
        held_out.append(vector.reshape(rows, fits, outputs)[np.arange(rows), folds])
        vector *= roots
        if len(basis) > 1:
            vector -= lengths[-1] * basis[-2]
        diagonal.append(np.einsum("rl,rl->l", vector, basis[-1]))
        vector -= diagonal[-1] * basis[-1]
        if len(basis) % _STEPS_BETWEEN_CHECKS == 0:
            solutions = _solutions(np.array(diagonal).T, np.array(lengths).T)
            by_fit = solutions.reshape(fits, outputs, len(basis), len(PENALTIES))
            skills = _skills(np.array(held_out), by_fit, responses, weights, folds)
            if skills.max() < reached + _LEAST_GAIN or len(basis) == MOST_STEPS:
                break
            reached = skills.max()
    duals = sum(part * each for part, each in zip(solutions[..., skills.argmax()].T, basis, strict=True))
    return (roots * duals).reshape(rows, fits, outputs)


def _solutions(diagonal: Array, lengths: Array) -> Array:
    """Each problem's coordinates in its basis, shaped (problems, steps, penalties)."""
    steps = np.arange(diagonal.shape[1])
    tridiagonal = np.zeros((*diagonal.shape, len(steps)))
    tridiagonal[:, steps, steps], tridiagonal[:, steps[1:], steps[:-1]] = diagonal, lengths[:, 1:]
    values, vectors = np.linalg.eigh(tridiagonal)
    rotated = (lengths[:, :1] * vectors[:, 0])[..., None] / (np.maximum(values, 0)[..., None] + PENALTIES)
    return (vectors @ rotated).astype(np.float32)


def _skills(held_out: Array, solutions: Array, responses: Array, weights: Array, folds: Array) -> Array:
    """For each penalty, the root of the share of variance that the held-out scores explain, once rescaled."""
    products, squares = np.zeros((2, len(PENALTIES)))
    for fold, own in enumerate(solutions):
        rows = np.flatnonzero(folds == fold)
        scores = held_out[:, rows].T @ own  # (responses, rows, penalties)
        products += np.einsum("krp,rk->p", scores, weights[rows, None] * responses[rows])
        squares += weights[rows] @ np.einsum("krp,krp->rp", scores, scores)
    slopes = np.clip(products / np.maximum(squares, 1e-300), 0, _MOST_SLOPE)
    return np.sqrt(slopes * (2 * products - slopes * squares) / max((weights @ responses**2).sum(), 1e-300))
