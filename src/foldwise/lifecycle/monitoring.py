"""Drift alone, for rows whose outcomes are not known yet."""

from dataclasses import dataclass, replace

from foldwise.assess.drift import drifted
from foldwise.errors import some
from foldwise.findings import Finding, noticed, passed
from foldwise.results import RESULT_FORMAT, RowCounts
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of, parts_of
from foldwise.tables.cells import Cells
from foldwise.tables.changes import counted
from foldwise.tables.conform import conform
from foldwise.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class DriftResult:
    """The result of `test` on rows with no labels."""

    format: int = RESULT_FORMAT
    target: str
    rows: RowCounts
    drifted: list[str]  # columns
    test: None = None
    inside_interval: None = None
    verdict: str
    findings: list[Finding]
    passed: list[Finding]


def drift_of(model: Model | SubsetModels, cells: Cells) -> DriftResult:
    groups = {own.result.split.group for own in models_of(model).values()} & {*model.columns} & {*cells.frame.columns}
    table = conform(cells, model.needs | {name: model.columns[name] for name in filter(None, groups)})
    parts = parts_of(model, table)
    found = [each for value, own, part in parts for each in _in_subset(model, value, own, part)]
    columns = list(dict.fromkeys(name for each in found if each.code == "drift" for name in each.columns))
    verdict = f"These {counted(len(table), 'row')} have no {model.target!r} to score. "
    if columns:
        verdict += f"They differ from the training rows in {some(columns, 5)}."
    elif all(own is None for _, own, _ in parts):
        verdict += "No model was trained for their subsets, so there is nothing to compare them with."
    else:
        verdict += "No column differs clearly from the training rows."
        found.append(Finding("drift", "passed", "No column differs clearly from the training rows."))
    findings = [*found, *table.findings]
    return DriftResult(
        target=model.target,
        rows=RowCounts(table.rows_read, len(table)),
        drifted=columns,
        verdict=verdict,
        findings=noticed(findings),
        passed=passed(findings),
    )


def _in_subset(model: Model | SubsetModels, value: str, own: Model | None, rows: Table) -> list[Finding]:
    if own is None:
        found = [Finding("no_model", "warning", "No model was trained for it.")]
    else:
        group = own.result.split.group
        independent = rows.values[group].n_unique() if group and group in rows.columns else len(rows)
        found = drifted(own.training.summary, rows, independent)
    if isinstance(model, Model):
        return found
    return [replace(each, message=f"{model.by} = {value!r}: {each.message}") for each in found]
