"""Choosing the probability from which a row counts as positive."""

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.scores import METRICS
from foldwise.target import Target

# Recall alone is best when every row is flagged, and precision when almost none is. So they are tuned as F2 and
# F0.5, which lean their way and still give a usable model. Each number is the weight of precision in the F score.
_PRECISION_WEIGHT = {"recall": 0.2, "f1": 0.5, "precision": 0.8}


def best_threshold(metric: str, target: Target, probabilities: Array) -> float:
    """The best threshold for (rows, 2) probabilities; of equally good ones, the nearest to 0.5."""
    if target.positive is None or not METRICS[metric].needs_threshold:
        return 0.5
    weights, positive = row_weights(target), target.values == target.positive
    levels, level = np.unique(probabilities[:, target.positive].astype(float), return_inverse=True)
    # Entry i flags the rows from levels[i] up; the last entry flags none.
    hits, alarms = (
        np.append(np.cumsum(np.bincount(level, weights * side)[::-1])[::-1], 0) for side in (positive, ~positive)
    )
    if not (hits[0] > 0 and alarms[0] > 0 and np.isfinite(levels).all()):
        return 0.5
    below, above = np.append(0, levels), np.append(levels, 1)
    thresholds = np.where((below < 0.5) & (above >= 0.5), 0.5, (below + above) / 2)
    # No threshold lies between two levels that are all but equal, or above a probability of 1.
    possible = (thresholds > below) | (np.arange(len(thresholds)) == 0)
    merit = np.where(possible, _merit(metric, hits, alarms), -np.inf)
    best = thresholds[merit >= merit.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])


def _merit(metric: str, hits: Array, alarms: Array) -> Array:
    if metric == "accuracy":
        return (hits - alarms) / (hits[0] + alarms[0])
    if metric == "balanced_accuracy":
        return hits / hits[0] - alarms / alarms[0]
    weight = _PRECISION_WEIGHT[metric]
    return hits / (weight * (hits + alarms) + (1 - weight) * hits[0])
