"""Finding columns that add or multiply up to the target."""

import numpy as np

from foldwise.arrays import Array

_MOST_ROWS, _MOST_STEPS, _MOST_SEARCHES = 400, 30, 8
_AGREEING = 0.97  # of the rows: real totals have a few slips

Weights = dict[int, float]  # of the terms, by position: 1 or -1, or an equal share in an average


def find_sums(matrix: Array, values: Array, logarithms: bool) -> list[Weights]:
    """Sums, differences and averages of the matrix's rows that equal `values` up to rounding and a constant.

    Of `logarithms`, they are products and ratios. Other relations, however exact, may be laws worth learning.
    """
    written = np.vstack([matrix, values])[:, np.flatnonzero((values > 0) | (not logarithms))[:_MOST_ROWS]]
    if written.shape[1] < min(len(values) / 2, _MOST_ROWS) or not 1e-100 < np.abs(values).max() < 1e100:
        return []
    terms = np.log(np.where(written > 0, written, np.nan)) if logarithms else written
    # The target would vanish beside a far larger column, and one with many zeros is no factor.
    usable = np.abs(np.nan_to_num(terms)).max(axis=1) < 1e12 * np.abs(terms[-1]).max()
    usable &= (written <= 0).mean(axis=1) <= (0.2 if logarithms else 1)
    found: list[Weights] = []
    waiting: list[set[int]] = [set()]
    for _ in range(_MOST_SEARCHES):
        if not waiting:
            break
        aside = waiting.pop(0)
        weights = _search(np.where((usable & ~np.isin(np.arange(len(terms)), list(aside)))[:, None], terms, 0))
        if weights and weights not in found and _agrees(terms, written, weights | {-1: -1}, logarithms):
            found.append(weights)
            waiting += [aside | set(weights), *(aside | {term} for term in weights)]  # a subtotal stands in for parts
    return found


def _search(terms: Array) -> Weights | None:
    """The weights of the other rows in a fit of the last, if they are those of a sum or an average."""
    rows = np.flatnonzero(~np.isnan(terms).any(axis=0))
    rows = rows if len(rows) >= max(20, 0.3 * terms.shape[1]) else np.arange(terms.shape[1])
    for most_left in (0.7, 0.2, 0.02, 0):  # blanks and slips spoil a fit, so refit without the rows that it suits worst
        if len(rows) < 10 or not np.ptp(terms[-1, rows]):
            return None
        chosen, slopes, left = _fit(np.nan_to_num(terms[:-1, rows]), terms[-1, rows])
        for weights in (np.sign(slopes), np.full(len(slopes), 1 / max(len(slopes), 1))):
            if len(slopes) >= 2 and np.abs(slopes / weights - 1).max() <= 0.1:
                return dict(sorted(zip(chosen.tolist(), weights.tolist(), strict=True)))
        if left.var() > most_left * terms[-1, rows].var():
            return None
        missed = np.abs(left - np.median(left))
        rows = rows[(missed <= np.quantile(missed, 0.85)) & ~np.isnan(terms[chosen][:, rows]).any(axis=0)]
    return None


def _fit(matrix: Array, values: Array) -> tuple[Array, Array, Array]:
    """Forward selection by orthogonal least squares: the rows that are needed, their slopes, and the residuals."""
    matrix, values = matrix - matrix.mean(axis=1, keepdims=True), values - values.mean()
    scales = np.maximum(np.linalg.norm(matrix, axis=1), 1e-300)
    rest, left, chosen = matrix / scales[:, None], values, list[int]()
    while len(chosen) < min(_MOST_STEPS, len(matrix), len(values) // 3) and left @ left > 1e-20 * (values @ values):
        spare = np.einsum("ij,ij->i", rest, rest)
        if not (gain := (rest @ left) ** 2 / np.where(spare > 1e-10, spare, np.inf)).any():
            break
        chosen.append(int(gain.argmax()))
        direction = rest[chosen[-1]] / np.sqrt(spare[chosen[-1]])
        rest, left = rest - np.outer(rest @ direction, direction), left - (left @ direction) * direction
    inverse = np.linalg.pinv((matrix / scales[:, None])[chosen].T)
    needed = np.abs(inverse @ values) > 5 * max(left.std(), 1e-9 * values.std()) * np.linalg.norm(inverse, axis=1)
    return np.array(chosen, np.intp)[needed], (inverse @ values / scales[chosen])[needed], left


def _agrees(terms: Array, written: Array, weights: Weights, logarithms: bool) -> bool:
    """Whether the weighted terms cancel but for what rounding to the decimals seen can have moved them."""
    at, weight = list(weights), np.array(list(weights.values()))
    complete = ~np.isnan(terms[at]).any(axis=0)
    if complete.sum() < 10 or (logarithms and np.abs(weight).min() < 1):
        return False
    sizes, left = np.abs(written[at][:, complete]), weight @ terms[at][:, complete]
    decimals = sum(~np.isclose(sizes, sizes.round(places), rtol=1e-7, atol=0).all(axis=1) for places in range(7))
    moved = 0.5 * 10.0 ** -np.reshape(decimals, (-1, 1)) + 1e-6 * sizes  # enough for single precision
    allowed, missed = np.abs(weight) @ (moved / sizes if logarithms else moved), np.abs(left - np.median(left))
    close = (missed <= np.minimum(2 * allowed, 0.1 * terms[-1].std())).mean() >= _AGREEING
    return bool(close and (missed <= allowed).mean() >= 0.7)
