"""Random forests and extra trees. The largest, deepest forest holds every smaller and shallower one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.timings import TIMINGS
from foldwise.families.trees.arrays import (
    COLUMN,
    LEFT,
    MISSING_RIGHT,
    RIGHT,
    RULE,
    THRESHOLD,
    Trees,
    as_raw,
    join,
    predict_sums,
)

PARAMETERS = {
    "kind": ("random", staged.one_of("random", "extra")),
    "trees": (100, staged.whole(1, 100_000)),
    "depth": (None, staged.whole(1, 1_000) | staged.one_of(None)),
    "min_leaf": (1, staged.whole(1, 10**9)),
    "column_share": ("sqrt", staged.SHARE | staged.one_of("sqrt")),
    "row_share": (1.0, staged.SHARE),
}
_T = TIMINGS["forest"]
UNLIMITED = 2**30
ROWS_PER_TREE = 100_000  # in a default grid
POOL_ROWS = 50_000  # with more, so few trees of such large leaves add nothing to boosting
SAVED_BYTES = 16_000_000  # about the most that a default forest takes
BINNING_SAMPLE = 50_000  # rows
CELLS_PER_CALL = 1_000_000  # of work between checkpoints
UNSEEN_SHARE = 0.003  # of probability, spread over the classes: no vote does not mean impossible


class Forest(staged.StagedFamily):
    name = "forest"
    form = "ordinal"
    label = "forest of trees"
    queue, memorises, prediction_cost = (1.7, 2.5), True, 0.08
    axes = ("trees", "depth")
    longest = 1_000

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        count, pace = {"quick": (1, 0.3), "normal": (2, 1.0), "thorough": (4, 1.0)}[effort]
        return [params for path in _kinds(shape)[:count] for params in self._sized(shape, path, pace, 400)]

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        kinds = zip(("extra", "random", "extra with few columns", "large leaves"), _kinds(shape), strict=True)
        return {name: self._sized(shape, path, 0.2, 40) if shape.rows <= POOL_ROWS else [] for name, path in kinds}

    def for_keeping(self, shape: Shape, params: Params) -> Params:
        whole = replace(shape, rows=shape.rows * 5 // 3)
        return {"trees": max(params["trees"], self._sized(whole, params, 1.5, 3 * params["trees"])[0]["trees"])}

    def _sized(self, shape: Shape, path: Params, pace: float, most: int) -> list[Params]:
        """The path with as many trees as the pace allows time for."""
        full, allowance = self.defaults | path, 0.7 * pace * max(1.0, shape.rows / 5_000) ** 0.6
        # A split takes 20 bytes, and a leaf 4 for each output unless it is of one class.
        pure = shape.n_classes > 2 and full["min_leaf"] == 1
        size = _leaves(shape, full) * (20 if pure else 20 + 4 * staged.n_outputs(shape.n_classes))
        trees = max(20, int(min(allowance / _tree_seconds(shape, full), SAVED_BYTES / size, most)) // 10 * 10)
        return [path | {"trees": trees, "depth": depth} for depth in (4, 7, 11, None)]

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["depth"] or UNLIMITED, -full["min_leaf"], full["trees"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        full = self.defaults | candidates[0]
        depths = {(self.defaults | params)["depth"] for params in candidates}
        tree = _tree_seconds(shape, full | {"depth": None if None in depths else max(depths)})
        walks = sum(min(depth or UNLIMITED, math.log2(shape.rows) + 4) for depth in depths) * shape.rows * _T["walk"]
        return (
            _T["call"]
            + shape.columns * (_T["column"] + _T["cell"] * shape.rows)
            + self.length(candidates) * (tree + walks)
        )

    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        binned = _Binned.of(train)
        for path in paths:
            outputs = staged.n_outputs(train.n_classes)
            sums = {params["depth"]: np.zeros((len(x), outputs)) for params in path.values()}
            deepest = None if None in sums else max(sums)
            grown = 0
            for position, params in sorted(path.items(), key=lambda item: item[1]["trees"]):
                for growth in _grow(train, binned, params | {"depth": deepest}, grown):
                    for depth, total in sums.items():
                        growth.cut(depth).add_to(total, x, train.checkpoint)
                grown = params["trees"]
                yield position, as_raw(sums[params["depth"]]) / grown

    def fit(self, train: TrainingSet, params: Params) -> State:
        full = self.defaults | params
        train = staged.weighted(train, full["class_weight"])
        parts = (growth.cut(None) for growth in _grow(train, _Binned.of(train), full, 0))
        trees = join([part.sharing_pure_leaves() if train.n_classes > 2 else part for part in parts])
        return trees.to_state() | {"outputs": staged.n_outputs(train.n_classes)}

    def predict(self, state: State, x: Array) -> Array:
        return predict_sums(state, x) / len(state["roots"])

    def logits(self, raw: Array, n_classes: int) -> Array:
        shares = np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw
        return np.log(shares.clip(0) + UNSEEN_SHARE / n_classes)


@dataclass(frozen=True)
class _Binned:
    codes: Array  # (columns, rows)
    lowest: Array  # (columns, bins)
    highest: Array

    @classmethod
    def of(cls, train: TrainingSet) -> "_Binned":
        from foldwise.solvers.trees.forest import BINS, bin_columns

        rows, columns = train.x.shape
        sample = np.random.default_rng(train.seed).choice(rows, min(rows, BINNING_SAMPLE), replace=False)
        codes, (lowest, highest) = np.empty((columns, rows), np.uint8), np.empty((2, columns, BINS), np.float32)
        step = max(4, CELLS_PER_CALL // rows)
        for start in range(0, columns, step):
            train.checkpoint()
            block = slice(start, start + step)
            values = np.array(train.x[:, block].T, np.float32, order="C")
            ordered = np.sort(values.take(sample, axis=1))
            bin_columns(values, ordered, codes[block], lowest[block], highest[block])
        return cls(codes, lowest, highest)


@dataclass(frozen=True)
class _Growth:
    """A few trees as `grow_trees` leaves them, with a mean at every node."""

    nodes: Array
    thresholds: Array
    means: Array
    roots: Array

    def cut(self, depth: int | None) -> Trees:
        column, left, level, _, _ = self.nodes.T
        limit = depth or UNLIMITED
        is_split = (column >= 0) & (level < limit)
        inner, outer = np.flatnonzero(is_split), np.flatnonzero(~is_split & (level <= limit))
        renumbered = np.empty(len(self.nodes), np.int32)
        renumbered[inner], renumbered[outer] = np.arange(len(inner)), ~np.arange(len(outer))
        splits = np.full((len(inner), RULE + 1), MISSING_RIGHT, np.int32)
        splits[:, COLUMN], splits[:, THRESHOLD], left = (
            column[inner],
            self.thresholds[inner].view(np.int32),
            left[inner],
        )
        splits[:, LEFT], splits[:, RIGHT] = renumbered[left], renumbered[left + 1]
        return Trees(splits, renumbered[self.roots], self.means.take(outer, axis=0))


def _kinds(shape: Shape) -> list[Params]:
    drawn = min(shape.rows, ROWS_PER_TREE)
    compact = 1 + drawn * (5 + staged.n_outputs(shape.n_classes)) // 60_000
    least = 1 if shape.n_classes > 2 and drawn <= 30_000 else compact
    half = 0.5 if shape.columns <= 100 else float(f"{5 / shape.columns**0.5:.2g}")
    # Quantities want more columns to choose from than classes do, and larger leaves.
    extra, random, more = (half, "sqrt", 0) if shape.n_classes else (round(1.5 * half, 4), half, 2)
    paths: list[Params] = [
        {"kind": "extra", "column_share": extra, "min_leaf": least},
        {"kind": "random", "column_share": random, "min_leaf": least + more},
        {"kind": "extra", "column_share": "sqrt", "min_leaf": least},
        {"kind": "random", "column_share": half, "min_leaf": 5 * compact},
    ]
    return [path | {"row_share": float(f"{drawn / shape.rows:.2g}")} for path in paths]


def _drawn(shape: Shape, params: Params) -> float:
    """About how many different rows a tree sees."""
    whole = params["kind"] == "extra" and params["row_share"] == 1
    return shape.rows * (1 if whole else 1 - math.exp(-params["row_share"]))


def _leaves(shape: Shape, params: Params) -> float:
    # Nodes of a single class are not split.
    smallest = max(1.6 * params["min_leaf"] - 0.6, 2.5 if shape.n_classes else 1)
    return max(2, min(_drawn(shape, params) / smallest, 2.0 ** min(params["depth"] or 40, 40)))


def _tree_seconds(shape: Shape, params: Params) -> float:
    leaves, tried = _leaves(shape, params), _tried(params, shape.columns)
    visits = _drawn(shape, params) * math.log2(leaves)
    scans = 1 if params["kind"] == "extra" else 1.3 + staged.n_outputs(shape.n_classes) / 6
    leaf = _T["leaf"] + _T["leaf_column"] * tried + _T["leaf_class"] * shape.n_classes
    cache_misses = min(1 + shape.rows * shape.columns / 3e6, 3)
    return _T["draw"] * shape.rows + cache_misses * visits * (_T["visit"] + _T["scan"] * tried * scans) + leaves * leaf


def _tried(params: Params, columns: int) -> int:
    share = params["column_share"]
    return max(1, int(math.sqrt(columns) if share == "sqrt" else share * columns))


def _grow(train: TrainingSet, binned: _Binned, params: Params, first: int) -> Iterator[_Growth]:
    """The forest's trees from number `first` on, a few at a time."""
    from foldwise.solvers.trees.forest import grow_trees, workspace

    rows, columns = train.x.shape
    width, extra = staged.n_outputs(train.n_classes), params["kind"] == "extra"
    outputs = train.y.astype(np.uint32) if width > 1 else np.zeros(rows, np.uint32)
    amounts = np.ones(rows) if width > 1 else train.y.astype(np.float64)
    weights = np.ones(rows) if train.weights is None else train.weights
    size = math.ceil(rows * params["row_share"])
    draws = 0 if extra and size == rows else size
    tried = _tried(params, columns)
    seeds = np.random.SeedSequence(train.seed).generate_state(params["trees"], np.uint64)[first:]
    step = max(1, CELLS_PER_CALL // (size * (tried + width)))
    work = workspace(rows, columns, width)
    for start in range(0, len(seeds), step):
        train.checkpoint()
        own = seeds[start : start + step]
        room = len(own) * (2 * size // params["min_leaf"] + 1)
        nodes, means = np.empty((room, 5), np.int32), np.empty((room, width), np.float32)
        thresholds, roots = np.empty(room, np.float32), np.empty(len(own), np.int32)
        used = grow_trees(
            *(binned.codes, binned.lowest, binned.highest, outputs, amounts, weights),
            *(own, draws, extra, tried, params["min_leaf"], params["depth"] or UNLIMITED),
            *(work, nodes, thresholds, means, roots),
        )
        yield _Growth(nodes[:used], thresholds[:used], means[:used], roots)


FAMILY = Forest(PARAMETERS)
