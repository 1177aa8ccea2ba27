"""The paths that a default run tries, by the table's size. `benchmarks/portfolio.py` chooses them on real tables."""

import json
import math
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldwise.families.base import Effort

FILE = Path(__file__).with_suffix(".json")
# The fall in the logarithm of the error that pays for a run e times as long. A thorough run has no portfolio.
PRICES: dict[Effort, float] = {"quick": 0.1, "normal": 0.01}
FIXED_SECONDS = 2.5  # of one core, that a run takes beside its paths
PATH_SECONDS = 0.06  # that a path takes beside its fits
_QUICK_SECONDS, _QUICK_ROWS = 1.0, 1_200  # a quick run's paths get so long, and more in step with further rows
_MARGIN = 2.0  # a gain is an average, so a path may be this many times too dear for it


class Entry(NamedTuple):
    family: str
    path: str  # its name in the family's pool
    gain: float  # the mean fall in the logarithm of the error, when it is added to the others


@cache
def _size_classes() -> list[dict]:
    classes: list[dict] = json.loads(FILE.read_text())
    return classes


def portfolio_for(effort: Effort, rows: int) -> list[Entry]:
    """The entries for training sets of so many rows, the best for its time first."""
    sized = [each for each in _size_classes() if each["least_rows"] <= rows][-1]
    return [Entry(*entry) for entry in sized[effort]]


def worth_their_time(
    seconds: dict[Entry, float], guaranteed: Collection[Entry], effort: Effort, rows: int
) -> list[Entry]:
    """The guaranteed entries and the others that still pay at these costs, which width and many classes raise."""
    most = _QUICK_SECONDS * max(1, rows / _QUICK_ROWS) if effort == "quick" else math.inf
    kept, spent = set(guaranteed), sum(seconds[entry] for entry in guaranteed)
    for entry, cost in seconds.items():
        pays = _MARGIN * entry.gain >= PRICES[effort] * math.log1p(cost / (FIXED_SECONDS + spent))
        if entry not in kept and pays and (spent + cost <= most or len(kept) < 2):
            kept.add(entry)
            spent += cost
    return [entry for entry in seconds if entry in kept]
