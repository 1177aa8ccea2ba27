"""Baskets of items, whatever layout they came in."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from unicodedata import normalize

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.rules.itemsets import Index
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.recipe.blocks import blocks
from foldwise.recipe.levels import factorise
from foldwise.results import ColumnUse

NO_ITEM = ("", "na", "n/a", "#n/a", "nan", "null")  # what programs pad short baskets with


@dataclass(frozen=True)
class Baskets:
    """Distinct (basket, item) pairs."""

    holders: Array
    items: Array
    names: list[str]
    count: int
    layout: str
    findings: list[Finding]
    owners: list[str] = field(default_factory=list)  # each item's column, when items are the values of a table
    columns: dict[str, ColumnUse] = field(default_factory=dict)

    @classmethod
    def from_pairs(cls, holders: Array, texts: pl.Series, layout: str, missing: list[str]) -> "Baskets":
        """Blank items are left out, and so are baskets with nothing else. An item counts once in a basket."""
        written, positions = factorise(texts)
        tidy = [" ".join(text.split()) if text else "" for text in written.tolist()]
        names, codes, findings = _spellings(tidy, np.bincount(positions, minlength=len(tidy)).tolist(), missing)
        items = codes[positions]
        keys = np.sort((holders.astype(np.int64) * len(names) + items)[items >= 0])
        holders, items = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(1, len(names)))
        holders = np.cumsum(np.diff(holders, prepend=-1) > 0) - 1
        return cls(holders, items, names, int(holders.max(initial=-1)) + 1, layout, findings)

    @cached_property
    def item_counts(self) -> Array:
        return np.bincount(self.items, minlength=len(self.names))

    @cached_property
    def sizes(self) -> Array:
        """Without items seen only once, such as a receipt's number. A table's rows have no size to allow for."""
        if self.owners:
            return np.zeros(self.count, np.intp)
        return np.bincount(self.holders[self.item_counts[self.items] > 1], minlength=self.count)

    def index(self, chosen: Array, items: Array) -> Index:
        """For the baskets marked as chosen, and these items in their order."""
        places, lines = np.cumsum(chosen) - 1, np.full(len(self.names), -1)
        lines[items] = np.arange(len(items))

        def pairs(part: slice) -> tuple[Array, Array]:
            holders, own = self.holders[part], lines[self.items[part]]
            kept = chosen[holders] & (own >= 0)
            return places[holders[kept]], own[kept]

        return Index.of(map(pairs, blocks(len(self.items), 1)), len(items), self.sizes[chosen])


def _spellings(texts: list[str], counts: list[int], missing: list[str]) -> tuple[list[str], Array, list[Finding]]:
    """The items under their commonest spellings, each text's item or -1, and what was changed."""
    uses: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        uses[text] += count
    absent = {*NO_ITEM, *(text.strip().casefold() for text in missing)}
    keys = {text: normalize("NFKC", text).casefold() for text, _ in uses.most_common()}
    usual = {key: text for text, key in reversed(keys.items()) if key not in absent}
    names = sorted(usual.values())
    items = {keys[name]: item for item, name in enumerate(names)}
    messages = []
    if markers := [text for text, key in keys.items() if text and key in absent]:
        messages.append(f"Left out {sum(map(uses.__getitem__, markers)):,} cells that are no item: {some(markers)}.")
    if others := [text for text, key in keys.items() if usual.get(key, text) != text]:
        messages.append(f"Other spellings of an item were merged with its usual one: {some(others, 4)}.")
    codes = np.array([items.get(keys[text], -1) for text in texts])
    return names, codes, [Finding("cleaned", "info", message) for message in messages]
