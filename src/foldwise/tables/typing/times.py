"""Times of day and durations, as numbers of hours."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from foldwise.tables.table import Format, is_format_1
from foldwise.tables.texts import tally, translate, untypeset

# Some programs write a spreadsheet's time of day on the last day of 1899.
_CLOCK = re.compile(
    r"(?:1899-12-3[01] )?(\d{1,3})(?::|\.(?=\d\d\.))([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.I
)
_AMOUNT = r"(\d{1,9}(?:[.,]\d+)?)"
# Each gives a sign, then days, hours, minutes and seconds.
_DURATIONS = [
    re.compile(pattern, re.I)
    for pattern in (
        r"(-?)()()(\d{1,3}):([0-5]\d[.,]\d+)",  # 1:23.45
        r"()(-?\d{1,6})(?: ?d(?:ays?)?,? \+?|[.:](?=\d\d:\d\d:))(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?",
        r"(-?)()(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?",
        rf"(-?)P(?=T?\d)(?:{_AMOUNT}D)?T?(?:{_AMOUNT}H)?(?:(?<=[TH]){_AMOUNT}M)?(?:{_AMOUNT}S)?",
        rf"(-?)(?=\d)(?:{_AMOUNT} ?d(?:ays?)?,? ?)?(?:{_AMOUNT} ?h(?:(?:ou)?rs?)?,? ?)?"
        rf"(?:{_AMOUNT} ?(?:m(?:in(?:ute)?s?)?|(?<=h\d\d)),? ?)?(?:{_AMOUNT} ?s(?:ec(?:ond)?s?)?)?",
    )
]
_HOURS_IN = (24, 1, 1 / 60, 1 / 3600)
_PAIR = re.compile(r"-?\d+:\d\d")
_BARE = re.compile(r"\d+(\.\d+)?")


class Time(NamedTuple):
    hours: float
    shape: Literal["pair", "stopwatch", "full"]  # a pair, as in 35:24, may also be minutes and seconds


def hours(cell: str) -> float | None:
    """The hours of a time of day, or None: 18:30, 18.30.00 and 6:30 pm are all 18.5."""
    if not (match := _CLOCK.fullmatch(cell.strip())):
        return None
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "pm")
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600


def split_time(cell: str) -> Time | None:
    """The time of day or duration in a cell, such as 6 pm, 1:22:04, 1 day 02:00:00, PT1H22M or 1h 22m."""
    if len(cell) > 60:
        return None
    text = re.sub(
        r"(?i)^(\d\d?)(:[\d:]+)? ?([ap])\.?m\.?$",
        lambda m: f"{m[1]}{m[2] or ':00'}{m[3]}m",
        untypeset(cell).removeprefix("+"),
    )
    shape: Literal["pair", "stopwatch", "full"] = "pair" if _PAIR.fullmatch(text) else "full"
    if _DURATIONS[0].fullmatch(text):
        shape = "stopwatch"
    elif (clock := hours(text)) is not None:
        return Time(clock, shape)
    if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in _DURATIONS)), None)):
        return None
    sign, *parts = match.groups("")
    total = sum(float(part.replace(",", ".") or 0) * size for part, size in zip(parts, _HOURS_IN, strict=True))
    return Time(-total if sign else total, shape)


def clock_format(cells: Iterable[str]) -> Format:
    """How to read a column of times: above all, whether 35:24 is hours and minutes, or minutes and seconds."""
    found = [time for cell in cells if (time := split_time(cell))]
    pairs = sorted(abs(time.hours) for time in found if time.shape == "pair")
    others = [abs(time.hours) for time in found if time.shape != "pair"]
    stopwatch = any(time.shape == "stopwatch" for time in found)
    # A stopwatch adds the hour only once there is one, so the times that have it are few hours long.
    minutes = bool(pairs and others and pairs[-1] < 100) and (
        stopwatch
        or float(np.median(others)) < min(int(pairs[len(pairs) // 4]), 3)
        or max(others) < 24 < pairs[len(pairs) // 2]
    )
    sizes = [size for size in (*others, *(pair / 60 if minutes else pair for pair in pairs)) if size] or [1.0]
    format: Format = {"clock": True, "span": [min(sizes), max(sizes)]}
    format |= {"pair": 1 / 60 if minutes else 1} if pairs else {}
    format |= {"full": 1} if others else {}
    return format | ({"bare": 1 / 3600} if stopwatch else {})


def parse_clock(text: pl.Series, format: Format) -> tuple[pl.Series, dict[str, int]]:
    """The hours, and a tally of the cells that are not times."""
    counts = tally(text)
    read = {cell: hours(cell) for cell in counts} if is_format_1(format) else _read(counts, format)
    return translate(text, read, pl.Float64), {cell: counts[cell] for cell in counts if read.get(cell) is None}


def _read(counts: Mapping[str, int], format: Format) -> dict[str, float | None]:
    found = {cell: time for cell in counts if (time := split_time(cell))}
    read: dict[str, float | None] = {}
    for key, other in (("pair", 1 / 60), ("full", 60)):
        sizes = {cell: time.hours for cell, time in found.items() if (time.shape == "pair") == (key == "pair")}
        scale = format.get(key) or _nearer_scale([abs(size) for size in sizes.values() if size], other, format)
        read |= {cell: round(size * scale, 12) for cell, size in sizes.items()}
    if "bare" in format:
        read |= {cell: float(cell) * format["bare"] for cell in counts if _BARE.fullmatch(cell.strip())}
    return read


def _nearer_scale(sizes: list[float], other: float, format: Format) -> float:
    """For a shape of time that training did not have, the scale that brings it nearer to the training times."""
    if not sizes or "span" not in format:
        return 1
    (low, high), middle = format["span"], float(np.median(sizes))
    return min(1, other, key=lambda scale: max(math.log(low / middle / scale), math.log(middle * scale / high), 0))


def at_time(dates: pl.Series, clock: pl.Series) -> pl.Series:
    return dates + ((clock.fill_null(0) * 3_600_000).round() * 1000).cast(pl.Int64).cast(pl.Duration("us"))
