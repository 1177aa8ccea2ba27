"""Deciding what a column of text holds, from a tally of its cells."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from foldwise.tables.texts import name_words
from foldwise.tables.typing import dates, times
from foldwise.tables.typing.numbers import EXACT_WHOLE, WrittenNumber, split_all, split_number
from foldwise.tables.typing.periods import is_period
from foldwise.tables.typing.quantities import Style, are_bands, style_of

_FEW_VALUES = 12
_FEW_LEVELS = 4  # of an input, which lose nothing as a category
_PROBES = 30
_DIGIT = re.compile(r"\d")
_CODE = re.compile(r"[A-Za-z]+[-/ ]?\d[\w.-]*|\d+[A-Za-z]\w*|\d+([-,./ ]\d+)+")  # E849, 12B, 1-2, 1,2,5


class Verdict(NamedTuple):
    """Whether a column is of one kind. If it mostly looks so and yet is not, the cells that stand in the way."""

    holds: bool
    obstacles: Mapping[str, int] = {}
    code: str = ""  # why its numbers are codes, if they are


def numbers_among(counts: Mapping[str, int]) -> tuple[dict[str, WrittenNumber], Style]:
    """The cells that are numbers, and the style that they are written in."""
    if not any(map(style_of(probes := _probes(counts)).split, probes)):
        return {}, Style()
    style = style_of(counts)
    return split_all(counts, style.split), style


def are_numbers(numbers: Mapping[str, WrittenNumber], counts: Mapping[str, int], *, may_be_labels: bool) -> Verdict:
    """Whether the column is one of numbers, with at most some stray words. `counts` holds no missing markers."""
    total = sum(counts.values())
    words = {cell: count for cell, count in counts.items() if cell not in numbers}
    if not numbers:
        return Verdict(False)
    few = len(numbers) <= _FEW_VALUES
    if code := _code_among(numbers, counts, may_be_labels):
        return Verdict(False) if few else Verdict(False, code[1], code[0])
    decorated = {cell: counts[cell] for cell, written in numbers.items() if written.decoration}
    if decorated and (few if may_be_labels else len(counts) <= min(_FEW_LEVELS, total / 2)):
        return Verdict(False)  # 0, 1, 2 and 3+ are levels
    if not words:
        return Verdict(True)
    if few and (may_be_labels or max(words.values()) >= max(3, 0.02 * total)):
        return Verdict(False)  # so are 0, 1, 2 and "other"
    coded = [cell for cell in words if _CODE.fullmatch(cell.strip())]
    are_codes = sum(map(words.__getitem__, coded)) > max(0.05 * total, 2) or sum(c[0].isalpha() for c in coded) > 20
    verdict = _despite(words, len(numbers), total)
    return Verdict(False, words if 2 * sum(words.values()) < total and not few else {}) if are_codes else verdict


def _code_among(
    numbers: Mapping[str, WrittenNumber], counts: Mapping[str, int], may_be_labels: bool
) -> tuple[str, dict[str, int]] | None:
    """What shows that the numbers name things and measure nothing, and the cells that have it. None if nothing does."""

    def having(test: Callable[[WrittenNumber], object]) -> tuple[dict[str, int], float]:
        cells = {cell: counts[cell] for cell, written in numbers.items() if test(written)}
        return cells, sum(cells.values()) / total

    total = sum(map(counts.__getitem__, numbers))
    ranges, share = having(lambda written: written.lower)
    if share > 0.2 and (all(map(is_period, ranges)) or not are_bands([numbers[cell] for cell in ranges])):
        return "two parts", {} if all(map(is_period, ranges)) else ranges
    if not all(written.digits.isdigit() for written in numbers.values()):
        return None
    lettered, share = having(lambda written: written.decoration == "flag")
    apart = {cell.split()[-1] for cell in lettered}  # a few flags that stand apart, as in 753 E, make no code
    if share > 0.5 and (len(apart) > 5 or len(lettered) < 2 * len(apart)):
        return "letters", lettered
    if any(written.symbol or written.decoration not in ("", "flag") for written in numbers.values()):
        return None
    padded, share = having(lambda written: written.digits[0] == "0" != written.digits)
    widths = {len(numbers[cell].digits) for cell in padded}
    aligned = having(lambda written: len(written.digits) in widths)[1] > 0.9
    if share > (0 if may_be_labels and len(numbers) <= 100 else 0.005 if aligned else 0.05):
        return "leading zeros", padded
    long, share = having(lambda written: float(written.digits) >= EXACT_WHOLE)
    return ("many digits", long) if share > 0.5 and (not may_be_labels or len(numbers) <= _FEW_VALUES) else None


def _despite(words: Mapping[str, int], distinct: int, total: int) -> Verdict:
    """Whether a column with so many distinct values keeps its kind beside these stray words."""
    strays = sum(words.values())
    most = (0.7 if len(words) <= 5 else 0.3) if distinct > 20 else 0.15  # "refused" and "pending" recur
    if strays <= max(most * total, min(2, 0.25 * total)):
        return Verdict(True)
    return Verdict(False, words if 2 * strays < total and distinct > _FEW_VALUES else {})


def are_dates(counts: Mapping[str, int]) -> Verdict:
    def is_date(cell: str) -> bool:
        return dates.is_date(cell) and not cell.startswith("1899-12-3")

    if not any(map(is_date, _probes(counts))):
        return Verdict(False)
    short = dates.short_dates(counts)
    if sum(min(date.first, date.second) <= 12 and 1 <= date.second <= 31 for date in short) < 0.9 * len(short):
        return Verdict(False)
    return _mostly(counts, lambda cell: is_date(cell) or _is_serial(cell))


def _is_serial(cell: str) -> bool:
    return bool((written := split_number(cell)) and dates.counts_time(*[written.value(".")] * 2))


def are_times(counts: Mapping[str, int]) -> Verdict:
    """45 min and 2 h alone are numbers with units. Beside 1:30 or 1h 30m they are times."""

    def is_time(cell: str) -> bool:
        return times.split_time(cell) is not None

    if not any(not split_number(cell) and is_time(cell) for cell in _probes(counts)):
        return Verdict(False)
    if "bare" in times.clock_format(counts):  # 59.8 beside 1:02.5
        return _mostly(counts, lambda cell: is_time(cell) or bool(re.fullmatch(r"[0-5]?\d\.\d+", cell)))
    return _mostly(counts, is_time)


def _probes(counts: Mapping[str, int]) -> dict[str, int]:
    """A few cells with digits, from all over the tally. If none is of a kind, the column needs no more study."""
    return {cell: counts[cell] for cell in list(counts)[:: max(len(counts) // _PROBES, 1)] if _DIGIT.search(cell)}


def _mostly(counts: Mapping[str, int], fits: Callable[[str], bool]) -> Verdict:
    words = {cell: count for cell, count in counts.items() if not fits(cell)}
    return _despite(words, len(counts) - len(words), sum(counts.values()))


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
