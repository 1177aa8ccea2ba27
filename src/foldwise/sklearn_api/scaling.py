"""StandardScaler's arithmetic without its checks, which take longer than a whole grid of ridge fits."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.preprocessing import StandardScaler
from sklearn.preprocessing._data import _is_constant_feature

from foldwise.arrays import Array

_AS_MADE = vars(StandardScaler())


def standardised(step: Any, inputs: list[Any]) -> list[Array] | None:
    """What `step` would make of each input after a fit to the first, to the last bit; None unless all is plain."""
    if type(step) is not StandardScaler or vars(step) != _AS_MADE or get_config()["transform_output"] != "default":
        return None
    if not all(_is_plain(each) for each in inputs):
        return None
    arrays = [np.asarray(each, dtype=np.float64) for each in inputs]
    rows = len(arrays[0])
    with np.errstate(all="ignore"):
        mean = arrays[0].sum(axis=0) / rows
        centred = [each - mean for each in arrays]
        variance = (np.square(centred[0]).sum(axis=0) - centred[0].sum(axis=0) ** 2 / rows) / rows
        scale = np.where(_is_constant_feature(variance, mean, rows), 1.0, np.sqrt(variance))
        for each in centred:
            each /= scale
        return centred if np.isfinite([variance.sum(), *(each.sum() for each in centred[1:])]).all() else None


def _is_plain(x: Any) -> bool:
    if type(x) is np.ndarray:
        dtypes = {x.dtype}
    elif type(x).__module__.startswith("pandas") and x.ndim == 2 and x.columns.inferred_type in ("string", "integer"):
        dtypes = set(x.dtypes) if x.columns.is_unique else set()
    else:
        return False
    return x.ndim == 2 and x.size > 0 and bool(dtypes) and dtypes <= {np.dtype(np.float64), np.dtype(np.int64)}
