"""Reading LightGBM's text form of a model into plain arrays, so that predicting needs no LightGBM."""

import re

import numpy as np

from foldwise.arrays import Array
from foldwise.families.trees.arrays import COLUMN, LEFT, MISSING_LEFT, MISSING_RIGHT, RIGHT, RULE, THRESHOLD, Trees
from foldwise.families.trees.arrays import shift_children as shift

CATEGORICAL, DEFAULT_LEFT, SAW_MISSING = 1, 2, 8  # bits of `decision_type`


def read_trees(text: str) -> Trees:
    """Trees that send every float32 row to the leaves that LightGBM would."""

    def numbers(key: str, dtype: type = np.int64) -> Array:
        joined = " ".join(re.findall(f"\n{key}=(.+)", text))
        return np.fromstring(joined, dtype, sep=" ")

    n_leaves, n_sets = numbers("num_leaves"), numbers("num_cat")
    n_splits = n_leaves - 1
    tree = np.repeat(np.arange(len(n_leaves)), n_splits)
    splits_before, leaves_before = _before(n_splits), _before(n_leaves)
    threshold, kind = numbers("threshold", np.float64), numbers("decision_type")
    on_categories = kind & CATEGORICAL > 0
    # Where training saw no missing value, LightGBM reads one as zero.
    missing_left = np.where(kind & SAW_MISSING, kind & DEFAULT_LEFT, threshold >= 0)

    splits = np.empty((len(tree), RULE + 1), np.int32)
    splits[:, COLUMN] = numbers("split_feature")
    splits[:, THRESHOLD] = _round_down(np.where(on_categories, np.nan, threshold)).view(np.int32)
    splits[:, LEFT] = shift(numbers("left_child"), splits_before[tree], leaves_before[tree])
    splits[:, RIGHT] = shift(numbers("right_child"), splits_before[tree], leaves_before[tree])
    splits[:, RULE] = np.where(
        on_categories, threshold + _before(n_sets)[tree], np.where(missing_left, MISSING_LEFT, MISSING_RIGHT)
    )
    # Each tree's boundaries start again from zero, so only the rising steps are sizes of sets.
    steps = np.diff(numbers("cat_boundaries"), prepend=0)
    return Trees(
        splits=splits,
        roots=shift(np.where(n_splits > 0, 0, -1), splits_before, leaves_before),
        leaves=numbers("leaf_value", np.float64).astype(np.float32)[:, None],
        set_bounds=np.cumsum([0, *steps[steps > 0].tolist()], dtype=np.int32),
        set_words=numbers("cat_threshold").astype(np.uint32),
    )


def _before(counts: Array) -> Array:
    return np.cumsum(counts) - counts


def _round_down(values: Array) -> Array:
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)
