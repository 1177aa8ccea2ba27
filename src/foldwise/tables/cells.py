"""A source's rows before typing and cleaning."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from foldwise.arrays import Array
from foldwise.findings import Finding

FileKind = Literal["csv", "excel", "parquet", "json", "arff", "libsvm", "database", "frame"]


@dataclass(frozen=True)
class FileFormat:
    """The kind of source and its dialect: enough to write rows as they came."""

    kind: FileKind = "csv"
    suffix: str = ".csv"  # for a new file of this format
    separator: str = ","
    header: bool = True
    decimal: str | None = None  # the decimal mark that the file's unambiguous numbers show
    declared: dict[str, Any] | None = None  # ARFF: each attribute's type as written


@dataclass(frozen=True)
class Cells:
    frame: pl.DataFrame
    row_numbers: Array  # each row's place in the source; 1 is the first data row
    name: str  # for display: never holds a password
    format: FileFormat
    findings: tuple[Finding, ...] = ()
