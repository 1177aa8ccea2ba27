"""Reading and writing workbooks."""

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from foldwise.errors import InputError, some, unknown
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, expects_format_1
from foldwise.tables.changes import cleaned
from foldwise.tables.sources.body import Row
from foldwise.tables.sources.files import File
from foldwise.tables.sources.grid import HEAD_ROWS, find_layout
from foldwise.tables.sources.sheet_xml import Span, check_spans, is_ods, read_markup
from foldwise.tables.typing.columns import as_text, number_text
from foldwise.tables.typing.numbers import EXACT_WHOLE, decimal_in, extremes

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767
_FIRST_DAYS = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}  # of a workbook's two calendars
_SHOWN = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def read_excel(file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    import python_calamine

    if zipfile.is_zipfile(file.stream):
        check_spans(file)
    modern = not expects_format_1(expected)
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.whole()))
        sheets = _load_sheets(book, options.sheet, merged=not is_ods(file))
        if not sheets:
            where = file.name if options.sheet is None else f"The sheet {options.sheet!r} of {file.name}"
            raise InputError(f"{where} is empty. Name a file or --sheet that holds a table.")
        sheet = sheets[_choose(sheets, expected)]
        percent, merged = read_markup(file, sheet.name)
        if merged is None:
            merged = [(column, top, bottom) for (top, column), (bottom, _) in sheet.merged_cell_ranges]
    except (python_calamine.CalamineError, ParseError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read {file.name} as a workbook ({reason}). Save it again as .xlsx or CSV.") from None
    rows, head = sheet.to_python(preserve_errors=modern, empty_as_none=True), _head(sheet)
    layout = find_layout(head, sheet.width, expected, options.header)
    names, rows, (top, left) = layout.names, rows[layout.start :], sheet.start
    frame, originals = _frame(names, rows)
    kept = layout.data_places(frame, last=True)
    spans = [(column - left, first - top - layout.start, last - top - layout.start) for column, first, last in merged]
    spread = _spread(rows, spans) if modern else {}
    if spread or len(kept) < frame.height:
        frame, originals = _frame(names, [rows[place] for place in kept])
    stated = {names[column - left]: {"percent": True} for column in percent if 0 <= column - left < len(names)}
    format = FileFormat("excel", ".xlsx", header=any(layout.written), stated=stated, originals=originals)
    # Beside text with decimal commas, the text 1.234 is not the number 1.234.
    if (options.decimal or decimal_in([cell for cell in row if "," in cell] for row in head[layout.start :])) == ",":
        format = replace(format, separator=";", decimal=",")
    findings = layout.findings()
    if spanning := [names[column] for column in sorted(spread)]:
        findings += (cleaned(f"A merged cell counts in every row that it spans, in {some(spanning)}.", *spanning),)
    if others := [other for other in sheets if other != sheet.name]:
        findings += (cleaned(f"Read the sheet {sheet.name!r}. Pass --sheet to read another: {some(others)}."),)
    yield Part(frame, format, findings)


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's sheets; none if it is damaged."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(str(path)) as book:
            return list(book.sheet_names)
    except python_calamine.CalamineError:
        return []


def _load_sheets(book: Any, wanted: str | None, *, merged: bool) -> dict[str, Any]:
    """The visible sheets that have cells, or the wanted one."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in listed if wanted is not None or sheet.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        by_number = {str(place): name for place, name in enumerate(book.sheet_names, 1)}
        name = (by_number | {name.casefold(): name for name in names}).get(str(wanted).casefold())
        if name not in names:
            raise unknown("sheet", wanted, names)
        names = [name]
    return {
        sheet.name: sheet
        for sheet in (book.get_sheet_by_name(name, load_merged_cells=merged) for name in names)
        if any(map(any, _head(sheet)))
    }


def _head(sheet: Any) -> list[Row]:
    return [[_text(cell).strip() for cell in row] for row in sheet.to_python(nrows=HEAD_ROWS)]


def _choose(sheets: dict[str, Any], expected: Collection[str]) -> str:
    """The first large sheet, among those that have the most of the expected names."""
    if len(sheets) == 1:
        return next(iter(sheets))
    named = {name: len({cell for row in _head(each) for cell in row} & set(expected)) for name, each in sheets.items()}
    sizes = {name: each.height * each.width for name, each in sheets.items() if named[name] == max(named.values())}
    return next(name for name, size in sizes.items() if 2 * size >= max(sizes.values()))


def _spread(rows: list[list[Any]], spans: list[Span]) -> set[int]:
    """Copy each merged cell down the rows that it spans, and return the columns that had any."""
    columns = set()
    for column, first, last in spans:
        if 0 <= first < min(last, len(rows) - 1) and 0 <= column < len(rows[first]) and rows[first][column] is not None:
            columns.add(column)
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]
    return columns


def _frame(names: list[str], rows: list[list[Any]]) -> tuple[pl.DataFrame, dict[str, dict[str, Any]]]:
    """The columns, typed where their cells have one type; and for the others, the cells that had to become text."""
    columns, originals = [], {}
    for name, cells in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        types = set(map(type, cells)) - {type(None)}
        if types and types <= {int, float}:
            values = pl.Series(name, cells, pl.Float64, strict=False)
            whole = (values == values.floor()).all() and max(map(abs, extremes(values))) < EXACT_WHOLE
            columns.append(values.cast(pl.Int64) if whole else values)
        elif types and types <= {date, datetime}:
            columns.append(pl.Series(name, [cell and _moment(cell) for cell in cells], pl.Datetime("us")))
        elif types <= {str} or types == {bool}:
            columns.append(pl.Series(name, cells, pl.Boolean if bool in types else pl.String))
        else:
            cells = tuple(map(_elapsed, cells)) if types & {time, timedelta} else cells
            texts = [None if cell is None else _text(cell) for cell in cells]
            columns.append(pl.Series(name, texts, pl.String))
            originals[name] = _not_text(texts, cells)
    blanked = (column.set(column == "", None) if column.dtype == pl.String else column for column in columns)
    return pl.DataFrame(list(blanked)), originals


def _not_text(texts: Sequence[Any], cells: Sequence[Any]) -> dict[str, Any]:
    typed = {text: cell for text, cell in zip(texts, cells, strict=True) if type(cell) in (int, float, bool, *_SHOWN)}
    return {text: typed[text] for text in typed.keys() - {cell for cell in cells if isinstance(cell, str)}}


def _moment(cell: date) -> datetime:
    return cell if isinstance(cell, datetime) else datetime.combine(cell, time())


def _elapsed(cell: Any) -> Any:
    """Among times, one of 24 hours or more comes as a date just after the workbook's first day."""
    is_early = isinstance(cell, date) and cell.year in _FIRST_DAYS and cell.month <= 2
    return _moment(cell) - _FIRST_DAYS[cell.year] if is_early else cell


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        hours, minutes = divmod(int(minutes), 60)
        return f"{'-' * (cell.days < 0)}{hours}:{minutes:02}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(_moment(cell) if isinstance(cell, date) else getattr(cell, "value", cell))  # an error has a value


def write_excel(frame: pl.DataFrame, path: Path, like: FileFormat, scratch: Path) -> None:
    """Cells that came from the workbook of `like` keep their types, and percentages their look."""
    import xlsxwriter

    if frame.height >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"{frame.height:,} rows of {frame.width:,} columns do not fit in a sheet. Write a .csv or .parquet file."
        )
    columns = [_storable(column).to_list() for column in frame]
    settings = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    settings |= {"constant_memory": True, "remove_timezone": True}
    packed = io.BytesIO()  # on a full disk, xlsxwriter would leave its zip file half closed
    with _closing(xlsxwriter.Workbook(packed, {**settings, "tmpdir": str(scratch)})) as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0.0#%"})
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # {=...} would be a formula
        for kind, shown in _SHOWN.items():
            look = book.add_format({"num_format": shown})
            sheet.add_write_handler(kind, lambda sheet, *cell, look=look: sheet.write_datetime(*cell[:3], look))
        for place, (name, dtype) in enumerate(frame.schema.items()):
            if originals := like.originals.get(name):
                columns[place] = [originals.get(cell, cell) for cell in columns[place]]
            if "percent" in like.stated.get(name, ()):
                sheet.set_column(place, place, None, percent)
            elif dtype in (pl.Date, pl.Datetime):
                sheet.set_column(place, place, 19)
        sheet.write_row(0, 0, frame.columns)
        for place, row in enumerate(zip(*columns, strict=True), 1):
            sheet.write_row(place, 0, row)
    path.write_bytes(packed.getbuffer())


@contextmanager
def _closing(book: Any) -> Iterator[Any]:
    """The workbook, which is finished unless filling it fails. A full disk is raised as OSError."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield book
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    finally:
        for sheet in book.worksheets():
            with suppress(OSError):
                sheet.row_data_fh.close()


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
