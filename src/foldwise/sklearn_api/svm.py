"""SVC and SVR, on the svm family."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.class_weight import compute_class_weight

from foldwise.arrays import Array
from foldwise.families.base import Params, TrainingSet
from foldwise.families.svm.exact import ExactSolver
from foldwise.families.svm.model import KernelFunction
from foldwise.families.svm.params import MAX_DEGREE, kernel_of, path_of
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
from foldwise.solvers.svm.votes import most_voted

_LOOSEST_TOLERANCE = 1e-3  # past this, where the solver happens to stop shapes the model
_LOOSEST_RELATIVE_TOLERANCE = 5e-3  # the same for SVR, whose `tol` is in the target's units, in standard deviations
_COARSEST = 1e5


class SupportVectors(FastPath):
    parameters = names(
        """C break_ties cache_size class_weight coef0 decision_function_shape degree epsilon gamma kernel max_iter
        probability random_state shrinking tol verbose"""
    )

    def obstacle(self, estimator: Any) -> str | None:
        if estimator.tol > _LOOSEST_TOLERANCE:
            return f"tol={estimator.tol} is looser than the default"
        if getattr(estimator, "break_ties", False) and estimator.decision_function_shape == "ovo":
            return "break_ties needs decision_function_shape='ovr'"
        if math.isinf(estimator.C) or (estimator.gamma == 0 and estimator.kernel != "linear"):
            return "an infinite C or a gamma of 0 is not accelerated"
        if estimator.kernel == "poly" and estimator.coef0 < 0 and estimator.degree > 1:
            return "with coef0 below 0 the poly kernel is indefinite, so solvers find different optima"
        if estimator.kernel == "poly" and not 0 < estimator.degree <= MAX_DEGREE:
            return f"degree={estimator.degree} is not accelerated"
        kernels = ("rbf", "linear", "poly")
        return unsupported(estimator, kernel=kernels, probability=(False, "deprecated"), max_iter=(-1,), verbose=(0,))

    def path(self, estimator: Any) -> Hashable:
        voting = getattr(estimator, "break_ties", False), getattr(estimator, "decision_function_shape", None)
        return *_settings(estimator).values(), repr(estimator.class_weight), *voting

    def ignores_seed(self, estimator: Any) -> bool:
        return getattr(estimator, "probability", False) in (False, "deprecated")

    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        x, asked = data.densified().dense()
        for alike in grouped(paths, lambda path: (_first(path).kernel, repr(_first(path).class_weight))):
            train = data.training_set(x, _weights(data, _first(alike[0]).class_weight))
            even = _evenly_weighted_pairs(train)
            rows, solver = np.concatenate([asked, x]) if even else asked, None
            for path in alike:
                settings = _settings(_first(path))
                kernel = kernel_of(settings, train)
                declined = _shaped_by_rounding(path, kernel, train)
                yield from (([position], reason) for position, reason in declined.items())
                if kept := {position: each for position, each in path.items() if position not in declined}:
                    solver = solver or ExactSolver(train, rows, kernel, len(alike))
                    for positions, values in _decision_values(solver, kernel, settings, kept):
                        yield from _checked_answers(data, _first(path), positions, values, even)


def _first(path: CandidatePath) -> Any:
    return next(iter(path.values()))


def _settings(estimator: Any) -> Params:
    own = vars(estimator)
    return path_of({name: own[name] for name in ("kernel", "gamma", "degree", "coef0", "epsilon", "tol")})


def _shaped_by_rounding(path: CandidatePath, kernel: KernelFunction, train: TrainingSet) -> dict[int, str]:
    """The candidates whose model depends on LIBSVM's rounding or on where it stops, each with the reason."""
    if not train.n_classes and _first(path).tol > _LOOSEST_RELATIVE_TOLERANCE * train.y.std():
        return dict.fromkeys(path, "the target varies so little that where LIBSVM stops shapes the model; scale y")
    if kernel.name == "rbf":
        return {}
    # LIBSVM keeps kernel values in float32, and C multiplies their errors. Those of the rbf kernel stay below 1.
    size = np.median((kernel.gamma * np.einsum("ij,ij->i", train.x, train.x) + abs(kernel.coef0)) ** kernel.degree)
    coarse = [position for position, estimator in path.items() if estimator.C * size > _COARSEST]
    return dict.fromkeys(coarse, "with so large a C on these columns, rounding shapes LIBSVM's model; scale X")


def _decision_values(
    solver: ExactSolver, kernel: KernelFunction, settings: Params, path: CandidatePath
) -> Iterator[tuple[list[int], Array]]:
    """Positions, and their values (candidates, pairs, rows), positive for the first class of a pair."""
    costs = sorted({estimator.C for estimator in path.values()})
    step_of = {position: costs.index(estimator.C) for position, estimator in path.items()}
    for steps, values in solver.decision_blocks(kernel, settings, np.array(costs, dtype=np.float64)):
        positions = [position for position, step in step_of.items() if steps.start <= step < steps.stop]
        places = [step_of[position] - steps.start for position in positions]
        yield positions, values if places == list(range(len(values))) else values[places]


def _checked_answers(
    data: FastPathData, estimator: Any, positions: list[int], values: Array, even: list[tuple[int, int, int]]
) -> Iterator[Answered]:
    asked, declined = data.batches[-1].stop, {}
    is_ranked = estimator.kernel != "rbf" and "decision_function" in data.methods
    for place, own in enumerate(values if even or is_ranked else ()):
        if even and _has_free_intercept(own[:, asked:], data.y, even):
            declined[place] = "with balanced classes and so small a C, rounding decides LIBSVM's intercept"
        elif is_ranked and np.ptp(own, axis=1).max() < 10 * estimator.tol:
            declined[place] = "the decision values are all but constant, so rounding orders them"
    if declined:
        yield from (([positions[place]], reason) for place, reason in declined.items())
        kept = [place for place in range(len(positions)) if place not in declined]
        positions, values = [positions[place] for place in kept], values[kept]
    if positions:
        yield positions, _answers(data, estimator, values[:, :, :asked])


def _weights(data: FastPathData, class_weight: Any) -> Array | None:
    weights = data.weights
    if data.classes is None:
        return weights
    if class_weight is not None:
        by_row = compute_class_weight(class_weight, classes=data.classes, y=data.classes[data.y])[data.y]
        weights = by_row if weights is None else weights * by_row
    if weights is not None and (weights.min() < 0 or not np.bincount(data.y, weights).all()):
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
    """Whether a pair has every training row inside the margin, so that a whole range of intercepts is optimal."""
    return any(fitted[pair, y == a].max() - fitted[pair, y == b].min() < 2 - 5e-3 for pair, a, b in pairs)


def _answers(data: FastPathData, estimator: Any, values: Array) -> Answer:
    if data.n_classes == 0:
        return {"predict": values[:, 0]}
    if data.n_classes == 2:
        return {"predict": (values[:, 0] <= 0).astype(np.intp), "decision_function": -values[:, 0]}
    values = np.ascontiguousarray(values)
    if estimator.decision_function_shape == "ovo":
        return {"predict": most_voted(values, data.n_classes), "decision_function": values.transpose(0, 2, 1)}
    if "decision_function" not in data.methods and not estimator.break_ties:
        return {"predict": most_voted(values, data.n_classes)}
    # scikit-learn's one-vs-rest values: the votes, with summed confidences squeezed in to break their ties.
    # Class k is second in k pairs. It starts with those votes, and each win by a first class moves one.
    confidence = _by_class(values, data.n_classes)
    votes = _by_class(values >= 0, data.n_classes) + np.arange(data.n_classes)
    decisions = votes + confidence / (3 * (np.abs(confidence) + 1))
    predicted = decisions.argmax(axis=2) if estimator.break_ties else most_voted(values, data.n_classes)
    return {"predict": predicted, "decision_function": decisions}


def _by_class(values: Array, n_classes: int) -> Array:
    """(candidates, rows, classes): the sum over the pairs where a class is first, less those where it is second."""
    sums = _pair_signs(n_classes) @ np.concatenate(values, axis=1, dtype=np.float64)
    return sums.T.reshape(len(values), -1, n_classes)


@cache
def _pair_signs(n_classes: int) -> csr_array:
    first, second = np.triu_indices(n_classes, 1)
    signs = np.repeat([1.0, -1.0], len(first))
    return csr_array((signs, (np.concatenate([first, second]), np.tile(np.arange(len(first)), 2))))


FAST_PATHS = dict.fromkeys(("SVC", "SVR"), SupportVectors())
