"""Reading baskets: one a line, as (transaction, item) rows, or from an ordinary table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.discover.inputs import choose_inputs
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.discover.rules.baskets.layout import GLANCE, are_baskets, find_list_column, find_pairs
from foldwise.discover.rules.baskets.lines import flattened, from_lines, from_lists, read_lines, split_cells
from foldwise.discover.rules.baskets.table import table_baskets, ticked_baskets
from foldwise.discover.rules.options import RuleOptions
from foldwise.errors import InputError, some, unknown
from foldwise.findings import Finding
from foldwise.tables.cells import Cells
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.sources.location import describe
from foldwise.tables.typing.columns import as_text

WIDEST_BASKETS = 2_000  # columns; a wider frame is a table


def source_name(source: Any) -> str:
    return "the baskets" if _is_list_of_baskets(source) else describe(source)


def read_baskets(source: Any, options: RuleOptions) -> Baskets:
    if _is_list_of_baskets(source):
        return from_lists(list(source), options)
    if options.transaction or options.item:
        return _by_columns(read_cells(source, options), options.transaction, options.item, options)
    may_be_lines = options.layout == "baskets" or not (options.layout or options.feature or options.keep)
    if may_be_lines and not (options.where or options.drop) and (baskets := read_lines(source, options)):
        return baskets
    cells = read_cells(source, options)
    if may_be_lines and (baskets := _rows_as_baskets(cells, options)):
        return baskets
    if options.layout == "pairs" or may_be_lines:
        if pairs := find_pairs(
            cells.frame.drop(pl.selectors.by_name(options.drop, require_all=False)), options.layout == "pairs"
        ):
            return _by_columns(cells, *pairs, options)
        if options.layout == "pairs":
            raise InputError(f"Name the columns with --transaction and --item, from {some(cells.frame.columns)}.")
    table = type_cells(cells, options)
    inputs = choose_inputs(table, options, {})
    return (not options.layout and ticked_baskets(table, inputs)) or table_baskets(table, inputs, options.bins)


def _is_list_of_baskets(source: Any) -> bool:
    listed = isinstance(source, list | tuple | pl.Series) or getattr(source, "ndim", None) == 1
    return listed and all(isinstance(row, list | tuple | set | frozenset | np.ndarray | pl.Series) for row in source)


def _require(frame: pl.DataFrame, names: list[str]) -> None:
    for name in names:
        if name not in frame.columns:
            raise unknown("column", name, frame.columns)


def _rows_as_baskets(cells: Cells, options: RuleOptions) -> Baskets | None:
    """Baskets that came through the table reader, as those of a workbook or a frame do."""
    _require(cells.frame, options.drop)
    frame = cells.frame.drop(pl.selectors.by_name(options.drop))
    if column := find_list_column(frame):
        return _by_columns(cells, [], column, options)
    if not frame.width or (frame.width > WIDEST_BASKETS and not options.layout):
        return None
    top = pl.DataFrame([as_text(column) for column in frame.head(GLANCE)]).fill_null("").rows()
    if not options.layout and not are_baskets([frame.columns, *top] if cells.format.header else top):
        return None
    rows = pl.DataFrame([as_text(column) for column in frame]).rows()
    # The reader may have taken the first basket for a header.
    first = [frame.columns] if cells.format.header and any(set(frame.columns) & set(row) for row in top) else []
    return from_lines([flattened([*first, *rows])], options)


def _by_columns(cells: Cells, transaction: list[str], item: str | None, options: RuleOptions) -> Baskets:
    frame = cells.frame
    _require(frame, transaction if item is None else [*transaction, item])
    if item is None:
        others = [name for name in frame.columns if name not in transaction]
        if len(others) != 1:
            raise InputError(f"Name the column of items with --item, from {some(others)}.")
        item = others[0]
    if item in transaction:
        raise InputError(f"{item!r} cannot be both --transaction and --item. Name two different columns.")
    if not transaction:
        holders, texts = split_cells(frame[item])
        how = f"Each cell of {item!r} was read as a list of items. For one item a row, add --transaction."
        baskets = Baskets.from_pairs(holders, texts, "baskets", options.missing)
    else:
        keys = [as_text(frame[name]).str.strip_chars().replace("", None) for name in dict.fromkeys(transaction)]
        named = np.all([key.is_not_null().to_numpy() for key in keys], axis=0)
        holders = pl.DataFrame(keys).filter(named).to_struct().rank("dense").to_numpy()
        how = (
            f"Rows with the same {' and '.join(map(repr, transaction))} were read as one basket, with {item!r} as the "
            "item. --transaction and --item name other columns, and --layout table makes each row a basket."
        )
        if not named.all():
            how += f" Rows with no transaction were left out: {(~named).sum():,}."
        baskets = Baskets.from_pairs(holders, as_text(frame[item]).filter(named), "pairs", options.missing)
    return replace(baskets, findings=[Finding("layout", "info", how), *baskets.findings, *cells.findings])
