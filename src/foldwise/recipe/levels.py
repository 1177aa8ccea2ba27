"""The distinct values of category and text columns, numbered across columns so that one array operation serves all."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.tables.table import ANSWER_SEPARATOR

READ_CHARACTERS = 2_000
_FEW_CELLS = 2_000  # Python numbers so few sooner than polars can wake its threads
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # scripts without spaces: each character counts as a word
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+"


@dataclass(frozen=True)
class Levels:
    """Sorted by column, then text, so that a subset's order does not depend on the other rows. None is missing."""

    texts: Array  # objects
    owners: Array  # each level's column

    def span(self, column: int) -> slice:
        start, stop = np.searchsorted(self.owners, [column, column + 1])
        return slice(int(start), int(stop))


@dataclass(frozen=True)
class Bags:
    """The distinct words of each level of one text column."""

    vocabulary: Array  # sorted objects
    words: Array  # positions in the vocabulary, level after level
    starts: Array  # where each level's words begin, and where the last one's end
    first_level: int
    are_answers: bool = False  # whole answers, as from tick boxes, and not words

    def of(self, codes: Array) -> tuple[Array, Array]:
        """A (row, word) pair for each word of each row."""
        levels = codes - self.first_level
        starts = self.starts[levels]
        lengths = self.starts[levels + 1] - starts
        rows = np.repeat(np.arange(len(codes)), lengths)
        return rows, self.words[np.arange(len(rows)) + (starts - np.cumsum(lengths) + lengths)[rows]]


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
    """The list of words that a model reads in a text."""
    return text.fill_null("").str.slice(0, READ_CHARACTERS).str.to_lowercase().str.extract_all(_WORD)


def bag_words(levels: Levels, column: int, are_answers: bool = False) -> Bags:
    span = levels.span(column)
    text = pl.Series("text", levels.texts[span].tolist(), pl.String).to_frame()
    words = words_of(pl.col("text"))
    # A text's length is one more word, so it is used only where it tells something.
    length = pl.format("(under {} words)", 2 ** (words.list.len() + 1).log(2).ceil().cast(pl.Int64))
    answers = pl.col("text").fill_null("").replace("", "no answer").str.split(ANSWER_SEPARATOR)
    bags = text.select(answers if are_answers else pl.concat_list(words.list.unique().list.sort(), length)).to_series()
    vocabulary, positions = factorise(bags.explode())
    starts = np.concatenate([[0], np.cumsum(bags.list.len().to_numpy(), dtype=np.intp)])
    return Bags(vocabulary, positions, starts, span.start, are_answers)


def factorise(cells: pl.Series) -> tuple[Array, Array]:
    """The sorted distinct texts followed by None, and each cell's position among them."""
    if len(cells) <= _FEW_CELLS:
        listed = cells.to_list()
        place = {text: at for at, text in enumerate([*sorted(set(listed) - {None}), None])}
        return np.array(list(place), object), np.array([place[text] for text in listed], np.int32)
    distinct = cells.drop_nulls().unique().sort()
    positions = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(len(distinct))
    return np.array([*distinct.to_list(), None], object), positions.to_numpy()
