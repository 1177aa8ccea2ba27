"""Which columns a run does not use, and a run that holds none of their values."""

from dataclasses import replace
from typing import Any

from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.tables.conform import needed_columns
from foldwise.tables.privacy import withheld, without_cells
from foldwise.tables.table import Table

_KEPT = ("constant", "empty", "weight", "subset")  # rows that come later may make the first two useful


def withheld_columns(model: Model | SubsetModels) -> dict[str, str]:
    """The reason for each column that is no input and does not weigh the rows or order them in time."""
    results = [each.result for each in models_of(model).values()]
    used = {*needed_columns(model.needs), *(result.split.time for result in results)}
    for finding in (*model.result.findings, *(finding for result in results for finding in result.findings)):
        if finding.code == "time_order":  # a time may be spread over columns, as a year and a month
            used.update(finding.columns)
    reasons = [(name, use.reason) for result in results for name, use in result.columns.items() if use.reason]
    used.update(name for name, reason in reasons if reason in _KEPT)
    used.update(needed_columns({name: column for name, column in model.columns.items() if name in used}))
    return {name: reason for name, reason in reasons if name not in used}


def without_withheld_values(model: Model | SubsetModels, table: Table | None = None) -> Model | SubsetModels:
    """The model, less the values of those columns: in their formats and, given its `table`, in its findings."""
    reasons = withheld_columns(model)

    def cleared(each: Model | SubsetModels) -> Model | SubsetModels:
        columns = each.columns | {name: withheld(each.columns[name], reason) for name, reason in reasons.items()}
        findings = each.result.findings if table is None else without_cells(each.result.findings, table, reasons)
        changes: dict[str, Any] = {"columns": columns, "result": replace(each.result, findings=findings)}
        if isinstance(each, SubsetModels):
            changes["models"] = {value: cleared(own) for value, own in each.models.items()}
        return replace(each, **changes)

    return cleared(model) if reasons else model
