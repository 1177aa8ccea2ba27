"""Reading CSV and its relatives, a block at a time."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice

import polars as pl

from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.limits import MAX_LINE_BYTES
from foldwise.options import ReadOptions
from foldwise.tables import files
from foldwise.tables.cells import FileFormat, Part, check_size, column_names
from foldwise.tables.changes import brief, counted
from foldwise.tables.dialects import Dialect, find_dialect
from foldwise.tables.formulas import unguard, unguard_name
from foldwise.tables.grid import HEAD_ROWS, Layout, Row, find_layout
from foldwise.tables.numbers import plain_numbers, shown_decimal, split_all

_HEAD_BYTES = 300_000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]")
_SURPLUS = "\0surplus"  # the name of a column for cells beyond the last one


def read_delimited(
    file: files.File, options: ReadOptions, expected: Collection[str], as_text: Collection[str] | None
) -> Iterator[Part]:
    """Yield the file's cells as text.

    With `as_text`, the other columns of a large file come as numbers, in the blocks where they plainly are.
    """
    line_bytes = len(start := file.start(2**20)) // (start.count(b"\n") + start.count(b"\r") + 1)
    size = min(max(files.BLOCK_BYTES, 1000 * line_bytes), 16 * files.BLOCK_BYTES)  # wide rows need long blocks
    blocks = _whole_rows(file.blocks(options.encoding, size), size)
    first, last = next(blocks, (b"", True))
    head = _head(first)
    if len(_BINARY.findall(first, 0, 2000)) > 20:
        raise InputError(f"{file.name} is not text, nor another kind of table that Foldwise reads. Save it as CSV.")
    lines = [line.decode() for line in head]
    dialect = find_dialect(lines) if first.strip() else Dialect()
    records = [([cell.strip() for cell in row], end) for row, end in dialect.split(lines)]
    if records and re.match(r'"?sep=', lines[0], re.IGNORECASE):
        records[0] = [], 1
    rows = [row for row, _ in records]
    if not any(map(any, rows)):
        raise InputError(f"{file.name} is empty. Name a file that holds a table.")
    suffix = (file.suffix or (".tsv" if dialect.separator == "\t" else ".csv")) + file.packing
    if dialect.ragged and not options.header:
        text = b"".join([first, *(block for block, _ in blocks)])
        yield Part(_lists(text, dialect), FileFormat("csv", suffix, dialect.separator, header=False))
        return
    layout = find_layout(rows, dialect.width, expected, options.header)
    decimal = options.decimal or _decimal(rows[layout.start :])
    format = FileFormat("csv", suffix, dialect.separator, any(layout.written), decimal)
    trusted = options.decimal != "," and format.points_are_decimal
    parser = _Parser(file.name, dialect, layout, as_text if trusted and not last else None)
    offset = sum(map(len, head[: records[layout.start - 1][1]])) if layout.start else 0
    for block, is_last in chain([(first[offset:], last)], blocks):
        frame = parser.parse(block, last=is_last)
        yield Part(frame, format, parser.findings() if is_last else ())


def _head(block: bytes) -> list[bytes]:
    lines = []
    for match in islice(_LINE.finditer(block), HEAD_ROWS):
        lines.append(match[0])
        if match.end() > _HEAD_BYTES and len(lines) >= 8:
            break
    return lines


def _whole_rows(blocks: Iterator[bytes], size: int) -> Iterator[tuple[bytes, bool]]:
    """Blocks that do not end inside quotes, each with whether it is the last. The last holds all of any footer."""
    held = next(blocks, b"").lstrip(b"\r\n")
    for block in blocks:
        open_quote = b'"' in held and held.count(b'"') % 2 and len(held) < min(3 * size, MAX_LINE_BYTES)
        if open_quote:
            end = block.find(b"\n", block.find(b'"') + 1) + 1
            while end < min(len(block), 2**16) and not block.count(b'"', 0, end) % 2:
                end = block.find(b"\n", end) + 1
            held, block = held + block[:end], block[end:]
        if len(block) < size // 2:
            held += block
        else:
            yield held, False
            held = block
    yield held.rstrip(b"\r\n") + b"\n", True


def _decimal(rows: list[Row]) -> str | None:
    counts = Counter(cell for row in rows for cell in row[:100] if "," in cell or "." in cell)
    counts = Counter(dict(islice(counts.items(), 1500)))
    return shown_decimal(split_all(counts), counts)


def _lines(block: bytes) -> list[str]:
    return [line.decode() for line in block.splitlines(keepends=True)]


def _frame(rows: list[list[str]], names: list[str]) -> pl.DataFrame:
    check_size(len(rows), len(names))
    lists = pl.Series([cell or None for row in rows for cell in row + [""] * (len(names) - len(row))], dtype=pl.String)
    return pl.DataFrame([lists.gather_every(len(names), place).alias(name) for place, name in enumerate(names)])


def _lists(text: bytes, dialect: Dialect) -> pl.DataFrame:
    rows = [row for row, _ in dialect.split(_lines(text)) if any(map(str.strip, row))]
    return unguard(_frame(rows, column_names([""] * max(map(len, rows)))))


class _Parser:
    def __init__(self, name: str, dialect: Dialect, layout: Layout, as_text: Collection[str] | None) -> None:
        self.name, self.dialect, self.layout = name, dialect, layout
        self.names = column_names([unguard_name(name) for name in layout.written])
        self.plain = set() if as_text is None else set(self.names) - set(as_text)
        self.fractional: set[str] = set()  # plain columns that cannot be codes, which polars may parse by itself
        self.rows = self.short_rows = 0
        self.first_short = ""

    def parse(self, block: bytes, *, last: bool) -> pl.DataFrame:
        frame = None
        if self.fractional and not last:
            frame = self._parse_regular(block, self.fractional)
        if frame is None:
            frame = self._parse_regular(block, ())
        if frame is None:
            frame = self._parse_irregular(block)
        frame = self.layout.data_rows(frame, last=last)
        if _SURPLUS in frame.columns:
            self._check_lengths(frame)
            frame = frame.drop(_SURPLUS)
        if b'"' in block:
            self._check_swallowed_rows(frame)
        self.rows += frame.height
        if b"'" in block:
            frame = unguard(frame)
        return pl.DataFrame([self._compact(column) for column in frame.get_columns()]) if self.plain else frame

    def _compact(self, column: pl.Series) -> pl.Series:
        if column.name not in self.plain or column.dtype != pl.String:
            return column
        values = plain_numbers(column)
        if values is None:
            self.plain.discard(column.name)
            self.fractional.discard(column.name)
            return column
        if column.name not in self.fractional and "." in "".join(filter(None, column.head(20).to_list())):
            self.fractional.add(column.name)
        return values

    def _parse_regular(self, block: bytes, floats: Collection[str]) -> pl.DataFrame | None:
        """The block as polars reads it, or None unless every row has the table's width and orderly quotes."""
        dialect = self.dialect
        if dialect.separator == " " or dialect.padded_quotes or not dialect.separator.isascii():
            return None
        schema = {name: pl.Float64 if name in floats else pl.String for name in self.names}
        try:
            frame = pl.read_csv(
                block, has_header=False, schema=schema, separator=dialect.separator, quote_char=dialect.quote
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.to_series(-1).null_count():  # polars fills a short row without a word
            marks = block.count(dialect.separator.encode())
            if dialect.quote.encode() in block and pl.String in frame.dtypes:
                inside = frame.select(pl.col(pl.String).str.count_matches(dialect.separator, literal=True).sum())
                marks -= sum(inside.row(0))
            if marks != frame.height * (frame.width - 1):
                return None
        return frame

    def _parse_irregular(self, block: bytes) -> pl.DataFrame:
        """The block split in Python. A further column holds a row's surplus cells, or a space if it is short."""
        width = len(self.names)
        rows = []
        for row, _ in self.dialect.split(_lines(block)):
            surplus = self.dialect.separator.join(cell for cell in row[width:] if cell.strip())
            rows.append([*row[:width], *[""] * (width - len(row)), surplus or " " * (len(row) < width)])
        return _frame(rows, [*self.names, _SURPLUS])

    def _check_lengths(self, frame: pl.DataFrame) -> None:
        short = (frame[_SURPLUS] == " ").fill_null(False)
        if len(long := (frame[_SURPLUS].is_not_null() & ~short).arg_true()):
            raise InputError(
                f"In {self.name}, {self._row(frame, long[0])} has more cells than the {len(self.names)} columns of "
                f"the table: {brief(frame[_SURPLUS][long[0]])!r} is left over. "
                f"Put quotes around any cell that holds {self.dialect.separator!r}."
            )
        if short.any():
            self.first_short = self.first_short or self._row(frame, short.arg_true()[0])
            self.short_rows += int(short.sum())

    def _check_swallowed_rows(self, frame: pl.DataFrame) -> None:
        """Two stray quotes in one column make valid CSV, in which the rows between them are one cell."""
        if frame.width < 3 or pl.String not in frame.dtypes:
            return
        mark = pl.escape_regex(self.dialect.separator)
        cell = f"[^{mark}\n]*"
        broken = frame.select(pl.col(pl.String).str.contains("\n", literal=True).any()).row(0, named=True)
        for place, name in enumerate(frame.columns):
            if broken.get(name) and frame.width <= 200:
                cells = f"{cell}(?:{mark}[^{mark}\n]*)"
                rows = f"^{cells}{{{frame.width - 1 - place}}}\n(?:{cells}{{{frame.width - 1}}}\n)*{cells}{{{place}}}$"
                numbered = frame[name].str.contains(f"(?m)(^|{mark})[-0-9.]+({mark}|\r?$)")
                if len(found := (frame[name].str.contains(rows) & numbered).arg_true()):
                    raise InputError(
                        f"A stray quote in {name!r}, in {self._row(frame, found[0])} of {self.name}, makes one cell "
                        'of several rows. Remove the quote, or write it as "" inside a quoted cell.'
                    )

    def _row(self, frame: pl.DataFrame, place: int) -> str:
        start = self.dialect.separator.join(str(cell or "") for cell in frame.row(place)[:4])
        return f"data row {self.rows + place + 1:,} ({brief(start)!r})"

    def findings(self) -> tuple[Finding, ...]:
        if not self.short_rows:
            return self.layout.findings()
        message = (
            f"The last cells count as missing in {counted(self.short_rows, 'row')} with fewer cells than the table "
            f"has columns, first in {self.first_short}. If a cell is missing from the middle, add its separator."
        )
        return (*self.layout.findings(), Finding("cleaned", "warning", message))
