"""Quarters, months, weeks and seasons written as text: 2024-Q1, Q1 2024, 2024 Jan, Jan-24, 2024-W05, 2023/24."""

import re
from datetime import date

import polars as pl

from foldwise.tables.typing.dates import FIRST_SHORT_YEAR, MONTH, MONTH_NAMES, YEAR

_YEAR, _MONTH = f"(?P<year>{YEAR})", f"(?P<month>{MONTH})"
_SHORT_MONTH = re.compile(rf"(?i){_MONTH}[-/ ']'?(?P<year>\d\d)")
_LETTERED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/ :.]?(?P<unit>[QWM])(?P<count>\d\d?)",
        rf"(?P<unit>Q)(?P<count>\d)[-/ ]?{_YEAR}",
        rf"(?P<count>\d)(?P<unit>Q)[-/ ]?{_YEAR}",
        rf"{_YEAR}[-/ ]?{_MONTH}",
    )
]
_NUMBERED = re.compile(rf"{_YEAR}[-/](?P<count>\d\d?|\d{{4}})")


def are_periods(column: pl.Series, *, named: bool) -> bool:
    """True if every cell names a period. 2024-01 could be a code, so it counts only in a column `named` as a time."""
    if column.dtype != pl.String or not (first := column.head(1_000).drop_nulls().head(5).to_list()):
        return False
    if not all(map(_start, first)) or not (named or not any(map(_NUMBERED.fullmatch, first))):
        return False
    cells = column.drop_nulls().unique(maintain_order=True).to_list()
    return all(map(_start, cells)) and not _may_be_days(cells)


def is_period(cell: str) -> bool:
    return _start(cell) is not None


def period_starts(column: pl.Series) -> pl.Series:
    """The first day of each period; null where a cell names none."""
    cells = column.drop_nulls().unique()
    return column.replace_strict(cells, pl.Series(map(_start, cells), dtype=pl.Date), default=None)


def _may_be_days(cells: list[str]) -> bool:
    """True if cells like Jan-24 seem to be days: the number changes from row to row, and the month seldom does."""
    short = [(match["month"], int(match["year"])) for match in map(_SHORT_MONTH.fullmatch, cells) if match]
    if not short or not all(1 <= number <= 31 for _, number in short):
        return False
    months, numbers = (pl.Series(part).rle().len() for part in zip(*short, strict=True))
    return months <= 2 * numbers


def _start(cell: str) -> date | None:
    match = next(filter(None, (each.fullmatch(cell) for each in (*_LETTERED, _SHORT_MONTH, _NUMBERED))), None)
    if match is None:
        return None
    parts, year = match.groupdict(), int(match["year"])
    if year < 100:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    if "month" in parts:
        return date(year, MONTH_NAMES.index(parts["month"][:3].lower()) + 1, 1)
    unit, count = parts.get("unit", "").upper(), int(parts["count"])
    if unit == "W":
        return date.fromordinal(date.fromisocalendar(year, 1, 1).toordinal() + 7 * (count - 1))
    month = 3 * count - 2 if unit == "Q" else count
    if 1 <= month <= 12:
        return date(year, month, 1)
    return date(year, 7, 1) if not unit and count in (year + 1, (year + 1) % 100) else None
