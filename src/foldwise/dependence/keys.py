"""Candidate keys: columns and parts of identifiers whose values could name subjects."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import random_sample
from foldwise.tables.table import Table

FEWEST_LEVELS, _MOST_KEYS, _MOST_PIECES = 5, 12, 5
SEPARATORS = r"\s_\-./\\:|#"


@dataclass(frozen=True)
class Key:
    column: str
    values: pl.Series
    pattern: str | None = None  # picks out a part of each cell, as S01 in S01_take3

    @classmethod
    def of(cls, table: Table, column: str, pattern: str | None = None) -> "Key":
        cells = table.values[table.require(column)]
        return cls(column, cells if pattern is None else cells.str.extract(pattern), pattern)

    @property
    def label(self) -> str:
        """For messages, which never show a real identifier."""
        if self.pattern is None:
            return repr(self.column)
        shape = re.sub(r"\d", "9", re.sub(r"[^\W\d_]", "A", self.values.drop_nulls()[0]))
        return f"the part of {self.column!r} that has the form {shape!r}"

    @cached_property
    def codes(self) -> Array:
        """Subjects numbered from 0. A row that names none is a subject of its own."""
        codes = self.values.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
        return np.where(codes < 0, codes.max() + (codes < 0).cumsum(), codes)


def candidate_keys(table: Table, names: list[str], rows: Rows) -> list[Key]:
    """The columns of text or whole numbers that repeat most evenly, and the parts of codes."""
    sample = random_sample(table, [name for name in names if not table.columns[name].is_described], rows, 4_000)
    usable = (sample.whole | ~sample.numeric) & (sample.distinct >= FEWEST_LEVELS)
    usable &= (sample.filled >= len(sample.rows) / 2) & (sample.commonest <= 0.4 * sample.filled)
    ranked = np.lexsort((sample.commonest * sample.distinct, sample.numeric, sample.distinct < 2 * FEWEST_LEVELS))
    keys = [Key.of(table, sample.names[at]) for at in np.sort(ranked[usable[ranked]][:_MOST_KEYS])]
    codes = sample.named(usable & ~sample.numeric & (sample.distinct >= 20))[:_MOST_PIECES]
    return keys + [part for name in codes for part in parts_of(table, name)]


def parts_of(table: Table, name: str) -> list[Key]:
    """The beginnings and single pieces of a code such as `site2_S01_take3` or `S01T3`, where they repeat."""
    shown = table.values[name].drop_nulls().head(2_000)
    separated = shown.str.contains(f"[{SEPARATORS}]").all()
    piece, between = (f"[^{SEPARATORS}]+", f"[{SEPARATORS}]+") if separated else (r"\D*\d+|\D+$", "")
    counts, prose = shown.str.count_matches(piece).to_numpy(), shown.str.contains(r"\s.*\s.*\s.*\s").any()
    if prose or shown.str.contains(r"\d").sum() < 0.9 * len(shown) or (not separated and np.ptp(counts)):  # or a hash
        return []
    pieces, before = min(int(counts.min()), _MOST_PIECES), f"(?:(?:{piece}){between})"
    patterns = [f"^({before}{{{at}}}(?:{piece}))" for at in range(pieces - 1)]
    patterns += [f"^{before}{{{at}}}({piece})" for at in range(1, pieces)]
    by_count = {shown.str.extract(pattern).n_unique(): pattern for pattern in reversed(patterns)}
    idle = (1, shown.n_unique() if len(shown) == table.values[name].count() else 0)
    return [Key.of(table, name, pattern) for count, pattern in by_count.items() if count not in idle]
