"""Reading and writing workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError, some, unknown
from foldwise.limits import MAX_SHEET_CELLS
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part
from foldwise.tables.changes import cleaned
from foldwise.tables.sources.body import Row
from foldwise.tables.sources.files import File
from foldwise.tables.sources.grid import HEAD_ROWS, find_layout
from foldwise.tables.typing.columns import as_text
from foldwise.tables.typing.numbers import decimal_in, plain_numbers

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767
_USED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_excel(file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    import fastexcel

    if zipfile.is_zipfile(file.stream):
        _check_spans(file)
    try:
        book = fastexcel.read_excel(file.whole())
        sheets = _load_sheets(book, options.sheet)
        if not sheets:
            where = file.name if options.sheet is None else f"The sheet {options.sheet!r} of {file.name}"
            raise InputError(f"{where} is empty. Name a file or --sheet that holds a table.")
        name = _choose(sheets, expected)
        numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read {file.name} as a workbook ({reason}). Save it again as .xlsx or CSV.") from None
    grid = pl.DataFrame([_in_full(text, exact) for text, exact in zip(sheets[name], numbers, strict=True)])
    head = _head(grid)
    layout = find_layout(head, grid.width, expected, options.header)
    grid.columns = layout.names
    body = layout.data_rows(grid.slice(layout.start), last=True)
    format = FileFormat("excel", ".xlsx", header=any(layout.written))
    as_written = set()
    # Beside text with decimal commas, the text 1.234 is not the number 1.234.
    if (options.decimal or decimal_in([cell for cell in row if "," in cell] for row in head[layout.start :])) == ",":
        stored = book.load_sheet(name, header_row=None, schema_sample_rows=None, skip_rows=layout.start)
        as_written = {
            name for name, kind in zip(grid.columns, stored.to_polars().dtypes, strict=False) if kind == pl.String
        }
        format = replace(format, separator=";", decimal=",")
    frame = pl.DataFrame([column if column.name in as_written else _typed(column) for column in body])
    findings = layout.findings()
    if others := [other for other in sheets if other != name]:
        findings += (cleaned(f"Read the sheet {name!r}. Pass --sheet to read another: {some(others)}."),)
    yield Part(frame, format, findings)


def _check_spans(file: File) -> None:
    """A sheet is loaded as a full rectangle, so one cell in a far corner can ask for hundreds of gigabytes."""
    archive = zipfile.ZipFile(file.stream)
    for member in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            with archive.open(member) as sheet:
                corners = _USED_RANGE.findall(sheet.read(4000))
            if not corners or _span(corners) > MAX_SHEET_CELLS:  # the stated range includes cells with only a style
                corners = _FILLED_CELL.findall(archive.read(member))
            if corners and _span(corners) > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {file.name} spans {_span(corners):,} cells, and the limit is {MAX_SHEET_CELLS:,}. "
                    "Delete any stray cells far from the table, or save it as CSV."
                )


def _span(corners: list[tuple[bytes, bytes]]) -> int:
    letters = max({column for column, _ in corners}, key=lambda column: (len(column), column))
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return columns * max(int(row) for _, row in corners)


def _load_sheets(book: Any, wanted: str | None) -> dict[str, pl.DataFrame]:
    """The sheets that have cells, as text: typed loading would blank a word among numbers without a trace."""
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(place): name for place, name in enumerate(names, 1)}
        name = (by_number | {name.casefold(): name for name in names}).get(str(wanted).casefold())
        if name is None:
            raise unknown("sheet", wanted, names)
        names = [name]
    loaded = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    sheets = {sheet.name: sheet.to_polars() for sheet in loaded if wanted is not None or sheet.visible == "visible"}
    return {name: grid for name, grid in sheets.items() if any(map(any, _head(grid)))}


def _head(grid: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in grid.head(HEAD_ROWS).rows()]


def _choose(sheets: dict[str, pl.DataFrame], expected: Collection[str]) -> str:
    """The first large sheet, among those that have the most of the expected names."""
    named = {name: len({cell for row in _head(grid) for cell in row} & set(expected)) for name, grid in sheets.items()}
    sizes = {name: grid.height * grid.width for name, grid in sheets.items() if named[name] == max(named.values())}
    return next(name for name, size in sizes.items() if 2 * size >= max(sizes.values()))


def _in_full(text: pl.Series, exact: pl.Series) -> pl.Series:
    """Numbers loaded as text are cut to nine decimals. Put the rest back."""
    cut = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(cut, text) if cut.any() else text


def _typed(text: pl.Series) -> pl.Series:
    if (values := plain_numbers(text)) is not None:
        whole = text.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == text.null_count() else values
    moments = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False, time_unit="us")
    if moments.null_count() == text.null_count() and not text.str.starts_with("1899").any():
        return moments
    return text == "true" if text.drop_nulls().is_in(["true", "false"]).all() else text


def write_excel(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if frame.height >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"{frame.height:,} rows of {frame.width:,} columns do not fit in a sheet. Write a .csv or .parquet file."
        )
    columns = [_storable(column) for column in frame]
    settings = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    settings |= {"constant_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(str(path), settings) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # {=...} would be a formula
        day, moment = (book.add_format({"num_format": shown}) for shown in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for place, column in enumerate(columns):
            if column.dtype in (pl.Date, pl.Datetime):
                sheet.set_column(place, place, 19, day if column.dtype == pl.Date else moment)
        sheet.write_row(0, 0, frame.columns)
        for place, row in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            sheet.write_row(place, 0, row)


def _storable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    too_long = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any()
    if column.dtype in (pl.Boolean, pl.Date, pl.Datetime) or (column.dtype.is_numeric() and not too_long):
        return column
    text = as_text(column)
    if (text.str.len_chars() > _CELL_LENGTH).any():
        raise InputError(f"A cell of {column.name!r} is too long for a sheet. Write a .csv or .parquet file.")
    return text
