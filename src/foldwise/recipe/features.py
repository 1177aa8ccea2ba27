"""A table's input columns as arrays. Nothing here is learned from rows, so one copy serves every training set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.recipe.levels import Bags, Levels, bag_words, number_levels
from foldwise.tables.table import Kind, Table

LARGEST = np.finfo(np.float64).max / 4  # the difference of any two numbers stays finite


@dataclass(frozen=True)
class Features:
    """Arrays have one line for each column. Numbers and dates share `values`; categories and texts share `codes`."""

    names: tuple[str, ...]
    kinds: dict[str, Kind]
    lines: dict[str, int]  # each column's line in `values` or `codes`
    values: Array  # float64, NaN for missing; dates are seconds since 1970
    codes: Array  # positions in `levels`
    levels: Levels
    bags: dict[str, Bags]  # for each text column
    rows: Rows  # the part of the arrays that is in view: taking rows copies no data

    @classmethod
    def from_table(cls, table: Table, names: Sequence[str]) -> "Features":
        kinds = {name: table.columns[name].kind for name in names}
        series = {column.name: column for column in table.values.get_columns()}
        measured = [name for name in names if kinds[name] in ("number", "date")]
        coded = [name for name in names if kinds[name] in ("category", "text")]
        values = np.empty((len(measured), len(table)))
        for line, name in enumerate(measured):
            cells = series[name].to_numpy()
            values[line] = (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s") if kinds[name] == "date" else cells
        np.clip(values, -LARGEST, LARGEST, out=values)
        codes, levels = number_levels([series[name] for name in coded], len(table))
        lines = {name: line for group in (measured, coded) for line, name in enumerate(group)}
        bags = {
            name: bag_words(levels, lines[name], table.columns[name].has_answers)
            for name in coded
            if kinds[name] == "text"
        }
        return cls(tuple(names), kinds, lines, values, codes, levels, bags, np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> "Features":
        return replace(self, rows=self.rows[rows])

    def only(self, names: Sequence[str]) -> "Features":
        return replace(self, names=tuple(names))

    def with_column(self, name: str, from_rows: Rows) -> "Features":
        """A copy in which the column has the values of those rows."""
        values, codes = self.values.take(self.rows, axis=1), self.codes.take(self.rows, axis=1)
        changed = values if self.kinds[name] in ("number", "date") else codes
        changed[self.lines[name]] = changed[self.lines[name]][from_rows]
        return replace(self, values=values, codes=codes, rows=np.arange(len(self)))

    def named(self, *kinds: Kind) -> list[str]:
        return [name for name in self.names if self.kinds[name] in kinds]

    def lines_of(self, names: Sequence[str]) -> Array:
        return np.array([self.lines[name] for name in names], np.intp)

    def values_at(self, lines: Array, rows: slice | Rows = slice(None)) -> Array:
        """A fresh (lines, rows) array."""
        return _gather(self.values, lines, self.rows[rows])

    def codes_at(self, lines: Array, rows: slice | Rows = slice(None)) -> Array:
        return _gather(self.codes, lines, self.rows[rows])

    def codes_of(self, name: str) -> Array:
        return self.codes[self.lines[name]][self.rows]


def _gather(array: Array, lines: Array, rows: Rows) -> Array:
    if len(lines) and (np.diff(lines) == 1).all():  # several times faster, and the usual case
        return array[lines[0] : lines[-1] + 1].take(rows, axis=1)
    return array.take(lines[:, None] * array.shape[1] + rows)
