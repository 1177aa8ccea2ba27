"""95% intervals for scores and for paired differences. docs/validation.md explains the method."""

from collections.abc import Iterable
from math import exp, hypot, log, sqrt

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import Measured, measure
from foldwise.metrics.sampling import Sampling
from foldwise.metrics.scores import METRICS, spread_losses, unit_of
from foldwise.splits.layout import Dependence
from foldwise.target import Target

Interval = dict[str, float]  # value, low, high

_WIDEST_LOG_MARGIN = 5.0


def estimate(
    held_out: HeldOut, dependence: Dependence, metrics: Iterable[str], *, sealed: bool = False
) -> dict[str, Interval]:
    """Each metric that is defined, with its interval. `sealed` rows score the very model that will be used."""
    if len(held_out.rows) == 0:
        return {}
    sampling = Sampling.of(held_out, dependence, sealed=sealed)
    measured = ((metric, measure(metric, held_out)) for metric in metrics)
    return {metric: interval(metric, found, sampling, held_out.target) for metric, found in measured if found}


def difference(a: HeldOut, b: HeldOut, dependence: Dependence, metric: str, *, sealed: bool = False) -> Interval | None:
    """How much better `a` is than `b` on the entries that both have; None where the metric is undefined."""
    if not (np.array_equal(a.rows, b.rows) and np.array_equal(a.fold, b.fold)):
        stride = max(a.rows.max(initial=0), b.rows.max(initial=0)) + 1
        keys = [each.fold.astype(np.int64) * stride + each.rows for each in (a, b)]
        _, in_a, in_b = np.intersect1d(keys[0], keys[1], return_indices=True)
        a, b = a.take(in_a), b.take(in_b)
    first, second = measure(metric, a), measure(metric, b)
    if first is None or second is None:
        return None
    return advantage(metric, first, second, Sampling.of(a, dependence, sealed=sealed), a.target)


def advantage(metric: str, first: Measured, second: Measured, sampling: Sampling, target: Target) -> Interval:
    """The paired difference of two scores of the same entries, positive when the first is better."""
    sign = METRICS[metric].sign
    value = sign * (first.value - second.value)
    if _is_share(metric) and not second.influence.any() and 0 < second.value < 1:
        # Against a fixed level such as an AUC of 0.5, the score's own interval decides.
        own = interval(metric, first, sampling, target)
        return _ordered(value, own["low"] - second.value, own["high"] - second.value)
    margin = sampling.margin(first.influence - second.influence)
    # One more disagreement than was seen, so that a handful of rows never proves a difference.
    one_more = sampling.reach / (first.support * sampling.distinct)
    if not _is_share(metric):
        margin = margin or one_more * abs(value)
        return _ordered(value, value - margin, value + margin)
    margin = hypot(margin, one_more)
    return _ordered(value, max(value - margin, -1), min(value + margin, 1))


def interval(metric: str, measured: Measured, sampling: Sampling, target: Target) -> Interval:
    value, margin = measured.value, sampling.margin(measured.influence)
    rows = measured.support * sampling.distinct
    # What a flawless score rests on lies between the number of groups and the number of rows.
    evidence = measured.support * sqrt(sampling.distinct * sampling.independent)
    if metric in ("precision", "recall") and target.positive is not None:
        # These swing with where a model draws its line, and the final model draws its own.
        margin = hypot(margin, sampling.margin_between_models(measured.influence))
    if _is_share(metric):
        return _ordered(value, *_wilson(value, margin, rows, evidence, sampling.reach))
    unseen = sampling.reach**2 / (evidence + sampling.reach**2)  # the share of mistakes that could have been missed
    skew = _skew(-METRICS[metric].sign * measured.influence)
    loss = 1 - value if metric == "r2" else value
    low, high = _by_ratio(loss, margin or loss * sampling.reach / rows, skew)  # a single row shows no scatter
    if metric == "r2":
        return _ordered(value, 1 - (high or unseen), 1 - low)
    if not target.classes:
        spread = sqrt(spread_losses(target).mean()) * unit_of(target)
        return _ordered(value, low, high or spread * (sqrt(unseen) if metric == "rmse" else unseen))
    # A few confident mistakes decide these losses, and a sample without any shows no sign of them.
    if metric == "log_loss":
        return _ordered(value, low, max(high, value + unseen * log(target.n_classes)))
    worst = 1 if target.n_classes == 2 else 2
    return _ordered(value, low, min(max(high, value + unseen * worst / 2), worst))


def _is_share(metric: str) -> bool:
    return METRICS[metric].judges in ("labels", "ranking")


def _wilson(value: float, margin: float, rows: float, evidence: float, reach: float) -> tuple[float, float]:
    """Wilson's interval, for the number of coin flips that would be as uncertain as this score."""
    value = min(max(value, 0), 1)
    flips = (value * (1 - value) + 1 / rows) / ((margin / reach) ** 2 + 1 / (rows * evidence))
    pull = reach**2 / min(flips, rows)
    centre, half = value + pull / 2, sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max((centre - half) / (1 + pull), 0), min((centre + half) / (1 + pull), 1)


def _skew(influence: Array) -> float:
    """The skewness of the score itself: near 0 for many like rows, and 1 when one row decides it."""
    if not influence.any():
        return 0.0
    scaled = influence / np.abs(influence).max()
    squares = scaled * scaled
    return float(squares @ scaled / squares.sum() ** 1.5)


def _by_ratio(loss: float, margin: float, skew: float) -> tuple[float, float]:
    """An interval on the log scale, stretched upward: most samples hold too few of the largest errors."""
    if loss <= 0:
        return 0.0, 0.0
    factor = exp(min(margin / loss, _WIDEST_LOG_MARGIN))
    return loss / factor, loss + loss * (factor - 1) * (1 + max(skew, 0))


def _ordered(value: float, low: float, high: float) -> Interval:
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}
