"""Numbers and lists as people write them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from foldwise.assess import wording
from foldwise.tables.changes import counted

ABSENT = "–"


def number(value: float | None, digits: int = 3) -> str:
    """A score or a count, rounded as the headline's are."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{round(value):,}" if value == round(value) and abs(value) < 1e12 else wording.figure(value, digits)


def amount(value: float | None, digits: int = 4) -> str:
    return ABSENT if value is None or not math.isfinite(value) else wording.amount(value, digits)


def percent(share: float | None, digits: int = 2) -> str:
    return ABSENT if share is None else wording.percent(share, digits)


def count(size: int, noun: str, plural: str = "") -> str:
    return f"{size:,} {plural}" if plural and size != 1 else counted(size, noun)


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


def distinct_labels(texts: Sequence[object], most: int = 24) -> list[str]:
    """Each text shortened. Those that would then read alike keep the stretch where they differ."""
    whole = [" ".join(str(text).split()) for text in texts]
    short = {text: shorten(text, most) for text in whole}
    alike = defaultdict(list)
    for text, label in short.items():
        alike[label].append(text)
    for group in (group for group in alike.values() if len(group) > 1):
        head = most // 4
        start = next(at for at, letters in enumerate(zip_longest(*group)) if len(set(letters)) > 1)
        start -= min(start - head, most // 5)  # a little of what leads up to the difference
        for text in group:
            rest = text[start : start + most - head - 2]
            short[text] = f"{text[:head]}…{rest}{'' if start + len(rest) == len(text) else '…'}"
    uses, numbered = Counter(short.values()), Counter[str]()
    for text, label in short.items():
        if uses[label] > 1:
            numbered[label] += 1
            short[text] = f"{label} ({numbered[label]})"
    return [short[text] for text in whole]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds >= 0.1 else "<0.1 s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
