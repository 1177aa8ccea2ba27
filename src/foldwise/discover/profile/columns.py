"""Each column's exact statistics, and the distributions of those that get a chart."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, Json, histogram, moments, plain
from foldwise.discover.profile.result import ColumnProfile, DateProfile, LevelCount, LevelsProfile, NumberProfile
from foldwise.tables.table import Table

FENCE = 3  # interquartile ranges beyond the quartiles at which outliers begin: Tukey's "far out"
MOST_LEVELS = 10
_RARE = 0.01  # of a column's cells
_CELLS_AT_ONCE = 1_000_000


def describe_columns(table: Table, charted: set[str]) -> tuple[dict[str, ColumnProfile], dict[str, Json]]:
    """Statistics for every column, and histograms for the charted numbers and dates."""
    series = table.values.get_columns()
    measured = [column for column in series if column.dtype != pl.String]
    step = max(1, _CELLS_AT_ONCE // len(table))
    blocks = [measured[start : start + step] for start in range(0, len(measured), step)]
    described: dict[str, ColumnProfile] = {}
    histograms: dict[str, Json] = {}
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        for statistics, drawn in pool.map(lambda block: _describe_numbers(block, charted), blocks):
            described |= statistics
            histograms |= drawn
        texts = [column for column in series if column.dtype == pl.String]
        levels = pool.map(_describe_levels, texts, [table.columns[column.name].kind for column in texts])
        described |= dict(zip([column.name for column in texts], levels, strict=True))
    return {column.name: described[column.name] for column in series}, histograms


def _describe_levels(column: pl.Series, kind: str) -> LevelsProfile:
    counts = column.rename("level").drop_nulls().value_counts(name="rows")
    common = counts.filter(pl.col("rows") >= FEWEST_ROWS_SHOWN).top_k(
        MOST_LEVELS, by=["rows", "level"], reverse=[False, True]
    )
    commonest = sorted(common.iter_rows(), key=lambda each: (-each[1], each[0]))
    levels = [LevelCount(level[:200], rows) for level, rows in commonest]
    return LevelsProfile(kind, column.null_count(), len(counts), levels)


def _describe_numbers(block: list[pl.Series], charted: set[str]) -> tuple[dict[str, ColumnProfile], dict[str, Json]]:
    """The profiles and histograms of many short columns at once, since a call for each would be slow."""
    dated = [column.dtype == pl.Datetime for column in block]
    numbers = (column.to_physical() / 1e6 if date else column for column, date in zip(block, dated, strict=True))
    ordered = np.array([column.sort(nulls_last=True, multithreaded=False).to_numpy() for column in numbers])
    present = np.array([len(column) - column.null_count() for column in block])
    least, lower, median, upper, most = quartiles = _quartiles(ordered, present)
    distinct = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + (present > 0)
    outliers = _outliers(ordered, present, lower, upper)
    mean, deviation = _moments(ordered, present, np.fmax(np.abs(least), np.abs(most)))

    figures = plain(np.array([least, lower, median, upper, most, mean, deviation]).T, 12)
    statistics: dict[str, ColumnProfile] = {}
    histograms = {}
    for at, column in enumerate(block):
        counts = column.null_count(), int(distinct[at])
        if dated[at]:
            statistics[column.name] = DateProfile(
                "date", *counts, *(moments(quartiles[::2, at]) if present[at] else ())
            )
        else:
            statistics[column.name] = NumberProfile("number", *counts, *[*figures[at], int(outliers[at])])
        if column.name in charted and distinct[at] > 1:
            histograms[column.name] = histogram(ordered[at, : present[at]])
    return statistics, histograms


def _outliers(ordered: Array, present: Array, lower: Array, upper: Array) -> Array:
    """Each column's count of cells beyond the fences.

    Where the quartiles are equal, as in a column of mostly zeros, the other values' median distance from them takes
    the place of the interquartile range. If the other cells are too few to have a spread, they are all outliers.
    """
    with np.errstate(over="ignore"):
        spread = upper - lower
        for at in np.flatnonzero(spread == 0):
            distances = np.abs(ordered[at, : present[at]] - lower[at])
            others = distances[distances > 0]
            spread[at] = np.median(others) if len(others) >= max(FEWEST_ROWS_SHOWN, _RARE * present[at]) else 0
        reach = FENCE * spread
        return np.count_nonzero((ordered < (lower - reach)[:, None]) | (ordered > (upper + reach)[:, None]), axis=1)


def _quartiles(ordered: Array, present: Array) -> Array:
    """(5, columns), from the least to the most, interpolated as numpy does."""
    places = np.linspace(0, 1, 5)[:, None] * np.maximum(present - 1, 0)
    below, above = (ordered[np.arange(len(ordered)), end(places).astype(np.intp)] for end in (np.floor, np.ceil))
    return np.where(below == above, below, below * (1 - places % 1) + above * (places % 1))


def _moments(values: Array, present: Array, size: Array) -> tuple[Array, Array]:
    """The mean and standard deviation, worked out in units of `size` so that squares cannot overflow."""
    unit = np.ldexp(0.5, np.frexp(np.nan_to_num(size))[1])
    scaled = values / unit[:, None]
    missing = np.arange(values.shape[1]) >= present[:, None]
    scaled[missing] = 0
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = scaled.sum(axis=1) / present
        scaled -= mean[:, None]
        scaled[missing] = 0
        variance = np.einsum("ij,ij->i", scaled, scaled) / np.maximum(present - 1, 0)
    return mean * unit, np.sqrt(variance) * unit
