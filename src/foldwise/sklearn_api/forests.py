"""Random forests and extra trees. scikit-learn's own code grows the trees, and the largest forest serves the others."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_array, check_random_state

from foldwise.arrays import Array
from foldwise.sklearn_api.fast_path import (
    Answer,
    Answered,
    CandidatePath,
    FastPath,
    FastPathData,
    grouped,
    names,
    settings_of,
    unsupported,
)
from foldwise.sklearn_api.tree_builder import Grower


class Forests(FastPath):
    parameters = names(
        """bootstrap categorical_features ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes
        max_samples min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
        n_estimators n_jobs oob_score random_state verbose warm_start"""
    )

    def obstacle(self, estimator: Any) -> str | None:
        if getattr(estimator, "categorical_features", None) is not None:
            return "categorical_features is not accelerated"
        return unsupported(estimator, verbose=[0], oob_score=[False])

    def path(self, estimator: Any) -> Hashable:
        return settings_of(estimator, "n_estimators")

    def threads(self, estimator: Any) -> int:
        return int(effective_n_jobs(estimator.n_jobs))

    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        asked = check_array(data.asked, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
        for alike in grouped(paths, lambda path: settings_of(next(iter(path.values())), "n_estimators", "max_depth")):
            wanted: dict[tuple[int | None, int], list[int]] = {}
            lengths: dict[int | None, int] = {}
            for position, estimator in (each for path in alike for each in path.items()):
                wanted.setdefault((estimator.max_depth, estimator.n_estimators), []).append(position)
                lengths[estimator.max_depth] = max(estimator.n_estimators, lengths.get(estimator.max_depth, 0))
            sums = {depth: np.zeros((asked.shape[0], data.n_classes or 1)) for depth in lengths}
            for depth, count, tree in _trees(data, estimator, lengths):
                data.checkpoint()
                sums[depth] += tree.predict(asked)
                for position in wanted.get((depth, count), ()):
                    yield [position], _answer(sums[depth][None] / count, data)


def _trees(data: FastPathData, estimator: Any, lengths: dict[int | None, int]) -> Iterator[tuple[int | None, int, Any]]:
    """(max_depth, number from 1, tree) for the forests of these depths and lengths, each in its own order."""
    depths = sorted(lengths, key=lambda depth: depth or np.inf, reverse=True)
    grower = None
    # Fitting one tree has scikit-learn validate the data and work out the weights.
    probe = data.fitted(estimator, n_estimators=1, max_depth=min(depths[-1] or 3, 3), n_jobs=None)
    if not issparse(data.x):
        x = check_array(data.x, dtype=np.float32, ensure_all_finite=False)
        grower = None if np.isnan(x).any() else Grower.of(probe, x, data.y)
    if grower is None:
        for depth in depths:
            forest = data.fitted(estimator, n_estimators=lengths[depth], max_depth=depth, n_jobs=None)
            yield from ((depth, count, each.tree_) for count, each in enumerate(forest.estimators_, 1))
        return
    random = check_random_state(clone(estimator).random_state)
    for count in range(1, max(lengths.values()) + 1):
        seed, tree = random.randint(np.iinfo(np.int32).max), None
        for depth in depths:
            if count <= lengths[depth]:
                # A tree that stopped short of a limit is the same under that limit.
                if tree is None or tree.max_depth >= depth:
                    tree = grower.grow(seed, depth)
                yield depth, count, tree


def _answer(means: Array, data: FastPathData) -> Answer:
    return {"predict": means.argmax(axis=2), "predict_proba": means} if data.n_classes else {"predict": means[..., 0]}


FAST_PATHS: dict[str, FastPath] = {
    stem + role: Forests() for stem in ("RandomForest", "ExtraTrees") for role in ("Classifier", "Regressor")
}
