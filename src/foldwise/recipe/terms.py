"""The terms of texts: words, pairs of neighbouring words, and character n-grams within words.

A term is known by a 32-bit hash, which is odd for n-grams. Saved models hold these hashes, so they must never change.
The n-grams are listed once for each distinct word, not for each text, which takes a tenth of the memory and time.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.recipe.levels import WORD, Lists, factorise
from foldwise.threads import checkpoint

READ_CHARACTERS = 10_000
GRAM_LENGTHS = range(3, 6)  # counting a space at each end of the word
_TOKEN = rf"{WORD}|\S"  # a punctuation mark or an emoji counts as a word
_CHARACTERS_AT_ONCE = 2**20
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_EVEN = 2**32 - 2
_EDGE, _LENGTH = 1, 2  # stand in for a word's hash


@dataclass(frozen=True)
class Terms:
    """The terms of the distinct texts of one column. The order within a list does not depend on the other texts."""

    words: Lists  # for each text, positions in `pieces`
    pairs: Lists  # for each text, the hashes of its pairs of words and of its length
    pieces: Lists  # for each word, the hashes of itself and its n-grams

    @classmethod
    def of(cls, texts: Array) -> "Terms":
        cells = pl.Series(texts.tolist(), dtype=pl.String).fill_null("").str.slice(0, READ_CHARACTERS)
        vocabularies, words, pairs = zip(*map(_read, _batches(cells)), strict=True)
        vocabulary, positions = factorise(pl.concat(vocabularies))
        firsts = np.cumsum([0, *map(len, vocabularies)])
        for first, part in zip(firsts, words, strict=False):
            part.items[:] = positions[first + part.items]
        pieces = [_pieces(batch.to_list()) for batch in _batches(pl.Series(vocabulary[:-1].tolist(), dtype=pl.String))]
        return cls(Lists.joined(words), Lists.joined(pairs), Lists.joined(pieces))

    def sizes(self, texts: Array) -> Array:
        """How many words and pairs each of these texts has."""
        return self.words.lengths(texts) + self.pairs.lengths(texts)

    def take(self, texts: Array) -> "Terms":
        """The terms of these texts, with the pieces of their words alone."""
        words = self.words.take(texts)
        used = np.bincount(words.items, minlength=len(self.pieces)) > 0
        renumbered = Lists((np.cumsum(used, dtype=np.int32) - 1)[words.items], words.starts)
        return Terms(renumbered, self.pairs.take(texts), self.pieces.take(np.flatnonzero(used)))


def distinct_hashes(hashes: Array) -> tuple[Array, Array]:
    """What `np.unique` gives with `return_inverse`, several times sooner: numpy sorts faster than it argsorts."""
    keys = np.sort(hashes.astype(np.uint64) << 32 | np.arange(len(hashes), dtype=np.uint64))
    ordered = (keys >> 32).astype(np.uint32)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    positions = np.empty(len(keys), np.intp)
    positions[keys.astype(np.uint32)] = np.cumsum(is_first) - 1
    return ordered[is_first], positions


def runs(sizes: Array, most: int) -> Iterator[slice]:
    """One or more slices that cover the items, each with sizes that add up to about `most`."""
    cuts = [0, *(np.flatnonzero(np.diff(np.cumsum(sizes, dtype=np.int64) // most)) + 1).tolist(), len(sizes)]
    return map(slice, cuts, cuts[1:])


def _batches(cells: pl.Series) -> Iterator[pl.Series]:
    for part in runs(cells.str.len_bytes().to_numpy() + 1, _CHARACTERS_AT_ONCE):
        checkpoint()
        yield cells[part]


def _read(cells: pl.Series) -> tuple[pl.Series, Lists, Lists]:
    """The sorted vocabulary of these texts, each text's positions in it, and the hashes of its pairs and length."""
    tokens = cells.str.to_lowercase().str.extract_all(_TOKEN)
    lengths, texts = tokens.list.len().to_numpy().astype(np.intp), np.arange(len(cells))
    distinct, positions = factorise(tokens.explode(empty_as_null=False))
    vocabulary, owners = distinct[:-1].tolist(), np.repeat(texts, lengths)
    # Each text lies between two edges, so that its first and last words make pairs too.
    sequence = np.full(len(owners) + len(cells) + 1, _EDGE, np.uint64)
    sequence[np.arange(len(owners)) + owners + 1] = _checksums(vocabulary)[positions]
    half_octaves = np.frexp((lengths + 1.0) ** 2)[1].astype(np.uint64)
    keys = np.append(sequence[:-1] << 32 | sequence[1:], _LENGTH << 32 | half_octaves)
    pairs = Lists.distinct(np.append(np.repeat(texts, lengths + 1), texts), _hashed(keys) & _EVEN, len(cells))
    return pl.Series(vocabulary, dtype=pl.String), Lists.distinct(owners, positions, len(cells)), pairs


def _pieces(words: list[str]) -> Lists:
    """Words with digits get no n-grams: the first digits of a serial number would tell a row's place in the file."""
    characters = np.frombuffer("".join(f" {word} " for word in words).encode("utf-32-le"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(words)), [len(word) + 2 for word in words])
    is_plain = np.bincount(owners, (characters >= ord("0")) & (characters <= ord("9")), len(words)) == 0
    holders, hashes, keys = [np.arange(len(words))], [_hashed(_checksums(words)) & _EVEN], characters
    for length in range(2, GRAM_LENGTHS.stop):
        keys = keys[:-1] * _MIXER + characters[length - 1 :]
        if length in GRAM_LENGTHS:
            first = owners[: len(keys)]
            within = (first == owners[length - 1 :]) & is_plain[first]
            holders.append(first[within])
            hashes.append(_hashed(keys[within]) | 1)
    return Lists.distinct(np.concatenate(holders), np.concatenate(hashes), len(words))


def _checksums(words: list[str]) -> Array:
    return np.array([zlib.crc32(word.encode()) for word in words], np.uint64)


def _hashed(keys: Array) -> Array:
    mixed = keys * _MIXER
    return ((mixed ^ mixed >> 32) * _MIXER >> 32).astype(np.uint32)
