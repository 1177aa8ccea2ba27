"""`foldwise.split`: the splits that `train` would make, as frames or files."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Rows
from foldwise.dependence.detect import find_dependence
from foldwise.errors import InputError
from foldwise.findings import Finding, ranked
from foldwise.keywords import build, with_config
from foldwise.limits import MAX_SPLIT_FILES
from foldwise.options import TrainOptions
from foldwise.splits.design import SplitDesign
from foldwise.splits.layout import Split
from foldwise.splits.options import PartitionOptions
from foldwise.splits.request import sealed_fraction
from foldwise.store.output import Content, require_free, write_folder
from foldwise.tables.cells import Cells
from foldwise.tables.changes import counted
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.table import Table
from foldwise.tables.writing.write import write_table
from foldwise.training.task import allowed_inputs, target_of

_DEFAULT_RATIOS = "60/20/20"
_PART_FILE = re.compile(r"(fold_\d+/)?(train|validation|test|sealed)(\.\w+)*")


@dataclass(frozen=True)
class Partition:
    cells: Cells
    parts: dict[str, Rows]  # positions in `cells`, by name: "train", "fold_1/validation"...
    result: dict[str, Any]


def split(data: Any, target: str | None = None, **options: Any) -> Any:
    """Split a table as `train` would, keeping subjects together and time in order. No cell is changed.

    `ratios=(60, 20, 20)`, the default, gives `train, validation, test`; two ratios, or `test=0.2` or `test_from=`
    alone, give `train, test`. `folds=5` gives a list of `(train, validation)` pairs. Rows sealed on top of ratios or
    folds come last, as in `folds, test = split(table, folds=5, test=0.2)`.

    A frame gives frames of its own kind, and a path gives polars frames. With `out`, files are written too.
    """
    made = partition(data, options if target is None else options | {"target": target})
    frames = {name: _rows_of(data, made.cells, rows) for name, rows in made.parts.items()}
    in_folds = [frames.pop(name) for name in made.parts if "/" in name]
    pairs = list(zip(in_folds[::2], in_folds[1::2], strict=True))
    if pairs:
        return (pairs, *frames.values()) if frames else pairs
    return tuple(frames.values())


def partition(data: Any, keywords: dict[str, Any]) -> Partition:
    settings = with_config(keywords)
    name, out, overwrite = (settings.pop(key, None) for key in ("target", "out", "overwrite"))
    name = None if name is None else str(name)
    options = TrainOptions(**vars(build(PartitionOptions, settings)))
    if options.test is not None and sealed_fraction(options.test) is None:
        raise InputError("When splitting, --test takes a fraction such as 0.2. A test table needs no splitting.")
    if out is not None:
        require_free(out, bool(overwrite))
    cells = read_cells(data, options)
    table = type_cells(cells, options, name)
    target = None if name is None else target_of(table, name, options)
    found = find_dependence(table, target, allowed_inputs(table, name, options)[0], options)
    design = SplitDesign(None if target is None else target.values, found.dependence, options)
    parts = _parts(design, len(table))
    result = _result(design, table, name, parts, found.findings)
    place = np.searchsorted(cells.row_numbers, table.row_numbers)
    made = Partition(cells, {part: place[rows] for part, rows in parts.items()}, result)
    return made if out is None else _written(made, Path(out), data, bool(overwrite))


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
    design: SplitDesign, table: Table, target: str | None, parts: dict[str, Rows], findings: list[Finding]
) -> dict[str, Any]:
    placed = np.zeros(len(table), bool)
    for rows in parts.values():
        placed[rows] = True
    if not placed.all():
        message = f"No part holds {counted(int((~placed).sum()), 'row')}, which would join the two sides of a split: "
        message += "those in the gap, with no time, or of a group that is on the other side."
        findings = [*findings, Finding("left_out", "info", message)]
    # No cell is cleaned here, so of what the reader found only the loss of rows matters.
    about_target = [finding for finding in table.findings if target in finding.columns and len(table) < table.rows_read]
    return {
        "format": 1,
        "source": table.name,
        "target": target,
        "rows": {"read": table.rows_read, "used": int(placed.sum())},
        "split": {"kind": design.kind, "group": design.dependence.group, "time": design.dependence.time},
        "seed": int(design.options.seed),
        "parts": [{"name": name, "rows": len(rows)} for name, rows in parts.items()],
        "findings": [finding.to_json() for finding in ranked([*findings, *about_target])],
    }


def _rows_of(data: Any, cells: Cells, rows: Rows) -> Any:
    """Taken from the user's own frame where there is one, so that its index and types are kept."""
    positions = cells.row_numbers[rows] - 1
    if hasattr(data, "iloc"):
        return data.iloc[positions]
    return data[positions] if isinstance(data, pl.DataFrame | np.ndarray) else cells.frame[rows]


def _written(made: Partition, folder: Path, source: Any, overwrite: bool) -> Partition:
    cells = made.cells
    if len(made.parts) > MAX_SPLIT_FILES:
        raise InputError(
            f"That would write {len(made.parts):,} files; the limit is {MAX_SPLIT_FILES:,}. Lower --folds."
        )
    names = {part: part + cells.format.suffix for part in made.parts}
    # A part left over from an earlier split would overlap the new ones.
    outdated = [folder / name for name in _earlier_files(folder) if name not in names.values()]
    if isinstance(source, str | Path) and Path(source).is_file():
        for path in (*outdated, *(folder / name for name in names.values())):
            if path.exists() and path.samefile(source):
                raise InputError(f"Splitting into {str(folder)!r} would replace the input file. Choose another --out.")

    def write(rows: Rows, path: Path) -> None:
        write_table(cells.frame[rows], path, cells.format)

    result = made.result | {"parts": [part | {"file": names[part["name"]]} for part in made.result["parts"]]}
    files: dict[str, Content] = {names[part]: partial(write, rows) for part, rows in made.parts.items()}
    write_folder(folder, files | {"result.json": json.dumps(result, indent=2) + "\n"}, overwrite)
    for path in outdated:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # a fold's folder goes with its last file
            path.parent.rmdir()
    return replace(made, result=result)


def _earlier_files(folder: Path) -> list[str]:
    try:
        parts = json.loads((folder / "result.json").read_bytes())["parts"]
        return [part["file"] for part in parts if _PART_FILE.fullmatch(part["file"])]
    except (OSError, ValueError, KeyError, TypeError):
        return []
