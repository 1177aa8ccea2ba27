"""The columns that clusters and rules are made from."""

from dataclasses import dataclass

from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.leakage.screen import screen_columns
from foldwise.options import ColumnOptions
from foldwise.results import ColumnUse
from foldwise.splits.layout import Dependence
from foldwise.tables.privacy import without_cells
from foldwise.tables.table import Table


@dataclass(frozen=True)
class Inputs:
    used: list[str]
    columns: dict[str, ColumnUse]
    findings: list[Finding]  # the table's own too


def choose_inputs(table: Table, options: ColumnOptions, set_aside: dict[str, str]) -> Inputs:
    """The columns to use: all but those that the user dropped, identifiers, and those `set_aside` with a reason."""
    for name in (*options.feature, *options.drop, *options.keep):
        table.require(name)
    wanted = {*options.feature, *options.keep}
    if both := wanted & {*options.drop, *set_aside}:
        raise InputError(f"{some(sorted(both))} cannot be both left out and used. Remove it from one of the options.")
    unused = {name: "not among --feature" for name in table.columns if options.feature and name not in wanted}
    unused |= dict.fromkeys(options.drop, "dropped") | set_aside
    offered = [name for name in table.columns if name not in unused]
    screening = screen_columns(table, None, offered, wanted, Dependence())
    unused |= screening.unused
    used = [name for name in offered if name not in unused]
    if not used:
        reasons = some(f"{name}: {reason}" for name, reason in unused.items())
        raise InputError(f"No column is left to use ({reasons}). Name the columns to use with --feature.")
    columns = {
        name: ColumnUse(column.kind, name not in unused, unused.get(name)) for name, column in table.columns.items()
    }
    findings = [finding for finding in screening.findings if finding.level != "passed"]
    return Inputs(used, columns, [*findings, *without_cells(table.findings, table, unused.keys() - set_aside.keys())])
