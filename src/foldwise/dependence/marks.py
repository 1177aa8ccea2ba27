"""Telling repeated subjects from ordinary categories and quantities.

A subject leaves marks that a category seldom does: its rows resemble each other in many columns at once, some columns
never change within it, its rows were collected together, and there are many subjects, known by codes. Each mark
earns points. An effect on the target is only one of them, since that is just what a useful category has.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.keys import Key
from foldwise.dependence.sample import Sample
from foldwise.tables.names import Role, names_an_occasion, role, says_code, words

_SUBJECT_POINTS, _DOUBTFUL_POINTS, _POINTS_AGAINST_NAME = 5, 3, 7
_NAME_POINTS = {"subject": 5, "id": 1}
_FEWEST_SUBJECTS = 5
_LONG_CODE = 1_000


@dataclass(frozen=True)
class Marks:
    """What the data says about one key."""

    key: Key
    levels: int
    fingerprint: int  # 0 to 3: how strongly the other columns tell the levels apart
    attributes: int  # columns that never change within a level
    effect: bool  # on the target
    settles_target: bool  # the target hardly varies within a level
    collected: int  # one for rows in runs, one for equal numbers of rows
    spelling: int  # 1 for codes, -1 for a few words or for numbers that look measured
    scattered: bool  # numbers that are neither close together, long nor in order, as nobody would hand codes out
    followed: bool  # each level's rows go through times or visits in turn
    smooth: bool  # other columns follow the key's numeric order, as they would a quantity

    @cached_property
    def role(self) -> Role:
        if self.key.partial:
            return "id"
        named, values = role(self.key.column), self.key.values
        if not values.dtype.is_numeric():
            return named
        if (values % 1 != 0).any() and not (named == "subject" and says_code(self.key.column)):
            return "quantity"
        if named == "subject":  # "family" with a few whole numbers that crowd together is its size
            unlike_codes = self.spelling < 1 or len(words(self.key.column)) > 2
            counts = self.levels < 20 and unlike_codes and not (self.collected or says_code(self.key.column))
            return "quantity" if counts else named
        looks_measured = named == "unknown" and self.spelling < 0 and not self.collected
        return "quantity" if looks_measured else named

    @property
    def points(self) -> int:
        many = int(np.searchsorted([10, 15, 20, 50], self.levels, side="right")) - 2
        marks = self.fingerprint + min(self.attributes, 2) + self.collected + self.effect + 2 * self.settles_target
        return many + marks + 2 * self.followed + self.spelling - 3 * self.smooth + _NAME_POINTS.get(self.role, 0)

    @property
    def certain(self) -> bool:
        if self.role in ("category", "quantity", "time"):
            # Only memorising could use a category that all but fixes the target in many small sets of rows.
            return self.role == "category" and self.settles_target and self.levels >= 20 and self.fingerprint >= 2
        if self.role == "unknown" and self._may_describe:
            return False
        # A part of an identifier is no input, so keeping its rows together costs nothing.
        enough = _SUBJECT_POINTS - self.key.partial
        return self._depends and self.levels >= _FEWEST_SUBJECTS and self.points >= enough

    @property
    def doubtful(self) -> bool:
        if self.key.partial or self.role == "time" or not (self.effect or (self.fingerprint >= 2 and self.collected)):
            return False
        if self.role == "quantity":  # a subject's age or weight, in a table that does not name its subjects
            return self.fingerprint >= 2 and self.collected > 0 and self.points >= _SUBJECT_POINTS
        if self.role == "category":
            return self.fingerprint >= 2 and self.points >= _POINTS_AGAINST_NAME
        return self.points >= _DOUBTFUL_POINTS and (self.levels >= _FEWEST_SUBJECTS or self.role == "subject")

    @property
    def _may_describe(self) -> bool:
        """A town's tax rate ties rows together as its name would, but is worth learning from."""
        if self.followed or self.collected > 1:
            return False
        if self.settles_target:
            return self.levels < 10 and not self.collected
        if self.scattered:
            return True
        if self.collected or self.attributes:
            return False
        if self.key.values.dtype.is_numeric():
            short = not (self.key.values >= _LONG_CODE).any()
            return (self.spelling < 1 and short) or (self.fingerprint < 3 and self.levels < 30)
        return self.spelling < 1 and self.fingerprint < 3

    @property
    def _depends(self) -> bool:
        return bool(self.fingerprint or self.attributes or self.effect)

    @property
    def may_be_fixtures(self) -> bool:
        """Whether the levels could be the stations or states of a panel, for which forecasts are wanted."""
        if self.role == "subject" or self.key.partial:
            return False
        if self.role == "category":
            return True
        return not (self.settles_target or self.fingerprint >= 2) or (self.role == "unknown" and self.levels < 20)

    @property
    def reason(self) -> str:
        """For messages."""
        if self.fingerprint or self.attributes:
            return "whose rows resemble each other"
        return "whose rows have similar targets"


def in_runs(values: pl.Series, counts: Array) -> int:
    changes = (values != values.shift()).sum()
    return int(changes - len(counts) < 0.25 * (len(values) - len(counts)))


def is_scattered(distinct: pl.Series, spelling: int) -> bool:
    """`distinct` is in file order."""
    if not distinct.dtype.is_numeric():
        return False
    numbers = distinct.to_numpy()
    in_order = abs((np.diff(numbers) > 0).mean() - 0.5) >= 0.4
    long = numbers.max() >= _LONG_CODE and spelling >= 0
    return not (in_order or long or np.median(np.diff(np.sort(numbers))) <= 2)


def is_followed(sample: Sample, named: Array, levels: Array) -> bool:
    """Whether a time, age or visit rises through each level's run of rows, and starts again with the next level."""
    same = np.diff(levels) == 0
    if same.mean() < 0.5:
        return False
    occasions = sample.numeric & np.array([names_an_occasion(name) for name in sample.names], bool)
    steps = np.diff(sample.matrix[occasions][:, named], axis=1)
    return bool((((steps[:, same] > 0).mean(axis=1) >= 0.85) & ((steps[:, ~same] < 0).mean(axis=1) >= 0.85)).any())


def spelling_of(some: pl.Series, levels: int, values: pl.Series) -> int:
    if not some.dtype.is_numeric():
        coded = some.str.contains(r"\d").sum() >= 0.8 * len(some)
        return 1 if coded else -(levels < 30)
    numbers = values.to_numpy()
    low, high = numbers.min(), numbers.max()
    counted = high - low < 2 * levels
    one_width = low >= 100 and len(f"{low:.0f}") == len(f"{high:.0f}")
    # Measurements crowd at one end or in the middle. Codes are as common at either end as between.
    middle = np.mean(np.abs((numbers - low) / (high - low) - 0.5) < 0.25)
    flat = abs(middle - 0.5) < max(0.12, 0.8 / np.sqrt(levels))
    return 1 if (counted or one_width) and flat else 0 if counted or flat else -1
