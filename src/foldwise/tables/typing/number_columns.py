"""Reading a column of numbers by its format, in training and later."""

import math
import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.tables.table import Format, is_format_1
from foldwise.tables.texts import fold, tally, tally_sample, translate
from foldwise.tables.typing import times
from foldwise.tables.typing.categories import TRUTH
from foldwise.tables.typing.columns import ColumnReader, as_text, number_text, unpadded
from foldwise.tables.typing.numbers import (
    Splitter,
    WrittenNumber,
    extremes,
    nearly_plain,
    parse_numbers,
    shown_decimal,
    split_all,
    split_number,
)
from foldwise.tables.typing.percents import on_one_scale
from foldwise.tables.typing.quantities import Style


def read_numbers(reader: ColumnReader, cells: pl.Series, format: Format) -> pl.Series:
    """The column's numbers; null where a cell is missing, infinite or no number."""
    name, is_text = cells.name, isinstance(cells.dtype, pl.String)
    missing = reader.missing(name, format) if reader.overrides.any or "missing" in format else set()
    if missing and is_text and not is_format_1(format):
        cells = _without_named(reader, cells, missing)
    plain = _plain_numbers(reader, cells, format)
    values = _parsed_numbers(reader, cells, format) if plain is None else plain
    if not math.isfinite(values.sum()):
        array = values.to_numpy()
        reader.changes.note("infinite", name, int(np.isinf(array).sum()))
        values = pl.Series(name, np.where(np.isfinite(array), array, np.nan), nan_to_null=True)
    named = [written.value(".") for text in missing if (written := split_number(text))]
    values = without_codes(reader, values, named, "markers")
    signed = cells.str.contains("%", literal=True).fill_null(False) if is_text and plain is None else None
    may_be_percent = signed is not None or "symbol" in format or reader.cells.format.stated
    return _on_scale(reader, cells.name, signed, values, format) if may_be_percent else values


def _without_named(reader: ColumnReader, text: pl.Series, missing: Collection[str]) -> pl.Series:
    """The column without cells such as <0.05 or 1900-01-01, which would have a value, where they are missing."""
    if not any(re.search(r"\d", cell) and not re.fullmatch(r"-?[\d.]{1,7}", cell) for cell in missing):
        return text
    absent = {cell: count for cell, count in tally(text).items() if fold(cell) in missing}
    reader.changes.note_cells("markers", text.name, unpadded(absent))
    return text.set(text.is_in(list(absent)), None) if absent else text


def _on_scale(
    reader: ColumnReader, name: str, signed: pl.Series | None, values: pl.Series, format: Format
) -> pl.Series:
    shown = "percent" in reader.stated(name)
    if is_format_1(format) or not (shown or format.get("symbol") == "%" or (signed is not None and signed.any())):
        return values
    marks = np.zeros(len(values), bool) if signed is None else signed.to_numpy()
    values, moved = on_one_scale(values, marks, format, shown=shown)
    reader.changes.note("percent", name, moved)
    return values


def without_codes(reader: ColumnReader, values: pl.Series, codes: Collection[float], kind: str) -> pl.Series:
    if not codes:
        return values
    low, high = extremes(values)
    if not (present := [code for code in codes if low <= code <= high]):
        return values
    array = values.to_numpy()
    found = {number_text(code): count for code in present if (count := int((array == code).sum()))}
    reader.changes.note_cells(kind, values.name, found)
    return pl.Series(values.name, np.where(np.isin(array, present), np.nan, array), nan_to_null=True)


def _plain_numbers(reader: ColumnReader, cells: pl.Series, format: Format) -> pl.Series | None:
    """The numbers of a column that needs only a cast, or None."""
    if cells.dtype == pl.Float64:
        return cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64)
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / (3.6e9 if format.get("clock") and not is_format_1(format) else 1e6)
    if format.get("clock") or format.get("seconds") or not trusts_points(reader, format):
        return None
    values = (text := as_text(cells)).cast(pl.Float64, strict=False)
    return values if values.null_count() == text.null_count() else None


def _parsed_numbers(reader: ColumnReader, cells: pl.Series, format: Format) -> pl.Series:
    text = as_text(cells)
    if format.get("clock") or format.get("seconds"):
        values, unread = times.parse_clock(text, format)
        reader.note_unread(cells.name, unread, format, "strays")
        return (values * 3600).round(6) if format.get("seconds") else values
    if (simple := simple_numbers(reader, text, format)) is not None:
        return simple
    if format.get("flag"):  # 0 and 1 in training, and now perhaps no and yes
        flags = {cell: str(int(TRUTH[fold(cell)])) if fold(cell) in TRUTH else cell for cell in tally(text)}
        text = translate(text, flags, pl.String)
    counts, style = tally_sample(text), Style(format.get("symbol", ""), format.get("multiples"))
    split = style.split_plain if is_format_1(format) else style.split
    decimal = decimal_mark(reader, cells.name, split_all(counts, split), counts, format)
    values, decorated = parse_numbers(text, decimal, style.symbol, split)
    if idle := _idle_bounds(text, values, decorated.get("bound", {}), split, format):
        decorated[None] |= {cell: decorated["bound"].pop(cell) for cell in idle}
        values = values.set(text.is_in(idle), None)
    for decoration, found in decorated.items():
        reader.note_unread(cells.name, found, format, decoration or "strays")
    return values


def simple_numbers(reader: ColumnReader, text: pl.Series, format: Format) -> pl.Series | None:
    """The numbers of a nearly plain column, or None. This spares a wide table the study of every cell."""
    file = reader.cells.format
    if trusts_points(reader, format):
        found = nearly_plain(text, ".")
    else:
        found = nearly_plain(text, ",") if (reader.options.decimal or file.decimal) == "," else None
    if found is None:
        return None
    reader.note_unread(text.name, found[1], format, "strays")
    return found[0]


def trusts_points(reader: ColumnReader, format: Format) -> bool:
    if reader.options.decimal:
        return reader.options.decimal == "."
    return reader.cells.format.points_are_decimal and format.get("decimal") != ","


def decimal_mark(
    reader: ColumnReader, name: str, numbers: Mapping[str, WrittenNumber], counts: Mapping[str, int], saved: Format
) -> str:
    """The decimal mark, by the best evidence there is: the user, the column, its file, then training."""
    file = reader.cells.format
    if known := reader.options.decimal or shown_decimal(numbers, counts):
        return known
    doubtful = [cell for cell, written in numbers.items() if written.doubtful]
    if not doubtful:
        return saved.get("decimal") or (file.decimal if not file.points_are_decimal else None) or "."
    mark, bare = "," if "," in numbers[min(doubtful)].digits else ".", len(numbers) - len(doubtful)
    if file.decimal and (mark == "," or file.decimal == "." or file.separator != ","):
        # Decimals written to three places do not come mixed with bare whole numbers, but thousands do.
        guess, in_doubt = file.decimal, file.decimal == mark == "," and len(doubtful) >= 30 and bare >= 5
    elif mark in saved.get("marks", ""):
        return saved["decimal"]
    elif file.separator != ";":
        return "."
    else:
        guess, in_doubt = mark, mark == "," or (len(doubtful) >= 5 and bare >= 2)
    if in_doubt and not reader.later and name not in reader.dropped:
        raise InputError(
            f"Numbers in {name!r} such as {min(doubtful).strip()!r} could have decimals or thousands. Pass "
            f"--decimal '{mark}' if that is the decimal mark, or --decimal '{',.'.replace(mark, '')}' if not."
        )
    return guess


def _idle_bounds(
    text: pl.Series, values: pl.Series, bounds: Collection[str], split: Splitter, format: Format
) -> list[str]:
    """The bounds that say nothing of a value, since every other value meets them too: <5 among values up to 3."""
    idle = []
    for side in (-1, 1):
        if cells := [cell for cell in bounds if (written := split(cell)) and written.side == side]:
            is_bound = text.is_in(cells).fill_null(False)
            low, high = format.get("span") or extremes(values.filter(~is_bound))
            idle += text.filter(is_bound & (values > high if side < 0 else values < low)).unique().to_list()
    return idle
