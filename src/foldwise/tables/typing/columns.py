"""What reading any column needs, and reading categories and text. Training and prediction both come through here."""

import json
from collections.abc import Collection, Mapping
from functools import cached_property

import polars as pl

from foldwise.errors import InputError
from foldwise.limits import MAX_CELL_LENGTH
from foldwise.options import ColumnOptions
from foldwise.tables.cells import Cells
from foldwise.tables.changes import Changes
from foldwise.tables.overrides import Overrides
from foldwise.tables.table import Format, is_format_1
from foldwise.tables.texts import FEW, MARKERS, NO_LABEL, NO_VALUE, fold, tally, translate, untypeset_all
from foldwise.tables.typing import dates
from foldwise.tables.typing.answers import tidy_answers
from foldwise.tables.typing.categories import match_levels


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def _bytes_text(value: bytes) -> str:
    """The text that the bytes hold, or else their hexadecimal digits."""
    text = value.decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text else value.hex()


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        written = (value if value is None else json.dumps(value, default=str) for value in cells.to_list())
        cells = pl.Series(cells.name, list(written), pl.String)
    elif cells.dtype == pl.Binary:
        cells = pl.Series(cells.name, [(value and _bytes_text(value)) or None for value in cells.to_list()], pl.String)
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif isinstance(cells.dtype, pl.Duration):
        cells = cells.dt.to_string()
    text = cells.cast(pl.String)
    if text.estimated_size() > MAX_CELL_LENGTH // 8 and (text.str.len_chars() > MAX_CELL_LENGTH).any():
        raise InputError(
            f"A cell of {text.name!r} is longer than the limit of {MAX_CELL_LENGTH:,} characters. Shorten it, or look "
            "for a quote that is never closed."
        )
    return text


class ColumnReader:
    """Reads columns of one set of cells, and counts what it changes. `later` cells are read by saved formats."""

    def __init__(self, cells: Cells, *, later: bool = False, withheld: Collection[str] = ()) -> None:
        self.cells, self.options, self.later = cells, cells.options, later
        self.dropped = {*withheld, *(self.options.drop if isinstance(self.options, ColumnOptions) else ())}
        self.changes = Changes(self.dropped)
        self.overrides = Overrides(self.options, cells.frame.columns, decimal_comma=cells.format.decimal == ",")
        self.markers_seen: set[str] = set()  # among numbers and dates

    def stated(self, name: str) -> Format:
        return self.cells.format.stated.get(name, {})

    def missing(self, name: str, format: Format) -> set[str]:
        """The texts that were named as missing in this column, for training or for this file."""
        return {fold(str(text)) for text in (*self.overrides.missing(name), *format.get("missing", ()))}

    @cached_property
    def order_elsewhere(self) -> str | None:
        return dates.order_in(self.cells.frame)

    def filled(self, name: str, counts: Mapping[str, int], format: Format) -> dict[str, int]:
        """The tally of a category without its missing cells."""
        is_target = format.get("target")
        usual = NO_VALUE if not is_target else {""} if is_format_1(format) else NO_LABEL
        named = self.missing(name, format)
        real = {fold(str(text)) for text in (*self.overrides.real(name), *format.get("real", ()))} - {""}
        guessed = (usual | set(format.get("unlabelled", ()))) - named - real
        named -= real
        absent = {cell: count for cell, count in counts.items() if (key := fold(cell)) in guessed or key in named}
        for cell, count in unpadded(absent).items() if is_target else ():
            self.changes.note_cells("unlabelled" if fold(cell) in guessed - {""} else "markers", name, {cell: count})
        self.changes.note_cells("markers", name, {} if is_target else unpadded(absent))
        return {cell: count for cell, count in counts.items() if cell not in absent}

    def respell(self, text: pl.Series, counts: Mapping[str, int], spelling: Mapping[str, str]) -> pl.Series:
        if len(spelling) == len(counts) and all(cell == level for cell, level in spelling.items()):
            return text
        changed = {cell: counts[cell] for cell, level in spelling.items() if cell.strip() != level}
        self.changes.note_cells("spellings", text.name, changed)
        return translate(text, spelling, pl.String)

    def categories(self, cells: pl.Series, format: Format) -> pl.Series:
        text, levels = self._text(cells, format), format.get("levels", ())
        counts = tally(text)
        if not self.options.missing and counts.keys() <= set(levels):
            return text
        filled = self.filled(text.name, counts, format)
        known = match_levels(filled, levels, keep_case=format.get("keep_case", False))
        coded = format.get("coded", {})  # a later file may hold the codes of labelled values
        spelling = {cell: known.get(cell) or coded.get(fold(cell), cell.strip()) for cell in filled}
        return self.respell(text, counts, spelling)

    def texts(self, cells: pl.Series, format: Format) -> pl.Series:
        text = self._text(cells, format)
        if "answers" in format:
            filled = self.filled(text.name, tally(text), format)
            tidied, unknown = tidy_answers(filled, format["between"], format["answers"])
            self.changes.note_cells("unasked", text.name, unknown if self.later else {})
            return translate(text, tidied, pl.String)
        missing = self.missing(text.name, format)
        longest = max(map(len, missing | NO_VALUE))
        stripped = untypeset_all(text)
        short = tally(stripped if len(text) <= FEW else stripped.filter(stripped.str.len_chars() <= longest))
        short = {cell: count for cell, count in short.items() if len(cell) <= longest}
        absent = short.keys() - self.filled(text.name, short, format).keys()
        return stripped.set(stripped.is_in(list(absent)), None) if absent else stripped

    def _text(self, cells: pl.Series, format: Format) -> pl.Series:
        if cells.dtype != pl.Binary or not is_format_1(format):
            return as_text(cells)
        # Such a model has its levels in the spellings that bytes once had.
        spell = (lambda value: json.dumps(str(value))) if self.cells.format.kind == "parquet" else bytes.hex
        return pl.Series(cells.name, [None if value is None else spell(value) for value in cells], pl.String)

    def note_unread(self, name: str, unread: Mapping[str, int], format: Format, kind: str) -> None:
        markers = MARKERS | self.missing(name, format)
        by_kind: dict[str, dict[str, int]] = {"markers": {}, "infinite": {}, kind: {}}
        for cell, count in unpadded(unread).items():
            infinite = fold(cell).lstrip("+-") in ("inf", "infinity", "∞")
            by_kind["infinite" if infinite else "markers" if fold(cell) in markers else kind][cell] = count
        self.markers_seen.update(map(fold, by_kind["markers"]))
        for found, counts in by_kind.items():
            self.changes.note_cells(found, name, counts)


def unpadded(counts: Mapping[str, int]) -> dict[str, int]:
    """A tally for people: padding is left off, except from a cell that is nothing else. Empty cells need no word."""
    merged: dict[str, int] = {}
    for cell, count in counts.items():
        if cell:
            merged[cell.strip() or " "] = merged.get(cell.strip() or " ", 0) + count
    return merged
