"""StandardScaler's arithmetic without its checks, which take longer than a whole grid of ridge fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.preprocessing import StandardScaler

from foldwise.arrays import Array
from foldwise.sklearn_api.fast_path import Declined
from foldwise.solvers.linear.design import EPSILON

_DEFAULTS = {"copy": True, "with_mean": True, "with_std": True}


@dataclass(frozen=True)
class Standardiser:
    """A fitted StandardScaler, to the last bit."""

    mean: Array
    scale: Array
    columns: Any  # of a data frame

    def transform(self, x: Any) -> Array:
        array = _as_array(x)
        if array is None or array.shape[1] != len(self.mean) or not _has_columns(x, self.columns):
            raise Declined("the rows to score are not of the same kind as the training rows")
        scaled = array - self.mean
        scaled /= self.scale
        if np.isinf(scaled).any():
            raise Declined("the rows to score hold an infinite number")
        return scaled


def standardised(step: Any, x: Any) -> tuple[Standardiser, Array] | None:
    """The fitted step and its output; None unless it is a default StandardScaler and `x` holds only finite numbers."""
    if type(step) is not StandardScaler or vars(step) != _DEFAULTS or get_config()["transform_output"] != "default":
        return None
    if (array := _as_array(x)) is None:
        return None
    rows = len(array)
    with np.errstate(all="ignore"):
        mean = array.sum(axis=0) / rows
        centred = array - mean
        correction = centred.sum(axis=0) ** 2 / rows
        variance = (np.square(centred, out=centred).sum(axis=0) - correction) / rows  # new memory is slower to get
        np.subtract(array, mean, out=centred)
        is_constant = variance <= rows * EPSILON * variance + (rows * mean * EPSILON) ** 2
        scale = np.where(is_constant, 1.0, np.sqrt(variance))
        centred /= scale
    return (Standardiser(mean, scale, getattr(x, "columns", None)), centred) if np.isfinite(variance).all() else None


def _has_columns(x: Any, columns: Any) -> bool:
    return type(x) is np.ndarray if columns is None else columns.equals(getattr(x, "columns", None))


def _as_array(x: Any) -> Array | None:
    """`x` in float64, if it is an array or pandas frame that StandardScaler would also turn into that."""
    if type(x) is np.ndarray:
        dtypes = {x.dtype}
    elif type(x).__module__.startswith("pandas") and x.ndim == 2 and x.columns.inferred_type in ("string", "integer"):
        dtypes = set(x.dtypes.array) if x.columns.is_unique else set()
    else:
        return None
    is_plain = all(isinstance(each, np.dtype) and (each.kind in "biu" or each == np.float64) for each in dtypes)
    return np.asarray(x, dtype=np.float64) if x.ndim == 2 and x.size and dtypes and is_plain else None
