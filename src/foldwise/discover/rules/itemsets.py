"""Frequent item sets: Apriori (Agrawal and Srikant, 1994), counting with one bit for each basket."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.limits import MAX_ITEMSETS, MAX_RULE_CANDIDATES, MAX_RULE_ITEMS
from foldwise.recipe.blocks import blocks

CACHE_WORDS = 2**15


class TooMany(Exception):
    """The search would pass a limit. The argument says which, as a phrase."""


@dataclass(frozen=True)
class Index:
    """Which baskets hold each item."""

    bits: Array  # (items, words)
    baskets: int
    size_bits: Array  # the binary digits of the baskets' sizes, lowest first; none where size means nothing

    @classmethod
    def of(cls, pairs: Iterable[tuple[Array, Array]], items: int, sizes: Array) -> "Index":
        """From batches of distinct (baskets, items) pairs, and the size of every basket."""
        digits = int(sizes.max(initial=0)).bit_length()
        ones = ((np.flatnonzero(sizes >> digit & 1), np.array(digit)) for digit in range(digits))
        return cls(_bit_sets(pairs, items, len(sizes)), len(sizes), _bit_sets(ones, digits, len(sizes)))

    def count(self, itemsets: Array) -> Array:
        """How many baskets hold each row of items."""
        if not itemsets.shape[1]:
            return np.full(len(itemsets), self.baskets)
        counts = np.empty(len(itemsets), np.intp)
        for part in blocks(len(itemsets), self.bits.shape[1], CACHE_WORDS):
            counts[part] = _ones(self._holders(itemsets[part]))
        return counts

    def total_size(self, itemsets: Array) -> Array:
        """The summed size of the baskets that hold each row of items."""
        values = 2 ** np.arange(len(self.size_bits))
        if not itemsets.shape[1]:
            return np.full(len(itemsets), _ones(self.size_bits) @ values)
        totals = np.empty(len(itemsets), np.intp)
        for part in blocks(len(itemsets), self.size_bits.size, CACHE_WORDS):
            totals[part] = _ones(self._holders(itemsets[part])[:, None] & self.size_bits) @ values
        return totals

    def _holders(self, itemsets: Array) -> Array:
        holders = self.bits[itemsets[:, 0]]
        for items in itemsets.T[1:]:
            holders &= self.bits[items]
        return holders


def _bit_sets(pairs: Iterable[tuple[Array, Array]], count: int, length: int) -> Array:
    words = -(-length // 64)
    bits = np.zeros(count * words, np.uint64)
    for places, lines in pairs:
        np.add.at(bits, lines * words + (places >> 6), np.uint64(1) << (places & 63).astype(np.uint64))
    return bits.reshape(count, words)


def _ones(bits: Array) -> Array:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int32)


@dataclass(frozen=True)
class ItemsetsOfLength:
    """The frequent sets of one length, in dictionary order."""

    itemsets: Array
    counts: Array
    keys: Array  # (position of the set without its last item) * items + last item, which is ascending


@dataclass(frozen=True)
class Lattice:
    levels: list[ItemsetsOfLength]  # by length, from the empty set
    items: int

    def find(self, itemsets: Array) -> Array:
        """Each sorted row's position in its level, or -1 if it is not frequent."""
        positions = np.zeros(len(itemsets), np.intp)
        for level, items in zip(self.levels[1:], itemsets.T, strict=False):
            keys = positions * self.items + items
            found = np.minimum(np.searchsorted(level.keys, keys), len(level.keys) - 1)
            positions = np.where(level.keys[found] == keys, found, -1)
        return positions

    @property
    def combinations(self) -> int:
        return sum(len(level.counts) for level in self.levels[2:])


def frequent_sets(index: Index, fewest: int, longest: int) -> Lattice:
    """Every set of at most `longest` items that at least `fewest` baskets hold."""
    counts = _ones(index.bits)
    items = np.flatnonzero(counts >= fewest)
    require_few_items(len(items))
    empty = ItemsetsOfLength(np.empty((1, 0), np.intp), np.array([index.baskets]), np.zeros(1, np.intp))
    lattice = Lattice([empty, ItemsetsOfLength(items[:, None], counts[items], items)], len(counts))
    while len(lattice.levels) <= longest and len(lattice.levels[-1].keys) > 1:
        lattice.levels.append(_next_level(lattice, index, fewest))
    return lattice


def require_few_items(count: int) -> None:
    if count > MAX_RULE_ITEMS:
        raise TooMany(f"{count:,} items are frequent, and the limit is {MAX_RULE_ITEMS:,}")


def _next_level(lattice: Lattice, index: Index, fewest: int) -> ItemsetsOfLength:
    """Join each set with the later ones that differ from it only in their last item."""
    last = lattice.levels[-1]
    prefixes = last.keys // lattice.items
    partners = np.searchsorted(prefixes, prefixes, side="right") - np.arange(len(prefixes)) - 1
    most = MAX_RULE_CANDIDATES * 50_000 // max(50_000, index.baskets)
    if partners.sum() > most:
        raise TooMany(f"{partners.sum():,} item sets would be counted, and the limit is {most:,}")
    found, total = [], lattice.combinations
    for part in blocks(len(partners), int(partners.max())):
        own = partners[part]
        first = np.repeat(np.arange(part.start, part.stop), own)
        second = first + 1 + np.arange(len(first)) - np.repeat(own.cumsum() - own, own)
        itemsets = np.column_stack([last.itemsets[first], last.itemsets[second, -1]])
        for left_out in range(itemsets.shape[1] - 2):
            possible = lattice.find(np.delete(itemsets, left_out, axis=1)) >= 0
            itemsets, first = itemsets[possible], first[possible]
        counts = index.count(itemsets)
        kept = counts >= fewest
        found.append((itemsets[kept], counts[kept], first[kept] * lattice.items + itemsets[kept, -1]))
        total += kept.sum()
        if total > MAX_ITEMSETS:
            raise TooMany(f"more than {MAX_ITEMSETS:,} item sets are frequent, which is the limit")
    return ItemsetsOfLength(*map(np.concatenate, zip(*found, strict=True)))
