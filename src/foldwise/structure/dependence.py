"""How a table's rows depend on each other."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.findings import Finding
from foldwise.options import SplitOptions
from foldwise.splits.layout import Dependence
from foldwise.tables.table import Table
from foldwise.target import Target


@dataclass(frozen=True)
class Found:
    dependence: Dependence
    findings: list[Finding] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    doubtful_group: str | None = None


def group_codes(table: Table, column: str) -> Array:
    return table.values[table.require(column)].rank("dense").fill_null(0).to_numpy().astype(np.intp)


def find_dependence(table: Table, target: Target | None, inputs: list[str], options: SplitOptions) -> Found:
    group = None if options.group in (None, "none") else options.group
    time = None if options.time in (None, "none") else options.time
    times, dated = None, False
    if time is not None:
        dated = table.columns[table.require(time)].kind == "date"
        column = table.values[time]
        times = (column.dt.epoch("us") / 1e6 if dated else column.cast(pl.Float64)).to_numpy()
    groups = None if group is None else group_codes(table, group)
    return Found(Dependence(groups, times, group, time, dated), unused={} if group is None else {group: "subject"})
