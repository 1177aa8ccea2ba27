"""Many columns at once, so that a check costs the same for a wide table as for a long one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.tables.sampling import sample_rows
from foldwise.tables.table import Table

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 1_000, 50_000


def sample(rows: int, columns: int) -> Rows:
    """Enough positions to see any difference that is large enough to report."""
    return sample_rows(rows, int(np.clip(_CELLS // max(columns, 1), _FEWEST_ROWS, _MOST_ROWS)))


def of_kind(table: Table, names: Sequence[str], kind: str) -> list[str]:
    return [name for name in names if table.columns[name].kind == kind]


def numbers(table: Table, names: Sequence[str], rows: Rows) -> Array:
    """(columns, rows), with NaN for a missing cell."""
    return _part(table, names, rows).to_numpy().T.reshape(len(names), len(rows))


def blank_shares(table: Table, names: Sequence[str], rows: Rows) -> Array:
    gappy = [name for name in names if table.values.get_column(name).has_nulls()]
    counts = {cells.name: cells.null_count() for cells in _part(table, gappy, rows).get_columns()}
    return np.array([counts.get(name, 0) for name in names]) / len(rows)


def _part(table: Table, names: Sequence[str], rows: Rows) -> pl.DataFrame:
    return table.values[list(names)][rows] if names else pl.DataFrame()


def levels(table: Table, names: Sequence[str], rows: Rows) -> pl.DataFrame:
    """A row for each cell: its `column` (a position in `names`) and `level`, one column after another."""
    cells = _part(table, names, rows).get_columns()
    return pl.DataFrame(
        {
            "column": np.repeat(np.arange(len(names)), len(rows)),
            "level": pl.concat(cells) if cells else pl.Series(dtype=pl.String),
        }
    )


def quantiles(values: Array, shares: Sequence[float]) -> Array:
    """(columns, shares) of the cells that are present; NaN for a column that has none."""
    last = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(values, axis=1), np.rint(last * np.array(shares)).astype(np.intp), axis=1)
