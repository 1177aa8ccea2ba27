"""The distinct training sets among many splits: each is fitted once, whatever it serves."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Rows
from foldwise.splits.layout import Split


def distinct_training_sets(splits: Sequence[Split]) -> tuple[list[Split], list[int]]:
    """Each training set once, with all the rows it must predict; and each given split's position among them."""
    trains: list[Rows] = []
    tests: list[list[Rows]] = []
    alike: dict[tuple[int, int], list[int]] = {}
    positions = []
    for split in splits:
        rivals = alike.setdefault((len(split.train), int(split.train.sum())), [])
        position = next((at for at in rivals if np.array_equal(trains[at], split.train)), len(trains))
        if position == len(trains):
            rivals.append(position)
            trains.append(split.train)
            tests.append([])
        tests[position].append(split.test)
        positions.append(position)
    return [Split(train, _union(parts)) for train, parts in zip(trains, tests, strict=True)], positions


def _union(parts: list[Rows]) -> Rows:
    return np.flatnonzero(np.bincount(np.concatenate(parts)))
