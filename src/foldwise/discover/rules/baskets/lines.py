"""Baskets written one to a line, or held in lists."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.discover.rules.baskets.layout import GLANCE, SEPARATORS, are_baskets, is_heading
from foldwise.discover.rules.options import RuleOptions
from foldwise.findings import Finding
from foldwise.tables.overrides import separator_of
from foldwise.tables.sources.dialects import Dialect
from foldwise.tables.sources.files import check_encoding, open_file
from foldwise.tables.sources.frames import column_of
from foldwise.tables.sources.location import is_url, location
from foldwise.tables.sources.readers import file_kind
from foldwise.tables.typing.columns import as_text

Lines: TypeAlias = tuple[Array, pl.Series]  # how many cells each line has, and all the cells

GLANCE_BYTES = 100_000
MARGIN_LINES = 10  # at each end, where a title or a footer may be
_ONE_CELL = re.compile(rf'"[^"]*"\s*|[^"{SEPARATORS}]*')
_PREAMBLE = re.compile(rb'(?i)(?:\s*(?:#|"?sep=|```).*\n)+')


def read_lines(source: Any, options: RuleOptions) -> Baskets | None:
    """The baskets of a text file, or None if it is another kind of source or holds a table."""
    path = location(source)
    if path is None or is_url(path) or options.sheet or options.table or options.query:
        return None
    if not Path(path).expanduser().is_file() and not (path == "-" and options.layout):
        return None  # a stream cannot be read again if it proves to be a table
    if options.encoding:
        check_encoding(options.encoding)
    with open_file(path) as file:
        if file_kind(file) != "csv":
            return None
        blocks = file.blocks(options.encoding)
        first = next(blocks, b"")
        if preamble := _PREAMBLE.match(first):
            first = first[preamble.end() :]
        head = _decoded(b"".join(first[: first.find(b"\n", GLANCE_BYTES) + 1 or None].splitlines(True)[:GLANCE]))
        blocks = chain([first], blocks)
        if all(map(_ONE_CELL.fullmatch, head)):  # a spreadsheet saved each basket as one cell
            head, blocks = [line.replace('"', "") for line in head], (block.replace(b'"', b"") for block in blocks)
        dialect = Dialect(separator_of(options) or _separator(head), padded_quotes=True)
        top = [row for row, _ in dialect.split(head)]
        if not any(top) or not (options.layout or are_baskets(top)):
            return None
        return from_lines([_split(block, dialect) for block in blocks], options)


def _decoded(block: bytes) -> list[str]:
    return [line.decode() for line in block.splitlines(keepends=True)]


def _split(block: bytes, dialect: Dialect) -> Lines:
    if b'"' in block or dialect.separator == " ":
        return flattened([row for row, _ in dialect.split(_decoded(block))])
    # With no quotes to mind, the whole block is cut at once.
    mark, letters = dialect.separator, np.frombuffer(block, np.uint8)
    cuts = letters[(letters == ord(mark)) | (letters == ord("\n"))]
    cells = pl.Series([block[:-1].replace(b"\n", mark.encode()).decode()]).str.split(mark).explode()
    return np.diff(np.flatnonzero(cuts == ord("\n")), prepend=-1), cells


def flattened(lines: Sequence[Collection[str | None]]) -> Lines:
    return _lengths(lines), pl.Series(list(chain.from_iterable(lines)), dtype=pl.String)


def _separator(lines: list[str]) -> str:
    """The one that most lines have outside quotes; a space only if hardly any line has another."""
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    uses = {mark: (sum(mark in line for line in bare), sum(line.count(mark) for line in bare)) for mark in SEPARATORS}
    best = max(SEPARATORS, key=uses.__getitem__)
    return best if 20 * uses[best][0] > len(lines) else " "


def from_lines(batches: list[Lines], options: RuleOptions) -> Baskets:
    """A heading, a title and a footer are not baskets."""
    lengths, texts = np.concatenate([batch[0] for batch in batches]), pl.concat([batch[1] for batch in batches])
    holders = np.repeat(np.arange(len(lengths)), lengths)
    headed = is_heading(texts.head(lengths[0]).to_list()) if options.header is None else options.header
    start = lengths[0] if headed else 0
    return _without_margins(Baskets.from_pairs(holders[start:], texts[start:], "baskets", options.missing))


def from_lists(baskets: Sequence[Collection[Any]], options: RuleOptions) -> Baskets:
    items = as_text(column_of("item", list(chain.from_iterable(baskets))))
    return Baskets.from_pairs(np.repeat(np.arange(len(baskets)), _lengths(baskets)), items, "baskets", options.missing)


def _lengths(lines: Sequence[Collection[Any]]) -> Array:
    return np.fromiter(map(len, lines), np.intp, len(lines))


def split_cells(cells: pl.Series) -> tuple[Array, pl.Series]:
    """(basket, item) pairs from a column of lists, or of texts such as `milk, bread` or `['milk', 'bread']`."""
    if cells.dtype == pl.String and cells.str.starts_with("[").all():
        with suppress(pl.exceptions.PolarsError):  # not JSON, but perhaps as Python prints a list
            cells = cells.str.json_decode(pl.List(pl.String))
    if cells.dtype != pl.List:
        text = as_text(cells).str.strip_chars("[]{} ")
        mark = max(SEPARATORS, key=lambda mark: text.head(GLANCE).str.contains(mark, literal=True).sum())
        cells = text.str.split(mark).list.eval(pl.element().str.strip_chars("'\" "))
    lengths = cells.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(cells)), lengths), as_text(cells.filter(lengths > 0).explode())


def _without_margins(baskets: Baskets) -> Baskets:
    """First and last lines with nothing that is seen elsewhere, in a file whose other lines are hardly ever so."""
    ordinary = np.flatnonzero(baskets.sizes)
    if len(ordinary) < 2 * MARGIN_LINES:
        return baskets
    start, stop = int(ordinary[0]), int(ordinary[-1]) + 1
    margins = start, baskets.count - stop
    if not any(margins) or max(margins) > MARGIN_LINES or len(ordinary) < 0.9 * (stop - start):
        return baskets
    kept = (baskets.holders >= start) & (baskets.holders < stop)
    used, items = np.unique(baskets.items[kept], return_inverse=True)
    message = (
        f"Left out {sum(margins)} of the first and last lines as a title or footer, such as "
        f"{baskets.names[baskets.items[~kept][0]][:60]!r}: nothing in them occurs in any basket."
    )
    names, findings = [baskets.names[item] for item in used], [*baskets.findings, Finding("cleaned", "info", message)]
    return replace(
        baskets, holders=baskets.holders[kept] - start, items=items, names=names, count=stop - start, findings=findings
    )
