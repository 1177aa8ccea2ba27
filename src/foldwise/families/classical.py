"""The classical forecasts as candidates. A forecast's inputs hold them already, so there is nothing to fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import unknown
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet

# The input that holds each method's forecast, less that of exponential smoothing, from which every model starts.
INPUTS = {
    "naive": "naive forecast",
    "seasonal": "seasonal naive forecast",
    "theta": "Theta forecast",
}
METHODS = (*INPUTS, "smoothing")


class Classical(Family):
    name = "classical"
    form = "given"
    label = "classical forecasts"
    defaults = {"method": "smoothing"}  # noqa: RUF012
    libraries = ()
    queue, essential = (-1.0, 0.0), True

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        return [{"method": method} for method in reversed(METHODS)]

    def check(self, params: Params, n_classes: int) -> None:
        if params["method"] not in METHODS:
            raise unknown("classical method", params["method"], METHODS)

    def simplicity(self, params: Params) -> tuple[float, ...]:
        return (METHODS.index(params["method"]),)

    def path(self, params: Params) -> Params:
        return params  # a blend takes one candidate of each path

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        return 1e-8 * shape.rows

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        return 0

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        return enumerate(self.predict(params, x) for params in candidates)

    def fit(self, train: TrainingSet, params: Params) -> State:
        return {"method": params["method"]}

    def predict(self, state: State, x: Array) -> Array:
        return x[:, METHODS.index(state["method"])] if state["method"] in INPUTS else np.zeros(len(x))


FAMILY = Classical()
