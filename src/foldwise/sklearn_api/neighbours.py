"""KNeighborsClassifier and KNeighborsRegressor: one search at the largest k serves every k and both weightings.

Where rows tie for the k-th place and it matters which is taken, the estimator's own search settles it.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import _num_samples

from foldwise.arrays import Array
from foldwise.sklearn_api.fast_path import Answer, Declined, FastPath, FastPathData, grouped, unsupported
from foldwise.sklearn_api.steps import take
from foldwise.solvers.neighbours import closeness, nearest, running_means

_SEARCH_PARAMETERS = ("algorithm", "leaf_size", "metric", "p")
_SPARE = 4  # neighbours past the largest k, to see where a tie ends
_TIED = 1e-12  # distances this near, relative to their size, may differ only by rounding


class NeighboursPath(FastPath):
    def obstacle(self, estimator: Any) -> str | None:
        if not isinstance(estimator.metric, str) or estimator.metric == "precomputed":
            return "a precomputed or custom metric is not accelerated"
        if estimator.n_neighbors is None:
            return "n_neighbors is None"
        return unsupported(estimator, weights=("uniform", "distance", None), metric_params=(None,))

    def path(self, estimator: Any) -> Hashable:
        return tuple(getattr(estimator, name) for name in _SEARCH_PARAMETERS)

    def threads(self, estimator: Any) -> int:
        return int(effective_n_jobs(estimator.n_jobs))

    def answers(self, problem: FastPathData, estimators: Sequence[Any]) -> Iterator[tuple[int, Answer | str]]:
        if problem.weights is not None:
            raise Declined("nearest neighbours take no sample_weight")
        rows = len(problem.y)
        ks = [int(estimator.n_neighbors) for estimator in estimators]
        yield from ((place, "n_neighbors is more than the rows") for place, k in enumerate(ks) if k > rows)
        # From half the rows up, scikit-learn changes its way of searching.
        possible = (place for place, k in enumerate(ks) if k <= rows)
        for places in grouped(possible, lambda place: (self.path(estimators[place]), ks[place] >= rows // 2)):
            search = _NeighbourQuery(problem, estimators[places[0]], max(ks[place] for place in places))
            for alike in grouped(places, lambda place: estimators[place].weights == "distance"):
                for k, means in search.means([ks[place] for place in alike], estimators[alike[0]].weights):
                    answer = {"predict": means}
                    if problem.n_classes:
                        answer = {"predict": means.argmax(axis=1), "predict_proba": means}
                    yield from ((place, answer) for place in alike if ks[place] == k)


class _NeighbourQuery:
    def __init__(self, problem: FastPathData, estimator: Any, k: int) -> None:
        self.problem = problem
        options = {name: getattr(estimator, name) for name in _SEARCH_PARAMETERS}
        self.index = NearestNeighbors(n_neighbors=k, n_jobs=1, **options).fit(problem.x)
        count = min(k + _SPARE, len(problem.y))
        if self._beats_tree():
            self.distances, positions = nearest(*problem.dense(), count, problem.checkpoint)
        else:
            self.distances, positions = self.index.kneighbors(problem.asked, count)
        self.values = problem.y[positions]
        self.doubtful = _doubtful(self.distances, self.values, complete=count == len(problem.y))
        self.settled: dict[int, tuple[Array, Array]] = {}

    def _beats_tree(self) -> bool:
        """Our search gives the same exact distances as a tree, sooner unless the rows are many and the columns few."""
        is_exact = self.index._fit_method != "brute" and self.index.effective_metric_ == "euclidean"
        return bool(is_exact and _num_samples(self.problem.x) < 1000 * 2 ** min(self.index.n_features_in_, 20))

    def means(self, ks: list[int], weights: str | None) -> Iterator[tuple[int, Array]]:
        def votes(distances: Array) -> Array:
            return closeness(distances) if weights == "distance" else np.broadcast_to(1.0, distances.shape)

        n_classes = self.problem.n_classes
        for k, means in running_means(self.values, votes(self.distances), n_classes, ks):
            self.problem.checkpoint()
            if len(rows := np.flatnonzero(self.doubtful[:, k - 1])):
                if k not in self.settled:
                    self.settled[k] = self.index.kneighbors(take(self.problem.asked, rows), k)
                distances, positions = self.settled[k]
                [(_, means[rows])] = running_means(self.problem.y[positions], votes(distances), n_classes, [k])
            yield k, means


def _doubtful(distances: Array, values: Array, complete: bool) -> Array:
    """For each row and k, whether a tie runs past the k-th neighbour and holds, or may hold, different values."""
    tied = np.zeros(distances.shape, dtype=bool)
    tied[:, :-1] = np.diff(distances, axis=1) <= _TIED * distances[:, 1:]
    if not tied.any():
        return tied
    mixed = np.zeros_like(tied)
    mixed[:, :-1] = tied[:, :-1] & (values[:, :-1] != values[:, 1:])
    mixed[:, -1] = not complete
    runs = (np.cumsum(~tied) - ~tied.ravel()).reshape(tied.shape)
    return tied & (np.bincount(runs.ravel(), mixed.ravel()) > 0)[runs]


FAST_PATHS = dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), NeighboursPath())
