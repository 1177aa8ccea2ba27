"""KNeighborsClassifier and KNeighborsRegressor: one search at the largest k serves every k and both weightings.

Where rows tie for the k-th place and it matters which is taken, those rows are searched again with that k.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from foldwise.arrays import Array, Rows
from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import (
    Answer,
    Answered,
    CandidatePath,
    Declined,
    FastPath,
    FastPathData,
    grouped,
    names,
    unsupported,
)
from foldwise.sklearn_api.neighbour_search import Query, replayed_search
from foldwise.sklearn_api.steps import take
from foldwise.solvers.neighbour_heaps import add_votes, mark_ties, winners
from foldwise.threads import one_openmp_thread, single_threaded_libraries

_SEARCH_PARAMETERS = ("algorithm", "leaf_size", "metric", "p")
_SPARE = 2  # neighbours past the largest k, to see where a tie ends
_SUMMED_IN_ORDER = 7  # numpy adds more numbers than this in pairs
_CELLS_AT_ONCE = 2**22


class Neighbours(FastPath):
    parameters = frozenset(_SEARCH_PARAMETERS) | names("metric_params n_jobs n_neighbors weights")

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

    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        if data.weights is not None:
            raise Declined("nearest neighbours take no sample_weight")
        rows = len(data.y)
        for path in paths:
            too_many = [position for position, each in path.items() if each.n_neighbors > rows]
            yield too_many, "n_neighbors is more than the rows"
            possible = [(position, each) for position, each in path.items() if each.n_neighbors <= rows]
            # From half the rows up, scikit-learn changes its way of searching.
            for alike in grouped(possible, lambda each: (each[1].n_neighbors >= rows // 2, _is_serial(data, each[1]))):
                if _is_serial(data, alike[0][1]):
                    with single_threaded_libraries(), one_openmp_thread():
                        yield from _answers(data, dict(alike))
                else:
                    yield from _answers(data, dict(alike))


def _is_serial(data: FastPathData, estimator: Any) -> bool:
    """Whether it breaks ties as one thread does although there are several, as non-Euclidean plain votes do."""
    metric = estimator.metric
    is_euclidean = metric in ("euclidean", "l2", "sqeuclidean") or (metric == "minkowski" and estimator.p == 2)
    return bool(data.n_classes and estimator.weights == "uniform" and not is_euclidean and private.openmp_threads() > 1)


def _answers(data: FastPathData, path: CandidatePath) -> Iterator[Answered]:
    ks = np.unique([estimator.n_neighbors for estimator in path.values()]).astype(np.intp)
    count, rows = int(min(ks[-1] + _SPARE, len(data.y))), np.arange(data.batches[-1].stop)
    query = _search(data, next(iter(path.values())), int(ks[-1]), count)
    distances, found = query(rows, count)
    values = data.y.astype(np.float64)
    tied = mark_ties(distances, found, values, count == len(values))
    step = max(1, _CELLS_AT_ONCE // (len(rows) * (data.n_classes or 2)))
    for some in np.split(ks, range(step, len(ks), step)):
        sums = np.zeros((len(some), 2, len(rows), data.n_classes or 2))
        add_votes(distances, found, values, data.n_classes > 0, some, rows, sums)
        for place, k in enumerate(some.tolist()):
            data.checkpoint()
            if len(again := np.flatnonzero(tied[:, k - 1])):
                one = slice(place, place + 1)
                add_votes(*query(again, k), values, data.n_classes > 0, some[one], again, sums[one])
        own = {position: each for position, each in path.items() if some[0] <= each.n_neighbors <= some[-1]}
        yield from _from_votes(data, own, some, sums)


def _search(data: FastPathData, estimator: Any, k: int, count: int) -> Query:
    """The estimator's own search, or a quicker one that finds the same neighbours, for up to `count` of them."""
    options = {name: getattr(estimator, name) for name in _SEARCH_PARAMETERS}
    with config_context(skip_parameter_validation=True):  # the plan has done that
        index = NearestNeighbors(n_neighbors=k, n_jobs=1, **options).fit(data.x)

    def own(rows: Rows, k: int) -> tuple[Array, Array]:
        distances, found = index.kneighbors(take(data.asked, rows), k)
        return np.ascontiguousarray(distances, dtype=np.float64), np.ascontiguousarray(found)

    return replayed_search(data, index, count) or own


def _from_votes(data: FastPathData, path: CandidatePath, ks: Array, sums: Array) -> Iterator[Answered]:
    positions, own_ks = np.array(list(path)), np.array([each.n_neighbors for each in path.values()])
    by_distance = np.array([each.weights == "distance" for each in path.values()])
    votes = sums[np.searchsorted(ks, own_ks), by_distance.astype(np.intp)]
    if not data.n_classes:
        yield positions.tolist(), {"predict": votes[..., 0] / votes[..., 1]}
        return
    answers: Answer = {}
    kept = np.ones(len(path), dtype=bool)
    if "predict_proba" in data.methods:
        answers["predict_proba"] = votes / votes.sum(axis=2, keepdims=True)
    if "predict" in data.methods:
        answers["predict"], is_close = winners(votes)
        kept = ~(is_close & by_distance & (own_ks > _SUMMED_IN_ORDER))
        yield positions[~kept].tolist(), "a vote is tied but for rounding"
    yield positions[kept].tolist(), answers if kept.all() else {method: each[kept] for method, each in answers.items()}


FAST_PATHS = dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), Neighbours())
