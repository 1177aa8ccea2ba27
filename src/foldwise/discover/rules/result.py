"""What `rules` reports."""

from dataclasses import dataclass

from foldwise.findings import Finding
from foldwise.results import RESULT_FORMAT, ColumnUse


@dataclass(frozen=True, slots=True)
class AssociationRule:
    if_: list[str]
    then: str
    support: float
    confidence: float
    lift: float
    baskets: int


@dataclass(frozen=True)
class RuleThresholds:
    support: float
    confidence: float
    lift: float | None
    length: int


@dataclass(frozen=True)
class RuleCounts:
    """What became of the candidates: the four counts after `candidates` add up to it."""

    searched_baskets: int
    held_out_baskets: int
    candidates: int
    redundant: int
    below_thresholds: int  # once counted on all baskets
    unconfirmed: int
    found: int


@dataclass(frozen=True)
class ItemSupport:
    item: str
    support: float


@dataclass(frozen=True, kw_only=True)
class RulesResult:
    format: int = RESULT_FORMAT
    source: str
    layout: str
    baskets: int
    items: int
    columns: dict[str, ColumnUse]
    verdict: str
    thresholds: RuleThresholds
    confirmed: bool
    search: RuleCounts
    common_items: list[ItemSupport]
    rules: list[AssociationRule]
    findings: list[Finding]
