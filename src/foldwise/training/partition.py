"""The splits that `train` would make, as parts of the table that can be written to files."""

import json
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Rows
from foldwise.errors import InputError
from foldwise.findings import Finding, ranked
from foldwise.limits import MAX_SPLIT_FILES
from foldwise.options import TrainOptions
from foldwise.records import optional, to_json
from foldwise.results import RESULT_FORMAT, RowCounts, SplitKind
from foldwise.splits.design import SplitDesign
from foldwise.splits.layout import Split
from foldwise.splits.request import sealed_fraction
from foldwise.store.names import RESULT
from foldwise.store.output import Content, require_free, write_folder
from foldwise.store.record import SPLIT
from foldwise.tables.cells import Cells
from foldwise.tables.changes import counted
from foldwise.tables.privacy import without_dropped
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.table import Table
from foldwise.tables.writing.write import write_table
from foldwise.training.structure import examine, without_interpolated
from foldwise.training.task import allowed_inputs, target_of

_DEFAULT_RATIOS = "60/20/20"


@dataclass(frozen=True)
class PartSummary:
    name: str
    rows: int
    file: str | None = optional()


@dataclass(frozen=True)
class SplitRule:
    kind: SplitKind
    group: str | None
    time: str | None


@dataclass(frozen=True, kw_only=True)
class PartitionResult:
    """What `split` writes to result.json."""

    format: int = RESULT_FORMAT
    source: str
    target: str | None
    rows: RowCounts
    split: SplitRule
    seed: int
    parts: list[PartSummary]
    findings: list[Finding]


@dataclass(frozen=True)
class Partition:
    cells: Cells
    parts: dict[str, Rows]  # positions in `cells`, by name: "train", "fold_1/validation"...
    result: PartitionResult


def partition(data: Any, name: str | None, options: TrainOptions, out: str | Path | None, overwrite: bool) -> Partition:
    """The parts of a table whose target is `name`, written to the folder `out` if that is given."""
    if options.test is not None and sealed_fraction(options.test) is None:
        raise InputError("When splitting, --test takes a fraction such as 0.2. A test table needs no splitting.")
    if out is not None:
        require_free(out, overwrite)
    cells = read_cells(data, options, expected=[] if name is None else [name])
    table = type_cells(cells, options, name)
    table = without_interpolated(table, name, options)
    target = None if name is None else target_of(table, name, options)
    found = examine(table, target, allowed_inputs(table, name, options)[0], options).found
    design = SplitDesign(None if target is None else target.values, found.dependence, options)
    parts = _parts(design, len(table))
    result = _result(design, cells, table, name, parts, found.findings)
    place = np.searchsorted(cells.row_numbers, table.row_numbers)
    cells = replace(cells, frame=without_dropped(cells.frame, options.drop))
    made = Partition(cells, {part: place[rows] for part, rows in parts.items()}, result)
    return made if out is None else _written(made, Path(out), data, overwrite)


def _parts(design: SplitDesign, n_rows: int) -> dict[str, Rows]:
    options, top = design.options, design.seal(np.arange(n_rows))
    is_sealed, last = len(top.test) > 0, "test"
    parts: dict[str, Rows]
    if options.folds is not None or options.repeats > 1:
        splits, parts = design.folds(top.train), {}
        for number, fold in enumerate(splits, 1):
            parts |= {f"fold_{number}/train": fold.train, f"fold_{number}/validation": fold.test}
    elif options.ratios is None and is_sealed:
        splits, parts = [], {"train": top.train}
    else:
        train, validation, test = design.parts(top.train, options.ratios or _DEFAULT_RATIOS)
        parts = {"train": train, "validation": validation, "test": test}
        parts, last = {name: rows for name, rows in parts.items() if len(rows)}, "sealed"
        splits = [Split(parts[a], parts[b]) for a, b in combinations(parts, 2)]
    design.verified([*splits, top] if is_sealed else splits, n_rows)
    return parts | {last: top.test} if is_sealed else parts


def _result(
    design: SplitDesign, cells: Cells, table: Table, target: str | None, parts: dict[str, Rows], findings: list[Finding]
) -> PartitionResult:
    placed = np.zeros(len(table), bool)
    for rows in parts.values():
        placed[rows] = True
    if not placed.all():
        message = f"No part holds {counted(int((~placed).sum()), 'row')}, which would join the two sides of a split: "
        message += "those in the gap, with no time, or of a group that is on the other side."
        findings = [*findings, Finding("left_out", "info", message)]
    # No cell is cleaned here, so of what the reader found only the layout and the loss of rows matter.
    unlabelled = len(table) < table.rows_read
    about_rows = [
        finding
        for finding in table.findings
        if finding in cells.findings or not finding.columns or (unlabelled and target in finding.columns)
    ]
    return PartitionResult(
        source=table.name,
        target=target,
        rows=RowCounts(table.rows_read, int(placed.sum())),
        split=SplitRule(design.kind, design.dependence.group, design.dependence.time),
        seed=int(design.options.seed),
        parts=[PartSummary(name, len(rows)) for name, rows in parts.items()],
        findings=ranked([*findings, *about_rows]),
    )


def _written(made: Partition, folder: Path, source: Any, overwrite: bool) -> Partition:
    cells = made.cells
    if len(made.parts) > MAX_SPLIT_FILES:
        raise InputError(
            f"That would write {len(made.parts):,} files; the limit is {MAX_SPLIT_FILES:,}. Lower --folds."
        )
    names = {part: part + cells.format.suffix for part in made.parts}

    def write(rows: Rows, path: Path) -> None:
        write_table(cells.frame[rows], path, cells.format)

    result = replace(made.result, parts=[replace(part, file=names[part.name]) for part in made.result.parts])
    files: dict[str, Content] = {names[part]: partial(write, rows) for part, rows in made.parts.items()}
    files[RESULT] = json.dumps(to_json(result), indent=2) + "\n"
    write_folder(folder, files, overwrite, [source], SPLIT)  # a part left from an earlier split would overlap these
    return replace(made, result=result)
