"""How much further the truth may lie from a prediction for a row beyond the training range of an input."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from foldwise.arrays import Array
from foldwise.findings import Finding
from foldwise.recipe.features import Features
from foldwise.recipe.novelty import brief

_MOST_ROWS = 5_000
_RIDGE = 2.0  # in rows
_FARTHEST = 1e6  # training ranges
_BEND = 0.5  # the share of the trend by which it may have bent, a whole training range further out
_STRAY = 2.0  # deviations of the target by which a model may stray, a whole training range out in any column
# A finding needs a row this many training ranges out, and that distance times its effect this much of the width.
_NEAR, _NOTABLE = 0.1, 0.25


@dataclass(frozen=True)
class Trend:
    """An additive model of the target with two straight pieces for each column, which go on past its ends.

    Trees level off there and kernels fall back to the mean, so held-out errors say nothing of such rows.
    """

    columns: list[str]
    least: Array
    middle: Array  # where the pieces meet
    most: Array
    slopes: Array  # (2, columns): the rise over one training range, below and above the middle
    level: float  # at the middle of every column
    deviation: float  # of the target

    @classmethod
    def fit(cls, features: Features, actual: Array) -> "Trend":
        columns = features.named("number", "date")
        values = features.values_at(features.lines_of(columns))
        least, most = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        varies, sample = most > least, slice(None, None, -(-len(actual) // _MOST_ROWS))
        columns, least, most = list(compress(columns, varies)), least[varies], most[varies]
        shares = (values[varies, sample] - least[:, None]) / (most - least)[:, None]
        middle = np.nansum(shares, axis=1) / np.maximum(np.isfinite(shares).sum(axis=1), 1)
        pieces = _pieces(np.nan_to_num(shares - middle[:, None]))
        size = float(np.abs(actual).max()) or 1.0  # divided out, so that squares stay finite
        small, means = actual[sample] / size, pieces.mean(axis=1)
        pieces -= means[:, None]
        gram = pieces @ pieces.T
        slopes = np.linalg.solve(gram + np.diag(gram.diagonal() * _RIDGE / len(small) + 1e-9), pieces @ small)
        level = size * float(small.mean() - means @ slopes)
        middle = least + middle * (most - least)
        return cls(columns, least, middle, most, size * slopes.reshape(2, -1), level, size * float(small.std()))

    def widening(self, features: Features, predicted: Array, widths: Array) -> tuple[Array, Array, list[Finding]]:
        """What to add below and above each interval so that it holds the trend too, and findings where that is much.

        Nothing is added for a row that is inside every training range.
        """
        below, above = np.zeros((2, len(features)))
        values = features.values_at(features.lines_of(self.columns))
        rows = np.flatnonzero(((values < self.least[:, None]) | (values > self.most[:, None])).any(axis=0))
        if not len(rows):
            return below, above, []
        values = values[:, rows]
        offsets, beyond = self._place(values)
        rises = beyond * np.abs(np.where(offsets < 0, *self.slopes[:, :, None]))
        # Later dates are expected, and held-out errors forward in time have shown how the model takes them.
        dated = np.array([features.kinds[name] == "date" for name in self.columns])
        reaches = rises + _STRAY * self.deviation * np.minimum(beyond, 1) * ~dated[:, None]
        trend, reach = self.level + _total(self.slopes.reshape(-1, 1) * _pieces(offsets)), _total(reaches)
        gap, bend = np.clip(trend - predicted[rows], -reach, reach), _BEND * _total(rises * np.minimum(beyond, 1))
        below[rows], above[rows] = bend + np.maximum(-gap, 0), bend + np.maximum(gap, 0)
        effects = np.maximum(rises, (np.abs(gap) + bend) * (reaches == reaches.max(axis=0)))
        blamed = (beyond > _NEAR) & (effects * beyond > _NOTABLE * widths[rows])
        findings = [
            self._finding(line, dated[line], values[line, blamed[line]], len(features))
            for line in np.flatnonzero(blamed.any(axis=1)).tolist()
        ]
        return below, above, brief(findings)

    def _finding(self, line: int, dated: bool, values: Array, rows: int) -> Finding:
        farthest = values[np.abs(values - self.middle[line]).argmax()]
        least, most, example = (
            str(np.datetime64(int(each // 86_400), "D")) if dated else f"{each:.6g}"
            for each in (self.least[line], self.most[line], farthest)
        )
        message = (
            f"Column {self.columns[line]!r} is outside its training range ({least} to {most}) in {len(values):,} of "
            f"{rows:,} rows, such as {example}. Those predictions are extrapolations, and their intervals are widened "
            "to allow for the trend going on."
        )
        return Finding("extrapolation", "info" if dated else "warning", message, (self.columns[line],))

    def _place(self, values: Array) -> tuple[Array, Array]:
        """(columns, rows) distances in training ranges: from the middle, and past the nearer end."""
        width = (self.most - self.least)[:, None]
        with np.errstate(over="ignore"):
            offsets = (values - self.middle[:, None]) / width
            beyond = np.maximum(self.least[:, None] - values, values - self.most[:, None]) / width
        return np.nan_to_num(offsets).clip(-_FARTHEST, _FARTHEST), np.nan_to_num(beyond).clip(0, _FARTHEST)


def _total(terms: Array) -> Array:
    """Each row's sum. Unlike sum, cumsum adds in the same order whatever the batch."""
    return terms.cumsum(axis=0)[-1]


def _pieces(offsets: Array) -> Array:
    return np.concatenate([np.minimum(offsets, 0), np.maximum(offsets, 0)])
