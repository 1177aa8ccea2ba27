"""Outer folds from the user's own scikit-learn splitter."""

import warnings
from collections.abc import Callable

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.options import Splitter
from foldwise.splits.inner import MOST_SHARED_FOLDS, can_share, other_folds
from foldwise.splits.layout import Dependence, Split
from foldwise.splits.shuffled import require_affordable
from foldwise.splits.verify import UnsoundSplit, Verifier


def given_splits(splitter: Splitter, rows: Rows, labels: Array | None, dependence: Dependence) -> list[Split]:
    """The splitter's splits of these rows. It gets the groups that were found, and must respect them and time."""
    name, groups = type(splitter).__name__, None if dependence.groups is None else dependence.groups[rows]
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it has no use for groups
            made = splitter.split(rows[:, None], None if labels is None else labels[rows], groups)
            splits = [Split(np.unique(rows[train]), np.unique(rows[test])) for train, test in made]
    except (ValueError, IndexError) as error:
        raise InputError(f"{name} cannot split the {len(rows):,} rows that are used: {error}") from error
    require_affordable(len(splits), len(rows))
    shared = repr(dependence.group) if dependence.group else "copies of a row"
    for kept, fault in (
        (Dependence(), "gives no splits, an empty side, or a row on both sides. Give another splitter"),
        (
            Dependence(dependence.groups, dependence.times, dependence.group, horizon=dependence.horizon),
            f"puts {shared} on both sides of a split, which would flatter the score. Give one that takes groups, "
            'such as GroupKFold, or pass group="none"'
            if dependence.times is None
            else f"does not keep to the order of {dependence.time!r}, which would flatter the score. Give a number of "
            'folds, or pass time="none"',
        ),
    ):
        try:
            Verifier(kept, rows.max() + 1).verify(splits, rows)
        except UnsoundSplit:
            raise InputError(f"{name} {fault}.") from None
    return splits


def repeats_of(splits: list[Split]) -> int:
    """How many times over the splits score the rows. Within one repeat no row may be scored twice."""
    repeats = int(np.bincount(np.concatenate([split.test for split in splits])).max())
    size = len(splits) // repeats
    rounds = (np.concatenate([split.test for split in splits[at : at + size]]) for at in range(0, len(splits), size))
    if len(splits) % repeats or any(len(np.unique(scored)) < len(scored) for scored in rounds):
        raise InputError("The splitter scores some rows more often than others. Give one such as RepeatedKFold.")
    return repeats


def nested_in(
    outer: list[Split], rows: Rows, tuning: Callable[[Rows], list[Split]], share: bool
) -> tuple[list[list[Split]], list[Split]]:
    """The inner splits of each outer split, and those that choose the final model. `tuning` splits a training set."""
    size, inner = len(outer) // repeats_of(outer), []
    for folds in (outer[at : at + size] for at in range(0, len(outer), size)):
        tests = [split.test for split in folds]
        is_partition = sum(map(len, tests)) == len(rows) and all(len(s.train) + len(s.test) == len(rows) for s in folds)
        inner += other_folds(tests) if share and is_partition and can_share(size) else [tuning(s.train) for s in folds]
    return inner, outer if 1 < size <= MOST_SHARED_FOLDS else tuning(rows)


def goes_forward(splits: list[Split]) -> bool:
    """Whether every split trains on earlier rows of the table than it scores, as TimeSeriesSplit does."""
    return len(splits) > 1 and all(split.train[-1] < split.test[0] for split in splits)
