"""Support vector machines: two-class, one-vs-one multiclass and regression. docs/svm.md describes the method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise.arrays import Array
from foldwise.families import svm_grid
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet
from foldwise.families.svm_model import KernelFunction, as_raw, coupled_logits, decision_values
from foldwise.families.svm_params import DEFAULTS, KERNELS, check_params, kernel_of, path_of

if TYPE_CHECKING:
    from foldwise.families.svm_exact import ExactSolver


class SupportVectorMachine(Family):
    name = "svm"
    form = "scaled"
    defaults = DEFAULTS

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        return svm_grid.default_grid(shape, effort)

    def check(self, params: Params, n_classes: int) -> None:
        check_params(params, n_classes)

    def simplicity(self, params: Params) -> tuple[float, ...]:
        path = path_of(params)
        gamma = 0.0 if isinstance(path.get("gamma", ""), str) else path["gamma"]
        return KERNELS.index(path["kernel"]), path.get("degree", 0), _cost(params), gamma, -path["epsilon"]

    def path(self, params: Params) -> Params:
        return path_of(params)

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        return svm_grid.path_seconds(shape, path_of(candidates[0]), sorted({_cost(params) for params in candidates}))

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        return svm_grid.beyond(best, tried)

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        for paths in _by_solver(candidates):
            solver = None
            for path, positions in paths:
                kernel, costs = kernel_of(path, train), sorted(positions)
                solver = solver or _solver(train, x, kernel, path, len(paths))
                for cost, values in zip(costs, solver.decisions(kernel, path, np.array(costs)), strict=True):
                    for position in positions[cost]:
                        yield position, as_raw(values, train.n_classes)

    def fit(self, train: TrainingSet, params: Params) -> State:
        path = path_of(params)
        kernel = kernel_of(path, train)
        model = _solver(train, train.x[:0], kernel, path, 1).model(kernel, path, _cost(params))
        return model | {"n_classes": train.n_classes}

    def predict(self, state: State, x: Array) -> Array:
        return as_raw(decision_values(state, x), state["n_classes"])

    def logits(self, raw: Array, n_classes: int) -> Array:
        return coupled_logits(raw, n_classes)


def _cost(params: Params) -> float:
    return float(params.get("C", DEFAULTS["C"]))


def _by_solver(candidates: Sequence[Params]) -> list[list[tuple[Params, dict[float, list[int]]]]]:
    """The paths that can share a solver, each with the positions of its candidates by C."""
    solvers: dict[tuple, dict[str, tuple[Params, dict[float, list[int]]]]] = defaultdict(dict)
    for position, params in enumerate(candidates):
        path = path_of(params)
        paths = solvers[path["kernel"], path["landmarks"]]
        paths.setdefault(repr(path), (path, defaultdict(list)))[1][_cost(params)].append(position)
    return [list(paths.values()) for paths in solvers.values()]


def _solver(train: TrainingSet, x: Array, kernel: KernelFunction, path: Params, paths: int) -> "ExactSolver":
    # Imported here because prediction needs no numba.
    from foldwise.families.svm_exact import ExactSolver

    return ExactSolver(train, x, kernel, paths)


FAMILY = SupportVectorMachine()
