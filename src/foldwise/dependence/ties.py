"""What ties the rows of a level together: other columns, the target, or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.likeness import Likeness, likeness
from foldwise.dependence.sample import residuals, unexplained

_CONSTANT = 0.995
_ROUGH = 0.45


@dataclass(frozen=True)
class Ties:
    signals: Array  # the other columns' ranks
    outcome: Array  # the target's; empty if there is none
    levels: Array
    ordered: bool  # the levels could be a quantity, so a smooth curve along them is no tie
    alike: Likeness
    on_target: Likeness

    @classmethod
    def of(cls, signals: Array, outcome: Array, levels: Array, *, ordered: bool) -> "Ties":
        return cls(signals, outcome, levels, ordered, likeness(signals, levels), likeness(outcome, levels))

    @cached_property
    def _share(self) -> Array:
        """The share between levels that is left once the target is allowed for, so that a leak is no fingerprint."""
        share = self.alike.share
        if len(self.outcome) and self.alike.clear(0.05).any():
            left = residuals(self.signals, self.outcome)
            share = np.minimum(share, likeness(left, self.levels).share) * (left.var(axis=1) > 0.1)
        return share * self._rough(self.alike)

    def _rough(self, alike: Likeness) -> Array:
        return (alike.roughness >= _ROUGH) | (not self.ordered)

    @cached_property
    def _constant(self) -> Array:
        return self.alike.clear(_CONSTANT) & (self._share > 0.5)

    @property
    def attributes(self) -> int:
        return int(self._constant.sum())

    @cached_property
    def fingerprint(self) -> int:
        shares = (self._share * (self.alike.surprise >= 4))[~self._constant]
        strong, plain = (shares >= 0.3).sum(), (shares >= 0.15).sum()
        if strong >= 2 and strong >= min(len(shares) / 2, 6):
            return 3
        if strong >= 2 or plain >= 3 or (plain and plain >= len(shares) / 2):
            return 2
        return int((shares >= 0.05).any())

    @property
    def effect(self) -> bool:
        return bool((self.on_target.clear(0.05) & (self._rough(self.on_target) | (self.fingerprint > 0))).any())

    @property
    def effect_beside_columns(self) -> bool:
        """Growth or a dose can dwarf the differences between subjects, which a model would still learn to recall."""
        if not len(self.outcome):
            return False
        left = likeness(unexplained(self.outcome, self.signals[~self._constant]), self.levels)
        return bool((left.clear(0.05) & self._rough(left)).any())

    @property
    def settles_target(self) -> bool:
        return self.effect and bool(self.on_target.share.mean() >= 0.9)

    @property
    def smooth(self) -> bool:
        curves = self.alike.clear(0.1) & (self.alike.roughness < 0.25)
        return self.ordered and bool(curves.sum() > (self._share >= 0.1).sum())

    @property
    def marked(self) -> Array:
        """The signals that differ between levels."""
        return np.vstack([self.signals[self.alike.clear(0.05)], self.outcome[self.on_target.clear(0.05)]])
