"""Numbers and lists as people write them."""

import math
from collections.abc import Sequence
from typing import Any

from foldwise.assess import wording

ABSENT = "–"


def number(value: float | None) -> str:
    """A score or a count, rounded as the headline's are."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{round(value):,}" if value == round(value) and abs(value) < 1e12 else wording.figure(value)


def amount(value: float | None) -> str:
    """A value from the data: four digits with no padding, and a year with no comma."""
    return number(value) if value is None or not abs(value) < 9999.5 else f"{value:.4g}"


def percent(share: float | None) -> str:
    return ABSENT if share is None else wording.percent(share)


def count(size: int, noun: str, plural: str = "") -> str:
    return f"{size:,} {plural}" if plural and size != 1 else wording.counted(size, noun)


def listed(items: Sequence[Any], most: int = 6) -> str:
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shorten(text: object, most: int = 24) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    whole = " ".join(str(text).split())
    tail = most // 3
    return whole if len(whole) <= most else f"{whole[: most - tail - 1]}…{whole[-tail:]}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds >= 0.1 else "<0.1 s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
