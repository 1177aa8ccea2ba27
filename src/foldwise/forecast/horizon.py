"""The steps that a forecast is for."""

import re
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError

_FEWEST_STEPS = 1.5


@dataclass(frozen=True)
class Horizon:
    first: int
    last: int

    @classmethod
    def parse(cls, given: object) -> "Horizon":
        match = re.fullmatch(r"(\d{1,9})(?: ?[-\N{EN DASH}] ?(\d{1,9}))?", str(given).strip())
        if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]):
            raise InputError(
                f"--horizon must be a whole number of steps, 1 or more, or a range such as 1-12, not {given!r}."
            )
        return cls(int(match[1]), int(match[2] or match[1]))

    @property
    def is_path(self) -> bool:
        return self.first < self.last

    @property
    def steps(self) -> Array:
        return np.arange(self.first, self.last + 1)

    def sample(self, series: Array, position: Array, most: float) -> tuple[Array, Array]:
        """Entries, each with some of the steps, spread evenly: about `most` forecasts, or 1.5 for each entry if more.

        The forecasts of one value share much of their error, so a sample teaches and tells nearly as much as all.
        """
        count = len(self.steps)
        each = min(max(most / len(series), _FEWEST_STEPS), count)
        # Irrational strides, so that no step falls in with a season.
        first, extra = ((position * a + series * b) % 1 for a, b in ((0.618034, 0.414214), (0.732051, 0.236068)))
        entries, turn = np.nonzero(np.arange(np.ceil(each)) < (each + extra).astype(int)[:, None])
        chosen = ((first[entries] * count).astype(int) + turn * count // int(np.ceil(each))) % count
        return entries, self.first + chosen

    def __str__(self) -> str:
        return f"{self.first}-{self.last}" if self.is_path else str(self.last)
