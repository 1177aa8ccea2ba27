"""Dates and timestamps in their usual spellings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from foldwise.tables.texts import FEW, tally, tally_sample, translate
from foldwise.tables.typing.zones import Moments

MOMENT = pl.Datetime("us")
_MOST_LAYOUTS = 40
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|"
    r"oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
FIRST_SHORT_YEAR = 1950  # as in a spreadsheet, 50 to 99 are years of the last century
YEAR = r"(?:1[6-9]|2[0-2])\d\d"
_TIME = (
    r"(?:(?P<gap>T|,? |_| at )(?P<hour>\d\d?)(?P<colon>[:.])\d\d(?P<seconds>(?P=colon)\d\d(?:\.\d+)?)?"
    r"(?P<half> ?[ap]m)?(?P<zone> ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?)?"
)
_SHORT = r"(?P<first>\d\d?)(?P<a>[-/.])(?P<second>\d\d?)(?P=a)"
_WEEKDAY = r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# Each spelling with its strptime layout. {order} stands for three numbers whose order the cell may not show.
_SPELLINGS = [
    (re.compile(_WEEKDAY + pattern + _TIME, re.IGNORECASE | re.ASCII), layout)
    for pattern, layout in (
        (YEAR + r"(?P<a>[-/.])\d\d?(?P=a)\d\d?", "%Y{a}%m{a}%d"),
        (_SHORT + rf"(?P<year>{YEAR}|\d\d)", "{order}"),
        (rf"\d\d?(?P<a>[-/ ]|\. |){MONTH}(?P<b>[-/ ]|[.,] |)(?P<year>{YEAR}|\d\d)", "%d{a}%B{b}{y}"),
        (rf"{MONTH}(?P<a>[-/ ]|\. )\d\d?(?P<b>[-/ ]|, ?)(?P<year>{YEAR}|\d\d)", "%B{a}%d{b}{y}"),
        (rf"{YEAR}(?P<a>[-/ ]){MONTH}(?P=a)\d\d?", "%Y{a}%B{a}%d"),
        (rf"{MONTH}(?P<a>[-/ ]|, )(?P<year>{YEAR})", "%B{a}{y}"),
        (rf"{YEAR}(?P<a>[-/])(?:0[1-9]|1[0-2])", "%Y{a}%m"),
        (rf"(?:0?[1-9]|1[0-2])(?P<a>[-/]){YEAR}", "%m{a}%Y"),
        (rf"{YEAR}年\d\d?月\d\d?日", "%Y年%m月%d日"),
    )
]
_SHORT_START = re.compile(r"(?<![\d./-])" + _SHORT)
_ORNAMENT = r"(?i)(\d)(?:st|nd|rd|th)\b|\b(sep)t\b"  # 3rd, Sept
_AFTER_TIME = r"(:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?)"
# Other programs' timestamps, rewritten in turn until they are among the spellings above.
_RESPELLINGS = (
    (r"\s+", " "),
    (r"^ | $| ?\[[\w/+-]+\]$| \([A-Za-z ]+\)$| [A-Z][a-z]+/[\w/]+$", ""),  # a zone's name
    (r"^(?:\w{3},? )?([A-Za-z]{3} \d\d?) (\d\d?:[\d:.]+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # the year last
    (r"^(\d\d?[-/]?[A-Za-z]{3}[-/]?\d{2,4}):", r"\1 "),  # SAS, and web servers' logs
    (r"^([A-Za-z]{3})(\d{4})$", r"\1 \2"),
    (r"^(\d{4}):?(\d\d):?(\d\d)[T _](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d{4}-\d\d-\d\d)-(\d\d\.)", r"\1 \2"),
    (r"(?i)(\d) ?([ap])\. ?m\.?", r"\1 \2m"),
    (r"(?i)( \d\d?) ?([ap]m)\b", r"\1:00 \2"),
    (r"(:\d\d:\d\d)[,:](\d{3})", r"\1.\2"),
    (_AFTER_TIME + r" ?(?:GMT|UTC)$", r"\1Z"),
    (_AFTER_TIME + r" ?(?:GMT|UTC) ?([-+])", r"\1\2"),
    (_AFTER_TIME + r" ?([-+])(\d(?::?\d\d)?)$", r"\1\g<2>0\3"),
    (_AFTER_TIME + r"( ?[-+][\d:]+)? [A-Z]{3,5}$", r"\1\2"),  # EST names no sure offset, so the time is local
)
_MAY_BE_RESPELLED = re.compile(r"\d[:.]\d\d|\d[T _]\d{6}|\d ?[ap]\.?m|\d\s\s|\s\s\d|^[a-z]{3}[12]\d{3}$", re.I)
_OFFSET = r"([-+])(\d\d):?(\d\d)?$"
# Numbers that can stand for dates: the range, microseconds in a unit, and the count at 1970.
_COUNTS = ((20_000, 60_000, 86_400e6, 25_569), (3e8, 4e9, 1e6, 0), (3e11, 4e12, 1e3, 0))
_COMPACT = (19_000_101, 21_001_231)


def _match(cell: str, *, respell: bool = True) -> tuple[re.Match[str], str] | None:
    if not 6 <= len(cell) <= 80:
        return None
    text = re.sub(_ORNAMENT, r"\1\2", cell.strip())
    for pattern, layout in _SPELLINGS:
        if match := pattern.fullmatch(text):
            return match, layout
    if not (respell and _MAY_BE_RESPELLED.search(text)):
        return None
    for old, new in _RESPELLINGS:
        text = re.sub(old, new, text)
    return _match(text, respell=False)


def _respelled(text: pl.Series) -> pl.Series:
    for old, new in _RESPELLINGS:
        text = text.str.replace_all(old, re.sub(r"\\(?:g<)?(\d)>?", r"${\1}", new))
    return text


def is_date(cell: str) -> bool:
    return _match(cell) is not None


def _layout(cell: str, order: str) -> str | None:
    if not (found := _match(cell, respell=False)):
        return None
    match, layout = found
    part = match.groupdict("")
    year = "%y" if len(part.get("year", "")) == 2 else "%Y"
    fields = {"d": "%d", "m": "%m", "y": year}
    layout = layout.format(order=part.get("a", "").join(fields[letter] for letter in order), y=year, **part)
    if part["weekday"]:
        layout = ("%A, " if "," in part["weekday"] else "%A ") + layout
    if part["hour"]:
        layout += f"{part['gap']}{'%I' if part['half'] else '%H'}{part['colon']}%M"
        layout += f"{part['colon']}%S%.f" if part["seconds"] else ""
        layout += re.sub(r"\w+", "%p", part["half"]) + re.sub(r"Z|[-+].*", "%#z", part["zone"])
    return layout


class ShortDate(NamedTuple):
    """A date like 01/02/2024, whose order has to be worked out."""

    cell: str
    first: int
    second: int
    last: str
    mark: str


def short_dates(cells: Iterable[str]) -> list[ShortDate]:
    found = (_match(cell) for cell in cells if _SHORT_START.search(cell))
    short = (match for match, layout in filter(None, found) if layout == "{order}")
    return [ShortDate(m[0], int(m["first"]), int(m["second"]), m["year"], m["a"]) for m in short]


def shown_order(dates: list[ShortDate], least: float) -> str | None:
    """The order that at least this share of the dates prove, and next to none deny."""
    if dates and all(len(date.last) == 2 and date.second <= 12 and 1 <= int(date.last) <= 31 for date in dates):
        firsts, lasts = {date.first for date in dates}, {date.last for date in dates}
        if max(firsts) > 31 or min(firsts) == 0:
            return "ymd"
        if len(lasts) > max(2 * len(firsts), 12):  # the last number varies as a day does
            return None
    day_first = sum(date.first > 12 >= date.second for date in dates)
    month_first = sum(date.second > 12 >= date.first for date in dates)
    for order, votes, against in (("dmy", day_first, month_first), ("mdy", month_first, day_first)):
        if votes > max(10 * against, least * len(dates)):
            return order
    return None


def order_in(frame: pl.DataFrame) -> str | None:
    """The order that a table's date columns agree on."""
    orders = set()
    for column in frame:
        if column.dtype == pl.String and any(cell and is_date(cell) for cell in column.head(20).to_list()):
            orders.add(shown_order(short_dates(tally_sample(column)), least=0.2))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None


def parse_dates(text: pl.Series, order: str, *, respell: bool) -> Moments:
    """The moments; null where a cell is not a date. Without `respell`, only the main spellings are read."""
    head = text.head(50).drop_nulls().to_list()
    if respell and any(is_date(cell) and not _match(cell, respell=False) for cell in head):
        return _parse(_respelled(text), order)
    moments = _parse(text, order)
    if respell and moments.values.null_count() > text.null_count():
        return _merged(moments, _parse(_respelled(text.set(moments.values.is_not_null(), None)), order))
    return moments


def _parse(text: pl.Series, order: str) -> Moments:
    layouts = (layout for cell in text.head(FEW).to_list() if cell and (layout := _layout(cell, order)))
    moments = in_layout(text, next(layouts, "%Y-%m-%d"))  # usually the only pass
    tried: set[str] = set()
    while moments.values.null_count() > text.null_count() and len(tried) < _MOST_LAYOUTS:
        rest = text.set(moments.values.is_not_null(), None)
        layout = next((found for cell in tally(rest) if (found := _layout(cell, order)) and found not in tried), None)
        if layout is None:
            break
        tried.add(layout)
        moments = _merged(moments, in_layout(rest.str.strip_chars().str.replace_all(_ORNAMENT, "${1}${2}"), layout))
    return moments


def _merged(first: Moments, rest: Moments) -> Moments:
    offsets = rest.offsets if first.offsets is None else first.offsets
    if first.offsets is not None and rest.offsets is not None:
        offsets = first.offsets.fill_null(rest.offsets)
    return Moments(first.values.fill_null(rest.values), offsets)


def in_layout(text: pl.Series, layout: str) -> Moments:
    """The moments of the cells that have this strptime layout."""
    values, offsets = text.str.to_datetime(layout, strict=False, time_unit="us"), None
    if "%#z" in layout or layout.endswith(("UTC", "GMT")):
        values = values.dt.replace_time_zone(None)
        endings = text.str.tail(6).set(values.is_null(), None)
        offsets = translate(endings, {ending: _minutes(ending) for ending in tally(endings)}, pl.Int64)
    if "%y" in layout:
        values = values.zip_with(values.dt.year() < FIRST_SHORT_YEAR + 100, values.dt.offset_by("-100y"))
    elif values.null_count() < len(values) and values.to_physical().min() < -2e16:  # type: ignore[operator]
        values = values.set(values.dt.year() < 1400, None)  # %Y took a year of two digits
    return Moments(values, offsets)


def _minutes(ending: str) -> int:
    match = re.search(_OFFSET, ending)
    return int(match[1] + "1") * (60 * int(match[2]) + int(match[3] or 0)) if match else 0


def counts_time(low: float, high: float) -> bool:
    return any(least <= low and high <= most for least, most, *_ in (*_COUNTS, _COMPACT))


def from_digits(number: pl.Expr) -> pl.Expr:
    """The dates that numbers such as 20240131 spell; null for other numbers."""
    return number.cast(pl.Int64, strict=False).cast(pl.String).str.to_datetime("%Y%m%d", strict=False, time_unit="us")


def dates_from_numbers(values: pl.Series) -> pl.Series:
    """The moments for spreadsheet serial days, Unix seconds or milliseconds, and 20240131, told apart by size."""
    number = pl.first()
    readings = [
        pl.when(number.is_between(least, most)).then(((number - zero) * unit / 1e3).round() * 1e3)
        for least, most, unit, zero in _COUNTS
    ]
    compact = from_digits(pl.when(number.is_between(*_COMPACT)).then(number))
    moment = pl.coalesce(pl.coalesce(readings).cast(pl.Int64).cast(MOMENT), compact)
    return values.to_frame().select(moment.alias(values.name)).to_series()
