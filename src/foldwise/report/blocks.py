"""What a page is made of. Every text here is plain text: the templates escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from foldwise.findings import Finding

Json: TypeAlias = dict[str, Any]
Figure: TypeAlias = dict[str, Any]  # made by foldwise.report.charts


@dataclass(frozen=True)
class Tile:
    """One large figure on the first screen."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Link:
    text: str
    href: str


@dataclass(frozen=True)
class Grid:
    """A table. Its first `words` columns are text, and the others are figures, aligned on the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Link]]
    words: int = 1
    searchable: bool = False  # with a filter box, and sorted by a click on a heading


@dataclass(frozen=True)
class Card:
    title: str
    note: str = ""  # what it shows, or how to read it
    chart: Figure | None = None
    views: dict[str, Figure] = field(default_factory=dict)  # charts to choose between, in place of `chart`
    table: Grid | None = None
    findings: Sequence[Finding] = ()
    text: str = ""  # a passage with a copy button
    code: str = ""  # the same, in fixed width
    slider: Json | None = None  # counts at each decision threshold
    wide: bool = False
    anchor: str = ""  # where a Link to "#anchor" leads


@dataclass(frozen=True)
class Section:
    """A section with no cards and no lead is left out of the page."""

    name: str  # a word or two for the menu
    title: str
    cards: Sequence[Card] = ()
    lead: str = ""
    folded: dict[str, list[Card]] = field(default_factory=dict)  # further cards, shown on a click

    @property
    def anchor(self) -> str:
        return self.name.lower().replace(" ", "-")
