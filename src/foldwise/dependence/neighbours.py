"""Candidate structures among nearby rows: near copies, clusters, and rows interpolated between others."""

from itertools import pairwise

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.keys import effective_count
from foldwise.dependence.sample import shuffled, standardised

_QUERIES, _SEARCHED = 200, 10_000  # rows: of a first look, and among which it looks
_JUMP = 2.5  # how much farther a stranger is than the last copy
_CLUSTERED, _CLUSTERED_IN_PAIR, _FEWEST_CLUSTERS = 1_000, 300, 6
_AROUND = 60  # neighbours among which the ends of a segment are looked for


def scaled(matrix: Array) -> Array:
    """(rows, columns) with variance 1, without blanks, and with the outer percents pulled in."""
    some = matrix[:, shuffled(np.arange(matrix.shape[1]), _CLUSTERED)]
    low, middle, high = np.nanquantile(some, [0.01, 0.5, 0.99], axis=1, keepdims=True)
    values = (np.where(np.isnan(matrix), middle, matrix).clip(low, high) - middle) / np.where(high > low, high - low, 1)
    return standardised(values).T


def _slab(points: Array) -> Array:
    """At most so many rows, in random order, from one range of the first column: that keeps their close neighbours."""
    middle = np.argpartition(np.abs(points[:, 0]), min(_SEARCHED, len(points) - 1))[:_SEARCHED]
    return points[shuffled(np.sort(middle), _SEARCHED)]


def near_copies(points: Array) -> Array | None:
    """A code for each row, shared with the rows that are far nearer to it than any others."""
    distances = _nearest(_slab(points), 12)[0] + 1e-6
    jumps = distances[:, 1:] / distances[:, :-1]
    copied = np.flatnonzero(jumps.max(axis=1) >= _JUMP)
    # In few dimensions a row often has one close neighbour by chance.
    if len(copied) < len(jumps) * (0.04 + 2 * _JUMP ** -points.shape[1]):
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    last = jumps[copied].argmax(axis=1)
    inside, outside = distances[copied, last], distances[copied, last + 1]
    radius = min(1.5 * np.quantile(inside, 0.9), np.median(outside) / 2)
    near = KDTree(points).query(points, 8, distance_upper_bound=radius)[1]
    row, place = np.nonzero(near < len(points))
    links = coo_array((np.ones(len(row), bool), (row, near[row, place])), shape=(len(points),) * 2)
    return connected_components(links, directed=False)[1]


def clusters(points: Array, most_rows: int = _CLUSTERED) -> tuple[Array, float] | None:
    """Each row's cluster and how sharply the clusters are set apart, where there are many distinct ones.

    On continuous data the scatter within k clusters falls as a power of k. Real clusters put a knee in that line.
    """
    some = points[shuffled(np.arange(len(points)), most_rows)]
    pairs, costs = ward_merges(some)
    scatter = np.log(np.cumsum(costs)[::-1] + 1e-4 * costs.sum() + 1e-12)  # within 1, 2, ... clusters
    counts = np.arange(_FEWEST_CLUSTERS, len(some) // 4)
    if not len(counts):
        return None
    halved = (scatter[counts // 2 - 1] + scatter[(counts - 1) // 2]) / 2
    knees = halved - 2 * scatter[counts - 1] + scatter[2 * counts - 1]
    covariance = some.T @ some
    dimensions = max(np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-12), 2)  # effectively
    if knees.max() < 0.04 + 0.4 / dimensions + 2 / dimensions**2 + 10 / len(some):  # what chance reaches
        return None
    cluster = np.arange(len(some))
    for kept, merged in pairs[: len(some) - counts[knees.argmax()]]:
        cluster[cluster == merged] = kept
    centres = np.array([some[cluster == each].mean(axis=0) for each in np.unique(cluster)])
    parts = np.array_split(points, 1 + len(points) // 20_000)
    codes = np.concatenate([_squared_distances(part, centres).argmin(axis=1) for part in parts])
    return (codes, float(knees.max())) if effective_count(np.bincount(codes)) >= _FEWEST_CLUSTERS - 1 else None


def coordinates(points: Array) -> list[int] | None:
    """The two neighbouring columns, such as latitude and longitude, in which rows are most sharply clustered."""
    some = points[shuffled(np.arange(len(points)), _CLUSTERED_IN_PAIR)]
    fine = [len(np.unique(column)) > len(some) / 3 for column in some.T]  # rounding makes clusters of its own
    found = {(a, b): clusters(some[:, [a, b]]) for a, b in pairwise(range(len(fine))) if fine[a] and fine[b]}
    sharpness = {pair: each[1] for pair, each in found.items() if each}
    return list(max(sharpness, key=sharpness.__getitem__)) if sharpness else None


def ward_merges(points: Array) -> tuple[Array, Array]:
    """Ward's merges, cheapest first: the rows that stand for the two clusters, and the rise in squared error.

    Mutual nearest clusters merge in the same round, which gives scipy's result without its quarter second of imports.
    """
    centres, sizes, names = points.astype(np.float32), np.ones(len(points), np.float32), np.arange(len(points))
    centres += np.random.default_rng(0).normal(0, 1e-4, points.shape)  # ties would merge one pair a round
    pairs, costs = [], []
    while len(names) > 1:
        cost = _squared_distances(centres, centres) / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(cost, np.inf)
        nearest, own = cost.argmin(axis=1), np.arange(len(names))
        first = np.flatnonzero((nearest[nearest] == own) & (own < nearest))
        first = first if len(first) else own[[cost[own, nearest].argmin()]]  # rounding can hide every mutual pair
        second = nearest[first]
        pairs.append(np.column_stack([names[first], names[second]]))
        costs.append(cost[first, second])
        sizes[first] += sizes[second]
        centres[first] += (centres[second] - centres[first]) * (sizes[second] / sizes[first])[:, None]
        left = np.delete(own, second)
        centres, sizes, names = centres[left], sizes[left], names[left]
    order = np.argsort(np.concatenate(costs), kind="stable")
    return np.concatenate(pairs)[order], np.concatenate(costs)[order]


def interpolated_rows(matrix: Array) -> Rows:
    """The rows that lie on a straight line between two others, as SMOTE makes them. `matrix` is (columns, rows)."""
    complete = np.flatnonzero(~np.isnan(matrix).any(axis=0))
    if len(complete) <= _AROUND or len(matrix) < 3:
        return complete[:0]
    # As a control, each column is shuffled on its own: heaps and rounding put rows on lines too.
    mixed = np.random.default_rng(0).permuted(matrix[:, shuffled(complete, _SEARCHED)], axis=1)
    if _share_between(points := _whitened(matrix[:, complete])) < 0.2 or _share_between(_whitened(mixed)) > 0.04:
        return complete[:0]
    from scipy.spatial import KDTree

    left = np.arange(len(points))
    for _ in range(3):  # a far end comes into view once the rows before it are gone
        rest, count = points[left], min(_AROUND + 1, len(left))
        tree, parts = KDTree(rest), np.array_split(rest, 1 + len(rest) // 2_000)
        steps = (rest[tree.query(part, count, eps=0.5)[1][:, 1:]] - part[:, None] for part in parts)
        left = left[~np.concatenate(list(map(_between, steps)))]
    return np.delete(complete, left)


def _whitened(matrix: Array) -> Array:
    """Uncorrelated coordinates, in which lines stay straight and columns that move together make none."""
    points = standardised(matrix / (np.abs(matrix).max(axis=1, keepdims=True) + 1e-300)).T
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return (points @ axes / np.sqrt(variances.clip(1e-3)))[:, variances > 1e-3]


def _share_between(points: Array) -> float:
    if points.shape[1] < 3:
        return 0.0
    some = _slab(points)
    return float(_between(some[_nearest(some, _AROUND)[1]] - some[:_QUERIES, None]).mean())


def _between(steps: Array) -> Array:
    """Whether two of each row's steps to its neighbours are in opposite directions, more exactly than by chance."""
    steps = steps / (np.linalg.norm(steps, axis=2, keepdims=True) + 1e-12)
    angle = min(0.03, (0.02 / steps.shape[1] ** 2) ** (1 / (steps.shape[2] - 1)))
    return (steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)) < -np.cos(angle)


def _nearest(points: Array, count: int) -> tuple[Array, Array]:
    """The distances and positions of the other points that are nearest to each of the first few."""
    squares, count = _squared_distances(points[:_QUERIES], points), min(count, len(points) - 1)
    near = np.argpartition(squares, count, axis=1)[:, : count + 1]
    near = np.take_along_axis(near, np.take_along_axis(squares, near, axis=1).argsort(axis=1), axis=1)[:, 1:]
    return np.sqrt(np.take_along_axis(squares, near, axis=1)), near


def _squared_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += (first * first).sum(axis=1)[:, None]
    squares += (second * second).sum(axis=1)
    return np.maximum(squares, 0, out=squares)
