"""A typed, cleaned table."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.errors import unknown
from foldwise.findings import Finding
from foldwise.tables.changes import Changes

Kind = Literal["number", "category", "text", "date"]
Format = dict[str, Any]  # how to read a column, as plain JSON

EDITION = 2  # of the rules for reading. A format names it, so that a saved model goes on reading by its own rules.
ANSWER_SEPARATOR = "; "  # between the answers in one cell of a cleaned table


def is_format_1(format: Format) -> bool:
    """True for a column of a model in file format 1, which knew no decoration, durations or local times."""
    return "edition" not in format


@dataclass(frozen=True)
class Column:
    """How one column was read. It is saved with a model, so that later files are read the same way."""

    kind: Kind
    format: Format = field(default_factory=dict)
    unusable: str | None = None  # "constant", "empty" or "weight"
    withheld: str | None = None  # why a run does not use it, and so keeps none of its values

    @property
    def is_described(self) -> bool:
        """True if the column is known to describe its row, and so names no subject: tick boxes, or a given --kind."""
        return self.has_answers or "given" in self.format

    @property
    def has_answers(self) -> bool:
        """True for text in which each cell lists answers, as from tick boxes."""
        return "answers" in self.format


@dataclass(frozen=True)
class Table:
    values: pl.DataFrame  # number: Float64, category and text: String, date: local Datetime("us"); missing: null
    columns: dict[str, Column]
    row_numbers: Array  # each row's place in the source; 1 is the first data row
    rows_read: int
    name: str  # for display: never holds a password
    findings: tuple[Finding, ...] = ()
    changes: tuple[Changes, ...] = ()  # what the findings about cleaning were made from

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def weight(self) -> str | None:
        """The column of row weights that the source itself declares, as ARFF can."""
        return next((name for name, column in self.columns.items() if "weight" in column.format), None)

    def take(self, rows: Rows) -> "Table":
        return replace(self, values=self.values[rows], row_numbers=self.row_numbers[rows])

    def require(self, name: str) -> str:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        return name
