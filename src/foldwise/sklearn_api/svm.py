"""SVC and SVR, on the svm family."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import _ovr_decision_function

from foldwise.arrays import Array
from foldwise.families.base import Params, TrainingSet
from foldwise.families.svm.family import FAMILY
from foldwise.families.svm.params import kernel_of
from foldwise.sklearn_api.fast_path import Answer, Declined, FastPath, FastPathData, grouped, unsupported

_LOOSEST_TOLERANCE = 1e-3  # past this, where the solver happens to stop shapes the model
_COARSEST = 1e5


class SupportVectors(FastPath):
    def obstacle(self, estimator: Any) -> str | None:
        if estimator.tol > _LOOSEST_TOLERANCE:
            return f"tol={estimator.tol} is looser than the default"
        if getattr(estimator, "break_ties", False) and estimator.decision_function_shape == "ovo":
            return "break_ties needs decision_function_shape='ovr'"
        if getattr(estimator, "probability", False) not in (False, "deprecated"):
            return "probability=True is not accelerated"
        if obstacle := unsupported(estimator, kernel=("rbf", "linear", "poly"), max_iter=(-1,), verbose=(False,)):
            return obstacle
        FAMILY.check(_params(estimator), 0)
        return None

    def path(self, estimator: Any) -> Hashable:
        return repr((FAMILY.path(_params(estimator)), estimator.class_weight))

    def answers(self, problem: FastPathData, estimators: Sequence[Any]) -> Iterator[tuple[int, Answer | str]]:
        x, asked = problem.densified().dense()
        for places in grouped(range(len(estimators)), lambda place: repr(estimators[place].class_weight)):
            train = problem.training_set(x, _weights(problem, estimators[places[0]].class_weight))
            yield from _answers(problem, train, asked, {place: estimators[place] for place in places})


def _answers(
    problem: FastPathData, train: TrainingSet, asked: Array, estimators: dict[int, Any]
) -> Iterator[tuple[int, Answer | str]]:
    places = []
    for place, estimator in estimators.items():
        if _is_too_coarse(estimator, train):
            yield place, "with so large a C on these columns, rounding shapes LIBSVM's model; scale X"
        else:
            places.append(place)
    even = _evenly_weighted_pairs(train)
    rows = np.concatenate([asked, train.x]) if even else asked
    for at, raw in FAMILY.predict_grid(train, rows, [_params(estimators[place]) for place in places]):
        place, estimator = places[at], estimators[places[at]]
        is_ranked = estimator.kernel != "rbf" and "decision_function" in problem.methods
        if even and _has_free_intercept(raw[len(asked) :], train.y, even):
            yield place, "with balanced classes and so small a C, rounding decides LIBSVM's intercept"
        elif is_ranked and np.ptp(raw, axis=0).max() < 10 * estimator.tol:
            yield place, "the decision values are all but constant, so rounding orders them"
        else:
            yield place, _answer(estimator, raw[: len(asked)], problem)


def _is_too_coarse(estimator: Any, train: TrainingSet) -> bool:
    """LIBSVM keeps kernel values in float32, and C multiplies their errors. Those of the rbf kernel stay below 1."""
    if estimator.kernel == "rbf":
        return False
    kernel = kernel_of(FAMILY.path(_params(estimator)), train)
    diagonal = (kernel.gamma * np.einsum("ij,ij->i", train.x, train.x) + abs(kernel.coef0)) ** kernel.degree
    return bool(estimator.C * np.median(diagonal) > _COARSEST)


def _params(estimator: Any) -> Params:
    return {name: getattr(estimator, name) for name in ("C", "kernel", "gamma", "degree", "coef0", "epsilon", "tol")}


def _weights(problem: FastPathData, class_weight: Any) -> Array | None:
    weights = problem.weights
    if problem.classes is None:
        return weights
    if class_weight is not None:
        by_row = compute_class_weight(class_weight, classes=problem.classes, y=problem.classes[problem.y])[problem.y]
        weights = by_row if weights is None else weights * by_row
    if weights is not None and (weights.min() < 0 or not np.bincount(problem.y, weights).all()):
        raise Declined("a class has no weight")
    return weights


def _evenly_weighted_pairs(train: TrainingSet) -> list[tuple[int, int, int]]:
    """(pair, first class, second class) for the pairs whose unequal weights add up to the same."""
    if not train.n_classes or train.weights is None or np.ptp(train.weights) == 0:
        return []
    totals = np.bincount(train.y, train.weights)
    pairs = enumerate(combinations(range(train.n_classes), 2))
    return [(pair, a, b) for pair, (a, b) in pairs if math.isclose(totals[a], totals[b], rel_tol=1e-6)]


def _has_free_intercept(fitted: Array, y: Array, pairs: list[tuple[int, int, int]]) -> bool:
    """With every training row inside the margin, a whole range of intercepts is optimal."""
    for_first = -fitted[:, None] if fitted.ndim == 1 else fitted
    return any(for_first[y == a, pair].max() - for_first[y == b, pair].min() < 2 - 5e-3 for pair, a, b in pairs)


def _answer(estimator: Any, raw: Array, problem: FastPathData) -> Answer:
    if problem.n_classes == 0:
        return {"predict": raw}
    if problem.n_classes == 2:
        return {"predict": (raw >= 0).astype(np.intp), "decision_function": raw}
    answer = {}
    if "decision_function" in problem.methods or estimator.break_ties:
        by_class = estimator.decision_function_shape == "ovr"
        answer["decision_function"] = _ovr_decision_function(raw < 0, -raw, problem.n_classes) if by_class else raw
    votes = answer["decision_function"] if estimator.break_ties else _votes(raw, problem.n_classes)
    return answer | {"predict": votes.argmax(axis=1)}


def _votes(raw: Array, n_classes: int) -> Array:
    # Class k is second in k pairs. It starts with those votes, and each win by a first class moves one.
    return (_vote_moves(n_classes) @ (raw.T > 0).astype(np.float32, order="C")).T + np.arange(n_classes)


@cache
def _vote_moves(n_classes: int) -> csr_array:
    first, second = np.triu_indices(n_classes, 1)
    signs = np.repeat(np.array([1, -1], dtype=np.float32), len(first))
    return csr_array((signs, (np.concatenate([first, second]), np.tile(np.arange(len(first)), 2))))


FAST_PATHS = dict.fromkeys(("SVC", "SVR"), SupportVectors())
