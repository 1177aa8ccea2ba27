"""Columns that a model must not learn from."""

from collections.abc import Collection
from dataclasses import dataclass, field

from foldwise.findings import Finding
from foldwise.splits.layout import Dependence
from foldwise.tables.table import Table
from foldwise.target import Target


@dataclass(frozen=True)
class Screening:
    unused: dict[str, str] = field(default_factory=dict)
    suspicious: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def screen_columns(
    table: Table, target: Target | None, inputs: list[str], keep: Collection[str], dependence: Dependence
) -> Screening:
    return Screening({name: reason for name in inputs if (reason := table.columns[name].unusable)})
