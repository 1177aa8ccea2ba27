"""Held-out predictions and scores through time."""

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.chart_data.summaries import Json, equal_runs, moments, plain, plottable, run_means
from foldwise.metrics.base import Metric
from foldwise.metrics.heldout import HeldOut

MOST_POINTS, MOST_PERIODS = 3500, 12
FEWEST_ROWS = 30  # for a period's score, or a class's share


def timeline(model: HeldOut, baseline: HeldOut, times: Array, dated: bool, metric: Metric, sealed: Array) -> Json:
    """`model` and `baseline` cover the same entries. A point is the mean of the rows of one or more times."""
    order = np.argsort(times[model.rows], kind="stable")
    order, sealed = order[~np.isnan(times[model.rows[order]])], sealed[~np.isnan(times[sealed])]
    model, baseline, when = model.take(order), baseline.take(order), times[model.rows[order]]
    starts = equal_runs(when, int(np.clip(len(when) // FEWEST_ROWS, 2, MOST_PERIODS)))
    periods = np.split(np.arange(len(when)), starts[1:])
    return {
        "periods": {
            "from": moments(when[starts], dated),
            "to": moments(when[[period[-1] for period in periods]], dated),
            "model": plain([metric.score(model.take(period)) for period in periods]),
            "baseline": plain([metric.score(baseline.take(period)) for period in periods]),
        },
        "series": _series(model, baseline, when, dated),
        "sealed_from": moments([times[sealed].min()], dated)[0] if len(sealed) else None,
    }


def coarser(series: Json, step: int) -> Json:
    """The series with neighbouring points averaged, so that it has at most one in `step` of the usual most."""
    starts = np.arange(0, len(series["times"]), 1 + (len(series["times"]) - 1) * step // MOST_POINTS)
    means = {key: plottable(run_means(np.array(series[key], float), starts)) for key in ("actual", "model", "baseline")}
    rows_each = round(series["rows_each"] * len(series["times"]) / len(starts), 1)
    return series | means | {"times": [series["times"][at] for at in starts], "rows_each": rows_each}


def _series(model: HeldOut, baseline: HeldOut, when: Array, dated: bool) -> Json | None:
    target = model.target
    if model.probabilities is None or baseline.probabilities is None:
        starts = equal_runs(when, MOST_POINTS)
        lines = {"actual": target.values, "model": model.predicted, "baseline": baseline.predicted}
    elif target.positive is not None:
        starts = equal_runs(when, int(np.clip(len(when) // FEWEST_ROWS, 2, 100)))
        lines = {
            "actual": target.values == target.positive,
            "model": model.probabilities[:, target.positive],
            "baseline": baseline.probabilities[:, target.positive],
        }
    else:
        return None
    means = {name: plottable(run_means(values, starts)) for name, values in lines.items()}
    return {"times": moments(when[starts], dated), "rows_each": round(len(when) / len(starts), 1), **means}
