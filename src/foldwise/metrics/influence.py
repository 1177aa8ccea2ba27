"""Each entry's share of a score's sampling error (its influence), which gives a variance without resampling."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.decisions import PREDICTED_SHARE, Tally, row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.ranking import Ranking
from foldwise.metrics.scores import (
    METRICS,
    comparable_entries,
    losses,
    outputs,
    ranked_classes,
    score,
    spread_losses,
    unit_of,
)


@dataclass(frozen=True)
class Measured:
    """A score, with its derivative by the logarithm of each entry's weight. The influences add up to 0."""

    value: float
    influence: Array
    support: float  # about how many equally weighted entries the score rests on


def measure(metric: str, held_out: HeldOut) -> Measured | None:
    """None where the metric is undefined."""
    value = score(metric, held_out)
    if np.isnan(value):
        return None
    weights = row_weights(held_out.target)
    judges = METRICS[metric].judges
    if metric == "accuracy":
        influence = mean_influence(held_out.predicted == held_out.target.values, weights)
    elif judges == "labels":
        influence = _of_class_ratios(metric, held_out, weights)
    elif judges == "ranking":
        of_class = _of_roc_auc if metric == "roc_auc" else _of_average_precision
        codes = ranked_classes(held_out.target)
        influence = sum((of_class(held_out, code, weights) for code in codes), np.zeros(len(weights))) / len(codes)
    else:
        influence = _of_losses(metric, held_out, weights, value)
    return Measured(value, influence, _support(metric, held_out, weights))


def mean_influence(amounts: Array, weights: Array) -> Array:
    return weights * (amounts - np.average(amounts, weights=weights)) / weights.sum()


def _of_losses(metric: str, held_out: HeldOut, weights: Array, value: float) -> Array:
    target = held_out.target
    loss = losses(metric, target, outputs(held_out))
    if metric == "r2":
        spread = spread_losses(target)
        return weights * ((1 - value) * spread - loss) / (weights @ spread)
    influence = mean_influence(loss, weights)
    if metric == "rmse" and value > 0:
        return influence / (2 * value / unit_of(target)) * unit_of(target)
    return influence * unit_of(target) if metric == "mae" else influence


def _of_class_ratios(metric: str, held_out: HeldOut, weights: Array) -> Array:
    actual, predicted = held_out.target.values, held_out.predicted
    tally = Tally.of(held_out.target, predicted[None])
    counted, base = tally.counted(metric, held_out.target.positive)[0], tally.base(metric)[0]
    gain = np.divide(counted, base * counted.sum(), out=np.zeros(len(base)), where=base > 0)
    cost, share = gain * tally.by_class(metric)[0], PREDICTED_SHARE[metric]
    return weights * ((actual == predicted) * gain[actual] - share * cost[predicted] - (1 - share) * cost[actual])


def _of_roc_auc(held_out: HeldOut, code: int, weights: Array) -> Array:
    """DeLong's placement values within each fold, plus the fold's distance from the mean of folds."""
    positive, scores = held_out.target.values == code, outputs(held_out)[:, code]
    parts = comparable_entries(held_out, code)
    shares = np.array([weights[part].sum() for part in parts])
    shares /= shares.sum()
    influence, carried, areas = np.zeros(len(weights)), np.zeros(len(weights)), np.zeros(len(weights))
    mean_area = 0.0
    for part, share in zip(parts, shares, strict=True):
        ranking = Ranking.of(scores[None, part], positive[part], weights[part])
        entries, hit_share = part[ranking.order[0]], ranking.hits.sum() / weights[part].sum()
        hits, misses = ranking.hits[0] / ranking.hits.sum(), ranking.misses[0] / ranking.misses.sum()
        outranked = ranking.share_above(ranking.hits)[0]
        area = misses @ outranked
        outranking = 1 - ranking.share_above(ranking.misses)[0]
        influence[entries] = share * (hits * (outranking - area) + misses * (outranked - area))
        # The rarer side decides a fold's area, so it carries more of the fold's distance.
        carried[entries] = share * (hits * (1 - hit_share) + misses * hit_share)
        areas[entries] = area
        mean_area += share * area
    return influence + carried * (areas - mean_area)


def _of_average_precision(held_out: HeldOut, code: int, weights: Array) -> Array:
    ranking = Ranking.of(outputs(held_out)[None, :, code], held_out.target.values == code, weights)
    hits, flagged = ranking.hits, ranking.flagged()
    precision = ranking.down_to(hits) / flagged

    def from_here_down(amounts: Array) -> Array:
        return amounts.sum() - ranking.above(amounts)

    own = hits * (precision - (hits * precision).sum() / hits.sum())
    on_others = hits * from_here_down(hits / flagged)
    on_others -= (hits + ranking.misses) * from_here_down(hits * precision / flagged)
    influence = np.empty(len(weights))
    influence[ranking.order[0]] = (own + on_others)[0] / hits.sum()
    return influence


def _support(metric: str, held_out: HeldOut, weights: Array) -> float:
    target = held_out.target
    weights = weights / weights.max()
    if metric == "accuracy" or METRICS[metric].judges in ("probabilities", "quantities"):
        return float(weights.sum() ** 2 / (weights @ weights))
    codes = held_out.predicted if metric == "precision" else target.values
    totals, squares = (np.bincount(codes, amounts, target.n_classes) for amounts in (weights, weights**2))
    sizes = np.divide(totals**2, squares, out=np.zeros(len(totals)), where=squares > 0)
    if target.positive is None or metric in ("balanced_accuracy", "roc_auc"):
        return float((sizes > 0).sum() ** 2 / (1 / sizes[sizes > 0]).sum())
    # A mistake of either kind lowers these two by half of what a missed row takes from recall.
    return max(float(sizes[target.positive]), 1.0) * (2 if metric in ("f1", "average_precision") else 1)
