"""Keeping the cells of columns that go unused, such as names and identifiers, out of models and findings."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import polars as pl

from foldwise.findings import Finding
from foldwise.tables.table import Column, Table

_ABOUT_MISSING = ("missing", "real", "codes")  # these list what stands for no value


def withheld(column: Column, reason: str) -> Column:
    """The column with what is needed to read it again, and none of its values."""
    format = {
        key: value
        for key, value in column.format.items()
        if key in _ABOUT_MISSING or not isinstance(value, list | tuple | dict)
    }
    return replace(column, format=format, withheld=reason)


def without_dropped(frame: pl.DataFrame, dropped: Collection[str]) -> pl.DataFrame:
    return pl.DataFrame([column for column in frame.get_columns() if column.name not in dropped]) if dropped else frame


def without_cells(findings: Iterable[Finding], table: Table, names: Collection[str]) -> list[Finding]:
    """The findings, less what the cleaning of this table said and quoted of these columns."""
    reworded = {old: new for changes in table.changes for old, new in changes.without(names).items()}
    return [kept for finding in findings if (kept := reworded.get(finding, finding))]
