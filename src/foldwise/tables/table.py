"""A typed, cleaned table."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.errors import unknown
from foldwise.findings import Finding

Kind = Literal["number", "category", "text", "date"]


@dataclass(frozen=True)
class Column:
    """How one column was read. It is saved with a model, so that later files are read the same way."""

    kind: Kind
    format: dict[str, Any] = field(default_factory=dict)  # plain JSON
    unusable: str | None = None  # "constant" or "empty"


@dataclass(frozen=True)
class Table:
    values: pl.DataFrame  # number: Float64, category and text: String, date: Datetime("us"); missing is null
    columns: dict[str, Column]
    row_numbers: Array  # each row's place in the source; 1 is the first data row
    rows_read: int
    name: str  # for display: never holds a password
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: Rows) -> "Table":
        return replace(self, values=self.values[rows], row_numbers=self.row_numbers[rows])

    def require(self, name: str) -> str:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return name
