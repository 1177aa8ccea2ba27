"""Made-up tables that are like the real one but have no clusters.

k-means cuts any cloud into pieces, and a flat or skewed cloud gives stable pieces with a fair silhouette. So a
silhouette means something only beside that of such a table.
"""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.numbers import Numbers
from foldwise.recipe.recipe import Encoding
from foldwise.recipe.scaling import one_peak_outline

FEW_VALUES = 12  # a number with no more is a scale, such as 1 to 5: the gaps between its values are not clusters


@dataclass(frozen=True)
class Parts:
    """Which columns of a prepared matrix are numbers, and which belong together as one category, date or text."""

    numbers: Array
    bundles: list[Array]
    flags: dict[int, int]  # for each number with gaps, the column that marks them

    @classmethod
    def of(cls, encoding: Encoding) -> "Parts":
        numbers: list[int] = []
        flags: dict[int, int] = {}
        for encoder, span in encoding.spans():
            if isinstance(encoder, Numbers):
                numbers += range(span.start, span.start + len(encoder.columns))
                flags |= {span.start + int(at): flag for flag, at in enumerate(encoder.flagged, numbers[-1] + 1)}
        bundles: dict[str, list[int]] = {}
        sources = encoding.sources()
        for output in np.setdiff1d(np.arange(len(sources)), numbers):
            bundles.setdefault(sources[output], []).append(output)
        return cls(np.array(numbers, np.intp), [np.array(outputs) for outputs in bundles.values()], flags)


def one_peak(x: Array, parts: Parts, random: np.random.Generator) -> Array:
    """The numbers keep their correlations and their shapes, but any valley between two peaks is filled in."""
    table, numbers = _shuffled(x, parts, random), x[:, parts.numbers]
    ranks = _correlated(numbers, random).argsort(axis=0).argsort(axis=0)
    for position, output in enumerate(parts.numbers):
        known = _known(x, parts, output)
        values = np.sort(_without_valleys(known, random))
        table[:, output] = values[ranks[:, position] * len(known) // len(x)]
    return _with_gaps(table, x, parts)


def flat(x: Array, parts: Parts, random: np.random.Generator) -> Array:
    """The numbers fill a box evenly, with their real spread along each principal axis."""
    table, numbers = _shuffled(x, parts, random), x[:, parts.numbers]
    spreads, axes = _principal(numbers - numbers.mean(axis=0))
    table[:, parts.numbers] = random.uniform(-1, 1, numbers.shape) * np.sqrt(3) * spreads @ axes
    return _with_gaps(table, x, parts)


def _known(x: Array, parts: Parts, output: int) -> Array:
    known = x[x[:, parts.flags[output]] == 0, output] if output in parts.flags else x[:, output]
    return known if len(known) else x[:, output]


def _with_gaps(table: Array, x: Array, parts: Parts) -> Array:
    """Filled gaps pile up on one value. That pile is no cluster, so the reference gets one too."""
    for output, flag in parts.flags.items():
        table[table[:, flag] > 0, output] = x[x[:, flag] > 0, output]
    return table


def _shuffled(x: Array, parts: Parts, random: np.random.Generator) -> Array:
    """Each category keeps its levels' shares, and goes with nothing else."""
    table = x.copy()
    for outputs in parts.bundles:
        table[:, outputs] = random.permutation(x[:, outputs])
    return table


def _principal(centred: Array) -> tuple[Array, Array]:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.sqrt(np.maximum(variances, 0)), axes.T


def _correlated(numbers: Array, random: np.random.Generator) -> Array:
    """A bell-shaped cloud with the numbers' correlations."""
    deviations = numbers.std(axis=0)
    spreads, axes = _principal((numbers - numbers.mean(axis=0)) / np.where(deviations > 0, deviations, 1))
    return random.normal(size=numbers.shape) * spreads @ axes


def _without_valleys(values: Array, random: np.random.Generator) -> Array:
    """A draw from the lowest one-peaked outline that covers the values' histogram."""
    if len(np.unique(values)) <= min(FEW_VALUES, max(2, len(values) // 4)) or not 0 < values.std() < np.inf:
        return values
    standard = (values - values.mean()) / values.std()
    counts, edges = np.histogram(standard, bins=int(np.sqrt(len(values))))
    outline = one_peak_outline(counts)
    drawn = np.interp(random.random(len(values)), np.append(0, outline.cumsum()) / outline.sum(), edges)
    return (drawn - drawn.mean()) / drawn.std() * values.std() + values.mean()
