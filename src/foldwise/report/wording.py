"""Numbers and lists as people write them."""

import math
from collections.abc import Sequence
from typing import Any

ABSENT = "–"


def number(value: float | None, digits: int = 3) -> str:
    """Rounded to significant digits, but never in the digits before the point."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    if value == round(value):
        return f"{round(value):,}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def percent(share: float | None) -> str:
    """Never 0% or 100% unless it is exactly that."""
    if share is None:
        return ABSENT
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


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
