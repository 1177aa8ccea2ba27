"""Kernel ridge regression that learns its own distance (Radhakrishnan et al., Science 383, 2024).

Each round stretches the directions in which the last fit was steep. Classes are fitted as indicators. A large table is
halved into cells that are fitted apart, so that time grows with the rows and not with their cube.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.mlp.embedding import squash
from foldwise.families.timings import TIMINGS
from foldwise.families.trees.arrays import as_raw
from foldwise.solvers import kernel_ridge
from foldwise.solvers.linear.design import slices

POSITIVE = staged.number("a number from 0.000001 to 1,000,000", lambda value: 1e-6 <= value <= 1e6)
PARAMETERS = {
    "alpha": (0.1, POSITIVE),
    "rounds": (2, staged.whole(0, 20)),
    "metric": ("diagonal", staged.one_of("diagonal", "full")),
    "smooth": (False, staged.one_of(True, False)),
    "width": (2.0, POSITIVE),
    "cell": (800, staged.whole(10, 10_000)),
}
CLIP = 3.0  # standard deviations
LEARNING_ALPHA, LEARNING_ROWS = 0.03, 500  # of the fits that the distance is learned from
LEAST_STRETCH = 1e-3  # so that a later round can bring a direction back
SLOPES = 600  # rows times outputs that a round measures
_T = TIMINGS["kernel"]


class KernelRidge(staged.StagedFamily):
    name = "kernel"
    form = "scaled"
    label = "kernel ridge regression"
    queue, memorises, prediction_cost = (1.2, 1.5), True, 0.1
    axes = ("rounds", "alpha")
    longest = 0

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        paths = list(self.pool(shape).values())[: {"quick": 1, "normal": 3, "thorough": 5}[effort]]
        return [params for path in paths for params in path]

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        def path(*rounds: int, **others: object) -> list[Params]:
            return [{"rounds": count, "alpha": alpha} | others for count in rounds for alpha in (0.004, 0.04, 0.4)]

        paths = {
            "diagonal": path(0, 2),
            "smooth": path(1, smooth=True, width=1.0),
            "full": path(2, metric="full"),
            "full and smooth": path(1, metric="full", smooth=True, width=1.0),
        }
        return paths | {"large": path(0, 2, cell=2_400) if shape.rows > self.defaults["cell"] else []}

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["rounds"], -full["alpha"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        paths = [self.defaults | params for params in candidates]
        full, rounds, outputs = paths[0], self.length(candidates), staged.n_outputs(shape.n_classes)
        cells = 2 ** max(math.ceil(math.log2(shape.rows / full["cell"])), 0)
        sample, turned = min(shape.rows, full["cell"], LEARNING_ROWS), min(shape.columns, SLOPES)
        turned *= full["metric"] == "full"

        def fits(rows: float, kernels: float, solutions: int) -> float:
            pairs = rows**2 * (_T["pair"] + _T["product"] * shape.columns)
            solving = rows**2 * (_T["copy"] + _T["output"] * outputs + _T["cholesky"] * rows)
            return kernels * (_T["call"] + pairs) + solutions * solving

        stages = len({params["rounds"] for params in paths})
        slopes = max(SLOPES, outputs * SLOPES // 4) * shape.columns * (_T["slope"] * sample + _T["svd"] * turned)
        placing = (1 + stages) * shape.rows * shape.columns * (_T["cell"] + _T["product"] * turned)
        return (
            placing
            + rounds * (fits(sample, 1, 1) + slopes)
            + cells * fits(shape.rows / cells, 1.5 * stages, len(paths))
        )

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        cell, outputs = min((self.defaults | candidates[0])["cell"], shape.rows), staged.n_outputs(shape.n_classes)
        by_row = 28 * shape.columns + 12 * outputs * (1 + len(candidates))
        return (
            16 * cell**2 + (shape.rows + predicted) * by_row + 16 * min(cell, LEARNING_ROWS) * outputs * shape.columns
        )

    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        for path in paths:
            longest = max(path.values(), key=lambda params: params["rounds"])
            fit = _Fit(train, longest)
            for rounds, stretch in enumerate(islice(fit.stretches(), longest["rounds"] + 1)):
                if wanted := {place: params["alpha"] for place, params in path.items() if params["rounds"] == rounds}:
                    raw = _predict(fit.state(stretch, list(wanted.values())), x, np.float32, train.checkpoint)
                    yield from zip(wanted, map(as_raw, raw), strict=True)

    def fit(self, train: TrainingSet, params: Params) -> State:
        full = self.defaults | params
        fit = _Fit(staged.weighted(train, full["class_weight"]), full)
        return fit.state(next(islice(fit.stretches(), full["rounds"], None)), [full["alpha"]])

    def predict(self, state: State, x: Array) -> Array:
        try:
            # In float32 a row's answer would depend visibly on its place in the batch.
            return as_raw(_predict(state, x, np.float64, lambda: None)[0])
        except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
            raise InputError("The model's kernel is damaged. Copy the model file again, or train a new one.") from error

    def logits(self, raw: Array, n_classes: int) -> Array:
        # Calibration finds the true slope. This one is near it, so that few steps are needed.
        return staged.margin_logits(6 * raw - 3) if raw.ndim == 1 else 8 * raw


class _Fit:
    def __init__(self, train: TrainingSet, params: Params) -> None:
        self.train, self.params = train, params
        order = np.random.default_rng(train.seed).permutation(len(train.y))  # so that the first rows are a sample
        deviations = train.x[order[:2_000]].std(axis=0, dtype=np.float64)
        self.centre, self.limit = train.x.mean(axis=0, dtype=np.float64), CLIP * np.maximum(deviations, 1.0)
        self.x = _clipped(train.x[order], self.centre, self.limit).astype(np.float32)
        y = train.y[order, None] == np.arange(train.n_classes) if train.n_classes > 2 else train.y[order, None]
        self.weights = np.ones(len(y)) if train.weights is None else train.weights[order]
        self.mean = self.weights @ y / self.weights.sum()
        self.y = (y - self.mean).astype(np.float32)

    def stretches(self) -> Iterator[Array]:
        """After 0, 1, 2... rounds, the factors or the matrix that take rows to where distances are measured."""
        params, rows = self.params, slice(min(self.params["cell"], LEARNING_ROWS))
        x, y = self.x[rows].astype(np.float64), self.y[rows]
        stretch = np.ones(x.shape[1])
        while True:
            placed = _placed(x, stretch)
            scale = 1 / (params["width"] * math.sqrt(2 * placed.var(axis=0).sum()) or 1.0)
            stretch, placed = stretch * scale, placed * scale
            yield stretch
            self.train.checkpoint()
            apart = kernel_ridge.distances(placed, placed)
            kernel = kernel_ridge.similarities(apart, params["smooth"])
            coefficients = kernel_ridge.dual_coefficients(kernel, y, LEARNING_ALPHA / self.weights[rows])
            measured = apart[: max(SLOPES // y.shape[1], SLOPES // 4)]
            slopes = _placed(kernel_ridge.gradients(placed, measured, coefficients, params["smooth"]), stretch.T)
            if not slopes.any():
                continue
            if params["metric"] == "full":
                _, steepness, directions = np.linalg.svd(slopes, full_matrices=False)
            else:
                steepness, directions = np.linalg.norm(slopes, axis=0), np.ones(x.shape[1])
            stretch = directions.T * (steepness / steepness.max() + LEAST_STRETCH)

    def state(self, stretch: Array, alphas: list[float]) -> State:
        """A model for each penalty, with all that they share held once."""
        centres = _placed(self.x, stretch).astype(np.float32)
        cells, normals, cuts = _halved(centres, self.params["cell"])
        coefficients = []
        for rows in cells:
            placed = centres[rows].astype(np.float64)
            kernel = kernel_ridge.similarities(kernel_ridge.distances(placed, placed), self.params["smooth"])
            self.train.checkpoint()
            solved = [
                kernel_ridge.dual_coefficients(kernel, self.y[rows], each / self.weights[rows]) for each in alphas
            ]
            coefficients.append(np.stack(solved, axis=1))
        return {
            "centre": self.centre,
            "limit": self.limit,
            "stretch": stretch,
            "smooth": bool(self.params["smooth"]),
            "mean": self.mean,
            "normals": normals,
            "cuts": cuts,
            "bounds": np.cumsum([0, *map(len, cells)]),
            "centres": centres[np.concatenate(cells)],
            "coefficients": np.concatenate(coefficients),
        }


def _clipped(x: Array, centre: Array, limit: Array) -> Array:
    return limit / limit.max() * squash(((x - centre) / limit).clip(-1e9, 1e9))


def _placed(x: Array, stretch: Array) -> Array:
    return x * stretch if stretch.ndim == 1 else x @ stretch


def _halved(placed: Array, most: int) -> tuple[list[Array], Array, Array]:
    """The rows of each cell, and in the order of a heap the direction and value of each cut."""
    cells, normals, cuts = [np.arange(len(placed))], [], []
    while len(placed) > most * len(cells):
        halves = []
        for rows in cells:
            sample = placed[rows[:500]] - placed[rows[:500]].mean(axis=0, dtype=np.float64)
            normal = sample[np.square(sample).sum(axis=1).argmax()]
            for _ in range(5):  # power iteration, towards the direction of most spread
                normal = sample.T @ (sample @ normal) / (np.linalg.norm(normal) or 1.0)
            along = placed[rows] @ normal
            order, middle = np.argsort(along, kind="stable"), len(rows) // 2
            normals.append(normal)
            cuts.append(along[order[middle - 1 : middle + 1]].mean())
            halves += [np.sort(rows[order[:middle]]), np.sort(rows[order[middle:]])]
        cells = halves
    return cells, np.reshape(normals, (-1, placed.shape[1])), np.array(cuts)


def _predict(state: State, x: Array, dtype: type, checkpoint: Callable[[], None]) -> Array:
    """(penalties, rows, outputs)."""
    placed = _placed(_clipped(x, state["centre"], state["limit"]), state["stretch"])
    node, cuts, coefficients = np.zeros(len(x), np.intp), state["cuts"], state["coefficients"]
    for _ in range(len(cuts).bit_length()):
        node = 2 * node + 1 + (np.einsum("ij,ij->i", placed, state["normals"][node]) > cuts[node])
    raw = np.empty((len(x), *coefficients.shape[1:]))
    for cell in np.unique(node) - len(cuts):
        own, rows = slice(*state["bounds"][cell : cell + 2]), np.flatnonzero(node == cell + len(cuts))
        centres = state["centres"][own].astype(np.float64)
        for part in slices(len(rows), 512):
            checkpoint()
            apart = kernel_ridge.distances(placed[rows[part]], centres, dtype)
            raw[rows[part]] = np.tensordot(kernel_ridge.similarities(apart, state["smooth"]), coefficients[own], 1)
    return (raw + state["mean"]).swapaxes(0, 1)


FAMILY = KernelRidge(PARAMETERS)
