"""Kernel ridge regression with a Matérn kernel, and the slopes of its fit, from which distances are learned."""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from foldwise.arrays import Array

_SAME_ROW = 1e-3  # a distance below which the Laplace kernel's cusp has no direction
_BLOCK_CELLS = 2**16  # to stay in the processor's cache


def distances(rows: Array, centres: Array, dtype: type = np.float32) -> Array:
    """Euclidean distances. They are found in float64, since a square root magnifies the rounding near zero."""
    left = np.column_stack([-2 * rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))])
    right = np.vstack([centres.T, np.ones(len(centres)), np.einsum("ij,ij->i", centres, centres)])
    found: Array = np.empty((len(rows), len(centres)), dtype)
    step = max(64, _BLOCK_CELLS // len(centres))
    for start in range(0, len(rows), step):
        found[start : start + step] = left[start : start + step] @ right
    return np.sqrt(np.abs(found, out=found), out=found)


def similarities(apart: Array, smooth: bool) -> Array:
    """The kernel at these distances: exp(-d), or if `smooth` (1 + d) exp(-d)."""
    values = np.negative(apart)
    np.exp(values, out=values)
    if smooth:
        values += values * apart
    return values


def dual_coefficients(kernel: Array, y: Array, penalties: Array) -> Array:
    """(rows, outputs) c with (kernel + diag(penalties)) c = y. A penalty too small for float32 is raised."""
    rows, outputs, failed = ctypes.c_int(len(y)), ctypes.c_int(y.shape[1]), ctypes.c_int(1)
    for least in (0.0, 1e-6 * len(y), 1e-4 * len(y)):
        matrix, solution = np.array(kernel, np.float32), np.array(y, np.float32, order="F")
        matrix.flat[:: len(y) + 1] += np.maximum(penalties, least).astype(np.float32)
        size = ctypes.byref(rows)
        arrays = matrix.ctypes.data, size, solution.ctypes.data, size
        _sposv()(b"L", size, ctypes.byref(outputs), *arrays, ctypes.byref(failed))
        if not failed.value:
            return solution
    raise np.linalg.LinAlgError("the kernel matrix is not positive definite")


def gradients(centres: Array, apart: Array, coefficients: Array, smooth: bool) -> Array:
    """(rows * outputs, columns) slopes of the fit at its first rows, whose distances to all are `apart`."""
    pull = np.exp(-apart)
    if not smooth:
        pull *= (apart > _SAME_ROW) / np.maximum(apart, _SAME_ROW)
    centres = centres.astype(np.float32)
    towards = pull @ (coefficients[:, :, None] * centres[:, None]).reshape(len(centres), -1)
    away = (pull @ coefficients)[:, :, None] * centres[: len(pull), None]
    return (towards.reshape(away.shape) - away).reshape(-1, centres.shape[1]).astype(np.float64)


@cache
def _sposv() -> Any:
    """LAPACK's Cholesky solver. SciPy's own wrapper holds the GIL, and numpy's works only in float64."""
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", "sposv")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(address)
