"""Ways to make much data small."""

from datetime import datetime, timedelta
from typing import Any, TypeAlias

import numpy as np

from foldwise.arrays import Array, Rows

Json: TypeAlias = dict[str, Any]

FEWEST_ROWS_SHOWN = 3  # a text that fewer rows share may point to a person, so no chart names it
_LARGEST = 1e307  # differences stay finite


def plain(values: Any, digits: int = 8) -> Any:
    """A number or nested lists of them for JSON, with None for what is not finite."""
    array = np.asarray(values, dtype=float)
    rounded = [float(f"{value:.{digits}g}") if np.isfinite(value) else None for value in array.ravel().tolist()]
    return np.array(rounded, dtype=object).reshape(array.shape).tolist()


def plottable(values: Array) -> Any:
    """Like `plain`, to a thousandth of the spread of the middle values, which keeps a page of many points small."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(np.quantile(finite, [0.25, 0.75])) if len(finite) else 0
    if not 1e-200 < spread < 1e200:
        return plain(values)
    return plain(np.round(values, 3 - int(np.floor(np.log10(spread)))), 14)


def spaced(length: int, most: int) -> Rows:
    """At most `most` evenly spaced positions, with the first and the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def sampled(length: int, most: int) -> Rows:
    """At most `most` random positions, in order, and the same every time."""
    if length <= most:
        return np.arange(length)
    return np.sort(np.random.default_rng(0).choice(length, most, replace=False))


def quantiles(ordered: Array, shares: Any) -> Array:
    """Values that occur in a sorted array, at these shares of the way along it."""
    return ordered[np.round(np.asarray(shares) * (len(ordered) - 1)).astype(np.intp)]


def histogram(ordered: Array, bins: int = 30) -> Json:
    """Counts of sorted values. A thin tail that would squash the others into one bar is counted as `outside`."""
    if max(-ordered[0], ordered[-1]) > _LARGEST:
        ordered = ordered.clip(-_LARGEST, _LARGEST)
    low, high = ordered[0], ordered[-1]
    near_low, near_high = quantiles(ordered, [0.005, 0.995])
    if near_high > near_low:
        reach = near_high - near_low
        low, high = (near_low if near_low - low > reach else low), (near_high if high - near_high > reach else high)
    some = ordered[spaced(len(ordered), 1000)]
    if (some == np.round(some)).all() and high - low < 1e9 and abs(high) < 1e14:
        # Each bar covers as many whole numbers as the next, or the bars would ripple.
        width = np.ceil((high - low + 1) / bins)
        edges = np.arange(low, high + width + 0.5, width) - 0.5
    else:
        edges = np.linspace(low, high, bins + 1) if high > low else np.array([low - 0.5, high + 0.5])
    ends = np.append(np.searchsorted(ordered, edges[:-1]), np.searchsorted(ordered, edges[-1], "right"))
    counts = np.diff(ends)
    return {"edges": plain(edges, 15), "counts": counts.tolist(), "outside": len(ordered) - int(counts.sum())}


def equal_runs(ordered: Array, most: int) -> Rows:
    """Where each of at most `most` runs of similar length starts in a sorted array. Equal values stay together."""
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    if len(starts) <= most:
        return starts
    return np.unique(np.searchsorted(ordered, ordered[np.arange(most) * len(ordered) // most]))


def run_means(values: Array, starts: Rows, weights: Array | None = None) -> Array:
    weights = np.ones(len(values)) if weights is None else weights
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)


def moments(times: Any, dated: bool = True) -> list[Any]:
    """Times for a chart's axis: ISO texts for seconds since 1970, otherwise the numbers themselves."""
    if not dated:
        return plain(times, 15)
    texts = [(datetime(1970, 1, 1) + timedelta(seconds=round(float(time)))).isoformat(" ") for time in times]
    return [text[:10] for text in texts] if all(text.endswith("00:00:00") for text in texts) else texts
