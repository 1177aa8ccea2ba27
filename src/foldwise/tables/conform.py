"""Typing later rows by the formats that were saved in training."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches

import polars as pl

from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.tables.cells import TRANSPOSED, Cells
from foldwise.tables.table import Column, Table
from foldwise.tables.texts import fold_name
from foldwise.tables.typing import times
from foldwise.tables.typing.columns import ColumnReader, as_text
from foldwise.tables.typing.date_columns import read_dates
from foldwise.tables.typing.extremes import SURE_CODES
from foldwise.tables.typing.infer import without_unlabelled
from foldwise.tables.typing.number_columns import (
    read_numbers,
    without_codes,
)


def conform(cells: Cells, columns: dict[str, Column], *, target: str | None = None) -> Table:
    """Read the named columns as they were read in training. Only rows without the `target` are dropped."""
    reader = ColumnReader(cells, later=True, withheld=[name for name, each in columns.items() if each.withheld])
    found = _find_columns(cells, needed_columns(columns))
    typed = [_read(reader, found, name, column) for name, column in columns.items()]
    table = Table(
        pl.DataFrame(typed),
        columns,
        cells.row_numbers,
        len(cells.row_numbers),
        cells.name,
        (*cells.findings, *reader.changes.findings(), *_fixed_kinds(reader, columns)),
        (reader.changes,),
    )
    return table if target is None else without_unlabelled(table, table.require(target))


def _fixed_kinds(reader: ColumnReader, columns: dict[str, Column]) -> list[Finding]:
    """A warning for each --kind that cannot be followed, since the model learned the column as another kind."""
    message = "The model reads {!r} as {}, whatever --kind says. To change that, train it again on the whole table."
    return [
        Finding("cleaned", "warning", message.format(name, columns[name].kind), (name,))
        for name, kind in reader.overrides.kinds.items()
        if name in columns and columns[name].kind != kind
    ]


def needed_columns(columns: dict[str, Column]) -> list[str]:
    """The columns that a later source must have: these, and any that holds a date's time of day."""
    clocks = (column.format["time_column"] for column in columns.values() if "time_column" in column.format)
    return list(dict.fromkeys([*columns, *clocks]))


def _find_columns(cells: Cells, names: Iterable[str]) -> dict[str, pl.Series]:
    present = {column.name: column for column in cells.frame.get_columns()}
    found = {name: present.pop(name, None) for name in names}
    if absent := [name for name, column in found.items() if column is None]:
        spellings = Counter(map(fold_name, [*present, *absent]))
        respelled = {fold_name(name): column for name, column in present.items() if spellings[fold_name(name)] == 2}
        found |= {name: respelled[fold_name(name)].alias(name) for name in absent if fold_name(name) in respelled}
    if absent := [name for name, column in found.items() if column is None]:
        hint = "" if cells.format.header else " The file has no row of column names."
        if near := get_close_matches(absent[0], list(present), 1):
            hint = f" If {near[0]!r} is {absent[0]!r}, rename it."
        if len(absent) > 1 and cells.frame.width and as_text(cells.frame.to_series(0)).is_in(absent).sum() > 1:
            hint = f" {TRANSPOSED}"
        what = "a column" if len(absent) == 1 else "columns"
        raise InputError(
            f"{cells.name} lacks {what} that the model needs: {some(absent)}.{hint or ' Add what is missing.'}"
        )
    return {name: column for name, column in found.items() if column is not None}


def _read(reader: ColumnReader, found: dict[str, pl.Series], name: str, column: Column) -> pl.Series:
    cells, format = found[name], column.format
    if column.kind == "number":
        values = read_numbers(reader, cells, format)
        return without_codes(
            reader, values, {*format.get("codes", ()), *(SURE_CODES if "unsigned" in format else ())}, "codes"
        )
    if column.kind == "date":
        days = read_dates(reader, cells, format)
        if "time_column" not in format:
            return days
        hours = {"clock": True} | {key: format[key] for key in format.keys() & {"edition"}}
        clock = read_numbers(ColumnReader(reader.cells), found[format["time_column"]], hours)
        return times.at_time(days.dt.truncate("1d"), clock)
    return reader.categories(cells, format) if column.kind == "category" else reader.texts(cells, format)
