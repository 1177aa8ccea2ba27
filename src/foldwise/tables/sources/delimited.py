"""Reading CSV and its relatives, a block at a time."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice

import polars as pl

from foldwise.errors import InputError
from foldwise.limits import MAX_LINE_BYTES
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, column_names, expects_format_1, saved_columns
from foldwise.tables.formulas import unguard
from foldwise.tables.overrides import separator_of
from foldwise.tables.sources import files
from foldwise.tables.sources.blocks import BlockParser, frame_of, lines_of
from foldwise.tables.sources.dialects import Dialect, find_dialect
from foldwise.tables.sources.grid import HEAD_ROWS, find_layout
from foldwise.tables.typing.numbers import decimal_in

_HEAD_BYTES = 300_000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]")


def read_delimited(
    file: files.File, options: ReadOptions, expected: Collection[str], as_text: Collection[str] | None
) -> Iterator[Part]:
    """Yield the file's cells as text.

    With `as_text`, the other columns come as numbers, in the blocks where they plainly are.
    """
    line_bytes = len(start := file.start(2**20)) // (start.count(b"\n") + start.count(b"\r") + 1)
    size = min(max(files.BLOCK_BYTES, 1000 * line_bytes), 16 * files.BLOCK_BYTES)  # wide rows need long blocks
    blocks = _whole_rows(file.blocks(options.encoding, size), size)
    first, last = next(blocks, (b"", True))
    head = _head(first)
    saved = next(iter(saved_columns(expected).values()), None)
    separator = separator_of(options) or (saved.format.get("separator") if saved else None)
    if len(_BINARY.findall(first[:2000].replace((separator or ",").encode(), b""))) > 20:
        raise InputError(f"{file.name} is not text, nor another kind of table that Foldwise reads. Save it as CSV.")
    lines = [line.decode() for line in head]
    dialect = _dialect(lines, separator, expected) if first.strip() else Dialect()
    records = [([cell.strip() for cell in row], end) for row, end in dialect.split(lines)]
    if records and re.match(r'"?sep=', lines[0], re.IGNORECASE):
        records[0] = [], 1
    rows = [row for row, _ in records]
    if not any(map(any, rows)):
        raise InputError(f"{file.name} is empty. Name a file that holds a table.")
    suffix = (file.suffix or (".tsv" if dialect.separator == "\t" else ".csv")) + file.packing
    written = dialect.separator if dialect.separator.isascii() else "\t"  # polars writes no other
    if dialect.ragged and not options.header:
        text = b"".join([first, *(block for block, _ in blocks)])
        yield Part(_lists(text, dialect), FileFormat("csv", suffix, written, header=False))
        return
    layout = find_layout(rows, dialect.width, expected, options.header)
    decimal = options.decimal or decimal_in(rows[layout.start :])
    format = FileFormat("csv", suffix, written, any(layout.written), decimal)
    trusted = options.decimal != "," and format.points_are_decimal
    parser = BlockParser(
        file.name,
        dialect,
        layout,
        keep_blank=saved is not None and not expects_format_1(expected) and dialect.width > 1,
    )
    if as_text is not None and trusted and rows[layout.start :]:
        parser.expect_numbers(rows[layout.start :], as_text)
    offset = sum(map(len, head[: records[layout.start - 1][1]])) if layout.start else 0
    for frame, is_last in parser.parse(chain([(first[offset:], last)], blocks)):
        yield Part(frame, replace(format, stated=parser.stated()), parser.findings() if is_last else ())


def _dialect(lines: list[str], separator: str | None, expected: Collection[str]) -> Dialect:
    """The file's dialect. A later file need not have its model's separator, if that makes no table of it."""
    dialect = find_dialect(lines, separator)
    if separator is None or len(expected) < 2:
        return dialect
    found = find_dialect(lines)
    named, otherwise = (
        max((len(set(expected).intersection(map(str.strip, row))) for row, _ in each.split(lines[:20])), default=0)
        for each in (dialect, found)
    )
    return found if otherwise > named or (dialect.width == 1 < found.width and not named) else dialect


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
        if len(block) < size // 8:
            held += block
        else:
            yield held, False
            held = block
    yield held.rstrip(b"\r\n") + b"\n", True


def _lists(text: bytes, dialect: Dialect) -> pl.DataFrame:
    rows = [row for row, _ in dialect.split(lines_of(text)) if any(map(str.strip, row))]
    return unguard(frame_of(rows, column_names([""] * max(map(len, rows)))))
