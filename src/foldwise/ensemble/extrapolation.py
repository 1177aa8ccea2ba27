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
_CLEARLY_BETTER = 0.5  # of the squared error, for the trend to be exponential
_WIDEST_LOG = 20.0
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
    logged: bool = False  # whether these are of the target's logarithm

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
        means = pieces.mean(axis=1)
        pieces -= means[:, None]
        gram = pieces @ pieces.T
        gram += np.diag(gram.diagonal() * _RIDGE / pieces.shape[1] + 1e-9)

        def fitted(y: Array) -> Array:
            return y.mean() + np.linalg.solve(gram, pieces @ y) @ pieces

        size = float(np.abs(actual).max()) or 1.0  # divided out, so that squares stay finite
        y = actual[sample] / size
        logged = bool(
            y.min() > 0
            and np.square(np.exp(fitted(np.log(y))) - y).sum() < _CLEARLY_BETTER * np.square(fitted(y) - y).sum()
        )
        y, size = (np.log(actual[sample]), 1.0) if logged else (y, size)
        slopes = np.linalg.solve(gram, pieces @ y)
        level, middle = size * float(y.mean() - means @ slopes), least + middle * (most - least)
        return cls(columns, least, middle, most, size * slopes.reshape(2, -1), level, size * float(y.std()), logged)

    def widening(self, features: Features, predicted: Array, widths: Array) -> tuple[Array, Array, list[Finding]]:
        """What to add below and above each interval so that it holds the trend too, and findings where that is much.

        Nothing is added for a row that is inside every training range.
        """
        below, above = np.zeros((2, len(features)))
        values = features.values_at(features.lines_of(self.columns))
        rows = np.flatnonzero(((values < self.least[:, None]) | (values > self.most[:, None])).any(axis=0))
        if not len(rows):
            return below, above, []
        values, start = values[:, rows], predicted[rows]
        dated = np.array([features.kinds[name] == "date" for name in self.columns])
        offsets, beyond = self._place(values)
        if self.logged:
            start = np.log(np.maximum(start, np.exp(self.level - _WIDEST_LOG)))
        down, up, effects = self._doubt(offsets, beyond, start, dated)
        if self.logged:
            down, up, effects = (
                np.exp(start) * np.abs(np.expm1(np.minimum(each, _WIDEST_LOG))) for each in (-down, up, effects)
            )
        below[rows], above[rows] = down, up
        blamed = (beyond > _NEAR) & (effects * beyond > _NOTABLE * widths[rows])
        findings = [
            self._finding(line, dated[line], values[line, blamed[line]], len(features))
            for line in np.flatnonzero(blamed.any(axis=1)).tolist()
        ]
        return below, above, brief(findings)

    def _doubt(self, offsets: Array, beyond: Array, predicted: Array, dated: Array) -> tuple[Array, Array, Array]:
        """How far below and above each prediction the truth may be, and (columns, rows) how much each column does."""
        slopes, far = self.slopes[:, :, None], np.minimum(beyond, 1)
        outer, inner = np.where(offsets < 0, slopes, slopes[::-1])
        rises = beyond * np.abs(outer)
        # Later dates are expected, and held-out errors forward in time have shown how the model takes them.
        unforeseen = ~dated[:, None]
        # Where the outer piece is the steeper, allow for the parabola through both.
        steepening = np.clip((outer - inner) * np.sign(outer), 0, 2 * np.abs(outer)) * unforeseen
        bend = _total(_BEND * rises * far + steepening * beyond * (0.5 + far))
        reaches = rises + _STRAY * self.deviation * far * unforeseen
        trend, reach = self.level + _total(self.slopes.reshape(-1, 1) * _pieces(offsets)), _total(reaches)
        gap = np.clip(trend - predicted, -reach, reach)
        effects = np.maximum(rises, (np.abs(gap) + bend) * (reaches == reaches.max(axis=0)))
        return bend + np.maximum(-gap, 0), bend + np.maximum(gap, 0), effects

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
