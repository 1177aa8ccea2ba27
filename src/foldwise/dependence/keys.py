"""Candidate keys: columns, parts of identifiers and sets of attributes whose values could name subjects."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.copies import joined
from foldwise.dependence.sample import Sample, row_budget, shuffled, spread
from foldwise.tables.table import Table

FEWEST_LEVELS = 5
_MOST_KEYS, _MOST_PIECES, _MOST_ATTRIBUTES, _MOST_PAIRED = 16, 5, 12, 10_000
SEPARATORS = r"\s_\-./\\:|#"


@dataclass(frozen=True)
class Key:
    column: str
    values: pl.Series
    pattern: str | None = None  # picks out a part of each cell, as S01 in S01_take3

    @classmethod
    def of(cls, table: Table, column: str, pattern: str | None = None) -> "Key":
        cells = table.values[column]
        return cls(column, cells if pattern is None else cells.str.extract(pattern), pattern)

    @property
    def partial(self) -> bool:
        return self.pattern is not None

    @property
    def label(self) -> str:
        """For messages."""
        if not self.partial:
            return repr(self.column)
        shape = re.sub(r"\d", "9", re.sub(r"[^\W\d_]", "A", self.values.drop_nulls()[0]))  # never a real identifier
        return f"the part of {self.column!r} that has the form {shape!r}"

    @cached_property
    def codes(self) -> Array:
        """Subjects numbered from 0. A row that names none is a subject of its own."""
        codes = self.values.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
        blank = codes < 0
        codes[blank] = codes.max() + 1 + np.arange(blank.sum())
        return codes

    def other_labels(self, table: Table, sample: Sample) -> list[str]:
        """The text and running numbers that pair off with the key, as a name does with a customer number."""
        own, found = self.codes[sample.rows], []
        levels = self.values.gather(sample.rows).drop_nulls().n_unique()
        for at in np.flatnonzero((sample.distinct == levels) & (sample.whole | ~sample.numeric)):
            column, one = table.values[sample.names[at]], np.empty(own.max() + 1)
            one[own] = sample.matrix[at]
            if (np.abs(one[own] - sample.matrix[at]) > 0).any():
                continue
            if not sample.numeric[at] or np.ptp(column.drop_nulls().to_numpy()) < 1.2 * column.n_unique():
                found.append(column.name)
        return found


def effective_count(sizes: Array) -> float:
    """How many levels of equal size would make two rows share one as often."""
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1))


def candidate_keys(table: Table, names: list[str], rows: Rows) -> list[Key]:
    """The columns of text or whole numbers that repeat most evenly, and the parts of codes."""
    names = [name for name in names if not table.columns[name].is_described]
    sample = Sample.of(table, names, shuffled(rows, row_budget(len(names), 4_000)))
    usable = (sample.whole | ~sample.numeric) & (sample.distinct >= FEWEST_LEVELS)
    usable &= (sample.filled >= len(sample.rows) / 2) & (sample.commonest <= 0.4 * sample.filled)
    # A sample may show no repeats although the table has them.
    repeats = (sample.distinct <= 0.9 * sample.filled) | (len(sample.rows) < len(rows))
    unevenness = sample.commonest * sample.distinct / np.maximum(sample.filled, 1)
    ranked = np.lexsort((unevenness, sample.numeric, sample.distinct < 2 * FEWEST_LEVELS))
    keys = [Key.of(table, names[at]) for at in np.sort(ranked[(usable & repeats)[ranked]][:_MOST_KEYS])]
    for at in np.flatnonzero(usable & ~sample.numeric & (sample.distinct >= 20))[:_MOST_PIECES]:
        keys += parts_of(table, names[at])
    return keys


def shared_attributes(table: Table, sample: Sample) -> tuple[Array, list[str]] | None:
    """A code for each row, and the columns that it comes from, where rows agree on several far beyond chance.

    A person's age, height and weight each recur by chance, but together only in that person's rows. A set grows by
    the column that its agreeing pairs of rows most often agree on too, until chance explains hardly any of them.
    """
    varied = np.argsort(-sample.distinct, kind="stable")
    varied = varied[((sample.distinct >= 8) & (sample.distinct < 0.95 * sample.filled))[varied]]
    names = spread([sample.names[at] for at in varied], _MOST_ATTRIBUTES)
    names = [name for name in names if not table.columns[name].is_described]
    groups, used = np.arange(len(table)), list[str]()
    for start in names[:4]:
        # Of a long table, the rows that hold some of the first column's values, which keeps their pairs.
        rows = table.values[start].hash().arg_sort()[:_MOST_PAIRED]
        if chosen := _agreeing_columns(table.take(rows.to_numpy()) if len(rows) < len(table) else table, start, names):
            hashes = table.values[chosen].hash_rows().set(table.values[start].is_null(), None)
            groups, used = joined(groups, Key(start, hashes).codes), used + chosen
    return (groups, list(dict.fromkeys(used))) if used else None


def _agreeing_columns(table: Table, start: str, names: list[str]) -> list[str]:
    """The set of columns that grows from `start`; empty if chance explains the rows that agree on it."""
    own = {name: Key.of(table, name).codes for name in names}
    everyone = len(table) * (len(table) - 1) / 2
    alone = {name: _pairs(codes)[0] for name, codes in own.items()}
    codes, chosen, pairs, by_chance = own[start], [start], alone[start], alone[start]
    while by_chance > 0.03 * pairs and (rest := [name for name in names if name not in chosen]):
        counts = {name: _pairs(codes * len(table) + own[name]) for name in rest}
        kept = {name: same for name, (same, _) in counts.items()}
        # Columns that merely move together agree on the next value about as often as on the same one.
        chance = {name: max(alone[name] / everyone, adjacent / 2 / pairs) for name, (_, adjacent) in counts.items()}
        best = max(rest, key=lambda name: kept[name] / pairs - chance[name])
        if kept[best] < max(2 * pairs * chance[best], 0.05 * len(table)):
            break
        codes = np.unique(codes * len(table) + own[best], return_inverse=True)[1]
        chosen, pairs, by_chance = [*chosen, best], kept[best], by_chance * chance[best]
    # A category with attributes of its own is judged as a key.
    category = any(table.columns[name].kind != "number" and alone[name] < 1.25 * pairs for name in chosen)
    many = effective_count(np.bincount(codes)) >= 4 * FEWEST_LEVELS
    return chosen if many and not category and by_chance < 0.1 * pairs else []


def _pairs(codes: Array) -> tuple[float, float]:
    """How many pairs of rows have the same code, and how many have adjacent ones."""
    values, sizes = np.unique(codes, return_counts=True)
    return float(sizes @ (sizes - 1) / 2), float((sizes[1:] * sizes[:-1]) @ (np.diff(values) == 1))


def parts_of(table: Table, name: str) -> list[Key]:
    """The beginnings and single pieces of a code such as `site2_S01_take3` or `S01T3`, where they repeat."""
    column = table.values[name]
    shown = column.drop_nulls().head(2_000)
    if shown.str.contains(r"\d").sum() < 0.9 * len(shown) or shown.str.contains(r"\s.*\s.*\s.*\s").any():
        return []
    separated = shown.str.contains(f"[{SEPARATORS}]").all()
    piece, between = (f"[^{SEPARATORS}]+", f"[{SEPARATORS}]+") if separated else (r"\D*\d+|\D+$", "")
    counts = shown.str.count_matches(piece).to_numpy()
    if not separated and np.ptp(counts):  # a hash, not a code made of fields
        return []
    pieces, before = min(int(counts.min()), _MOST_PIECES), f"(?:(?:{piece}){between})"
    patterns = [f"^({before}{{{at}}}(?:{piece}))" for at in range(pieces - 1)]
    patterns += [f"^{before}{{{at}}}({piece})" for at in range(1, pieces)]
    keys, seen = [], {1, shown.n_unique()} if len(shown) == column.count() else {1}
    for pattern in patterns:
        part = shown.str.extract(pattern)
        if (distinct := part.n_unique()) not in seen:
            seen.add(distinct)
            keys.append(Key.of(table, name, pattern))
    return keys
