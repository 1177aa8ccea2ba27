"""Parsing one block of a delimited file: by polars where it is regular, and in Python where it is not."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.tables.cells import check_size, column_names
from foldwise.tables.changes import brief, counted
from foldwise.tables.formulas import unguard, unguard_name
from foldwise.tables.sources.body import Row
from foldwise.tables.sources.dialects import Dialect
from foldwise.tables.sources.grid import GridLayout
from foldwise.tables.table import Format
from foldwise.tables.typing.numbers import EXACT_WHOLE, extremes, plain_numbers

_SURPLUS = "\0surplus"  # the name of a column for cells beyond the last one
_NO_LABELS = ("NA", "NULL")
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)


def lines_of(block: bytes) -> list[str]:
    return [line.decode() for line in block.splitlines(keepends=True)]


def frame_of(rows: list[list[str]], names: list[str]) -> pl.DataFrame:
    check_size(len(rows), len(names))
    lists = pl.Series([cell or None for row in rows for cell in row + [""] * (len(names) - len(row))], dtype=pl.String)
    return pl.DataFrame([lists.gather_every(len(names), place).alias(name) for place, name in enumerate(names)])


def _has_leading_zeros(block: bytes, separator: int) -> bool:
    """Whether any cell may begin with a zero and another digit."""
    every = np.frombuffer(block, np.uint8)
    for start in range(0, len(every), 2**17):  # pieces that stay in the processor's cache
        piece = every[start : start + 2**17 + 2]
        before, at, after = piece[:-2], piece[1:-1], piece[2:]
        if (((before == separator) | (before <= ord("'"))) & (at == ord("0")) & (after - ord("0") < 10)).any():
            return True
    return re.match(rb"0\d", block) is not None


class BlockParser:
    def __init__(self, name: str, dialect: Dialect, layout: GridLayout, *, keep_blank: bool) -> None:
        self.keep_blank = keep_blank  # rows of bare separators
        self.name, self.dialect, self.layout = name, dialect, layout
        self.names = column_names([unguard_name(name) for name in layout.written])
        self.plain: set[str] = set()  # columns that have held only plain numbers so far
        self.whole: set[str] = set()  # those of them that could yet turn out to be codes, such as 007
        self.quoted: dict[str, bool] = {}  # columns whose words are all quoted, and whether NA so far never is
        self.rows = self.short_rows = 0
        self.first_short = ""

    def expect_numbers(self, rows: list[Row], as_text: Collection[str]) -> None:
        """From now on, parse as numbers the columns that begin with one, for as long as they hold nothing else."""
        for place, name in enumerate(self.names):
            cell = next((row[place] for row in rows if place < len(row) and row[place]), "")
            if name not in as_text and _PLAIN.fullmatch(cell):
                self.plain.add(name)
                if "." not in cell:
                    self.whole.add(name)

    def _quoted_columns(self, block: bytes) -> dict[str, bool]:
        """The columns in which the block's first rows quote every word, as R does. There, a bare NA is no word."""
        quote, separator = self.dialect.quote, self.dialect.separator
        cell = re.compile(
            rf"({quote}(?:[^{quote}]|{quote}{quote})*+{quote}|[^{re.escape(separator)}]*){re.escape(separator)}"
        )
        rows = (cell.findall(line.decode().rstrip("\r") + separator) for line in block.split(b"\n", 50)[:-1])
        columns = zip(*(row for row in rows if len(row) == len(self.names)), strict=True)
        words = {name: set(cells) - {"", *_NO_LABELS} for name, cells in zip(self.names, columns, strict=False)}
        return {
            name: True
            for name, cells in words.items()
            if all(word[0] == quote for word in cells) and any(word[1:2].isalpha() for word in cells)
        }

    def stated(self) -> dict[str, Format]:
        return {name: {"quoted": only_bare} for name, only_bare in self.quoted.items()}

    def _told_apart(self, block: bytes, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with a bare NA blanked in any column where a quoted one shows that there is such a word too."""
        for word in _NO_LABELS:
            quoted = f"{self.dialect.quote}{word}{self.dialect.quote}".encode()
            bare = self._parse_regular(block.replace(quoted, b""), ()) if self.quoted and quoted in block else None
            for name in self.quoted if bare is not None and bare.height == frame.height else ():
                if frame[name].dtype == pl.String:
                    is_bare = (bare[name] == word).fill_null(False)  # type: ignore[index]
                    self.quoted[name] &= (frame[name] == word).sum() == is_bare.sum()
                    frame = frame if self.quoted[name] else frame.with_columns(frame[name].set(is_bare, None))
        return frame

    def parse(self, blocks: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[pl.DataFrame, bool]]:
        """The rows of each block, and whether it is the last. The next few are parsed meanwhile."""
        workers = min(pl.thread_pool_size(), 8)
        with ThreadPoolExecutor(workers) as pool:
            waiting: deque[tuple[bytes, bool, Future[pl.DataFrame | None]]] = deque()
            for place, (block, last) in enumerate(blocks):
                waiting.append((block, last, pool.submit(self._parse_numbers, block, set(self.plain), set(self.whole))))
                # The first block is finished alone, since it shows which columns are plain.
                while len(waiting) > (0 if last or not place else workers):
                    due, is_last, attempt = waiting.popleft()
                    yield self._finish(due, attempt.result(), last=is_last), is_last

    def _finish(self, block: bytes, frame: pl.DataFrame | None, *, last: bool) -> pl.DataFrame:
        if frame is None:
            frame = self._parse_regular(block, ())
        if frame is None:
            frame = self._parse_irregular(block)
        quotes = self.dialect.quote.encode() in block[: 2**16]
        if quotes and b"N" in block and any(word.encode() in block for word in _NO_LABELS):
            self.quoted = self.quoted or self._quoted_columns(block)
            frame = self._told_apart(block, frame)
        blank = frame.select(pl.all_horizontal(pl.all().is_null())).to_series() if self.keep_blank else None
        if len(places := self.layout.data_places(frame, last=last, spelled_out=blank)) < frame.height:
            frame = frame.head(len(places)) if isinstance(places, range) else frame[places]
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
        if column.dtype != pl.String or column.name not in self.plain:
            return column
        if (values := plain_numbers(column)) is None:
            self.plain.discard(column.name)
            self.whole.discard(column.name)
        return column if values is None else values

    def _parse_numbers(self, block: bytes, plain: set[str], whole: set[str]) -> pl.DataFrame | None:
        """The block with its plain columns parsed at once, or None if that would lose anything of their text."""
        separator = self.dialect.separator.encode()
        floats = plain - whole if whole and _has_leading_zeros(block, separator[0]) else plain
        frame = self._parse_regular(block, floats)
        if frame is None:
            return None
        numbers = [column for column in frame.get_columns() if column.name in floats]
        if any(max(map(abs, extremes(column))) >= EXACT_WHOLE for column in numbers if column.name in whole):
            return None
        has_gaps = any(column.null_count() for column in numbers) and b" " in block
        return None if has_gaps and (separator + b" " in block or b'" ' in block or b"\n " in block) else frame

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
        for row, _ in self.dialect.split(lines_of(block)):
            surplus = self.dialect.separator.join(cell for cell in row[width:] if cell.strip())
            rows.append([*row[:width], *[""] * (width - len(row)), surplus or " " * (len(row) < width)])
        return frame_of(rows, [*self.names, _SURPLUS])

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
