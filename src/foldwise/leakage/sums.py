"""Finding columns that add or multiply up to the target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array

_MOST_ROWS, _MOST_STEPS, _MOST_SEARCHES = 1_000, 40, 8
_AGREEING = 0.97  # of the rows: real totals have a few slips


@dataclass(frozen=True)
class Sum:
    columns: Array  # positions
    signs: Array
    average: bool

    def formula(self, names: list[str], signs: str = "+-") -> str:
        terms = sorted(zip(-self.signs, self.columns, strict=True))
        text = " ".join(f"{signs[int(sign > 0)]} {names[at]!r}" for sign, at in terms).removeprefix(f"{signs[0]} ")
        return f"({text}) / {len(terms)}" if self.average else text


def find_sums(matrix: Array, values: Array, *, logarithms: bool = False) -> list[Sum]:
    """Sums, differences and averages of the matrix's rows that equal `values` up to rounding and a constant.

    Of `logarithms`, they are products and ratios. Other relations, however exact, may be laws worth learning.
    """
    rows = np.flatnonzero(values > 0 if logarithms else np.isfinite(values))[:_MOST_ROWS]
    if len(rows) < min(len(values) / 2, _MOST_ROWS):
        return []
    matrix, values = matrix[:, rows], values[rows]
    written = np.vstack([matrix, values])

    def rounding(at: int) -> Array:
        """The most that rounding can have moved each value of a row of the matrix, or of `values` for -1."""
        own = np.abs(written[at])
        moved = _half_unit(own[~np.isnan(own)]) + 1e-6 * own  # enough for single precision
        return moved / np.maximum(own, 1e-300) if logarithms else moved

    if logarithms:
        matrix, values = (
            np.log(np.where((matrix <= 0).mean(axis=1, keepdims=True) > 0.2, 1, np.where(matrix > 0, matrix, np.nan))),
            np.log(values),
        )
    sizes, size = np.abs(np.nan_to_num(matrix)).max(axis=1), np.abs(values).max()
    if not 1e-100 < size < 1e100:  # its squares would leave the range of a float
        return []
    matrix = np.where(((sizes > 1e-12 * size) & (sizes < 1e12 * size))[:, None], matrix, 0)  # others vanish in a sum
    found: dict[frozenset[int], Sum] = {}
    # A subtotal can stand in for its parts, so each term found is also set aside in turn.
    waiting: list[frozenset[int]] = [frozenset()]
    for _ in range(_MOST_SEARCHES):
        if not waiting:
            break
        aside = waiting.pop(0)
        total = _search(matrix, values, aside, rounding)
        if (
            total is not None
            and not (logarithms and total.average)
            and (terms := frozenset(total.columns.tolist())) not in found
        ):
            found[terms] = total
            waiting += [aside | terms, *(aside | {term} for term in sorted(terms))]
    return list(found.values())


def _search(matrix: Array, values: Array, aside: frozenset[int], rounding: Callable[[int], Array]) -> Sum | None:
    filled = np.nan_to_num(matrix)
    filled[list(aside)] = 0
    complete = np.flatnonzero(~np.isnan(matrix).any(axis=0))
    rows = complete if len(complete) >= max(20, 0.3 * len(values)) else np.arange(len(values))
    for _ in range(4):  # blanks and slips spoil a fit, so refit without the rows that it suits worst
        if len(rows) < 10 or not np.ptp(values[rows]):
            return None
        chosen, slopes, errors, left = _fit(filled[:, rows], values[rows])
        needed = np.abs(slopes) > 5 * errors
        if needed.sum() >= 2 and (total := _as_sum(matrix, values, chosen[needed], slopes[needed], rounding)):
            return total
        if left.var() > 0.7 * values[rows].var():
            return None
        missed = np.abs(left - np.median(left))
        rows = rows[(missed <= np.quantile(missed, 0.85)) & ~np.isnan(matrix[chosen[needed]][:, rows]).any(axis=0)]
    return None


def _fit(matrix: Array, values: Array) -> tuple[Array, Array, Array, Array]:
    """Forward selection by orthogonal least squares: the rows chosen, their slopes and errors, and the residuals."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-300)
    matrix = matrix / scales[:, None]
    matrix -= matrix.mean(axis=1, keepdims=True)
    centred = values - values.mean()
    left, total = centred.copy(), np.einsum("ij,ij->i", matrix, matrix)
    spare, reach = total.copy(), matrix @ left
    chosen: list[int] = []
    basis = np.empty((0, len(values)))
    while len(chosen) < min(_MOST_STEPS, len(values) // 3) and left @ left > 1e-20 * (centred @ centred):
        gain = reach**2 / np.where(spare > 1e-10 * total, spare, np.inf)
        if not gain.any():
            break
        chosen.append(int(gain.argmax()))
        direction = matrix[chosen[-1]] - basis.T @ (basis @ matrix[chosen[-1]])
        direction /= np.linalg.norm(direction)
        along, step = matrix @ direction, direction @ left
        basis, left = np.vstack([basis, direction]), left - step * direction
        spare, reach = spare - along**2, reach - step * along
    inverse = np.linalg.pinv(matrix[chosen].T)
    noise = max(left.std(), 1e-9 * centred.std())
    errors = noise * np.linalg.norm(inverse, axis=1)
    return np.array(chosen, np.intp), inverse @ centred / scales[chosen], errors / scales[chosen], left


def _as_sum(
    matrix: Array, values: Array, columns: Array, slopes: Array, rounding: Callable[[int], Array]
) -> Sum | None:
    for average in (False, True):
        weight = 1 / len(columns) if average else 1.0
        if np.abs(np.abs(slopes) / weight - 1).max() > 0.1 or (average and slopes.min() < 0):
            continue
        terms = matrix[columns]
        complete = ~np.isnan(terms).any(axis=0)
        if complete.sum() < 10:
            continue
        left = (values - weight * np.sign(slopes) @ terms)[complete]
        allowed = (rounding(-1) + weight * sum(map(rounding, columns)))[complete]
        missed = np.abs(left - np.median(left))
        close = (missed <= np.minimum(2 * allowed, 0.1 * values.std())).mean() >= _AGREEING
        if close and (missed <= allowed).mean() >= 0.7:
            return Sum(columns, np.sign(slopes), average)
    return None


def _half_unit(values: Array) -> float:
    """The most that rounding to the decimals seen can have moved a value."""
    for decimals in range(7):
        if np.allclose(values, values.round(decimals), rtol=1e-7, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.0
