"""A table's input columns as arrays. One copy serves every training set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.recipe.levels import Bags, Levels, bag_words, number_levels
from foldwise.recipe.memo import Memo
from foldwise.recipe.terms import Terms
from foldwise.tables.table import Kind, Table

LARGEST = np.finfo(np.float64).max / 4  # the difference of any two numbers stays finite
KEPT_FITS = 2**27  # bytes


@dataclass(frozen=True)
class Features:
    """Arrays have one line for each column. Numbers and dates share `values`; categories and texts share `codes`."""

    names: tuple[str, ...]
    kinds: dict[str, Kind]
    lines: dict[str, int]  # each column's line in `values` or `codes`
    values: Array  # float64, NaN for missing; dates are seconds since 1970
    codes: Array  # positions in `levels`
    levels: Levels
    with_answers: frozenset[str]  # the text columns whose cells list answers
    rows: Rows  # the part of the arrays that is in view: taking rows copies no data
    split_texts: Memo = field(default_factory=Memo)  # a column's terms or answers, once they are asked for
    fits: Memo = field(default_factory=lambda: Memo(KEPT_FITS))  # encoders, each under all that it learned from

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
        with_answers = frozenset(name for name in coded if kinds[name] == "text" and table.columns[name].has_answers)
        return cls(tuple(names), kinds, lines, values, codes, levels, with_answers, np.arange(len(table)))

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
        return replace(self, values=values, codes=codes, rows=np.arange(len(self)), fits=Memo(KEPT_FITS))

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

    def terms_of(self, name: str) -> tuple[Terms, Array]:
        """The terms of the column's distinct texts, and each row's position among those."""
        span = self.levels.span(self.lines[name])
        terms = self.split_texts.get((name, "terms"), lambda: Terms.of(self.levels.texts[span]))
        return terms, self.codes_of(name) - span.start

    def bags_of(self, name: str) -> tuple[Bags, Array]:
        """The same for its answers, or else for the words of the rows in view."""
        if name not in self.with_answers:
            codes, positions = np.unique(self.codes_of(name), return_inverse=True)
            return bag_words(self.levels.texts[codes], False), positions
        span = self.levels.span(self.lines[name])
        bags = self.split_texts.get((name, "answers"), lambda: bag_words(self.levels.texts[span], True))
        return bags, self.codes_of(name) - span.start


def _gather(array: Array, lines: Array, rows: Rows) -> Array:
    if len(lines) and (np.diff(lines) == 1).all():  # several times faster, and the usual case
        return array[lines[0] : lines[-1] + 1].take(rows, axis=1)
    return array.take(lines[:, None] * array.shape[1] + rows)
