"""A source's rows before typing and cleaning."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.limits import MAX_CELLS, MAX_COLUMNS
from foldwise.options import ReadOptions
from foldwise.tables.literal_names import allow_names
from foldwise.tables.table import Column, Format, is_format_1

FileKind = Literal[
    "csv", "excel", "parquet", "json", "arff", "libsvm", "statistics", "sqlite", "duckdb", "database", "frame"
]

TRANSPOSED = "The table looks transposed: the names run down its first column. Turn it, so that each row is a case."


@dataclass(frozen=True)
class FileFormat:
    """The kind of source and its dialect: enough to write rows as they came.

    A column's `stated` format may have its "kind", "missing" texts, a date's "layout" and "order", the labels that
    its numbers are "coded" for, the "block" that it is filled down in, and the flags "percent" (a workbook shows it
    so), "quoted" (which of its cells are text shows by their quotes) and "weight".
    """

    kind: FileKind = "csv"
    suffix: str = ".csv"  # for a new file of this format
    separator: str = ","
    header: bool = True
    decimal: str | None = None  # the decimal mark that a text file's unambiguous numbers show
    date_order: str | None = None  # as shown by rows of the source that are not among these cells
    declared: dict[str, str] = field(default_factory=dict)  # the types of an ARFF file, as it spells them
    stated: dict[str, Format] = field(default_factory=dict)  # what the source says or shows of a column
    originals: dict[str, dict[str, Any]] = field(default_factory=dict)  # a workbook's cells before they were text

    @property
    def points_are_decimal(self) -> bool:
        """True if 1.234 surely has a decimal point. Beside semicolons or decimal commas it may mean 1234."""
        return self.separator == "," or self.decimal == "." or (self.decimal is None and self.separator != ";")


class Part(NamedTuple):
    """What a reader yields: some consecutive rows."""

    frame: pl.DataFrame
    format: FileFormat
    findings: tuple[Finding, ...] = ()
    rows: int = 0  # of the whole source, where known: one that is too large is then refused before it is read


@dataclass(frozen=True)
class Cells:
    frame: pl.DataFrame
    row_numbers: Array  # each row's place in the source; 1 is the first data row
    name: str  # for display: never holds a password
    format: FileFormat
    options: ReadOptions = field(default_factory=ReadOptions)
    findings: tuple[Finding, ...] = ()


def saved_columns(expected: Collection[str]) -> Mapping[str, Column]:
    """A saved model's columns, if those are what a reader is to expect, and not only their names."""
    return expected if isinstance(expected, Mapping) else {}


def expects_format_1(expected: Collection[str]) -> bool:
    return any(is_format_1(column.format) for column in saved_columns(expected).values())


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep the columns that matter."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"The table has at least {rows:,} rows of {columns:,} columns, and the limit is {MAX_CELLS:,} cells. "
            "Use a sample of the rows."
        )


def column_names(written: list[str]) -> list[str]:
    """Names without padding, with `column_N` for a blank one. A name written twice is refused."""
    check_size(0, len(written))
    places: dict[str, int] = {}
    for place, text in enumerate(written, 1):
        name = text.strip() or f"column_{place}"
        if places.setdefault(name, place) != place:
            raise InputError(f"Columns {places[name]} and {place} are both named {name!r}. Rename one of them.")
    allow_names(places)
    return list(places)
