"""The paths that a run tries when no family is named, by the table's shape. `benchmarks/portfolio.py` picks them."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from foldwise.families.base import Effort, Shape

FILE = Path(__file__).with_suffix(".json")
LEAST_ROWS = {"small": 0, "medium": 700, "large": 3_000}  # of an inner training set
_SMALL_TABLE = 1_200  # rows of one


class Allowance(NamedTuple):
    """The guessed core-seconds that an effort may spend on five nested folds."""

    seconds: float  # on a small table
    power: float  # of the rows, by which they grow
    multiple: float  # of the guaranteed paths' seconds, which it is at least


ALLOWANCES: dict[Effort, Allowance] = {
    "quick": Allowance(1.0, 0.9, 1.0),
    "normal": Allowance(9.0, 0.5, 1.6),
    "thorough": Allowance(60.0, 0.6, 8.0),
}


class Entry(NamedTuple):
    family: str
    path: str  # its name in the family's pool
    gain: float  # the mean fall in the logarithm of the error, when it is added to the others
    guaranteed: bool = False  # whether it runs whatever it costs


@cache
def _portfolios() -> dict[str, dict[Effort, list[list]]]:
    portfolios: dict[str, dict[Effort, list[list]]] = json.loads(FILE.read_text())
    return portfolios


def shape_class(shape: Shape) -> str:
    if shape.columns > shape.rows:
        return "wide"
    return [name for name, least in LEAST_ROWS.items() if least <= shape.rows][-1]


def portfolio_for(effort: Effort, shape: Shape) -> list[Entry]:
    """The entries for training sets of this shape, with each family's surest first."""
    return [Entry(*entry) for entry in _portfolios()[shape_class(shape)][effort]]


def worth_their_time(seconds: dict[Entry, float], effort: Effort, rows: int) -> list[Entry]:
    """The guaranteed entries and, as far as the effort allows, the one of most gain and then the best for their time.

    Two are kept whatever they cost. The seconds are those of this table, so its width and classes decide too.
    """
    least, power, multiple = ALLOWANCES[effort]
    kept = {entry for entry in seconds if entry.guaranteed}
    spent = sum(seconds[entry] for entry in seconds if entry.guaranteed)
    allowed = max(least * max(1, rows / _SMALL_TABLE) ** power, multiple * spent)
    within_reach = [entry for entry in seconds.keys() - kept if seconds[entry] <= 2 * allowed]
    greatest = sorted(within_reach, key=lambda entry: (-entry.gain, entry))[:1]
    for entry in [*greatest, *sorted(seconds, key=lambda entry: seconds[entry] / max(entry.gain, 1e-4))]:
        if entry not in kept and (spent + seconds[entry] <= allowed or len(kept) < 2):
            kept.add(entry)
            spent += seconds[entry]
    return [entry for entry in seconds if entry in kept]
