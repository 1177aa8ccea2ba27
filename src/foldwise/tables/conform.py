"""Typing later rows by saved formats."""

import polars as pl

from foldwise.errors import unknown
from foldwise.tables.cells import Cells
from foldwise.tables.table import Column, Table


def conform(cells: Cells, columns: dict[str, Column], *, target: str | None = None) -> Table:
    typed = []
    for name in [*columns, *([target] if target else [])]:
        if name not in cells.frame:
            raise unknown("column", name, cells.frame.columns)
    for name, column in columns.items():
        text = cells.frame[name].cast(pl.String).str.strip_chars().replace("", None)
        number = column.kind == "number"
        typed.append(text.str.replace_all("[$,]", "").cast(pl.Float64, strict=False).fill_nan(None) if number else text)
    table = Table(pl.DataFrame(typed), columns, cells.row_numbers, cells.frame.height, cells.name)
    return table if target is None else table.take(table.values[target].is_not_null().arg_true().to_numpy())
