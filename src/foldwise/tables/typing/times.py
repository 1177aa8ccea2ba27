"""Times of day and durations, as numbers of hours."""

import re

import polars as pl

from foldwise.tables.texts import tally, translate

# Spreadsheets put a time of day on the last day of 1899.
_CLOCK = re.compile(
    r"(?:1899-12-3[01] )?(\d{1,3})(?::|\.(?=\d\d\.))([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.I
)


def hours(cell: str) -> float | None:
    """The hours that a cell stands for, or None: 18:30, 18.30.00 and 6:30 pm are all 18.5."""
    if not (match := _CLOCK.fullmatch(cell.strip())):
        return None
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "pm")
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600


def parse_clock(text: pl.Series) -> tuple[pl.Series, dict[str, int]]:
    counts = tally(text)
    read = {cell: hours(cell) for cell in counts}
    return translate(text, read, pl.Float64), {cell: counts[cell] for cell in counts if read[cell] is None}


def at_time(dates: pl.Series, clock: pl.Series) -> pl.Series:
    return dates + ((clock.fill_null(0) * 3_600_000).round() * 1000).cast(pl.Int64).cast(pl.Duration("us"))
