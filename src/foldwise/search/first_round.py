"""The first round of a race: a path is tried on one of an inner search's splits, and dropped if it is far behind."""

from collections import Counter

import numpy as np

from foldwise.search.blend import blend_weights
from foldwise.search.inner import InnerSearch
from foldwise.search.plan import CandidatePath

_STANDARD_ERRORS = 2.0
_LEAST_GAP = 0.02  # of the leader's loss


def first_rounds_of(searches: list[InnerSearch]) -> list[InnerSearch]:
    """Each search on just one of its splits, chosen so that as few training sets as possible serve them all."""
    first_rounds: dict[InnerSearch, InnerSearch] = {}
    while waiting := [search for search in searches if search not in first_rounds]:
        served = Counter(position for search in waiting for position in _largest_sets(search))
        position = served.most_common(1)[0][0]
        first_rounds |= {
            search: search.only(search.sets.index(position)) for search in waiting if position in _largest_sets(search)
        }
    return [first_rounds[search] for search in searches]


def _largest_sets(search: InnerSearch) -> list[int]:
    largest = max(len(split.train) for split in search.splits)
    return [
        position for position, split in zip(search.sets, search.splits, strict=True) if len(split.train) > 0.9 * largest
    ]


def survivors(first_round: InnerSearch) -> set[CandidatePath]:
    """Paths that are not clearly worse than the leader, or that would add to a blend."""
    leaders, leader = first_round.leaders(), first_round.best(list(first_round.path_scores))
    if leader is None:
        return set(first_round.path_scores)
    losses = first_round.losses(leaders)
    by_row = losses.by_row(losses.signal) * (losses.weights / losses.weights.mean())
    front = by_row[by_row.mean(axis=1).argmin()]
    gaps = by_row - front
    errors = gaps.std(axis=1) / np.sqrt(len(front))
    alive = gaps.mean(axis=1) <= np.maximum(_STANDARD_ERRORS * errors, _LEAST_GAP * front.mean())
    if first_round.objective.blend:
        alive |= blend_weights(losses) > 0
    return {leader[0]} | {path for (path, _), kept in zip(leaders, alive, strict=True) if kept}
