"""The trees of a scikit-learn forest, from scikit-learn's compiled builder but without the Python around each.

On a small table that Python takes longer than the tree. The builder is not public, so `Grower.of` checks it against
a tree of the real forest.
"""

import math
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from foldwise.arrays import Array
from foldwise.sklearn_api import private


class Grower:
    def __init__(self, forest: Any, x: Array, y: Array) -> None:
        self.forest, self.x, self.y = forest, x, np.ascontiguousarray(y[:, None], np.float64)
        self.random = np.random.RandomState(0)
        self.weights, self.drawn = private.bootstrap_of(forest)
        self.chances = None if self.weights is None else self.weights / np.sum(self.weights)
        # The arguments that make an empty tree differ between releases.
        kind, arguments, _ = forest.estimators_[0].tree_.__reduce__()
        self.new_tree = partial(kind, *arguments)
        leaf, split = forest.min_samples_leaf, forest.min_samples_split
        self.min_leaf = int(leaf) if isinstance(leaf, Integral) else math.ceil(leaf * len(x))
        self.min_split = max(
            int(split) if isinstance(split, Integral) else math.ceil(split * len(x)), 2 * self.min_leaf
        )

    @classmethod
    def of(cls, forest: Any, x: Array, y: Array) -> "Grower | None":
        """The grower of a forest that was fitted to these rows, or None where only the forest can grow its trees."""
        pruned = forest.max_leaf_nodes or forest.ccp_alpha or forest.min_weight_fraction_leaf
        if pruned or forest.monotonic_cst is not None or forest.class_weight == "balanced_subsample":
            return None
        try:
            grower, first = cls(forest, x, y), forest.estimators_[0]
            tree = grower.grow(first.random_state, forest.max_depth)
        except (AttributeError, ImportError, KeyError, TypeError):
            return None
        same = all(np.array_equal(getattr(tree, part), getattr(first.tree_, part)) for part in ("threshold", "value"))
        return grower if same else None

    def grow(self, seed: int, max_depth: int | None) -> Any:
        forest, first, rows = self.forest, self.forest.estimators_[0], len(self.x)
        parts, weights = private.tree_parts(), self.weights
        if forest.bootstrap:
            self.random.seed(seed)
            drawn = self.random.choice(rows, self.drawn, p=self.chances)
            weights = np.bincount(drawn, minlength=rows).astype(np.float64)
        self.random.seed(seed)
        n_classes = first.tree_.n_classes.copy()
        if is_classifier(forest):
            criterion = parts.CRITERIA_CLF[first.criterion](1, n_classes)
        else:
            criterion = parts.CRITERIA_REG[first.criterion](1, rows)
        splitter = parts.DENSE_SPLITTERS[first.splitter](
            criterion, first.max_features_, self.min_leaf, 0.0, self.random, None
        )
        tree = self.new_tree()
        builder = parts.DepthFirstTreeBuilder(
            splitter, self.min_split, self.min_leaf, 0.0, max_depth or 2**31 - 1, forest.min_impurity_decrease
        )
        builder.build(tree, self.x, self.y, weights, None)
        return tree
