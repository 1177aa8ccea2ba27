"""Prediction intervals that follow each row's own uncertainty. docs/quantities.md explains the method.

They are normalised conformal intervals: held-out errors are divided by their expected size, and the quantiles of the
results, taken among rows with like predictions, are multiplied by a new row's.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.conformal import LEVEL
from foldwise.ensemble.error_scale import ErrorScale, Predicted
from foldwise.ensemble.extrapolation import Trend
from foldwise.ensemble.target_range import TargetRange
from foldwise.findings import Finding
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.fit import Recipe, fit_recipe
from foldwise.recipe.state import require, require_numbers, require_positions
from foldwise.splits.layout import Dependence
from foldwise.target import Target

_MOST_ROWS, _MOST_COLUMNS, _PARTS = 8_000, 20, 5
_KNOTS, _BANDWIDTH = np.linspace(0.04, 0.96, 7), 0.15  # as ranks of the prediction
_POOLED_ROWS = 100  # the weight of all rows at each knot, which steadies a small table's quantiles
_TAIL = (1 - LEVEL) / 2
_HEAP = 0.8 * _TAIL  # where more rows than this lie on an end of the range, the interval reaches that end
_OTHER_TAIL = 1.6 * _TAIL  # and then the other bound may miss this many
_LEAST_REACH = 0.05  # of the expected error
_SLACK = 0.015  # of coverage above LEVEL, past which intervals are narrowed
_DRIFT, _MOST_LEAD = 0.3, 4.0  # the variance gained in each validation period after training, and in how many


@dataclass(frozen=True)
class Bounds:
    low: Array
    high: Array
    findings: list[Finding]


@dataclass(frozen=True)
class ErrorGrowth:
    """The growth of errors with the time since the last training row, as of a random walk."""

    column: str | None  # None where the time is not an input, so that every row is taken to be one period ahead
    last: float = 0.0
    period: float = 1.0  # the time that one validation split scored

    def factors(self, features: Features) -> Array:
        lead = np.ones(len(features))
        if self.column is not None:
            lead = (features.values_at(features.lines_of([self.column]))[0] - self.last) / self.period
        return np.sqrt(1 + _DRIFT * np.nan_to_num(lead, nan=1.0).clip(0, _MOST_LEAD))


@dataclass(frozen=True)
class PredictionIntervals:
    scale: ErrorScale
    knots: Array  # predictions, between which the next two are interpolated
    reaches: Array  # (2, knots): from the prediction down to `low` and up to `high`, in expected errors
    heaps: Array  # (2, knots): the share of rows on the lower and on the upper end of the target's range
    trend: Trend
    drift: ErrorGrowth | None

    def around(self, predicted: Predicted) -> Bounds:
        scales = self.scale.of(predicted)
        if self.drift:
            scales *= self.drift.factors(predicted.features)
        low, high = _bounds(predicted.values, scales, self.knots, self.reaches, self.heaps, self.scale.limits)
        below, above, findings = self.trend.widening(predicted.features, predicted.values, high - low)
        return Bounds(self.scale.limits.clip(low - below), self.scale.limits.clip(high + above), findings)

    def to_state(self) -> dict[str, Any]:
        scale = vars(self.scale) | {"recipe": self.scale.recipe.to_state(), "limits": asdict(self.scale.limits)}
        return vars(self) | {"scale": scale, "trend": vars(self.trend), "drift": self.drift and vars(self.drift)}

    @classmethod
    def from_state(cls, saved: Mapping[str, Any]) -> "PredictionIntervals":
        parts = {
            "recipe": Recipe.from_state(saved["scale"]["recipe"]),
            "limits": TargetRange(**saved["scale"]["limits"]),
        }
        scale, trend = ErrorScale(**saved["scale"] | parts), Trend(**saved["trend"])
        width = len(scale.recipe.sources)
        require(scale.unit > 0 and scale.usual_disagreement > 0, "an error's scale is not positive")
        require_numbers(scale.places, 6)
        require_positions(scale.curved, width)
        require_numbers(scale.coefficients, 6 + width + len(scale.curved))
        require_numbers(saved["knots"], len(_KNOTS))
        require_numbers(saved["reaches"], 2, len(_KNOTS))
        require_numbers(saved["heaps"], 2, len(_KNOTS))
        require_numbers(np.array([trend.least, trend.middle, trend.most, *trend.slopes]), 5, len(trend.columns))
        drift = saved["drift"] and ErrorGrowth(**saved["drift"])
        return cls(scale, saved["knots"], saved["reaches"], saved["heaps"], trend, drift)


@dataclass(frozen=True)
class Residuals:
    """A model's held-out predictions beside the actual values, with each row once."""

    predicted: Predicted
    actual: Array
    split: Array  # the position of the split that scored each row
    dependence: Dependence

    def take(self, rows: Array) -> "Residuals":
        return Residuals(self.predicted.take(rows), self.actual[rows], self.split[rows], self.dependence.take(rows))


def fit_intervals(held_out: Residuals, features: Features, actual: Array, limits: TargetRange) -> PredictionIntervals:
    """`features` and `actual` are of all the training rows."""
    held_out = held_out.take(np.arange(0, len(held_out.actual), -(-len(held_out.actual) // _MOST_ROWS)))
    predicted, timed = held_out.predicted, held_out.dependence.times is not None
    # Columns are chosen and encoded by the predictions: by the errors, noise would pass for a pattern in them.
    inputs = predicted.features.only(features.named("number", "date", "category"))
    recipe, _ = fit_recipe(inputs, Target("", predicted.values), "scaled", PrepareOptions(select=_MOST_COLUMNS), 0)
    errors, units = held_out.actual - predicted.values, _units(held_out)
    scale, scales = ErrorScale.fit(recipe, limits, predicted, errors, units % _PARTS, units)
    knots, reaches, heaps = _quantiles(predicted.values, held_out.actual, errors / scales, limits, symmetric=timed)
    # The multiple of its own reach that each row needed. One on an end that its interval reaches needed none.
    down, up = (np.interp(predicted.values, knots, each) for each in reaches)
    needed = np.abs(errors / scales) / np.where(errors < 0, down, up)
    low, high = _bounds(predicted.values, 0 * scales, knots, reaches, heaps, limits)
    needed[(low <= held_out.actual) & (held_out.actual <= high)] = 0
    reaches *= _conformal_factor(needed, held_out.dependence) * (_between_periods(needed, units) if timed else 1.0)
    used = set(recipe.sources)
    trend = Trend.fit(features.only([name for name in features.names if name in used]), actual)
    return PredictionIntervals(scale, knots, reaches, heaps, trend, _drift(held_out) if timed else None)


def _bounds(
    values: Array, scales: Array, knots: Array, reaches: Array, heaps: Array, limits: TargetRange
) -> tuple[Array, Array]:
    def bound(side: int, sign: int, end: float | None) -> Array:
        found = limits.clip(values + sign * scales * np.interp(values, knots, reaches[side]))
        return found if end is None else np.where(np.interp(values, knots, heaps[side]) > _HEAP, end, found)

    return bound(0, -1, limits.low), bound(1, 1, limits.high)


def _units(held_out: Residuals) -> Array:
    """Each row's independent unit: itself, its group, or one of a few periods."""
    groups, times, rows = held_out.dependence.groups, held_out.dependence.times, np.arange(len(held_out.actual))
    if times is None:
        return rows if groups is None else np.unique(groups, return_inverse=True)[1]
    splits = held_out.split.max() + 1
    return held_out.split * min(splits, _PARTS) // splits if splits > 1 else _ranks(times) * _PARTS // len(rows)


def _quantiles(
    predicted: Array, actual: Array, scores: Array, limits: TargetRange, symmetric: bool
) -> tuple[Array, Array, Array]:
    """Knots, reaches and heaps. Forward in time errors are mirrored, since one period's bias is not the next one's."""
    near = np.exp(-0.5 * (((_ranks(predicted) + 0.5) / len(predicted) - _KNOTS[:, None]) / _BANDWIDTH) ** 2)
    heaps = np.array([near @ (actual == end) / near.sum(axis=1) for end in (limits.low, limits.high)], float)
    tails = np.where(heaps[::-1] > _HEAP, _OTHER_TAIL, _TAIL)
    weights = near + _POOLED_ROWS / len(scores)
    if symmetric:
        scores, weights = np.append(scores, -scores), np.hstack([weights, weights])
    order = np.argsort(scores)
    scores, weights = scores[order], weights[:, order]
    shares = (weights.cumsum(axis=1) - weights / 2) / weights.sum(axis=1, keepdims=True)
    found = [np.interp([low, 1 - high], each, scores) for low, high, each in zip(*tails, shares, strict=True)]
    return np.quantile(predicted, _KNOTS), np.maximum(np.transpose(found) * [[-1], [1]], _LEAST_REACH), heaps


def _conformal_factor(needed: Array, dependence: Dependence) -> float:
    """The factor nearest to 1 at which enough of the held-out rows are covered, and not too many."""
    count, centred = float(len(needed)), _ranks(needed) - (len(needed) - 1) / 2
    if dependence.group and dependence.groups is not None and centred.any():
        # Rows of a group that err alike count as fewer: this is the design effect.
        sums = np.bincount(np.unique(dependence.groups, return_inverse=True)[1], centred)
        count /= max(float(sums @ sums / (centred @ centred)), 1.0)
    # Split conformal adds one row. The second is because these same rows chose the model and the quantiles.
    level = LEVEL * (1 + 2 / count)
    enough, plenty = np.quantile(needed, np.clip([level, level + _SLACK], 0, 1), method="hazen")
    # With too few rows for that quantile, the largest error is stretched instead.
    return float(np.clip(1, enough, plenty) or 1.0) * max(level, 1.0) ** 2


def _between_periods(needed: Array, periods: Array) -> float:
    """An allowance for the next period being a hard one, by how much past periods differed."""
    factors = [np.quantile(needed[periods == each], LEVEL) for each in np.unique(periods)]
    return float(np.exp(np.log(np.maximum(factors, 0.1)).std() / 2))


def _drift(held_out: Residuals) -> ErrorGrowth:
    features, column = held_out.predicted.features, held_out.dependence.time
    if column not in features.named("number", "date"):
        return ErrorGrowth(None)
    times = features.values_at(features.lines_of([column]))[0]
    period = float(np.nanmax(times) - np.nanmin(times)) / (int(held_out.split.max()) + 1)
    return ErrorGrowth(column, float(np.nanmax(times)), period) if period > 0 else ErrorGrowth(None)


def _ranks(values: Array) -> Array:
    return np.argsort(np.argsort(values, kind="stable"))
