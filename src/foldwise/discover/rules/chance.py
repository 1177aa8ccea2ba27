"""Whether a rule could be chance. It must hold by more than basket size explains, and each of its `if` items must
raise the confidence (Webb, 2007).

Tails are bounded by a geometric series, which is never below the exact p-value and is close to it where it is small.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.rules.itemsets import Index

_SIZE_ALLOWANCE = 1.2  # size accounts only roughly for what a basket holds, and the error grows with each item


def p_values(index: Index, conditions: Array, outcomes: Array, hopeless: float) -> Array:
    """For each rule, the largest p-value of the whole against basket size, and of each `if` item given the others.

    Once one of them is above `hopeless`, the rest are not worked out.
    """
    logs = np.append(0.0, np.log(np.arange(1, index.baskets + 1)).cumsum())
    hits, covered = _counts(index, conditions, outcomes)
    worst = _beyond_size(index, conditions, outcomes, logs)
    for item in range(conditions.shape[1]):
        live = np.flatnonzero(worst <= hopeless)
        rest_counts = _counts(index, np.delete(conditions[live], item, axis=1), outcomes[live])
        worst[live] = np.maximum(worst[live], fisher_tail(hits[live], covered[live], *rest_counts, logs))
    return worst


def _beyond_size(index: Index, conditions: Array, outcomes: Array, logs: Array) -> Array:
    """The p-value of each rule against baskets as large as its own, which hold more of everything."""
    if not len(index.size_bits):
        return np.zeros(len(outcomes))
    none = conditions[:, :0]
    (hits, covered), (all_hits, everything) = (_counts(index, each, outcomes) for each in (conditions, none))
    growth = _room(index, conditions, covered) / np.maximum(_room(index, none, everything), 1e-9)
    growth *= _SIZE_ALLOWANCE ** (conditions.shape[1] - 1)
    expected = 1 - (1 - all_hits / np.maximum(everything, 1)) ** growth
    return np.where(growth > 1, binomial_tail(hits, covered, expected, logs), 0.0)


def _counts(index: Index, conditions: Array, outcomes: Array) -> tuple[Array, Array]:
    """The baskets that hold each whole rule, and those that hold its `if` items."""
    return index.count(np.column_stack([conditions, outcomes])), index.count(conditions)


def _room(index: Index, itemsets: Array, covered: Array) -> Array:
    """The mean number of further items in the baskets that hold each set."""
    return np.maximum(index.total_size(itemsets) / np.maximum(covered, 1) - itemsets.shape[1], 0.0)


def fisher_tail(hits: Array, drawn: Array, marked: Array, total: Array, logs: Array) -> Array:
    """The chance of so many marked ones, or more, among those drawn from the total. `logs` are log factorials."""
    exactly = _ways(marked, hits, logs) + _ways(total - marked, drawn - hits, logs) - _ways(total, drawn, logs)
    ratio = (marked - hits) / (hits + 1) * (drawn - hits) / (total - marked - drawn + hits + 1)
    return _tail(exactly, ratio)


def binomial_tail(hits: Array, trials: Array, chance: Array, logs: Array) -> Array:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    exactly = _ways(trials, hits, logs) + hits * np.log(chance) + (trials - hits) * np.log1p(-chance)
    return _tail(exactly, (trials - hits) / (hits + 1) * chance / (1 - chance))


def _ways(count: Array, chosen: Array, logs: Array) -> Array:
    return logs[count] - logs[chosen] - logs[count - chosen]


def _tail(log_first: Array, ratio: Array) -> Array:
    """Each later term is at most `ratio` times the one before."""
    return np.where(ratio < 1, np.minimum(1.0, np.exp(log_first) / np.maximum(1 - ratio, 1e-300)), 1.0)


def discoveries(p: Array, level: float) -> Array:
    """Benjamini and Hochberg's test: on average at most `level` of those marked are false. Where all would be false,
    that is the chance of marking any."""
    ordered = np.sort(p)
    return p <= ordered[ordered * len(p) <= level * np.arange(1, len(p) + 1)].max(initial=-1.0)
