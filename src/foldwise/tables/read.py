"""One reader for every source."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError, some, unknown
from foldwise.findings import Finding
from foldwise.options import ReadOptions, ResourceOptions
from foldwise.resources import memory_allowed
from foldwise.tables.cells import TRANSPOSED, Cells, Part, check_size, saved_columns
from foldwise.tables.changes import cleaned, counted
from foldwise.tables.fill_down import filled_down, find_blocks
from foldwise.tables.overrides import Overrides
from foldwise.tables.sources.location import describe, location
from foldwise.tables.sources.readers import read_parts
from foldwise.tables.table import Table
from foldwise.tables.typing import dates
from foldwise.tables.typing.columns import as_text
from foldwise.tables.typing.extremes import ends_with_totals
from foldwise.tables.typing.infer import infer_table, with_usability, without_unlabelled


def read_table(source: Any, options: ReadOptions, *, target: str | None = None) -> Table:
    """Any source as a typed, cleaned table. With a `target`, that column follows the rules for labels."""
    expected = [] if target is None else [target]
    if (
        hasattr(source, "iloc")
        and source.ndim == 2
        and target not in source.columns
        and str(target) in source.index[:5000].tolist()
    ):
        raise InputError(f"There is no column {target!r}. {TRANSPOSED}")
    # Reading numbers straight from a large file saves time and memory, but standard input can be read only once.
    as_written = None if _is_stream(source) else {*expected, *(text.rpartition("=")[0] for text in options.kind)}
    parts = _gather(read_parts(source, options, expected, as_written), options, target)
    if as_written is not None and parts[0].format.kind == "csv" and (changeable := _changeable(parts)):
        parts.clear()
        parts = _gather(read_parts(source, options, expected, as_written | changeable), options)
    return type_cells(_whole(parts, source, options, expected), options, target)


def read_cells(source: Any, options: ReadOptions, *, expected: Collection[str] = ()) -> Cells:
    """The source's cells as they are. `expected` has the names to look for, or a saved model's columns by name."""
    return _whole(_gather(read_parts(source, options, expected), options), source, options, expected)


def type_cells(cells: Cells, options: ReadOptions, target: str | None = None) -> Table:
    if target is not None and target not in cells.frame.columns:
        raise _no_target(target, Part(cells.frame, cells.format))
    unmatched = Overrides(options, cells.frame.columns).check()
    cells = replace(cells, options=options, findings=(*cells.findings, *unmatched))
    table = infer_table(cells, target)
    if cells.format.kind in ("csv", "excel") and ends_with_totals(table.values):
        finding = cleaned("Left out the last row, which holds the totals of the others.")
        frame, numbers = cells.frame.head(-1), cells.row_numbers[:-1]
        table = infer_table(
            replace(cells, frame=frame, row_numbers=numbers, findings=(*cells.findings, finding)), target
        )
    if target is None or not table.values[target].null_count():
        return table
    return with_usability(without_unlabelled(table, target))


def iter_cells(
    source: Any, options: ReadOptions, batch_rows: int = 100_000, *, expected: Collection[str] = ()
) -> Iterator[Cells]:
    """The source's cells in batches with the same columns. No more than about one batch is in memory."""
    name, names, order, done, kept = describe(source), None, None, 0, 0
    blocks, above = _saved_blocks(expected) if options.fill_down else {}, None
    for part in _batches(read_parts(source, options, expected), batch_rows):
        names = names or _without_blank_columns(part, expected).frame.columns
        present = {column.name: column for column in part.frame}
        frame = pl.DataFrame([present.get(name, pl.Series(name, [None] * part.frame.height)) for name in names])
        if blocks and frame.height:
            frame = filled_down(frame, blocks, above)
            above = frame.tail(1)
        if done or frame.height == batch_rows:  # what one batch shows about the dates holds for the next
            order = order or dates.order_in(frame)
        numbers = np.arange(done + 1, done + frame.height + 1)
        cells = _filtered(Cells(frame, numbers, name, replace(part.format, date_order=order), options, part.findings))
        done, kept = done + frame.height, kept + cells.frame.height
        if cells.frame.height:
            yield cells
    _require_rows(name, done, kept, options)


def _is_stream(source: Any) -> bool:
    path = location(source)
    return path is None or path == "-" or not Path(path).expanduser().is_file()


def _gather(parts: Iterable[Part], options: ReadOptions, target: str | None = None) -> list[Part]:
    gathered: list[Part] = []
    rows = 0
    for part in parts:
        if not gathered and target is not None and part.format.kind == "csv" and target not in part.frame.columns:
            raise _no_target(target, part)  # before the rest of a large file is read
        rows += part.frame.height
        check_size(max(rows, part.rows), part.frame.width)
        _check_memory(max(rows, part.rows), part.frame.width, options)
        gathered.append(part)
    return gathered


def _check_memory(rows: int, columns: int, options: ReadOptions) -> None:
    """Refuse a table that, with the one copy that fitting works on, cannot be held within --memory."""
    memory = options.memory if isinstance(options, ResourceOptions) else None
    if memory is not None and (needed := 2 * 8 * rows * columns) > memory_allowed(memory):
        raise InputError(
            f"A table of {rows:,} rows and {columns:,} columns needs at least {needed / 2**30:.2f}GB, since every "
            f"cell is held, zeros too, and --memory is {memory}. Raise it, or keep fewer rows or columns."
        )


def _no_target(target: str, part: Part) -> InputError:
    names = part.frame.columns
    if names and part.frame.dtypes[0] == pl.String and (part.frame.to_series(0).str.strip_chars() == target).any():
        return InputError(f"There is no column {target!r}. {TRANSPOSED}")
    if part.format.header or part.format.kind == "libsvm":
        return unknown("column", target, names)
    return InputError(
        f"There is no column {target!r}. The table seems to have no header, so its columns are {names[0]} to "
        f"{names[-1]}. Name one of those, or pass --header if its first row holds names."
    )


def _changeable(parts: list[Part]) -> set[str]:
    """The columns whose type differs between parts."""
    if _alike([part.frame for part in parts]):
        return set()
    types: dict[str, set[Any]] = {}
    for part in parts:
        for column in part.frame.get_columns():
            if column.null_count() < len(column) or part.format.kind == "csv":
                types.setdefault(column.name, set()).add(column.dtype)
    return {name for name, found in types.items() if len(found) > 1 and not all(kind.is_numeric() for kind in found)}


def _alike(frames: list[pl.DataFrame]) -> bool:
    return all(frame.columns == frames[0].columns and frame.dtypes == frames[0].dtypes for frame in frames[1:])


def _joined(parts: list[Part]) -> Part:
    findings = tuple(finding for part in parts for finding in part.findings)
    parts = [part for part in parts if part.frame.height] or parts[:1]
    frames = [part.frame for part in parts]
    if _alike(frames):
        return Part(pl.concat(frames), parts[-1].format, findings)
    mixed = _changeable(parts)

    def settled(column: pl.Series) -> pl.Series:
        if column.null_count() == len(column):  # it says nothing about the type
            return pl.Series(column.name, dtype=pl.Null).extend_constant(None, len(column))
        return as_text(column) if column.name in mixed else column

    frames = [pl.DataFrame([settled(column) for column in frame]) for frame in frames]
    return Part(pl.concat(frames, how="diagonal_relaxed"), parts[-1].format, findings)


def _batches(parts: Iterable[Part], size: int) -> Iterator[Part]:
    held: list[Part] = []
    for part in parts:
        held.append(part)
        if sum(part.frame.height for part in held) > size:
            joined = _joined(held)
            while joined.frame.height > size:  # some rows stay, to carry the findings that come last
                yield Part(joined.frame.head(size), joined.format)
                joined = joined._replace(frame=joined.frame.slice(size))
            held = [joined]
    yield _joined(held)


def _whole(parts: list[Part], source: Any, options: ReadOptions, expected: Collection[str]) -> Cells:
    part = _without_blank_columns(_joined(parts), expected)
    if options.fill_down and part.frame.height:
        part = _with_block_labels(part, expected)
    rows = part.frame.height
    cells = _filtered(Cells(part.frame, np.arange(1, rows + 1), describe(source), part.format, options, part.findings))
    _require_rows(cells.name, rows, cells.frame.height, options)
    if options.where:
        finding = cleaned(
            f"Kept the {cells.frame.height:,} of {counted(rows, 'row')} that meet --where {options.where}."
        )
        cells = replace(cells, findings=(*cells.findings, finding))
    return cells


def _saved_blocks(expected: Collection[str]) -> dict[str, str]:
    return {
        name: column.format["block"] for name, column in saved_columns(expected).items() if "block" in column.format
    }


def _with_block_labels(part: Part, expected: Collection[str]) -> Part:
    """The part with labels filled down: where they were in training, or else where the table shows blocks."""
    if saved_columns(expected):
        return part._replace(frame=filled_down(part.frame, _saved_blocks(expected)))
    if part.format.kind not in ("csv", "excel", "frame") or not (blocks := find_blocks(part.frame)):
        return part
    message = (
        f"Labels in {some(blocks)} are written once for a block of rows, and were filled down. "
        "If the blanks are missing values, pass --no-fill-down."
    )
    stated = part.format.stated | {name: part.format.stated.get(name, {}) | {"block": blocks[name]} for name in blocks}
    findings = (*part.findings, Finding("cleaned", "warning", message, tuple(blocks)))
    return Part(filled_down(part.frame, blocks), replace(part.format, stated=stated), findings)


def _without_blank_columns(part: Part, expected: Collection[str]) -> Part:
    """Drop the columns with no name and no cell. Without a header they hold others' places, except at the end."""
    if part.format.kind not in ("csv", "excel") or not part.frame.height:
        return part
    blank, needed = set(), set(expected)
    for place, column in reversed(list(enumerate(part.frame.get_columns(), 1))):
        unnamed = column.name == f"column_{place}" and column.name not in needed
        if unnamed and _is_blank(column):
            blank.add(place - 1)
        elif not part.format.header:
            break
    if not blank:
        return part
    frame = pl.DataFrame([column for place, column in enumerate(part.frame.get_columns()) if place not in blank])
    finding = cleaned(f"Left out {counted(len(blank), 'empty column')} with no name.")
    return Part(frame, part.format, (*part.findings, finding))


def _is_blank(column: pl.Series) -> bool:
    if column.null_count() == len(column):
        return True
    return column.dtype == pl.String and not str(column.max()).strip()


def _filtered(cells: Cells) -> Cells:
    if not cells.options.where or not cells.frame.height:
        return cells
    from foldwise.tables.where import rows_where

    return rows_where(cells, cells.options.where)


def _require_rows(name: str, read: int, kept: int, options: ReadOptions) -> None:
    if not read:
        raise InputError(f"There are no data rows in {name}. Give a table with at least one row below its header.")
    if not kept:
        raise InputError(f"None of the {counted(read, 'row')} in {name} meets --where {options.where!r}. Loosen it.")
