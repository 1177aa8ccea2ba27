"""The rule for inner folds that `train` and `nested_cv` share: each outer fold tunes on the other outer folds."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from foldwise.arrays import Rows
from foldwise.splits.layout import Split

MOST_SHARED_FOLDS = 10  # k folds make k(k - 1) / 2 inner training sets; past this, five inner folds each are fewer


def can_share(folds: int) -> bool:
    """Whether so many outer folds can serve as each other's inner folds."""
    return 2 < folds <= MOST_SHARED_FOLDS


def other_folds(folds: Sequence[Rows]) -> list[list[Split]]:
    """For each fold, a split on each other fold. The rows outside folds i and j train for both i and j."""
    rows = np.concatenate(folds)
    order = np.argsort(rows)
    rows, fold = rows[order], np.repeat(np.arange(len(folds)), [len(each) for each in folds])[order]
    inner: list[list[Split]] = [[] for _ in folds]
    for first, second in combinations(range(len(folds)), 2):
        train = rows[(fold != first) & (fold != second)]
        inner[first].append(Split(train, folds[second]))
        inner[second].append(Split(train, folds[first]))
    return inner
