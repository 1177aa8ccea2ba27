"""The ends of a column of numbers: codes for a missing value, and outliers."""

import math
from collections.abc import Collection

import numpy as np
import polars as pl

from foldwise.arrays import Array

# -1 is not here: it nearly always means something ("never"), and it does the scale no harm.
SURE_CODES = (-999.0, -9999.0, -99999.0, -999999.0, -999.9, -999.99, -9999.9, -32768.0)
_LOW_CODES = frozenset({*SURE_CODES, -9, -99, -99.9, -99.99, -200, -777, -888, -998, -7777, -8888, -9998})
_HIGH_CODES = frozenset({99, 999, 9999, 99999, 999999, 9999999, 999.9, 9999.9, 999.99})
# Surveys tell "refused" from "don't know" by neighbouring codes, which are believed only beside one of those above.
_LOW_COMPANIONS = frozenset({-6, -7, -8, -66, -77, -88, -96, -97, -98, -997, -9997})
_HIGH_COMPANIONS = frozenset(
    code
    for ones in (11, 111, 1_111, 11_111, 111_111, 1_111_111)
    for code in (7 * ones, 8 * ones, 9 * ones - 3, 9 * ones - 2, 9 * ones - 1)
)
_OUTLIER_SPREADS = 5


def find_codes(values: pl.Series, low: float, high: float, elsewhere: Collection[float] = ()) -> list[float]:
    """Conventional codes that lie beyond all of the column's other values, and apart from them.

    `elsewhere` holds the codes found in other columns, for which less evidence is enough.
    """
    if low not in _LOW_CODES and (high not in _HIGH_CODES or values.is_between(high / 2, 0.75 * high).any()):
        return []
    array = values.to_numpy()
    distinct, counts = np.unique(array[~np.isnan(array)], return_counts=True)
    if len(distinct) == 1:
        return [low] if low in SURE_CODES or low in elsewhere else []
    possible = _LOW_CODES | _LOW_COMPANIONS if low in _LOW_CODES else _LOW_CODES
    first = next((place for place, value in enumerate(distinct) if value not in possible), len(distinct) - 1)
    while first and not _is_low_code(
        distinct[first - 1], counts[first - 1], distinct[first:], counts[first:], elsewhere
    ):
        first -= 1
    codes = distinct[:first].tolist()
    last = len(distinct) - 1
    while last > first and distinct[last - 1] in _HIGH_COMPANIONS and distinct[last - 1] > 0.75 * high:
        last -= 1
    if high in _HIGH_CODES and _are_high_codes(distinct[last:], counts[last:].sum(), distinct[first:last]):
        codes += distinct[last:].tolist()
    return codes


def _is_low_code(code: float, count: int, rest: Array, counts: Array, elsewhere: Collection[float]) -> bool:
    apart = rest[0] - code > rest[-1] - rest[0]
    if code in SURE_CODES or code in elsewhere:
        return bool(apart or rest[0] >= 0 or count >= 5 * counts[:3].max())
    if len(rest) < 5:  # a few set levels, such as -200, 0 and 200
        return bool(apart and rest[0] >= 0 and count >= 3)
    return bool(count >= 3 and rest[0] >= 0) or bool(apart and code < -9)


def _are_high_codes(codes: Array, count: int, rest: Array) -> bool:
    if len(rest) < 2 or np.mean(np.floor(rest) % 10 == 9) > 0.4:  # 999 is also a price, beside 49 and 199
        return False
    code, largest = codes[0], max(-rest[0], rest[-1])
    if len(codes) > 1:
        return bool(code > 2 * largest and count >= 3)
    return bool(code > 4 * largest and (count >= 3 or (code > 99 and code > 8 * largest)))


def count_outliers(values: pl.Series, low: float, high: float) -> tuple[int, float]:
    """How many values lie several times the spread of the middle 90% outside it, and the farthest of them."""
    filled = len(values) - values.null_count()
    if filled < 40 or low == high:
        return 0, 0.0
    sample = np.sort((values if filled < 20_000 else values.gather_every(len(values) // 10_000 | 1)).to_numpy())
    size = int(np.searchsorted(sample, np.nan))
    if size < 40:
        return 0, 0.0
    bottom, middle, ceiling = (float(sample[place]) for place in (size // 20, size // 2, size - 1 - size // 20))
    # Where most values are the same, the spread says little.
    reach = _OUTLIER_SPREADS * (ceiling - bottom) * (4 if middle in (bottom, ceiling) else 1)
    if reach == 0 or (low >= bottom - reach and high <= ceiling + reach):
        return 0, 0.0
    count = ((values < bottom - reach) | (values > ceiling + reach)).sum()
    return int(count), high if high - middle > middle - low else low


def ends_with_totals(frame: pl.DataFrame) -> bool:
    """Whether most numbers of the last row are the sums of those above: a totals row with no label that we know."""
    numbers = [column for column in frame.get_columns()[:50] if column.dtype == pl.Float64 and column[-1]]
    sums = [
        column
        for column in numbers
        if math.isclose(column.sum(), 2 * column[-1], rel_tol=1e-5) and (column != 0).sum() > 5
    ]
    return 2 * len(sums) > len(numbers)
