"""Support vector machines: two-class, one-vs-one multiclass and regression. docs/svm.md describes the method."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet
from foldwise.families.svm import grid as svm_grid
from foldwise.families.svm.model import KernelFunction, as_raw, coupled_logits, decision_values
from foldwise.families.svm.params import DEFAULTS, KERNELS, check_params, cost_of, kernel_of, path_of
from foldwise.families.svm.seconds import path_seconds

if TYPE_CHECKING:
    from foldwise.families.svm.exact import ExactSolver
    from foldwise.families.svm.landmarks import LandmarkSolver

_Paths = dict[tuple, tuple[Params, dict[float, list[int]]]]  # that share a solver, each with its positions by C
_MOST_POOL_ROWS = 3_000


class SupportVectorMachine(Family):
    name = "svm"
    form = "scaled"
    label = "support vector machine"
    queue, prediction_cost = (1.5, 0.7), 0.2
    defaults = DEFAULTS

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        return svm_grid.default_grid(shape, effort)

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        grid = self.grid(shape, "normal")
        small = shape.rows < _MOST_POOL_ROWS  # with more, a noisy target can take many times as long as was guessed
        gammas = zip(("widest", "wide", "middle", "narrow"), sorted({each["gamma"] for each in grid}), strict=True)
        return {name: [each for each in grid if each["gamma"] == gamma and small] for name, gamma in gammas}

    def check(self, params: Params, n_classes: int) -> None:
        check_params(params, n_classes)

    def simplicity(self, params: Params) -> tuple[float, ...]:
        path = path_of(params)
        gamma = 0.0 if isinstance(path.get("gamma", ""), str) else path["gamma"]
        return KERNELS.index(path["kernel"]), path.get("degree", 0), cost_of(params), gamma, -path["epsilon"]

    def path(self, params: Params) -> Params:
        return path_of(params)

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        return path_seconds(shape, path_of(candidates[0]), sorted({cost_of(params) for params in candidates}))

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        rivals = max(shape.n_classes - 1, 1)
        by_pair = 16 * rivals * (rivals + 1) * predicted + 8 * len(candidates) * rivals * shape.rows
        copies = 24 * (shape.rows + predicted) * shape.columns * (not path_of(candidates[0])["landmarks"])
        return super().working_bytes(shape, candidates, predicted, allowed) + by_pair + copies

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        return svm_grid.beyond(best, tried)

    def notice(self, params: Params) -> str | None:
        if not params.get("landmarks"):
            return None
        return (
            f"The SVM is an approximation (Nyström), built on {params['landmarks']:,} landmark rows and, on a very "
            "large table, fitted to a sample. For the exact and much slower one, give --grid svm.landmarks=none."
        )

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        for paths in _by_solver(candidates):
            solver = None
            for path, positions in paths.values():
                kernel, costs = kernel_of(path, train), sorted(positions)
                solver = solver or _solver(train, x, kernel, path, len(paths))
                for cost, values in zip(costs, solver.decisions(kernel, path, np.array(costs)), strict=True):
                    for position in positions[cost]:
                        yield position, as_raw(values, train.n_classes)

    def fit(self, train: TrainingSet, params: Params) -> State:
        path = path_of(params)
        kernel = kernel_of(path, train)
        model = _solver(train, train.x[:0], kernel, path, 1).model(kernel, path, cost_of(params))
        return model | {"n_classes": train.n_classes}

    def predict(self, state: State, x: Array) -> Array:
        return as_raw(decision_values(state, x), state["n_classes"])

    def logits(self, raw: Array, n_classes: int) -> Array:
        return coupled_logits(raw, n_classes)


def _by_solver(candidates: Sequence[Params]) -> Iterable[_Paths]:
    solvers: dict[tuple, _Paths] = defaultdict(dict)
    for position, params in enumerate(candidates):
        path = path_of(params)
        paths = solvers[path["kernel"], path["landmarks"]]
        _, positions = paths.setdefault(tuple(path.values()), (path, {}))
        positions.setdefault(cost_of(params), []).append(position)
    return solvers.values()


def _solver(
    train: TrainingSet, x: Array, kernel: KernelFunction, path: Params, paths: int
) -> "ExactSolver | LandmarkSolver":
    # Imported here because prediction needs no numba.
    from foldwise.families.svm.exact import ExactSolver
    from foldwise.families.svm.landmarks import LandmarkSolver

    if path["landmarks"]:
        return LandmarkSolver(train, x, kernel, path["landmarks"])
    return ExactSolver(train, x, kernel, paths)


FAMILY = SupportVectorMachine()
