"""Adding a second file's rows to a table: a test file, or rows that arrived later."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError, some
from foldwise.options import ReadOptions, TrainOptions
from foldwise.serve.answers import lined_up
from foldwise.splits.request import sealed_fraction
from foldwise.tables.cells import Cells
from foldwise.tables.conform import conform
from foldwise.tables.read import read_cells
from foldwise.tables.table import Column, Table


@dataclass(frozen=True)
class TableWithTest:
    """The table to train on, followed by the rows of any --test file."""

    table: Table
    first_sealed: int | None = None  # the row number at which those begin
    absent: frozenset[str] = frozenset()  # the columns that the test file lacks

    def require_in_test(self, needed: Iterable[str | None]) -> None:
        if lacking := sorted(self.absent.intersection(needed)):
            raise InputError(
                f"The --test file has no column {some(lacking)}. Add it there, or leave it out with --drop."
            )


def is_table(test: Any) -> bool:
    """Whether `--test` names a table rather than a fraction."""
    return test is not None and sealed_fraction(test) is None


def with_test_rows(table: Table, target: str, options: TrainOptions) -> TableWithTest:
    return joined(table, test_rows(table, target, options))


def test_rows(table: Table, target: str, options: TrainOptions) -> Table | None:
    """The rows of any --test file, typed like the table's."""
    if not is_table(options.test):
        return None
    needed = [name for name in (options.weight, options.by) if name]
    return typed_like(cells_like(options.test, for_second_file(options), table.columns), table.columns, target, needed)


def for_second_file(options: TrainOptions) -> TrainOptions:
    """The options without those that point into the first source."""
    return replace(options, sheet=None, table=None, query=None)


def joined(table: Table, test: Table | None) -> TableWithTest:
    if test is None:
        return TableWithTest(table)
    return TableWithTest(
        appended(table, test), _last_number(table) + 1, frozenset(table.columns).difference(test.columns)
    )


def cells_like(source: Any, options: ReadOptions, columns: dict[str, Column], optional: str | None = None) -> Cells:
    return lined_up(read_cells(source, options, expected=columns), list(columns), optional)


def typed_like(cells: Cells, columns: dict[str, Column], target: str, needed: Iterable[str]) -> Table:
    """Labelled rows, typed by another table's formats. They must have the `needed` columns, and may have the rest."""
    wanted = {target, *needed, *cells.frame.columns}
    return conform(cells, {name: column for name, column in columns.items() if name in wanted}, target=target)


def appended(table: Table, later: Table) -> Table:
    """The later rows are numbered on from the first table's."""
    return replace(
        table,
        values=pl.concat([table.values, later.values], how="diagonal"),
        row_numbers=np.concatenate([table.row_numbers, _last_number(table) + later.row_numbers]),
        rows_read=table.rows_read + later.rows_read,
        findings=(*table.findings, *later.findings),
        changes=(*table.changes, *later.changes),
    )


def _last_number(table: Table) -> int:
    """With --where, rows are numbered beyond the count of those that were read."""
    return max(table.rows_read, int(table.row_numbers.max(initial=0)))
