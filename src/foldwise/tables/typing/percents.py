"""Putting 31% and 0.31 on one scale: percentage points in a column of percentages, and otherwise the column's own."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.tables.table import Format

_UNLIKELY = 0.05


def on_one_scale(values: pl.Series, signed: Array, format: Format, *, shown: bool) -> tuple[pl.Series, int]:
    """The values on the column's scale, and how many were moved to it without the file saying so.

    `signed` marks the cells with a percent sign. With `shown`, a workbook displays the others as percentages.
    """
    numbers = values.to_numpy()
    points = _times(numbers, ~signed, 100) if shown else numbers
    signed = signed | shown
    if format.get("symbol") == "%":
        small = format.get("small", share_below_one(points[signed]))
        moved = ~signed & _are_fractions(points[~signed], small)
        scaled = _times(points, moved, 100)
    else:
        reach = np.nanmax(np.abs(format.get("span", points[~signed])), initial=0)
        moved = signed & (0 < reach <= 1 or 0 < 10 * reach < np.nanmax(np.abs(points[signed]), initial=0))
        scaled = _times(points, moved, 0.01)
    return pl.Series(values.name, scaled, nan_to_null=True), int((moved & ~np.isnan(numbers)).sum())


def share_below_one(points: Array) -> float:
    sizes = np.abs(points[np.abs(points) > 0])
    return float((sizes < 1).mean()) if len(sizes) else 1.0


def _are_fractions(bare: Array, small: float) -> bool:
    """True if numbers with no sign lie below 1 too often to be points, of which the share `small` do."""
    sizes = np.abs(bare[np.abs(bare) > 0])
    if not len(sizes) or (sizes <= 1).mean() < 0.8:
        return False
    return bool(small ** len(np.unique(sizes[sizes < 1])) < _UNLIKELY)


def _times(numbers: Array, where: Array, factor: float) -> Array:
    return np.where(where, np.round(numbers * factor, 12), numbers)  # 0.07 * 100 is not quite 7
