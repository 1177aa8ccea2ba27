"""A source's rows before typing and cleaning."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.limits import MAX_CELLS, MAX_COLUMNS
from foldwise.options import ReadOptions

FileKind = Literal["csv", "excel", "parquet", "json", "arff", "libsvm", "sqlite", "database", "frame"]


@dataclass(frozen=True)
class FileFormat:
    """The kind of source and its dialect: enough to write rows as they came."""

    kind: FileKind = "csv"
    suffix: str = ".csv"  # for a new file of this format
    separator: str = ","
    header: bool = True
    decimal: str | None = None  # the decimal mark that a text file's unambiguous numbers show
    date_order: str | None = None  # as shown by rows of the source that are not among these cells
    declared: dict[str, str] = field(default_factory=dict)  # types that the source declares, spelled as in ARFF

    def is_nominal(self, name: str) -> bool:
        return self.declared.get(name, "").startswith("{")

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
    return list(places)
