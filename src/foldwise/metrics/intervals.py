"""95% intervals for scores and for paired differences. docs/validation.md explains the method."""

from collections.abc import Iterable

import numpy as np

from foldwise.metrics.base import Metric
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.sampling import Sampling
from foldwise.results import Interval, Scores
from foldwise.splits.layout import Dependence


def estimate(held_out: HeldOut, dependence: Dependence, metrics: Iterable[Metric], *, sealed: bool = False) -> Scores:
    """Each metric that is defined, with its interval. `sealed` rows score the very model that will be used."""
    if len(held_out.rows) == 0:
        return {}
    sampling = Sampling.of(held_out, dependence, sealed=sealed)
    measured = ((metric, metric.measure(held_out, sampling)) for metric in metrics)
    return {metric.name: metric.interval(found, sampling, held_out.target) for metric, found in measured if found}


def difference(
    a: HeldOut, b: HeldOut, dependence: Dependence, metric: Metric, *, sealed: bool = False
) -> Interval | None:
    """How much better `a` is than `b` on the entries that both have; None where the metric is undefined."""
    if not (np.array_equal(a.rows, b.rows) and np.array_equal(a.fold, b.fold)):
        stride = max(a.rows.max(initial=0), b.rows.max(initial=0)) + 1
        keys = [each.fold.astype(np.int64) * stride + each.rows for each in (a, b)]
        _, in_a, in_b = np.intersect1d(keys[0], keys[1], return_indices=True)
        a, b = a.take(in_a), b.take(in_b)
    if len(a.rows) == 0:
        return None
    sampling = Sampling.of(a, dependence, sealed=sealed)
    first, second = metric.measure(a, sampling), metric.measure(b, sampling)
    return None if first is None or second is None else metric.advantage(first, second, sampling, a.target)
