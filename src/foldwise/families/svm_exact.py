"""The exact SVM on one training set: lays the data out for the solver, and shares it between paths."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families.base import Params, State, TrainingSet
from foldwise.families.svm_model import KernelFunction
from foldwise.families.svm_params import centre_of, row_weights
from foldwise.solvers.svm_kernel import BATCH, FEWEST_SLOTS, Cache, Kernel, Points, add_decisions, store_products
from foldwise.solvers.svm_lanes import LANES
from foldwise.solvers.svm_path import LARGEST_BLOCK, TUNE, Pair, Path, Problem, advance
from foldwise.solvers.svm_smo import Block

MOST_MOVES = 10_000_000  # for one pair of classes at one C
_WORK = 2**30  # multiplications between checkpoints
_WIDEST = 1024  # rows predicted at a time
_FEW_FEATURES = 10  # up to here, computing a product again is as quick as reading it from memory


def _padded(count: Any) -> Any:
    return -(-count // LANES) * LANES


def _aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no tile straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class ExactSolver:
    """Fits any number of paths whose kernels have the name of `kernel`, and predicts the rows `x`."""

    def __init__(self, train: TrainingSet, x: Array, kernel: KernelFunction, paths: int) -> None:
        self.train, self.wanted = train, len(x)
        self.centre = centre_of(kernel, train.x)
        self._place_rows()
        self.points = self._points(kernel, x)
        self._make_room(paths)

    def _place_rows(self) -> None:
        codes = self.train.y if self.train.n_classes else np.zeros(len(self.train.y), np.intp)
        counts = np.bincount(codes, minlength=2)
        self.bounds = np.concatenate([[0], np.cumsum(_padded(counts))]).astype(np.intp)
        self.size = int(self.bounds[-1])
        self.places = np.empty(len(codes), np.intp)
        shifts = self.bounds[:-1] - (np.cumsum(counts) - counts)
        self.places[np.argsort(codes, kind="stable")] = np.arange(len(codes)) + np.repeat(shifts, counts)

    def _spread(self, values: Array) -> Array:
        spread = np.zeros(self.size)
        spread[self.places] = values
        return spread

    def _points(self, kernel: KernelFunction, x: Array) -> Points:
        both = np.zeros((self.size + _padded(len(x)), x.shape[1]))
        both[self.places] = self.train.x - self.centre
        both[self.size : self.size + len(x)] = x - self.centre
        # Products are kept in float32, so they are measured in a unit near the data's own.
        self.unit = 2.0 ** math.frexp(np.abs(both[: self.size]).max())[1]
        both /= self.unit
        rows, right = kernel.left(both[: self.size]), kernel.right(both)
        self.longest = float(np.einsum("ij,ij->i", both[: self.size], both[: self.size]).max())
        self.variance = float(np.vdot(both[: self.size], both[: self.size])) / len(self.places)
        tiles = _aligned((len(both) // LANES, rows.shape[1], LANES), np.float64)
        tiles[:] = right.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)
        return Points(rows, tiles, np.empty(0, np.float32))

    def _make_room(self, paths: int) -> None:
        """Spend the memory on kernel rows first, and then on products that several fits would compute again."""
        n = int(np.sort(np.diff(self.bounds))[-2:].sum())
        side = min(n, LARGEST_BLOCK)
        spare = int(0.8 * self.train.memory - 3 * self.points.tiles.nbytes) // 4 - side * side
        cells = max(min(n * n, spare), side * side, FEWEST_SLOTS * n, BATCH * _WIDEST)
        indices = np.zeros((4, max(n, BATCH) + LANES), np.intp)
        self.cache = Cache(
            _aligned((cells,), np.float32), *indices, np.zeros(2, np.intp), np.zeros((2, BATCH), np.intp)
        )
        batch = np.zeros(BATCH, np.intp), np.zeros(BATCH)
        self.pair = Pair(*_aligned((7, n), np.float64), _aligned((2 * n,), np.float32), *batch)
        matrix, rows = _aligned((side * side,), np.float32), np.zeros(side + 1, np.intp)
        self.block = Block(matrix, rows, *_aligned((4, side), np.float32), *_aligned((3, side), np.float64))
        width, features = len(self.points.tiles) * LANES, self.points.rows.shape[1]
        if paths > 1 and features > _FEW_FEATURES and self.size * width <= spare - cells:
            self.points = self.points._replace(products=_aligned((self.size * width,), np.float32))
            step = _padded(1 + _WORK // (width * features))
            for first in range(0, self.size, step):
                self.train.checkpoint()
                store_products(self.points, self.cache.missing, first, min(first + step, self.size))

    def _in_units(self, kernel: KernelFunction) -> Kernel:
        gamma = kernel.gamma * self.unit * self.unit
        if kernel.name == "rbf":
            return Kernel(min(gamma, 1e30), float(gamma * self.variance < 0.5), -1)
        if gamma * self.longest + abs(kernel.coef0) > 1e24 ** (1 / max(kernel.degree, 1)):
            raise InputError(f"The {kernel.name} kernel overflows on these numbers. Scale them, or use the rbf kernel.")
        return Kernel(gamma, kernel.coef0, kernel.degree)

    def _solve(self, kernel: Kernel, params: Params, costs: Array) -> Path:
        train, classes = self.train, len(self.bounds) - 1
        problem = Problem(
            self.bounds,
            np.empty(0) if train.n_classes else self._spread(train.y),
            self._spread(row_weights(params, train)),
            0.0 if train.n_classes else float(params["epsilon"]),
            float(params["tol"]),
            MOST_MOVES,
        )
        path = Path(
            costs,
            np.zeros((len(costs), classes - 1, self.size)),
            np.zeros((len(costs), classes * (classes - 1) // 2)),
            np.zeros(len(costs), np.bool_),
            np.array([0, 1, 0, 0, 0, 0], np.intp),
            TUNE,
            np.zeros((len(costs), 8)),
        )
        train.checkpoint()
        while not advance(self.points, kernel, problem, path, self.pair, self.block, self.cache):
            train.checkpoint()
        for cost in costs[path.unfinished]:
            train.warn(f"The SVM with C={cost:g} stopped before it converged. Scale the columns or lower C.")
        self.last = path
        return path

    def decisions(self, function: KernelFunction, params: Params, costs: Array) -> Iterator[Array]:
        """The (rows, pairs) decision values for each of the rising `costs`."""
        kernel = self._in_units(function)
        path = self._solve(kernel, params, costs)
        pairs, width = path.intercepts.shape[1], _padded(self.wanted)
        together = max(1, self.train.memory // (80 * pairs * max(width, 1)))
        for first in range(0, len(costs), together):
            coefficients = path.coefficients[first : first + together]
            out = _aligned((len(coefficients), pairs, width), np.float64)
            out[:] = 0.0
            effort = coefficients.size * 4 + self.points.rows.size
            step = min(_WIDEST, _padded(1 + _WORK // effort))
            for at in range(0, width, step):
                self.train.checkpoint()
                span = self.size + at, self.size + min(at + step, width)
                model = self.bounds, coefficients
                add_decisions(self.points, kernel, self.cache, self.pair.factors, model, span, out, at)
            out += path.intercepts[first : first + together, :, None]
            yield from out[:, :, : self.wanted].transpose(0, 2, 1)

    def model(self, function: KernelFunction, params: Params, cost: float) -> State:
        path = self._solve(self._in_units(function), params, np.array([cost]))
        used = np.flatnonzero(path.coefficients[0].any(axis=0))
        row_at = self._spread(np.arange(len(self.places))).astype(np.intp)
        vectors, coefficients = self.train.x[row_at[used]] - self.centre, path.coefficients[0].T[used]
        bounds = np.searchsorted(used, self.bounds)
        state = {"kernel": asdict(function), "centre": self.centre, "intercepts": path.intercepts[0]}
        if function.name == "linear":
            return state | {"weights": _column_weights(vectors, coefficients, bounds)}
        if coefficients.shape[1] == 1:
            return state | {"vectors": vectors, "weights": coefficients}
        return state | {"vectors": vectors, "coefficients": coefficients, "bounds": bounds}


def _column_weights(vectors: Array, coefficients: Array, bounds: Array) -> Array:
    """A linear model needs no vectors: each pair's sum of them is enough."""
    runs = [slice(bounds[own], bounds[own + 1]) for own in range(len(bounds) - 1)]
    sums = np.stack([coefficients[run].T @ vectors[run] for run in runs])
    first, second = np.triu_indices(len(runs), 1)
    return np.ascontiguousarray((sums[first, second - 1] + sums[second, first]).T)
