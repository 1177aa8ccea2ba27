"""Metrics of how well scores order the rows, for many candidates at once. Tied scores share their rank."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.metrics.base import Measured
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import BoundedMetric, class_sizes, fixed_level, macro_support
from foldwise.metrics.sampling import Sampling
from foldwise.target import Target


@dataclass(frozen=True)
class Ranking:
    """Each candidate's rows from the highest score down. All arrays are (candidates, rows)."""

    order: Array
    hits: Array  # the row's weight if it is positive, otherwise 0
    misses: Array  # the row's weight if it is negative
    tied: Array  # (candidates, rows - 1): whether the next row has the same score

    @classmethod
    def of(cls, scores: Array, positive: Array, weights: Array) -> "Ranking":
        order = np.argsort(-scores, axis=1)
        ranked = np.sort(-scores, axis=1)  # quicker than gathering by `order`
        return cls(order, (weights * positive)[order], (weights * ~positive)[order], ranked[:, 1:] == ranked[:, :-1])

    def above(self, amounts: Array) -> Array:
        """For each row, the sum of `amounts` (none negative) over the rows that score higher."""
        sums = np.zeros_like(amounts)
        sums[:, 1:] = np.where(self.tied, 0, np.cumsum(amounts[:, :-1], axis=1))
        return np.maximum.accumulate(sums, axis=1)

    def down_to(self, amounts: Array) -> Array:
        """The same over the rows that score at least as high."""
        sums = np.cumsum(amounts, axis=1)
        if not self.tied.any():
            return sums
        sums[:, :-1][self.tied] = np.inf
        return np.minimum.accumulate(sums[:, ::-1], axis=1)[:, ::-1]

    def share_above(self, amounts: Array) -> Array:
        """The share of `amounts` that ranks higher, with ties counting half."""
        reached = self.down_to(amounts)
        higher = reached + (self.above(amounts) if self.tied.any() else _shifted(reached))
        return higher / (2 * amounts.sum(axis=1, keepdims=True))

    def flagged(self) -> Array:
        """The weight of the rows that score at least as high; never 0, so that it can divide."""
        return np.maximum(self.down_to(self.hits + self.misses), np.finfo(float).tiny)


class RankingMetric(BoundedMetric):
    """Of the positive class against the other, or the mean over classes of each against the rest."""

    response = "ranking"

    @abstractmethod
    def of_ranking(self, ranking: Ranking) -> Array:
        """One score for each candidate."""

    @abstractmethod
    def class_influence(self, held_out: HeldOut, code: int) -> Array:
        """The influence of each entry on one class's score."""

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        codes, weights = ranked_classes(target), row_weights(target)
        rankings = (Ranking.of(outputs[..., code], target.values == code, weights) for code in codes)
        return sum(map(self.of_ranking, rankings), np.zeros(len(outputs))) / len(codes)

    def influence(self, held_out: HeldOut, value: float) -> Array:
        codes = ranked_classes(held_out.target)
        return sum((self.class_influence(held_out, code) for code in codes), np.zeros(len(held_out.rows))) / len(codes)

    def support(self, held_out: HeldOut) -> float:
        return macro_support(class_sizes(held_out.target, held_out.target.values))


class RocAuc(RankingMetric):
    name, label = "roc_auc", "ROC AUC"
    meaning = "How well it ranks the rows: 0.5 is guessing and 1 is perfect."
    claim = "the model to rank a {positive} case above a {negative} case {value} of the time {interval}"
    as_percent = True

    def of_ranking(self, ranking: Ranking) -> Array:
        return (ranking.misses * ranking.share_above(ranking.hits)).sum(axis=1) / ranking.misses.sum(axis=1)

    def score(self, held_out: HeldOut) -> float:
        """The mean over folds, weighted by their size."""
        if not len(held_out.rows):
            return np.nan
        by_class = [self._mean_of_folds(held_out, code) for code in ranked_classes(held_out.target)]
        return float(np.mean(by_class)) if by_class and np.isfinite(held_out.outputs).all() else np.nan

    def _mean_of_folds(self, held_out: HeldOut, code: int) -> float:
        weights, positive = row_weights(held_out.target), held_out.target.values == code
        parts, scores = _comparable_entries(held_out, code), held_out.outputs[:, code]
        areas = [self.of_ranking(Ranking.of(scores[None, part], positive[part], weights[part]))[0] for part in parts]
        return float(np.average(areas, weights=[weights[part].sum() for part in parts]))

    def class_influence(self, held_out: HeldOut, code: int) -> Array:
        """DeLong's placement values within each fold, plus the fold's distance from the mean of folds."""
        weights, positive = row_weights(held_out.target), held_out.target.values == code
        parts, scores = _comparable_entries(held_out, code), held_out.outputs[:, code]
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

    def claim_for(self, n_classes: int) -> str | None:
        return self.claim if n_classes == 2 else None

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        return fixed_level(0.5, model)


class AveragePrecision(RankingMetric):
    name = "average_precision"
    meaning = "How clean the top of the ranking is; 1 is perfect."

    def of_ranking(self, ranking: Ranking) -> Array:
        hits = ranking.hits
        return (hits * ranking.down_to(hits) / ranking.flagged()).sum(axis=1) / hits.sum(axis=1)

    def class_influence(self, held_out: HeldOut, code: int) -> Array:
        weights = row_weights(held_out.target)
        ranking = Ranking.of(held_out.outputs[None, :, code], held_out.target.values == code, weights)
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

    def support(self, held_out: HeldOut) -> float:
        target = held_out.target
        if target.positive is None:
            return super().support(held_out)
        # A mistake of either kind lowers it by half of what a missed row takes from recall.
        return 2 * max(float(class_sizes(target, target.values)[target.positive]), 1.0)

    def measure_baseline(self, constant: HeldOut, model: HeldOut, sampling: Sampling) -> Measured | None:
        tied = np.zeros((len(model.rows), model.target.n_classes))
        return self.measure(replace(constant, probabilities=tied), sampling)


def ranked_classes(target: Target) -> list[int]:
    """The classes that are set against the rest; none if only one class occurs."""
    present = np.flatnonzero(np.bincount(target.values, target.weights))
    if len(present) < 2:
        return []
    return present.tolist() if target.positive is None else [target.positive]


def _comparable_entries(held_out: HeldOut, code: int) -> list[Rows]:
    """The sets of entries within which ROC AUC compares a class with the rest.

    Each fold has its own model, so only one fold's scores are on one scale. Folds are pooled only when most rows
    would have nothing to be compared with, as in leave-one-out.
    """
    weights, positive = row_weights(held_out.target), held_out.target.values == code
    hits, misses = np.bincount(held_out.fold, weights * positive), np.bincount(held_out.fold, weights * ~positive)
    mixed = (hits > 0) & (misses > 0)
    if hits[mixed].sum() < hits.sum() / 2 or misses[mixed].sum() < misses.sum() / 2:
        return [np.arange(len(weights))]
    return [np.flatnonzero(held_out.fold == fold) for fold in np.flatnonzero(mixed)]


def _shifted(sums: Array) -> Array:
    return np.concatenate([np.zeros((len(sums), 1)), sums[:, :-1]], axis=1)
