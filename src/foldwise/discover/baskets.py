"""Baskets of items, whatever layout they came in."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.itemsets import Index
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.recipe.blocks import blocks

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
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in result.json

    @classmethod
    def from_pairs(cls, holders: Array, texts: pl.Series, layout: str, missing: list[str]) -> "Baskets":
        """Blank items are left out, and so are baskets with nothing else. An item counts once in a basket."""
        spellings = texts.rename("text").drop_nulls().value_counts().sort(["count", "text"], descending=True)
        tidy = pl.col("text").str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
        spellings = spellings.with_columns(name=tidy)
        absent = spellings["name"].str.to_lowercase().is_in([*NO_ITEM, *(text.strip().lower() for text in missing)])
        markers, spellings = spellings.filter(absent & (spellings["name"] != "")), spellings.filter(~absent)
        spellings = spellings.with_columns(common=pl.col("name").first().over(pl.col("name").str.to_lowercase()))
        names = spellings["common"].unique().sort()
        known = texts.cast(pl.Enum(spellings["text"]), strict=False).to_physical()
        items = spellings["common"].cast(pl.Enum(names)).to_physical().to_numpy()[known.drop_nulls().to_numpy()]
        keys = np.sort(holders[known.is_not_null().to_numpy()].astype(np.int64) * len(names) + items)
        holders, items = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(1, len(names)))
        holders = np.cumsum(np.diff(holders, prepend=-1) > 0) - 1
        findings = []
        if markers.height:
            message = f"Left out {markers['count'].sum():,} cells that stand for no item: {some(markers['name'].unique().sort())}."
            findings.append(Finding("cleaned", "info", message))
        if (merged := spellings.filter(pl.col("name") != pl.col("common"))).height:
            message = (
                f"{merged['count'].sum():,} items that differ only in letter case were given the commonest spelling, "
                f"such as {merged['common'][0]!r} for {merged['name'][0]!r}."
            )
            findings.append(Finding("cleaned", "info", message))
        return cls(holders, items, names.to_list(), int(holders.max(initial=-1)) + 1, layout, findings)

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
