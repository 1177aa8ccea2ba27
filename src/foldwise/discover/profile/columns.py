"""Each column's exact statistics, and the distributions of those that get a chart."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, Json, histogram, moments, plain
from foldwise.tables.table import Table

FENCE = 3  # interquartile ranges beyond the quartiles at which outliers begin: Tukey's "far out"
MOST_LEVELS = 10
_CELLS_AT_ONCE = 1_000_000


def describe_columns(table: Table, charted: set[str]) -> tuple[dict[str, Json], dict[str, Json]]:
    """Statistics for every column, and histograms for the charted numbers and dates."""
    series = table.values.get_columns()
    measured = [column for column in series if column.dtype != pl.String]
    step = max(1, _CELLS_AT_ONCE // len(table))
    blocks = [measured[start : start + step] for start in range(0, len(measured), step)]
    described: dict[str, Json] = {}
    histograms: dict[str, Json] = {}
    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        for statistics, drawn in pool.map(lambda block: _describe_numbers(block, charted), blocks):
            described |= statistics
            histograms |= drawn
        texts = [column for column in series if column.dtype == pl.String]
        described |= dict(zip([column.name for column in texts], pool.map(_describe_levels, texts), strict=True))
    columns = {
        column.name: {"kind": table.columns[column.name].kind, "missing": column.null_count(), **described[column.name]}
        for column in series
    }
    return columns, histograms


def _describe_levels(column: pl.Series) -> Json:
    counts = column.rename("level").drop_nulls().value_counts(name="rows")
    common = counts.filter(pl.col("rows") >= FEWEST_ROWS_SHOWN).top_k(
        MOST_LEVELS, by=["rows", "level"], reverse=[False, True]
    )
    commonest = sorted(common.iter_rows(), key=lambda each: (-each[1], each[0]))
    return {"distinct": len(counts), "commonest": [{"value": level[:200], "rows": rows} for level, rows in commonest]}


def _describe_numbers(block: list[pl.Series], charted: set[str]) -> tuple[dict[str, Json], dict[str, Json]]:
    """Many short columns at once, since a call for each would take longer than its arithmetic."""
    dated = [column.dtype == pl.Datetime for column in block]
    numbers = (column.to_physical() / 1e6 if date else column for column, date in zip(block, dated, strict=True))
    ordered = np.array([column.sort(nulls_last=True, multithreaded=False).to_numpy() for column in numbers])
    present = np.array([len(column) - column.null_count() for column in block])
    least, lower, median, upper, most = quartiles = _quartiles(ordered, present)
    distinct = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + (present > 0)
    with np.errstate(over="ignore"):
        reach = np.where(upper > lower, FENCE * (upper - lower), np.inf)
        outliers = np.count_nonzero((ordered < (lower - reach)[:, None]) | (ordered > (upper + reach)[:, None]), axis=1)
    mean, deviation = _moments(ordered, present, np.fmax(np.abs(least), np.abs(most)))

    figures = plain(np.array([least, lower, median, upper, most, mean, deviation]).T, 12)
    statistics, histograms = {}, {}
    for at, column in enumerate(block):
        own = dict(zip(("min", "q1", "median", "q3", "max", "mean", "std"), figures[at], strict=True))
        own["outliers"] = int(outliers[at])
        if dated[at]:
            own = dict(zip(("min", "median", "max"), moments(quartiles[::2, at]), strict=True)) if present[at] else {}
        statistics[column.name] = {"distinct": int(distinct[at]), **own}
        if column.name in charted and distinct[at] > 1:
            histograms[column.name] = histogram(ordered[at, : present[at]])
    return statistics, histograms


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
