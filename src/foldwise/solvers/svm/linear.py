"""A linear SVM by dual coordinate descent with shrinking (Hsieh et al., 2008), for tables of very many rows.

The problem is that of smo.py without the constraint on the sum: a constant feature stands for the intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import entry, pointers
from foldwise.solvers.svm.simd import SIMD_WIDTH, load, repeat, store, total
from foldwise.solvers.svm.smo import slopes

_PAUSE = 2e8  # multiplications between returns to Python
_PROGRESS = np.dtype([("active", np.intp), ("visits", np.intp), ("random", np.intp), ("worst", np.float64)])


class Descent(NamedTuple):
    width: int  # a multiple of SIMD_WIDTH
    features: Array  # float32 (all rows, width)
    w: Array  # float32: the model
    n: int
    rows: Array  # of `features`; the arrays below have one value for each of these
    lengths: Array  # squared
    y: Array
    beta: Array
    lower: Array
    upper: Array
    order: Array  # the rows still in play come first
    epsilon: float
    tolerance: float
    progress: Any


def make_progress(n: int, seed: int) -> Any:
    return np.array([(n, 0, seed % 2**31, np.inf)], _PROGRESS)[0]


@entry
def sweep(given: Descent) -> bool:
    """Pass over the rows in random order for a fraction of a second. Say whether none gains the tolerance."""
    fit = pointers(given)
    progress, order, w, until = fit.progress, fit.order, fit.w, fit.progress.visits + _PAUSE / fit.width
    while progress.visits < until:
        count, kept, worst = progress.active, 0, 0.0
        for k in range(count):
            progress.random = (progress.random * 1103515245 + 12345) & 0x7FFFFFFF
            other = k + (progress.random * (count - k) >> 31)
            order[k], order[other] = order[other], order[k]
        for k in range(count):
            i = order[k]
            start, beta, sums = fit.rows[i] * fit.width, fit.beta[i], repeat(np.float32(0))
            for t in range(0, fit.width, SIMD_WIDTH):
                sums = sums + load(fit.features, start + t) * load(w, t)
            residual = fit.y[i] - total(sums)
            rise, fall = slopes(beta, fit.lower[i], fit.upper[i], fit.epsilon)
            gain = max(residual + rise, fall - residual)
            if gain < -progress.worst:  # firmly at a bound: set aside until the rest have converged
                continue
            order[k], order[kept], kept, worst = order[kept], i, kept + 1, max(worst, gain)
            if gain > 0:
                if residual + rise > 0:
                    fit.beta[i] = min(beta + gain / fit.lengths[i], 0.0 if beta < 0 else fit.upper[i])
                else:
                    fit.beta[i] = max(beta - gain / fit.lengths[i], 0.0 if beta > 0 else fit.lower[i])
                change = fit.beta[i] - beta
                for t in range(0, fit.width, SIMD_WIDTH):
                    store(w, t, load(w, t) + load(fit.features, start + t) * change)
        progress.visits += count
        if worst < fit.tolerance and count == fit.n:
            return True
        progress.active, progress.worst = (fit.n, np.inf) if worst < fit.tolerance else (kept, worst / 2)
    return False
