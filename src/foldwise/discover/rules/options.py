"""The options of `rules`."""

from dataclasses import dataclass, field
from typing import Literal

from foldwise.options import ColumnOptions, ReadOptions


@dataclass(kw_only=True)
class MiningOptions:
    min_support: float | None = None
    """The least share of baskets that hold all of a rule's items, such as 0.01. Chosen from the data by default."""
    min_confidence: float | None = None
    """The least share of the baskets with the `if` items that also hold the `then` item. Chosen by default."""
    min_lift: float | None = None
    """The least ratio of a rule's confidence to the `then` item's share of all baskets."""
    max_length: int = 4
    """The most items in a rule, the `then` item included."""
    max_rules: int = 1000
    """The most rules to report: those of highest lift."""
    then: str | None = None
    """Only rules that lead to this item, or to a value of this column."""
    confirm: bool = True
    """Report only rules that also hold, beyond chance, on baskets held out from the search."""
    redundant: bool = False
    """Keep rules that are no more confident than a shorter one. Needs --no-confirm."""
    seed: int = 0
    """The seed that picks the held-out baskets."""


@dataclass(kw_only=True)
class BasketOptions:
    layout: Literal["baskets", "pairs", "table"] | None = None
    """One basket a line, (transaction, item) rows, or an ordinary table. Found from the data by default."""
    transaction: list[str] = field(default_factory=list)
    """The column that says which basket a row belongs to. Repeatable, as for a customer and a date."""
    item: str | None = None
    """The column that names a row's item."""
    bins: int = 4
    """Into how many ranges of equal count a table's numbers are cut."""


@dataclass(kw_only=True)
class RuleOptions(ReadOptions, ColumnOptions, BasketOptions, MiningOptions):
    pass
