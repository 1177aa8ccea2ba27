"""Adding a second file's rows to a table: a test file, or rows that arrived later."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.options import ReadOptions
from foldwise.serve.answers import lined_up
from foldwise.splits.request import sealed_fraction
from foldwise.tables.conform import conform
from foldwise.tables.read import read_cells
from foldwise.tables.table import Column, Table


def is_table(test: Any) -> bool:
    """Whether `--test` names a table rather than a fraction."""
    return test is not None and sealed_fraction(test) is None


def read_like(
    source: Any, options: ReadOptions, columns: dict[str, Column], target: str, needed: Iterable[str]
) -> Table:
    """Labelled rows, read with another table's formats. They must have the `needed` columns, and may have the rest."""
    cells = lined_up(read_cells(source, options, expected=list(columns)), list(columns))
    wanted = {target, *needed, *cells.frame.columns}
    return conform(cells, {name: column for name, column in columns.items() if name in wanted}, target=target)


def appended(table: Table, later: Table) -> Table:
    """The later rows are numbered on from the first table's."""
    return replace(
        table,
        values=pl.concat([table.values, later.values], how="diagonal"),
        row_numbers=np.concatenate([table.row_numbers, table.rows_read + later.row_numbers]),
        rows_read=table.rows_read + later.rows_read,
        findings=(*table.findings, *later.findings),
    )
