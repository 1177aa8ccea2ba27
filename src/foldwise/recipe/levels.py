"""The distinct values of category and text columns, numbered across columns so that one array operation serves all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID, uuid4

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.tables.table import ANSWER_SEPARATOR

READ_CHARACTERS = 2_000
_FEW_CELLS = 2_000  # Python numbers so few sooner than polars can wake its threads
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # scripts without spaces: each character counts as a word
WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+"


@dataclass(frozen=True)
class Levels:
    """Sorted by column, then text, so that a subset's order does not depend on the other rows. None is missing."""

    texts: Array  # objects
    owners: Array  # each level's column
    numbering: UUID = field(default_factory=uuid4)  # the same only where the same codes mean the same levels

    @cached_property
    def _starts(self) -> list[int]:
        return np.append(0, np.cumsum(np.bincount(self.owners))).tolist()

    def span(self, column: int) -> slice:
        return slice(*self._starts[column : column + 2]) if len(self.owners) else slice(0, 0)


@dataclass(frozen=True)
class Lists:
    """Lists of whole numbers, end to end."""

    items: Array
    starts: Array  # where each list begins, and where the last one ends

    @classmethod
    def sized(cls, items: Array, lengths: Array) -> "Lists":
        return cls(items, np.append(0, np.cumsum(lengths, dtype=np.intp)))

    @classmethod
    def distinct(cls, owners: Array, items: Array, count: int) -> "Lists":
        """The distinct items of each of `count` owners, sorted. They have 32 bits, and none is negative."""
        keys = np.sort(owners << 32 | items)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls.sized(keys.astype(items.dtype), np.bincount(keys >> 32, minlength=count))

    @classmethod
    def joined(cls, parts: Sequence["Lists"]) -> "Lists":
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        return cls.sized(np.concatenate([part.items for part in parts]), lengths)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def owners(self) -> Array:
        """The list that each item is in."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def lengths(self, chosen: Array) -> Array:
        return self.starts[chosen + 1] - self.starts[chosen]

    def take(self, chosen: Array) -> "Lists":
        lengths = self.lengths(chosen)
        starts = np.append(0, np.cumsum(lengths))
        positions = np.repeat(self.starts[chosen] - starts[:-1], lengths)
        positions += np.arange(len(positions))
        return Lists(self.items[positions], starts)

    def only(self, is_kept: Array) -> "Lists":
        """The same lists without some items."""
        kept = np.flatnonzero(is_kept)
        return Lists(self.items[kept], np.searchsorted(kept, self.starts))

    def sums(self, lines: Array, positions: Array) -> Array:
        """Each list's sum of each line's values at its items' `positions`, shaped (lines, lists)."""
        sums = [np.bincount(self.owners, line[positions], len(self)) for line in lines]
        return np.array(sums).reshape(len(lines), len(self))


@dataclass(frozen=True)
class Bags:
    """The distinct words, or answers, of some texts."""

    vocabulary: Array  # sorted objects
    words: Lists  # for each text, positions in the vocabulary


def number_levels(columns: list[pl.Series], rows: int) -> tuple[Array, Levels]:
    """Each cell's level, shaped (columns, rows), and the levels."""
    codes = np.empty((len(columns), rows), np.int32)
    texts, owners = [np.empty(0, object)], [np.empty(0, np.intp)]
    first = 0
    for part in blocks(len(columns), rows):
        distinct, positions = factorise(pl.concat(columns[part]))
        keys = positions.reshape(len(columns[part]), rows) + np.arange(part.start, part.stop)[:, None] * len(distinct)
        present = np.unique(keys)
        codes[part] = np.searchsorted(present, keys) + first
        texts.append(distinct[present % len(distinct)])
        owners.append(present // len(distinct))
        first += len(present)
    return codes, Levels(np.concatenate(texts), np.concatenate(owners))


def words_of(text: pl.Expr) -> pl.Expr:
    """The list of words at the start of a text."""
    return text.fill_null("").str.slice(0, READ_CHARACTERS).str.to_lowercase().str.extract_all(WORD)


def bag_words(texts: Array, are_answers: bool) -> Bags:
    text = pl.Series("text", texts.tolist(), pl.String).to_frame()
    words = words_of(pl.col("text"))
    # A text's length is one more word, so it is used only where it tells something.
    length = pl.format("(under {} words)", 2 ** (words.list.len() + 1).log(2).ceil().cast(pl.Int64))
    answers = pl.col("text").fill_null("").replace("", "no answer").str.split(ANSWER_SEPARATOR)
    bags = text.select(answers if are_answers else pl.concat_list(words.list.unique().list.sort(), length)).to_series()
    vocabulary, positions = factorise(bags.explode(empty_as_null=False))
    return Bags(vocabulary, Lists.sized(positions, bags.list.len().to_numpy()))


def factorise(cells: pl.Series) -> tuple[Array, Array]:
    """The sorted distinct texts followed by None, and each cell's position among them."""
    if len(cells) <= _FEW_CELLS:
        listed = cells.to_list()
        place = {text: at for at, text in enumerate([*sorted(set(listed) - {None}), None])}
        return np.array(list(place), object), np.array([place[text] for text in listed], np.int32)
    distinct = cells.drop_nulls().unique().sort()
    positions = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(len(distinct))
    return np.array([*distinct.to_list(), None], object), positions.to_numpy()
