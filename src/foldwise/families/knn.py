"""k nearest neighbours. One search at the largest k serves every k and both weightings.

Row weights multiply votes. The raw output is the mean, or for classes the votes, scaled to add up to k.
"""

from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet
from foldwise.families.parameters import require
from foldwise.families.timings import TIMINGS
from foldwise.solvers.linear.design import slices
from foldwise.solvers.neighbours import closeness, nearest, running_means

_WEIGHTINGS = ("uniform", "distance")
_KS = {
    "quick": (1, 5, 11, 25, 51),
    "normal": (1, 3, 5, 7, 11, 15, 23, 35, 51, 75),
    "thorough": (1, 2, 3, 4, 5, 7, 9, 11, 15, 19, 25, 35, 51, 75, 101, 151),
}
_T = TIMINGS["knn"]
_WIDEST_K = 400
_BATCH_NEIGHBOURS = 2**21


class NearestNeighbours(Family):
    name = "knn"
    form = "scaled"
    label = "nearest neighbours"
    queue, memorises, prediction_cost = (2.0, 6.0), True, 1.0

    def __init__(self) -> None:
        self.defaults = {"k": 5, "weights": "uniform"}

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        ks = [k for k in _KS[effort] if k <= max(1, shape.rows // 2)]
        return [{"k": k, "weights": weights} for weights in _WEIGHTINGS for k in ks]

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        return {"all": self.grid(shape, "normal")}

    def check(self, params: Params, n_classes: int) -> None:
        k, weights = self._settings(params)
        require("knn.k", k, isinstance(k, Integral) and not isinstance(k, bool) and k > 0, "a whole number from 1 up")
        require("knn.weights", weights, weights in _WEIGHTINGS, "uniform or distance")

    def simplicity(self, params: Params) -> tuple[float, ...]:
        k, weights = self._settings(params)
        return -k, _WEIGHTINGS.index(weights)

    def path(self, params: Params) -> Params:
        return {}

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        k = min(shape.rows, max(self._settings(params)[0] for params in candidates))
        screening = shape.rows * (_T["pair"] + _T["product"] * shape.columns) * (1 + min(1, shape.rows / 20_000))
        measuring = k * (_T["neighbour"] + _T["distance"] * shape.columns)
        voting = len(candidates) * _T["vote"] * (2 + shape.n_classes)
        return _T["call"] + _T["cell"] * shape.rows * shape.columns + shape.rows // 2 * (screening + measuring + voting)

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        state = self.fit(train, {})
        settings = [self._settings(params) for params in candidates]
        largest = min(max(k for k, _ in settings), len(state["x"]))
        distances, positions = nearest(state["x"], x, largest, train.checkpoint)
        for weighting in _WEIGHTINGS:
            ks = {place: min(k, largest) for place, (k, weights) in enumerate(settings) if weights == weighting}
            for k, raw in _vote(state, distances, positions, weighting, list(ks.values())) if ks else ():
                train.checkpoint()
                yield from ((place, raw) for place, wanted in ks.items() if wanted == k)

    def fit(self, train: TrainingSet, params: Params) -> State:
        # Shuffled, so that in a table sorted by its target, ties do not all go to the first class.
        order = np.random.default_rng(train.seed).permutation(len(train.y))
        state: State = {"n_classes": train.n_classes}
        if train.weights is not None:
            order = order[train.weights[order] > 0]
            state["row_weights"] = train.weights[order]
        k, weights = self._settings(params)
        return state | {"x": train.x[order], "y": train.y[order], "k": min(int(k), len(order)), "weights": weights}

    def predict(self, state: State, x: Array) -> Array:
        raw = np.empty((len(x), state["n_classes"]) if state["n_classes"] else len(x))
        for rows in slices(len(x), max(1, _BATCH_NEIGHBOURS // state["k"])):
            distances, positions = nearest(state["x"], x[rows], state["k"])
            [(_, raw[rows])] = _vote(state, distances, positions, state["weights"], [state["k"]])
        return raw

    def logits(self, raw: Array, n_classes: int) -> Array:
        # One more vote, shared among the classes, keeps a unanimous few from claiming certainty.
        return np.log(raw + 1 / n_classes)

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        ks = {self._settings(params)[0] for params in tried}
        k = self._settings(best)[0]
        if len(ks) > 1 and k == max(ks) and k < _WIDEST_K:
            return [best | {"k": 2 * k + 1}]
        if len(ks) > 1 and k == min(ks) and k > 1:
            return [best | {"k": k // 2}]
        return []

    def _settings(self, params: Params) -> tuple[int, str]:
        settings = self.defaults | params
        return settings["k"], settings["weights"]


def _vote(
    state: State, distances: Array, positions: Array, weighting: str, ks: list[int]
) -> Iterator[tuple[int, Array]]:
    votes = closeness(distances) if weighting == "distance" else np.broadcast_to(1.0, distances.shape)
    if "row_weights" in state:
        votes = votes * state["row_weights"][positions]
    for k, means in running_means(state["y"][positions], votes, state["n_classes"], ks):
        yield k, means * k if state["n_classes"] else means


FAMILY = NearestNeighbours()
