"""Finding the columns that tell a panel's series apart, where several rows share each time."""

from itertools import combinations

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.sample import Sample, row_budget, spread
from foldwise.tables.names import role
from foldwise.tables.table import Table

MOST_CLASHES = 0.02  # the share of rows that may repeat a series' time, as when clocks go back
_MOST_SINGLE, _MOST_COMBINED = 100, 8


def series_codes(table: Table, columns: tuple[str, ...]) -> Array:
    if not columns:
        return np.zeros(len(table), np.intp)
    ranks = [table.values[name].rank("dense").fill_null(0).to_numpy().astype(np.intp) for name in columns]
    return _combined(ranks)


def clashes(times: Array, series: Array) -> float:
    """The share of rows whose series has their time already."""
    return 1 - pl.DataFrame({"time": times, "series": series}).n_unique() / len(times)


def find_series(table: Table, times: Array, names: list[str]) -> tuple[str, ...] | None:
    """The columns that make the fewest series with one row a time. None if there are no such columns."""
    known = np.flatnonzero(~np.isnan(times))
    if clashes(times[known], np.zeros(len(known))) <= MOST_CLASHES:
        return ()
    names = spread([name for name in names if table.columns[name].kind != "date"], 2_000)
    latest = np.unique(times[known])[-3:][0]
    budget = row_budget(len(names), 10_000)
    rows = known[times[known] >= min(latest, np.sort(times[known])[-budget:][0])]
    sample = Sample(table, names, rows)
    usable = (sample.whole | ~sample.numeric) & (sample.distinct > 1) & (sample.distinct <= len(rows) / 2)

    def promise(at: int) -> tuple[bool, bool]:
        return role(names[at]) not in ("subject", "category", "id"), sample.numeric[at]

    ranked = sorted(np.flatnonzero(usable).tolist(), key=promise)[:_MOST_SINGLE]
    codes = {names[at]: np.unique(sample.matrix[at], return_inverse=True)[1] for at in ranked}
    best, fewest = None, _most_series(times[rows])
    for size in (1, 2, 3):
        for columns in combinations(list(codes)[: _MOST_SINGLE if size == 1 else _MOST_COMBINED], size):
            series = _combined([codes[name] for name in columns])
            if series.max() < fewest and clashes(times[rows], series) <= MOST_CLASHES:
                best, fewest = columns, series.max()
        if fewest < np.unique(times[rows], return_counts=True)[1].max():
            break  # one for each row of the fullest time: no columns can make fewer
    return best


def _most_series(times: Array) -> float:
    """Any column with enough values separates the rows of one time. Series must also last."""
    return min(len(times) / 2, 20 * np.unique(times, return_counts=True)[1].max())


def _combined(codes: list[Array]) -> Array:
    combined = np.zeros(len(codes[0]), np.intp)
    for more in codes:
        combined = np.unique(combined * (more.max() + 1) + more, return_inverse=True)[1]
    return combined
