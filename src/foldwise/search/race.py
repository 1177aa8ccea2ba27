"""Racing: a path is tried on one of a level's splits, its heat, and goes on to the rest only if it has a chance."""

from collections import Counter

import numpy as np

from foldwise.search.blend import greedy_weights
from foldwise.search.level import Level
from foldwise.search.plan import Path

_STANDARD_ERRORS = 2.0
_LEAST_GAP = 0.02  # of the leader's loss


def heats_of(levels: list[Level]) -> list[Level]:
    """One split of each level, chosen so that as few training sets as possible serve them all."""
    heats: dict[Level, Level] = {}
    while waiting := [level for level in levels if level not in heats]:
        served = Counter(position for level in waiting for position in _largest_sets(level))
        position = served.most_common(1)[0][0]
        heats |= {
            level: level.only(level.sets.index(position)) for level in waiting if position in _largest_sets(level)
        }
    return [heats[level] for level in levels]


def _largest_sets(level: Level) -> list[int]:
    largest = max(len(split.train) for split in level.splits)
    return [
        position for position, split in zip(level.sets, level.splits, strict=True) if len(split.train) > 0.9 * largest
    ]


def hopeful(heat: Level) -> set[Path]:
    """Paths that are not clearly worse than the leader, or that would add to a blend."""
    leaders, leader = heat.leaders(), heat.best(list(heat.standings))
    if leader is None:
        return set(heat.standings)
    losses = heat.losses(leaders)
    by_row = losses.by_row(losses.signal) * (losses.weights / losses.weights.mean())
    front = by_row[by_row.mean(axis=1).argmin()]
    gaps = by_row - front
    errors = gaps.std(axis=1) / np.sqrt(len(front))
    alive = gaps.mean(axis=1) <= np.maximum(_STANDARD_ERRORS * errors, _LEAST_GAP * front.mean())
    if heat.goal.blend:
        alive |= greedy_weights(losses) > 0
    return {leader[0]} | {path for (path, _), kept in zip(leaders, alive, strict=True) if kept}
