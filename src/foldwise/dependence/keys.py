"""The columns, and parts of identifiers, that could name subjects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.sample import Sample, shuffled
from foldwise.tables.names import role
from foldwise.tables.table import Table

FEWEST_LEVELS = 3
LARGEST_LEVEL = 0.5  # as a share of the rows
_MOST_COLUMNS = 24
_MOST_PIECES = 5
_MOST_LABELS = 200
_SEPARATORS = r"\s_\-./\\:|#"


@dataclass(frozen=True)
class Key:
    column: str
    values: pl.Series
    partial: bool = False  # only a part of each cell, as S01 in S01_take3

    @property
    def label(self) -> str:
        """For messages."""
        if not self.partial:
            return repr(self.column)
        return f"the part of {self.column!r} that reads like {self.values.drop_nulls()[0]!r}"

    @cached_property
    def codes(self) -> Array:
        """Subjects numbered from 0. A row that names none is a subject of its own."""
        codes = self.values.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
        blank = codes < 0
        codes[blank] = codes.max() + 1 + np.arange(blank.sum())
        return codes

    def other_labels(self, table: Table, names: list[str]) -> list[str]:
        """The text and running numbers that pair off with the key, as a name does with a customer number."""
        rows = shuffled(np.arange(len(table)), 2_000)
        sample = Sample.of(table, [name for name in names[:_MOST_LABELS] if name != self.column], rows)
        own = self.values.gather(rows)
        levels, found = own.drop_nulls().n_unique(), []
        for at in np.flatnonzero((sample.distinct == levels) & (sample.whole | ~sample.numeric) & (levels >= 10)):
            column = table.values[sample.names[at]]
            label = not sample.numeric[at] or np.ptp(column.drop_nulls().to_numpy()) < 1.2 * column.n_unique()
            if label and pl.DataFrame({"key": self.values, "other": column}).n_unique() == column.n_unique():
                found.append(sample.names[at])
        return found


def candidate_keys(table: Table, sample: Sample, complete: bool) -> list[Key]:
    """The likeliest few. A sample that is not `complete` may show no repeats although the table has them."""
    usable = (sample.distinct >= FEWEST_LEVELS) & (sample.filled >= len(sample.rows) / 2)
    usable &= sample.commonest <= LARGEST_LEVEL * sample.filled
    repeated = sample.distinct <= 0.9 * sample.filled
    coded = sample.whole | ~sample.numeric
    unevenness = sample.commonest * sample.distinct / np.maximum(sample.filled, 1)

    def promise(at: int) -> tuple[bool, bool, bool, bool, float]:
        named = role(sample.names[at]) in ("subject", "id")
        return not named, not coded[at], sample.distinct[at] < 10, sample.numeric[at], unevenness[at]

    ranked = sorted(np.flatnonzero(usable & (repeated | (coded & (not complete)))).tolist(), key=promise)
    keys = [Key(sample.names[at], table.values[sample.names[at]]) for at in sorted(ranked[:_MOST_COLUMNS])]
    for at in np.flatnonzero(usable & ~sample.numeric & (sample.distinct >= 20))[:_MOST_PIECES]:
        keys += parts_of(table, sample.names[at])
    return keys


def parts_of(table: Table, name: str) -> list[Key]:
    """The beginnings and single pieces of a code such as `site2_S01_take3` or `S01T3`, where they repeat."""
    column = table.values[name]
    shown = column.drop_nulls().head(2_000)
    if shown.str.contains(r"\d").sum() < 0.9 * len(shown) or shown.str.contains(r"\s.*\s.*\s.*\s").any():
        return []
    separated = shown.str.contains(f"[{_SEPARATORS}]").all()
    piece, between = (f"[^{_SEPARATORS}]+", f"[{_SEPARATORS}]+") if separated else (r"\D*\d+|\D+$", "")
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
            keys.append(Key(name, column.str.extract(pattern), partial=True))
    return keys
