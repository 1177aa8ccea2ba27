"""The values that a quantity can evidently take, judged from its training values alone."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.target import Target

_FEWEST_ROWS = 30  # to judge anything but the sign
_SCALE_ENDS = (5.0, 7.0, 10.0)  # of rating scales
_RECENT = 0.1  # of the rows
_HEAP_ROWS, _HEAP_SHARE, _HEAP_RATIO, _NEIGHBOURS = 5, 0.02, 3.0, 5


@dataclass(frozen=True)
class TargetRange:
    """None leaves that end open."""

    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, values: Array) -> "TargetRange":
        """The range shown by the sign, the ends of a share, percentage or rating, or a heap of values at an end."""
        levels, counts = np.unique(values, return_counts=True)
        if len(levels) < 2:
            return cls(0.0 if (levels >= 0).all() else None)
        least, most = float(levels[0]), float(levels[-1])
        low, high = 0.0 if least >= 0 else None, 0.0 if most <= 0 else None
        if least >= 0 and most <= 1:
            high = 1.0
        if len(values) < _FEWEST_ROWS:
            return cls(low, high)
        whole = bool((levels == levels.round()).all())
        if least >= 1 and (most in _SCALE_ENDS or (whole and most <= _SCALE_ENDS[-1])):
            low, high = 1.0, min(end for end in _SCALE_ENDS if end >= most)
        elif whole and least >= -10 and most <= 10 and _is_common(counts[-1], counts):
            # A scale that passes through zero. The largest value of a count would be rare.
            low, high = least if least < 0 and _is_common(counts[0], counts) else low, most
        elif least >= 0 and 90 <= most <= 100 and np.quantile(values, 0.9) >= 60:
            high = 100.0
        elif whole and least == 1 and _is_common(counts[0], counts):
            low = 1.0
        return cls(least if _is_heap(counts) else low, most if _is_heap(counts[::-1]) else high)

    @classmethod
    def of_target(cls, target: Target, times: Array | None = None) -> "TargetRange":
        """Open at both ends for a forecast's changes. Rows of no weight are no evidence."""
        if target.offset is not None:
            return cls()
        counted = slice(None) if target.weights is None else target.weights > 0
        values = target.values[counted]
        found = cls.of(values)
        if times is None or not found.high or np.count_nonzero(values == found.high) >= _HEAP_ROWS:
            return found
        # A quantity that has only just set its record may be on its way past a round number.
        return cls(found.low) if np.mean(times[counted] > times[counted][values.argmax()]) < _RECENT else found

    def clip(self, values: Array) -> Array:
        return values if self.low is None and self.high is None else np.clip(values, self.low, self.high)


def _is_common(count: int, counts: Array) -> bool:
    return bool(count >= max(_HEAP_ROWS, _HEAP_SHARE * counts.sum()))


def _is_heap(counts: Array) -> bool:
    """Whether far more rows have the first value than the next ones, as where a measure is capped."""
    return _is_common(counts[0], counts) and bool(counts[0] >= _HEAP_RATIO * counts[1 : 1 + _NEIGHBOURS].max())
