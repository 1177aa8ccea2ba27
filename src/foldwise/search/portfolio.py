"""The paths that a default run tries, by the table's size. `benchmarks/portfolio.py` chooses them on real tables."""

import json
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldwise.families.base import Effort

FILE = Path(__file__).with_suffix(".json")
# An effort's guessed core-seconds on a small table, the power of the rows by which they grow, and the least that they
# are as a multiple of the guaranteed paths' seconds. A thorough run has no portfolio.
ALLOWANCES: dict[Effort, tuple[float, float, float]] = {"quick": (1.0, 0.9, 1.0), "normal": (9.0, 0.5, 1.6)}
_SMALL_TABLE = 1_200  # rows of an inner training set


class Entry(NamedTuple):
    family: str
    path: str  # its name in the family's pool
    gain: float  # the mean fall in the logarithm of the error, when it is added to the others


# With more columns than rows, few are likely to matter. The portfolio was chosen on too few such tables to show it.
FOR_WIDE_TABLES = Entry("linear", "lasso", 1.0)


@cache
def _size_classes() -> list[dict]:
    classes: list[dict] = json.loads(FILE.read_text())
    return classes


def portfolio_for(effort: Effort, rows: int) -> list[Entry]:
    """The entries for training sets of so many rows, with each family's surest first."""
    sized = [each for each in _size_classes() if each["least_rows"] <= rows][-1]
    return [Entry(*entry) for entry in sized[effort]]


def worth_their_time(
    seconds: dict[Entry, float], guaranteed: Collection[Entry], effort: Effort, rows: int
) -> list[Entry]:
    """The guaranteed entries and, as far as the effort allows, the one of most gain and then the best for their time.

    There are at least two. The seconds are those of this table, so its width and classes decide too.
    """
    least, power, multiple = ALLOWANCES[effort]
    kept, spent = set(guaranteed), sum(seconds[entry] for entry in guaranteed)
    allowed = max(least * max(1, rows / _SMALL_TABLE) ** power, multiple * spent)
    within_reach = [entry for entry in seconds.keys() - kept if seconds[entry] <= 2 * allowed]
    greatest = sorted(within_reach, key=lambda entry: (-entry.gain, entry))[:1]
    for entry in [*greatest, *sorted(seconds, key=lambda entry: seconds[entry] / max(entry.gain, 1e-4))]:
        if entry not in kept and (spent + seconds[entry] <= allowed or len(kept) < 2):
            kept.add(entry)
            spent += seconds[entry]
    return [entry for entry in seconds if entry in kept]
