"""Rows that were interpolated between others, as SMOTE makes them."""

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import matrix_of, nearest, random_sample, spread, standardised
from foldwise.tables.table import Table

_AROUND = 60  # neighbours among which the ends of a segment are looked for


def interpolated_rows(table: Table, names: list[str], rows: Rows) -> Rows:
    """Those of `rows` that lie on a straight line between two others in the named columns."""
    sample = random_sample(table, spread(names, 60), rows, 500)
    # Row numbers are not interpolated, and whole numbers or heaped ones fall on lines by chance.
    fine = ~sample.whole & (sample.distinct > 0.25 * len(sample.rows)) & (sample.commonest < 0.15 * len(sample.rows))
    matrix = matrix_of(table, spread(sample.named(fine & sample.numeric), 12), rows)
    complete = ~np.isnan(matrix).any(axis=0)
    if complete.sum() <= _AROUND or len(matrix) < 3 or (points := _whitened(matrix[:, complete])).shape[1] < 3:
        return rows[:0]
    around, steps = nearest(points, _AROUND), np.diff(points[:1_000], axis=0)
    # As a control, each row is moved sideways among its neighbours: planes, heaps and rounding make lines too.
    share, by_chance = _between(around).mean(), _between(around + (around[:, [-1]] - around[:, [-20]])).mean()
    # So does a smooth series: nearly throughout, and from each row to the next.
    series = share > 0.9 or _between(np.stack([steps[1:], -steps[:-1]], axis=1)).mean() > 0.1
    if series or by_chance > 0.03 or share < (0.1 if points.shape[1] > 3 else 0.3):
        return rows[:0]
    from scipy.spatial import KDTree

    left = np.arange(len(points))
    for _ in range(3):  # a far end comes into view once the rows before it are gone
        rest, count = points[left], min(_AROUND + 1, len(left))
        tree, parts = KDTree(rest), np.array_split(rest, 1 + len(rest) // 2_000)
        near = (rest[tree.query(part, count, eps=0.5)[1][:, 1:]] - part[:, None] for part in parts)
        left = left[~np.concatenate(list(map(_between, near)))]
    return np.delete(rows[complete], left)


def _whitened(matrix: Array) -> Array:
    """Uncorrelated coordinates, in which lines stay straight and columns that move together make none."""
    points = standardised(matrix / (np.abs(matrix).max(axis=1, keepdims=True) + 1e-300)).T
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    return (points @ axes / np.sqrt(variances.clip(1e-3)))[:, variances > 1e-3]


def _between(steps: Array) -> Array:
    """Whether two of each row's steps to its neighbours are in opposite directions, more exactly than by chance."""
    steps = steps / (np.linalg.norm(steps, axis=2, keepdims=True) + 1e-12)
    angle = min(0.03, (0.02 / _AROUND**2) ** (1 / (steps.shape[2] - 1)))
    return (steps @ steps.transpose(0, 2, 1)).min(axis=(1, 2)) < -np.cos(angle)
