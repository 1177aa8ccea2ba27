"""The exact SVM on one training set: lays the data out for the solver, and shares it between paths."""

import math
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Params, State, TrainingSet
from foldwise.families.svm.model import KernelFunction
from foldwise.families.svm.params import centre_of, cost_weights, require_finite, unfinished_message
from foldwise.solvers.linear.design import slices
from foldwise.solvers.svm.decide import Decisions, decide
from foldwise.solvers.svm.factor import make_free_set
from foldwise.solvers.svm.kernel import BATCH, FEWEST_SLOTS, Kernel, make_cache, store_products
from foldwise.solvers.svm.pair import make_pair
from foldwise.solvers.svm.path import DualProblem, SolutionPath, advance, make_path
from foldwise.solvers.svm.simd import SIMD_WIDTH, aligned, padded
from foldwise.solvers.svm.smo import make_block

_LARGEST_BLOCK = 4096
_WORK = 2**31  # multiplications between checkpoints
_WIDEST = 1024  # rows predicted at a time
_FEW_FEATURES = 20  # up to here, computing a value again is about as quick as reading it from memory
_CACHED_CELLS = 2**21  # so many stay in the processor's cache, from which reading is always quicker


def most_work(rows: int) -> float:
    """The iteration cap for one pair of classes at one C: many times what the hardest ordinary problems take."""
    return 3e9 + 2000.0 * rows**2 + 4.0 * min(rows, _LARGEST_BLOCK) ** 3


class ExactSolver:
    """Fits any number of paths whose kernels have the name of `function`, and predicts the rows `x`."""

    def __init__(self, train: TrainingSet, x: Array, function: KernelFunction, paths: int) -> None:
        self.train, self.wanted = train, len(x)
        self.centre = centre_of(function, train.x)
        # RBF values lie between 0 and 1. The others have no bound, and one large column would drown the rest.
        self.dtype: type = np.float32 if function.name == "rbf" else np.float64
        self._latest: tuple[tuple, DualProblem] | None = None  # most paths of a grid differ only in their kernel
        self._place_rows()
        self.quantities = self._placed(train.y)
        self._prepare_points(function, x)
        self._make_room(paths)

    def _place_rows(self) -> None:
        codes = self.train.y if self.train.n_classes else np.zeros(len(self.train.y), np.intp)
        counts = np.bincount(codes, minlength=2)
        self.bounds = np.concatenate([[0], np.cumsum(padded(counts))]).astype(np.intp)
        self.classes, self.size = len(counts), int(self.bounds[-1])
        self.longest_pair = int(np.sort(padded(counts))[-2:].sum())
        self.places = np.empty(len(codes), np.intp)
        shifts = self.bounds[:-1] - (np.cumsum(counts) - counts)
        self.places[np.argsort(codes, kind="stable")] = np.arange(len(codes)) + np.repeat(shifts, counts)

    def _placed(self, values: Array) -> Array:
        placed = np.zeros(self.size)
        placed[self.places] = values
        return placed

    def _prepare_points(self, function: KernelFunction, x: Array) -> None:
        extra = 2 * (function.name == "rbf")  # as in KernelFunction, two more columns turn products into distances
        extended = np.zeros((self.size + padded(len(x)), extra + x.shape[1]))
        both = extended[:, extra:]
        training = both[: self.size]
        training[self.places] = self.train.x - self.centre
        np.subtract(x, self.centre, out=both[self.size : self.size + len(x)])
        # Products may be kept in float32, so they are measured in a unit near the data's own.
        self.unit = 2.0 ** math.frexp(max(training.max(initial=0), -training.min(initial=0)))[1]
        extended *= 1 / self.unit
        lengths = np.einsum("ij,ij->i", both, both)
        self.longest, self.variance = (
            float(lengths[: self.size].max()),
            float(lengths[: self.size].sum()) / len(self.places),
        )
        rows = extended[: self.size] * (-2.0 if extra else 1.0)
        if extra:
            rows[:, 0], rows[:, 1], extended[:, 0], extended[:, 1] = lengths[: self.size], 1.0, 1.0, lengths
        tiles = aligned((len(both) // SIMD_WIDTH, rows.shape[1], SIMD_WIDTH), np.float64)
        tiles[:] = extended.reshape(len(tiles), SIMD_WIDTH, rows.shape[1]).transpose(0, 2, 1)
        wanted, places = np.zeros((2, BATCH), np.intp)
        products: Array = np.empty(0, self.dtype)
        self.points = Kernel(0.0, 0.0, 0, rows.shape[1], len(both), False, rows, tiles, products, wanted, places)

    def _make_room(self, paths: int) -> None:
        """Spend the memory on kernel rows first, and then on products that several fits would compute again."""
        n, features, columns = self.longest_pair, self.points.features, self.points.columns
        affordable = min(math.isqrt(self.train.memory // 24), 4 * _WORK // (n * features))  # in memory, and in time
        side = self.side = min(n, _LARGEST_BLOCK, max(256, padded(affordable)))
        room = int(0.9 * self.train.memory) - 3 * self.points.tiles.nbytes
        spare = room // np.dtype(self.dtype).itemsize - 3 * side * side  # the block and its factorisation
        worth_keeping = n if features > _FEW_FEATURES else min(n, side + side // 4)
        cells = max(min(n * worth_keeping, spare), side * side, FEWEST_SLOTS * n, BATCH * _WIDEST)
        self.pair, self.cache = make_pair(n), make_cache(n, cells, self.dtype)
        self.block, self.free = make_block(side, self.dtype), make_free_set(side)
        reused = paths > 1 or self.classes > 2 or n * features > _WORK // 256
        is_quicker = features > _FEW_FEATURES or self.size * columns <= _CACHED_CELLS
        if reused and is_quicker and self.size * columns <= spare - cells:
            self.points = self.points._replace(stored=True, products=aligned((self.size * columns,), self.dtype))
            for rows in slices(self.size, padded(1 + _WORK // (columns * features))):
                self.train.checkpoint()
                store_products(self.points, rows.start, rows.stop)

    def _kernel(self, function: KernelFunction) -> Kernel:
        gamma = function.gamma * self.unit * self.unit
        if function.name == "rbf":
            return self.points._replace(gamma=min(gamma, 1e30), shift=float(gamma * self.variance < 0.5), degree=-1)
        require_finite(function, self.longest * self.unit * self.unit)
        return self.points._replace(gamma=gamma, shift=function.coef0, degree=function.degree)

    def _problem(self, params: Params) -> DualProblem:
        key, regression = (params["class_weight"], params["epsilon"], params["tol"]), self.train.n_classes == 0
        if self._latest is None or self._latest[0] != key:
            problem = DualProblem(
                classes=self.classes,
                bounds=self.bounds,
                regression=regression,
                quantities=self.quantities,
                weights=self._placed(cost_weights(params, self.train)),
                epsilon=float(params["epsilon"]) if regression else 0.0,
                tolerance=float(params["tol"]),
                rounding=1e-7 if self.dtype is np.float32 else 1e-14,
                largest_block=self.side,
                most_work=most_work(self.longest_pair),
            )
            self._latest = key, problem
        return self._latest[1]

    def _solve(self, kernel: Kernel, params: Params, costs: Array) -> SolutionPath:
        train, problem = self.train, self._problem(params)
        path = make_path(costs, self.classes, self.size)
        finished = False
        while not finished:
            train.checkpoint()
            finished = advance(kernel, problem, path, self.pair, self.block, self.cache, self.free)
        for step in path.unfinished.nonzero()[0]:
            train.warn(unfinished_message(costs[step]))
        return path

    def decisions(self, function: KernelFunction, params: Params, costs: Array) -> Iterator[Array]:
        """The (rows, pairs) decision values for each of the rising `costs`."""
        for _, values in self.decision_blocks(function, params, costs):
            yield from values.transpose(0, 2, 1)

    def decision_blocks(self, function: KernelFunction, params: Params, costs: Array) -> Iterator[tuple[slice, Array]]:
        """Runs of the rising `costs`, as long as memory allows, with their decision values (costs, pairs, rows)."""
        kernel = self._kernel(function)
        path = self._solve(kernel, params, costs)
        pairs, width = path.scales.shape[1], padded(self.wanted)
        room = self.classes, self.bounds, width, np.zeros((pairs, width))
        scratch = self.cache.values, self.pair.starts, self.pair.factors
        for steps in slices(len(costs), 1 + self.train.memory // (80 * pairs * max(width, 1))):
            count, changes = steps.stop - steps.start, path.changes[steps]
            out = aligned((count, pairs, width), np.float64)
            decisions = Decisions(count, path.scales[steps], changes, path.intercepts[steps], *room, out, *scratch)
            for rows in slices(width, min(_WIDEST, padded(1 + _WORK // (2 * changes.size + kernel.rows.size)))):
                self.train.checkpoint()
                decide(kernel, decisions, rows.start, rows.stop)
            yield steps, out[:, :, : self.wanted]

    def model(self, function: KernelFunction, params: Params, cost: float) -> State:
        path = self._solve(self._kernel(function), params, np.array([cost]))
        used = np.flatnonzero(path.changes[0].any(axis=0))
        row_at = self._placed(np.arange(len(self.places))).astype(np.intp)
        vectors, coefficients = self.train.x[row_at[used]] - self.centre, path.changes[0].T[used]
        bounds = np.searchsorted(used, self.bounds)
        state = {"kernel": asdict(function), "centre": self.centre, "intercepts": path.intercepts[0]}
        if function.name == "linear":
            return state | {"weights": _column_weights(vectors, coefficients, bounds)}
        if self.classes == 2:
            return state | {"vectors": vectors, "weights": coefficients}
        return state | {"vectors": vectors, "coefficients": coefficients, "bounds": bounds}


def _column_weights(vectors: Array, coefficients: Array, bounds: Array) -> Array:
    """A linear model needs no vectors: each pair's sum of them is enough."""
    runs = [slice(bounds[own], bounds[own + 1]) for own in range(len(bounds) - 1)]
    sums = np.stack([coefficients[run].T @ vectors[run] for run in runs])
    first, second = np.triu_indices(len(runs), 1)
    return np.ascontiguousarray((sums[first, second - 1] + sums[second, first]).T)
