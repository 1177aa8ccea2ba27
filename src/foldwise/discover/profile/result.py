"""What `explore` reports."""

from dataclasses import dataclass

from foldwise.findings import Finding
from foldwise.records import optional
from foldwise.results import RESULT_FORMAT, RowCounts, Task


@dataclass(frozen=True)
class ColumnProfile:
    kind: str
    missing: int
    distinct: int


@dataclass(frozen=True)
class NumberProfile(ColumnProfile):
    min: float | None
    q1: float | None
    median: float | None
    q3: float | None
    max: float | None
    mean: float | None
    std: float | None
    outliers: int


@dataclass(frozen=True)
class DateProfile(ColumnProfile):
    min: str | None = optional()
    median: str | None = optional()
    max: str | None = optional()


@dataclass(frozen=True)
class LevelCount:
    value: str
    rows: int


@dataclass(frozen=True)
class LevelsProfile(ColumnProfile):
    commonest: list[LevelCount]


@dataclass(frozen=True)
class MissingPattern:
    columns: list[str]
    rows: int


@dataclass(frozen=True)
class Association:
    columns: list[str]
    value: float
    measure: str


@dataclass(frozen=True)
class TargetRelation:
    column: str
    strength: float


@dataclass(frozen=True, kw_only=True)
class ProfileResult:
    format: int = RESULT_FORMAT
    source: str
    rows: RowCounts
    columns: dict[str, ColumnProfile]
    kinds: dict[str, int]
    missing_cells: int
    missing_patterns: list[MissingPattern]
    duplicate_rows: int
    associations: list[Association]
    target: str | None
    task: Task | None
    relations: list[TargetRelation]
    findings: list[Finding]
    where: str | None = optional()  # the condition that the rows were chosen by
