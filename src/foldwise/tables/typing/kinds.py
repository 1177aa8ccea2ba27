"""Deciding what a column of text holds, from a tally of its cells."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from foldwise.tables.texts import name_words, top
from foldwise.tables.typing import dates, times
from foldwise.tables.typing.numbers import EXACT_WHOLE, KNOWN_SYMBOL, Written, split_all, symbol_fits

_FEW_VALUES = 12
_MULTIPLIERS = {"k", "m", "b", "bn", "mn"}
_CODE = re.compile(r"[A-Za-z]+[-/ ]?\d[\w.-]*|\d+[A-Za-z]\w*|\d+([-,./ ]\d+)+")  # E849, 12B, 1-2, 1,2,5


def usual_symbol(numbers: Mapping[str, Written], counts: Mapping[str, int]) -> str:
    """The column's currency sign or unit. An unfamiliar one has to be on nearly every number."""
    symbols: Counter[str] = Counter()
    for cell, written in numbers.items():
        symbols[written.symbol] += counts[cell]
    bare = symbols.pop("", 0)
    if not symbols:
        return ""
    symbol = top(symbols)
    if KNOWN_SYMBOL.fullmatch(symbol):
        return symbol
    share = symbols[symbol] / (bare + symbols.total())
    return symbol if share >= (1 if symbol.lower() in _MULTIPLIERS else 0.9) and len(numbers) > 1 else ""


def numbers_among(counts: Mapping[str, int], *, is_target: bool) -> dict[str, Written] | None:
    """The cells that are numbers, if the column is one of numbers with at most some stray words.

    `counts` holds no missing markers.
    """
    numbers = split_all(counts)
    symbol = usual_symbol(numbers, counts)
    numbers = {cell: written for cell, written in numbers.items() if symbol_fits(written.symbol, symbol)}
    if not numbers or _are_codes(numbers, counts, is_target):
        return None
    words = {cell.strip(): count for cell, count in counts.items() if cell not in numbers}
    if not words:
        return numbers
    strays, total = sum(words.values()), sum(counts.values())
    coded = [cell for cell in words if _CODE.fullmatch(cell)]
    if len(coded) > 20 or sum(words[cell] for cell in coded) > max(0.05 * total, 2):
        return None
    if len(numbers) <= _FEW_VALUES and (is_target or max(words.values()) >= max(3, 0.02 * total)):
        return None  # 0, 1, 2 and "3+": the word is one of the levels
    recurring = len(words) <= 5 and len(numbers) > 20 and strays <= 0.7 * total  # "<0.1", "refused"
    return numbers if recurring or strays <= max(0.1 * total, min(2, 0.25 * total)) else None


def _are_codes(numbers: Mapping[str, Written], counts: Mapping[str, int], is_target: bool) -> bool:
    """True if the numbers are codes: whole, and with leading zeros or more digits than a float keeps."""
    if not all(cell.strip().removeprefix("-").isdigit() for cell in numbers):
        return False
    total = sum(counts[cell] for cell in numbers)
    padded = sum(counts[cell] for cell, written in numbers.items() if written.digits[0] == "0" != written.digits)
    long = sum(counts[cell] for cell, written in numbers.items() if float(written.digits) >= EXACT_WHOLE)
    return padded > (0 if is_target else 0.005 * total) or (
        long > total / 2 and (not is_target or len(numbers) <= _FEW_VALUES)
    )


def are_dates(counts: Mapping[str, int]) -> bool:
    if not _mostly(counts, lambda cell: dates.is_date(cell) and not cell.startswith("1899-12-3")):
        return False
    short = dates.short_dates(counts)
    possible = sum(min(date.first, date.second) <= 12 and 1 <= date.second <= 31 for date in short)
    return possible >= 0.9 * len(short)


def are_times(counts: Mapping[str, int]) -> bool:
    return _mostly(counts, lambda cell: times.hours(cell) is not None)


def _mostly(counts: Mapping[str, int], fits: Callable[[str], bool]) -> bool:
    allowed = 0.15 * sum(counts.values())
    for cell, count in counts.items():
        allowed -= 0 if fits(cell) else count
        if allowed < 0:
            return False
    return bool(counts)


def is_free_text(cells: Collection[str], distinct: int, filled: int) -> bool:
    """True if the column is text and not a category: its values seldom repeat, or are sentences."""
    if distinct > max(20, filled / 2):
        return True
    return distinct > 100 and sum(cell.count(" ") for cell in cells) >= 5 * len(cells)


def is_named_as_date(name: str, least: float) -> bool:
    words = name_words(name)
    if not words or "to" in words or "since" in words:  # sales_to_date
        return False
    if words[-1] in ("date", "datetime", "timestamp") or words == ["day"]:
        return True
    return least > 1e8 and (words[-1] in ("epoch", "ts", "at") or words == ["time"])  # less could be a duration


def is_time_of(date_name: str, name: str) -> bool:
    """Whether the name says that the column is the time of day for those dates, and not a duration."""
    words = name_words(name)
    same_event = words == ["time" if word == "date" else word for word in name_words(date_name)]
    return same_event or " ".join(words) in ("time", "time of day", "hour", "heure", "zeit", "uhrzeit", "hora", "ora")
