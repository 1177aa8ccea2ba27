"""What the workbook library does not tell, read from the XML of .xlsx and .ods files."""

import re
import zipfile
from collections import Counter
from typing import NamedTuple
from xml.etree import ElementTree

from foldwise.errors import InputError
from foldwise.limits import MAX_SHEET_CELLS
from foldwise.tables.sources.files import File

Span = tuple[int, int, int]  # the column, first row and last row of a merged cell, from 0

_USED_RANGE = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_NUMBER_CELL = re.compile(rb'<(?:\w+:)?c (?![^>]*\bt="[^n])(?=[^>]*\br="([A-Z]{1,3}))(?:(?=[^>]*\bs="(\d+)"))?[^>/]*>')
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format
_JUDGED_BYTES = 2**21


class Markup(NamedTuple):
    percent: set[int]  # the columns in which most numbers are shown as percentages
    merged: list[Span] | None = None  # None where the library finds them


def is_ods(file: File) -> bool:
    return zipfile.is_zipfile(file.stream) and "content.xml" in zipfile.ZipFile(file.stream).namelist()


def read_markup(file: File, sheet: str) -> Markup:
    if not zipfile.is_zipfile(file.stream):
        return Markup(set())
    archive = zipfile.ZipFile(file.stream)
    if is_ods(file):
        return _ods_markup(archive, sheet)
    has_parts = {"xl/styles.xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist())
    return Markup(_xlsx_percents(archive, sheet) if has_parts else set())


def _xlsx_percents(archive: zipfile.ZipFile, sheet: str) -> set[int]:
    styles, book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("styles.xml", "workbook.xml", "_rels/workbook.xml.rels")
    )
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    percent = {key for key, code in ({"9": "0%", "10": "0%"} | codes).items() if "%" in _LITERAL.sub("", code)}
    wanted = {at for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if style.get("numFmtId") in percent}
    if not wanted:
        return set()
    link = next(_attributes(each)["id"] for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    votes: Counter[int] = Counter()
    with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as cells:
        for letters, style in _NUMBER_CELL.findall(cells.read(_JUDGED_BYTES)):
            votes[_column_number(letters) - 1] += 1 if int(style or 0) in wanted else -1
    return set(+votes)


def _ods_markup(archive: zipfile.ZipFile, sheet: str) -> Markup:
    votes: Counter[int] = Counter()
    merged: list[Span] = []
    if not re.search(rb'number-rows-spanned|"percentage"', archive.read("content.xml")):
        return Markup(set(), merged)
    wanted, row, column = False, 0, 0
    for event, element in ElementTree.iterparse(archive.open("content.xml"), ("start", "end")):
        tag, given = element.tag.rpartition("}")[2], _attributes(element)
        if event == "start" and tag == "table":
            wanted, row = given.get("name") == sheet, 0
        elif event == "end" and tag == "table-row":
            row, column = row + int(given.get("number-rows-repeated", 1)), 0
            element.clear()
        elif event == "end" and wanted and tag.endswith("table-cell"):
            count = int(given.get("number-columns-repeated", 1))
            if vote := {"percentage": 1, "float": -1}.get(given.get("value-type", "")):
                votes.update(dict.fromkeys(range(column, column + count), vote))
            if (rows := int(given.get("number-rows-spanned", 1))) > 1:
                merged.append((column, row, row + rows - 1))
            column += count
    return Markup(set(+votes), merged)


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}


def check_spans(file: File) -> None:
    """Refuse a sheet with a cell in a far corner: it is loaded as a full rectangle, of perhaps many gigabytes."""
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
    return _column_number(letters) * max(int(row) for _, row in corners)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
