"""Reading a column of dates by its format, in training and later."""

from contextlib import suppress

import polars as pl

from foldwise.errors import InputError
from foldwise.options import GoalOptions
from foldwise.tables.table import Format, is_format_1
from foldwise.tables.texts import tally, tally_sample
from foldwise.tables.typing import dates
from foldwise.tables.typing.columns import ColumnReader, as_text
from foldwise.tables.typing.periods import period_starts
from foldwise.tables.typing.zones import Moments, local_times, moments_of, zone_format


def read_dates(reader: ColumnReader, cells: pl.Series, format: Format) -> pl.Series:
    """The local times. In training, the format gets the zone that any offsets show."""
    moments = (
        moments_of(cells) if cells.dtype in (pl.Datetime, pl.Date, pl.Null) else _parsed_dates(reader, cells, format)
    )
    if is_format_1(format):
        return moments.values
    values = moments.values
    if moments.offsets is not None:
        if not reader.later:
            options = reader.options
            forecast = isinstance(options, GoalOptions) and options.horizon is not None
            format |= zone_format(
                moments,
                getattr(cells.dtype, "time_zone", None),
                steady=forecast and not getattr(options, "sum_by", None),
            )
        values, moved = local_times(moments, format)
        reader.changes.note("zoned", cells.name, moved)
    if named := [text.upper() for text in reader.missing(cells.name, format) if dates.is_date(text)]:
        absent = dates.parse_dates(pl.Series(named), format.get("order", "dmy"), respell=True).values
        found = values.is_in(absent.to_list()).fill_null(False)
        reader.changes.note("markers", cells.name, int(found.sum()))
        values = values.set(found, None)
    return values


def _parsed_dates(reader: ColumnReader, cells: pl.Series, format: Format) -> Moments:
    text, modern = as_text(cells), not is_format_1(format)
    if modern and (layout := reader.stated(cells.name).get("layout")):
        with suppress(pl.exceptions.PolarsError):  # a pattern such as HH:mm makes no date
            if (moments := dates.in_layout(text, layout)).values.null_count() <= text.null_count() + len(text) / 10:
                reader.note_unread(cells.name, tally(text.filter(moments.values.is_null())), format, "undated")
                return moments
    order = date_order(reader, text, format) if reader.later else format.get("order")
    values, offsets = dates.parse_dates(text, order or "dmy", respell=modern)
    if values.null_count() > text.null_count():
        values = values.fill_null(dates.dates_from_numbers(text.cast(pl.Float64, strict=False)))
        if format.get("given"):  # the user said that these are dates, so 2024 and 2024-Q1 are too
            starts = period_starts(text.set(values.is_not_null(), None).str.replace(r"^(\d{4})$", "${1}-01"))
            values = values.fill_null(starts.cast(dates.MOMENT))
        reader.note_unread(cells.name, tally(text.filter(values.is_null())), format, "undated")
    return Moments(values, offsets)


def date_order(reader: ColumnReader, text: pl.Series, saved: Format) -> str | None:
    """The order of day and month, or None where it makes no difference."""
    counts = tally_sample(text)
    if not (short := dates.short_dates(counts)):
        return None
    asked, usual = reader.options.date_order, saved.get("order")
    if (asked or usual) == "ymd" and all(len(date.last) == 2 for date in short):
        return "ymd"
    asked, usual = (None if order == "ymd" else order for order in (asked, usual))
    order = dates.shown_order(short, least=0.2) or asked or reader.cells.format.date_order
    hinted = dates.shown_order(short, least=0.02)
    if order is None and (hinted is None or usual in (None, hinted)):  # else one slip, or another order?
        dotted = all(date.mark == "." and date.second <= 12 for date in short) and not saved.get("dotted")
        order = hinted or ("dmy" if dotted else None) or usual or reader.order_elsewhere
    if order and usual and order != usual:
        reader.changes.note("reordered", text.name, len(text) - text.null_count())
    if order or text.name in reader.dropped or all(date.first == date.second for date in short):
        return order
    raise InputError(
        f"The dates in {text.name!r}, such as {min(date.cell for date in short if date.first != date.second)!r}, "
        "do not settle whether the day, the month or the year comes first. Pass --date-order dmy, mdy or ymd."
    )
