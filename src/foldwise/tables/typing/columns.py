"""Reading one column by its format. Training and prediction both come through here."""

import json
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.limits import MAX_CELL_LENGTH
from foldwise.options import ColumnOptions
from foldwise.tables.cells import Cells
from foldwise.tables.changes import Changes
from foldwise.tables.overrides import Overrides
from foldwise.tables.table import Format, is_format_1
from foldwise.tables.texts import FEW, MARKERS, NO_LABEL, NO_VALUE, fold, tally, tally_sample, translate, untypeset_all
from foldwise.tables.typing import dates, times
from foldwise.tables.typing.answers import tidy_answers
from foldwise.tables.typing.categories import TRUTH, match_levels
from foldwise.tables.typing.numbers import (
    Splitter,
    Written,
    extremes,
    nearly_plain,
    parse_numbers,
    shown_decimal,
    split_all,
    split_number,
)
from foldwise.tables.typing.percents import on_one_scale
from foldwise.tables.typing.periods import period_starts
from foldwise.tables.typing.quantities import Style
from foldwise.tables.typing.zones import Moments, local_times, moments_of, zone_format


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

    def numbers(self, cells: pl.Series, format: Format) -> pl.Series:
        name, is_text = cells.name, isinstance(cells.dtype, pl.String)
        missing = self.missing(name, format) if self.overrides.any or "missing" in format else set()
        if missing and is_text and not is_format_1(format):
            cells = self._without_named(cells, missing)
        values = self._numbers(cells, format)
        if not math.isfinite(values.sum()):
            array = values.to_numpy()
            self.changes.note("infinite", name, int(np.isinf(array).sum()))
            values = pl.Series(name, np.where(np.isfinite(array), array, np.nan), nan_to_null=True)
        named = [written.value(".") for text in missing if (written := split_number(text))]
        values = self.without(values, named, "markers")
        may_be_percent = is_text or "symbol" in format or self.cells.format.stated
        return self._on_scale(cells, values, format) if may_be_percent else values

    def _without_named(self, text: pl.Series, missing: Collection[str]) -> pl.Series:
        """The column without cells such as <0.05 or 1900-01-01, which would have a value, where they are missing."""
        if not any(re.search(r"\d", cell) and not re.fullmatch(r"-?[\d.]{1,7}", cell) for cell in missing):
            return text
        absent = {cell: count for cell, count in tally(text).items() if fold(cell) in missing}
        self.changes.note_cells("markers", text.name, _unpadded(absent))
        return text.set(text.is_in(list(absent)), None) if absent else text

    def _on_scale(self, cells: pl.Series, values: pl.Series, format: Format) -> pl.Series:
        shown = "percent" in self.stated(cells.name)
        signed = cells.str.contains("%", literal=True).fill_null(False) if cells.dtype == pl.String else None
        if is_format_1(format) or not (shown or format.get("symbol") == "%" or (signed is not None and signed.any())):
            return values
        marks = np.zeros(len(values), bool) if signed is None else signed.to_numpy()
        values, moved = on_one_scale(values, marks, format, shown=shown)
        self.changes.note("percent", cells.name, moved)
        return values

    def without(self, values: pl.Series, codes: Collection[float], kind: str) -> pl.Series:
        if not codes:
            return values
        low, high = extremes(values)
        if not (present := [code for code in codes if low <= code <= high]):
            return values
        array = values.to_numpy()
        found = {number_text(code): count for code in present if (count := int((array == code).sum()))}
        self.changes.note_cells(kind, values.name, found)
        return pl.Series(values.name, np.where(np.isin(array, present), np.nan, array), nan_to_null=True)

    def _numbers(self, cells: pl.Series, format: Format) -> pl.Series:
        if cells.dtype == pl.Float64:
            return cells
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64)
        if isinstance(cells.dtype, pl.Duration):
            return cells.dt.total_microseconds() / (3.6e9 if format.get("clock") and not is_format_1(format) else 1e6)
        text = as_text(cells)
        if format.get("clock") or format.get("seconds"):
            values, unread = times.parse_clock(text, format)
            self._note_unread(cells.name, unread, format, "strays")
            return (values * 3600).round(6) if format.get("seconds") else values
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count() and self.trusts_points(format):
            return values
        if (simple := self.simple_numbers(text, format)) is not None:
            return simple
        if format.get("flag"):  # 0 and 1 in training, and now perhaps no and yes
            flags = {cell: str(int(TRUTH[fold(cell)])) if fold(cell) in TRUTH else cell for cell in tally(text)}
            text = translate(text, flags, pl.String)
        counts, style = tally_sample(text), Style(format.get("symbol", ""), format.get("multiples"))
        split = style.split_plain if is_format_1(format) else style.split
        decimal = self.decimal(cells.name, split_all(counts, split), counts, format)
        values, decorated = parse_numbers(text, decimal, style.symbol, split)
        if idle := _idle_bounds(text, values, decorated.get("bound", {}), split, format):
            decorated[None] |= {cell: decorated["bound"].pop(cell) for cell in idle}
            values = values.set(text.is_in(idle), None)
        for decoration, found in decorated.items():
            self._note_unread(cells.name, found, format, decoration or "strays")
        return values

    def simple_numbers(self, text: pl.Series, format: Format) -> pl.Series | None:
        """The numbers of a nearly plain column, or None. This spares a wide table the study of every cell."""
        file = self.cells.format
        if self.trusts_points(format):
            found = nearly_plain(text, ".")
        else:
            found = nearly_plain(text, ",") if (self.options.decimal or file.decimal) == "," else None
        if found is None:
            return None
        self._note_unread(text.name, found[1], format, "strays")
        return found[0]

    def trusts_points(self, format: Format) -> bool:
        if self.options.decimal:
            return self.options.decimal == "."
        return self.cells.format.points_are_decimal and format.get("decimal") != ","

    def decimal(self, name: str, numbers: Mapping[str, Written], counts: Mapping[str, int], saved: Format) -> str:
        """The decimal mark, by the best evidence there is: the user, the column, its file, then training."""
        file = self.cells.format
        if known := self.options.decimal or shown_decimal(numbers, counts):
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
        if in_doubt and not self.later and name not in self.dropped:
            raise InputError(
                f"Numbers in {name!r} such as {min(doubtful).strip()!r} could have decimals or thousands. Pass "
                f"--decimal '{mark}' if that is the decimal mark, or --decimal '{',.'.replace(mark, '')}' if not."
            )
        return guess

    def dates(self, cells: pl.Series, format: Format) -> pl.Series:
        """The local times. In training, the format gets the zone that any offsets show."""
        moments = moments_of(cells) if cells.dtype in (pl.Datetime, pl.Date, pl.Null) else self._parsed(cells, format)
        if is_format_1(format):
            return moments.values
        values = moments.values
        if moments.offsets is not None:
            if not self.later:
                forecast = getattr(self.options, "horizon", None) is not None and not getattr(
                    self.options, "sum_by", None
                )
                format |= zone_format(moments, getattr(cells.dtype, "time_zone", None), steady=forecast)
            values, moved = local_times(moments, format)
            self.changes.note("zoned", cells.name, moved)
        if named := [text.upper() for text in self.missing(cells.name, format) if dates.is_date(text)]:
            absent = dates.parse_dates(pl.Series(named), format.get("order", "dmy"), respell=True).values
            found = values.is_in(absent.to_list()).fill_null(False)
            self.changes.note("markers", cells.name, int(found.sum()))
            values = values.set(found, None)
        return values

    def _parsed(self, cells: pl.Series, format: Format) -> Moments:
        text, modern = as_text(cells), not is_format_1(format)
        if modern and (layout := self.stated(cells.name).get("layout")):
            with suppress(pl.exceptions.PolarsError):  # a pattern such as HH:mm makes no date
                if (moments := dates.in_layout(text, layout)).values.null_count() <= text.null_count() + len(text) / 10:
                    self._note_unread(cells.name, tally(text.filter(moments.values.is_null())), format, "undated")
                    return moments
        order = self.date_order(text, format) if self.later else format.get("order")
        values, offsets = dates.parse_dates(text, order or "dmy", respell=modern)
        if values.null_count() > text.null_count():
            values = values.fill_null(dates.dates_from_numbers(text.cast(pl.Float64, strict=False)))
            if format.get("given"):  # the user said that these are dates, so 2024 and 2024-Q1 are too
                starts = period_starts(text.set(values.is_not_null(), None).str.replace(r"^(\d{4})$", "${1}-01"))
                values = values.fill_null(starts.cast(dates.MOMENT))
            self._note_unread(cells.name, tally(text.filter(values.is_null())), format, "undated")
        return Moments(values, offsets)

    def date_order(self, text: pl.Series, saved: Format) -> str | None:
        """The order of day and month, or None where it makes no difference."""
        counts = tally_sample(text)
        if not (short := dates.short_dates(counts)):
            return None
        asked, usual = self.options.date_order, saved.get("order")
        if (asked or usual) == "ymd" and all(len(date.last) == 2 for date in short):
            return "ymd"
        asked, usual = (None if order == "ymd" else order for order in (asked, usual))
        order = dates.shown_order(short, least=0.2) or asked or self.cells.format.date_order
        hinted = dates.shown_order(short, least=0.02)
        if order is None and (hinted is None or usual in (None, hinted)):  # else one slip, or another order?
            dotted = all(date.mark == "." and date.second <= 12 for date in short) and not saved.get("dotted")
            order = hinted or ("dmy" if dotted else None) or usual or self._order_elsewhere
        if order and usual and order != usual:
            self.changes.note("reordered", text.name, len(text) - text.null_count())
        if order or text.name in self.dropped or all(date.first == date.second for date in short):
            return order
        raise InputError(
            f"The dates in {text.name!r}, such as {min(date.cell for date in short if date.first != date.second)!r}, "
            "do not settle whether the day, the month or the year comes first. Pass --date-order dmy, mdy or ymd."
        )

    @cached_property
    def _order_elsewhere(self) -> str | None:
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
        for cell, count in _unpadded(absent).items() if is_target else ():
            self.changes.note_cells("unlabelled" if fold(cell) in guessed - {""} else "markers", name, {cell: count})
        self.changes.note_cells("markers", name, {} if is_target else _unpadded(absent))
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

    def _note_unread(self, name: str, unread: Mapping[str, int], format: Format, kind: str) -> None:
        markers = MARKERS | self.missing(name, format)
        by_kind: dict[str, dict[str, int]] = {"markers": {}, "infinite": {}, kind: {}}
        for cell, count in _unpadded(unread).items():
            infinite = fold(cell).lstrip("+-") in ("inf", "infinity", "∞")
            by_kind["infinite" if infinite else "markers" if fold(cell) in markers else kind][cell] = count
        self.markers_seen.update(map(fold, by_kind["markers"]))
        for found, counts in by_kind.items():
            self.changes.note_cells(found, name, counts)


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


def _unpadded(counts: Mapping[str, int]) -> dict[str, int]:
    """A tally for people: padding is left off, except from a cell that is nothing else. Empty cells need no word."""
    merged: dict[str, int] = {}
    for cell, count in counts.items():
        if cell:
            merged[cell.strip() or " "] = merged.get(cell.strip() or " ", 0) + count
    return merged
