"""What `cluster` reports."""

from dataclasses import dataclass
from typing import Any

from foldwise.findings import Finding
from foldwise.results import RESULT_FORMAT, ColumnUse, RowCounts


@dataclass(frozen=True)
class TriedCount:
    """How well one number of clusters fitted."""

    k: int
    real: bool
    silhouette: float
    reference_silhouette: float  # of similar data with no clusters
    stability: float


@dataclass(frozen=True)
class CountChoice:
    rows: int  # of the sample that chose
    trials: list[TriedCount]


@dataclass(frozen=True)
class ClusterSummary:
    cluster: int
    rows: int
    share: float
    description: str


@dataclass(frozen=True)
class Trait:
    """A column, level or word that sets clusters apart."""

    name: str
    column: str
    kind: str  # "number", "date", or "share" of the rows that have it
    overall: Any
    values: list[Any]  # by cluster; None where it is always missing
    departures: list[float]  # of each cluster's mean from that of all rows, in standard deviations
    statistic: str  # what the values are: "median", "mean" or "share"


@dataclass(frozen=True)
class Agreement:
    """How the clusters match labels that they were not shown."""

    label: str
    rows: int
    adjusted_rand: float
    mutual_information: float
    purity: float
    labels: list[str]
    counts: list[list[int]]  # by cluster and label


@dataclass(frozen=True, kw_only=True)
class ClustersResult:
    format: int = RESULT_FORMAT
    source: str
    rows: RowCounts
    columns: dict[str, ColumnUse]
    k: int
    real_clusters: bool
    verdict: str
    silhouette: float
    reference_silhouette: float
    stability: float
    choice: CountChoice
    clusters: list[ClusterSummary]
    traits: list[Trait]
    agreement: Agreement | None
    findings: list[Finding]
