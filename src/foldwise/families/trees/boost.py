"""Gradient-boosted trees. LightGBM grows them, on bins built once; the longest run scores the shorter ones."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from foldwise.arrays import Array
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.timings import TIMINGS
from foldwise.families.trees.arrays import Trees, as_raw, predict_sums
from foldwise.families.trees.lightgbm_text import read_trees

if TYPE_CHECKING:
    from foldwise.solvers.trees.lightgbm_library import Dataset

PARAMETERS = {
    "rounds": (300, staged.whole(1, 100_000)),
    "learning_rate": (0.05, staged.SHARE),
    "leaves": (31, staged.whole(2, 131_072)),
    "depth": (None, staged.whole(1, 1_000) | staged.one_of(None)),
    "min_leaf": (20, staged.whole(1, 10**9)),
    "column_share": (1.0, staged.SHARE),
    "tree_column_share": (1.0, staged.SHARE),
    "row_share": (1.0, staged.SHARE),
    "l2": (1.0, staged.NOT_NEGATIVE),
    "extra_trees": (False, staged.one_of(True, False)),
    "bins": (255, staged.whole(2, 4_095)),
}
LIGHTGBM_NAMES = {
    "learning_rate": "learning_rate",
    "leaves": "num_leaves",
    "depth": "max_depth",
    "min_leaf": "min_data_in_leaf",
    "column_share": "feature_fraction_bynode",
    "tree_column_share": "feature_fraction",
    "row_share": "bagging_fraction",
    "l2": "lambda_l2",
    "extra_trees": "extra_trees",
    "bins": "max_bin",
}
_T = TIMINGS["boost"]
SMALL_TABLE = 4_000  # rows, below which random thresholds tend to beat the best ones
ONE_SPLIT_ROWS = 65_000  # from about here a run has one split in place of folds, so each fit can be longer
BINNING_SAMPLE = 50_000  # rows
CELLS_PER_CALL = 5_000_000  # of work between checkpoints
FIXED = {
    "bin_construct_sample_cnt": BINNING_SAMPLE,
    "num_threads": 1,
    "deterministic": True,
    "feature_pre_filter": False,  # so that the bins serve every min_leaf
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
    "metric": "none",
    "verbosity": -1,
}


class Boost(staged.StagedFamily):
    name = "boost"
    form = "native"
    label = "boosted trees"
    queue, essential, prediction_cost = (1.0, 2.0), True, 0.05
    axes = ("rounds",)
    longest = 10_000
    skewed_forms = (None, "tweedie", "log")

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        count, pace = {
            "quick": (2, 0.35) if shape.rows < SMALL_TABLE else (1, 0.5),
            "normal": (3, 1.0),
            "thorough": (6, 1.0),
        }[effort]
        kinds = _kinds(shape)
        order = dict.fromkeys(["smooth" if shape.rows < SMALL_TABLE else "plain", *kinds])
        return [params for name in list(order)[:count] for params in self._sized(shape, kinds[name], pace)]

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        paces = {"short": 0.25 if shape.rows < ONE_SPLIT_ROWS else 0.4, "long": 1.0}
        return {
            f"{length} {name}": self._sized(shape, path, pace)
            for name, path in _kinds(shape).items()
            for length, pace in paces.items()
        }

    def for_keeping(self, shape: Shape, params: Params) -> Params:
        """The same distance in shorter steps, which averages over more samples of the rows and columns."""
        times = 3 if shape.rows < SMALL_TABLE else 2 if shape.rows < 20_000 else 1
        return {"rounds": times * params["rounds"], "learning_rate": float(f"{params['learning_rate'] / times:.3g}")}

    def _sized(self, shape: Shape, path: Params, pace: float) -> list[Params]:
        """The path with as many rounds as the pace allows time for."""
        allowance = pace * max(1.0, (shape.rows / 5_000) ** 0.75, _binning_seconds(shape))
        wanted = min(max(8 * shape.rows**0.5, 250), 1_200)
        rounds = max(30, min(wanted * pace, allowance / _round_seconds(shape, self.defaults | path)))
        # Where rounds are dear, longer steps make up for having fewer.
        rate = min(0.3, round(path["learning_rate"] * (wanted / rounds) ** 0.6, 2))
        return staged.stages(path | {"learning_rate": rate}, "rounds", rounds, 7 if rounds < 500 else 8)

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["rounds"] * _leaves(full) * full["learning_rate"], -full["min_leaf"], -full["l2"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        return _binning_seconds(shape) + self.length(candidates) * _round_seconds(shape, self.defaults | candidates[0])

    def link_cost(self, params: Params) -> float:
        return 1.1

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        full, outputs = self.defaults | candidates[0], staged.n_outputs(shape.n_classes)
        leaves = min(_leaves(full), 1 + shape.rows // full["min_leaf"])
        binning = 12 * min(shape.rows, BINNING_SAMPLE) * shape.columns + 3 * shape.rows * shape.columns
        histograms = 16 * _leaves(full) * min(full["bins"], shape.rows) * shape.columns
        trees = self.length(candidates) * outputs * (2_000 + 400 * leaves)  # in LightGBM, as text and as arrays
        return int(binning + histograms + trees + 24 * shape.rows * outputs)

    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        binned: dict[int, Dataset] = {}
        for path in paths:
            longest = max(path.values(), key=lambda params: params["rounds"])
            if longest["bins"] not in binned:
                binned[longest["bins"]] = _bin(train, longest["bins"])
            trees, ends = _boost(
                train, binned[longest["bins"]], longest, {params["rounds"] for params in path.values()}
            )
            sums, done = np.zeros((len(x), staged.n_outputs(train.n_classes))), 0
            for position, params in sorted(path.items(), key=lambda item: item[1]["rounds"]):
                end = ends[params["rounds"]]
                replace(trees, roots=trees.roots[done:end]).add_to(sums, x, train.checkpoint)
                done = end
                yield position, as_raw(sums)

    def fit(self, train: TrainingSet, params: Params) -> State:
        full = self.defaults | params
        train = staged.weighted(train, full["class_weight"])
        trees, _ = _boost(train, _bin(train, full["bins"]), full, ())
        return trees.to_state() | {"outputs": staged.n_outputs(train.n_classes)}

    def predict(self, state: State, x: Array) -> Array:
        return predict_sums(state, x)

    def logits(self, raw: Array, n_classes: int) -> Array:
        return staged.margin_logits(raw)


def _settings(params: Params, n_classes: int, seed: int) -> Params:
    """What LightGBM is told for a candidate, but for the number of rounds."""
    objective = "multiclass" if n_classes > 2 else "binary" if n_classes else "regression"
    # Left to itself, LightGBM would choose this by the clock.
    layout = "force_row_wise" if params["tree_column_share"] >= 0.8 else "force_col_wise"
    return (
        FIXED
        | {theirs: params[ours] for ours, theirs in LIGHTGBM_NAMES.items() if params[ours] is not None}
        | {"objective": objective, "num_class": staged.n_outputs(n_classes), "seed": seed % 2**31, layout: True}
        | {"extra_trees": bool(params["extra_trees"]), "bagging_freq": int(params["row_share"] < 1)}
    )


def _kinds(shape: Shape) -> dict[str, Params]:
    """Unlike kinds of trees, in the order that they add most to a blend."""
    leaves = min(max(round(shape.rows**0.5 / 3), 20), 127)
    least = min(max(shape.rows // 20, 1), max(8, shape.rows // 5_000))
    few, depth = max(2, least // 4), 6 if shape.rows < 8_000 else 10

    def trees(rate: float, leaves: int, min_leaf: int, columns: float, **others: object) -> Params:
        # On a small table the time goes into scanning bins, and on a wide one into scanning columns.
        share = round(columns * max(0.02, min(1.0, 200 / shape.columns)), 3)
        usual = {"learning_rate": rate, "leaves": leaves, "min_leaf": min_leaf, "tree_column_share": share}
        return usual | {"bins": 63 if shape.rows < 8_000 else 255} | others

    return {
        "plain": trees(0.05, leaves, least, 0.85, column_share=0.6, row_share=0.8, l2=0.3),
        "smooth": trees(0.07, leaves * 3 // 4, few, 1.0, extra_trees=True, l2=0.1),
        "shallow": trees(0.08, 5, least, 0.4, depth=3, row_share=0.7, bins=255),
        "deep": trees(0.04, 2 * leaves, few, 0.9, depth=depth, column_share=0.7, bins=255),
        "few columns": trees(0.04, leaves, least, 0.3),
        "smooth and shallow": trees(0.15, 6, few, 1.0, extra_trees=True, row_share=0.7, bins=255),
    }


def _binning_seconds(shape: Shape) -> float:
    return _T["call"] + shape.columns * (
        _T["column"] + _T["cell"] * shape.rows + _T["sampled_cell"] * min(shape.rows, BINNING_SAMPLE)
    )


def _round_seconds(shape: Shape, params: Params) -> float:
    rows, columns = shape.rows * params["row_share"], max(1, shape.columns * params["tree_column_share"])
    leaves = max(2, min(_leaves(params), rows / params["min_leaf"] / 2))
    care = 0.6 if params["extra_trees"] else 1.3  # random thresholds are not searched for, and split unevenly
    bins = care * min(params["bins"], shape.rows)
    filling = care * math.log2(leaves) * (_T["partition"] * shape.rows + _T["histogram"] * rows * columns)
    scanning = leaves * (
        _T["leaf"] + columns * (_T["leaf_column"] + _T["bin"] * bins) + _T["any_column"] * shape.columns
    )
    return staged.n_outputs(shape.n_classes) * (_T["tree"] + filling + scanning)


def _leaves(params: Params) -> int:
    return min(params["leaves"], 2 ** (params["depth"] or 20))


def _bin(train: TrainingSet, bins: int) -> "Dataset":
    from foldwise.solvers.trees.lightgbm_library import Dataset

    train.checkpoint()
    own = {"max_bin": bins, "seed": train.seed % 2**31, "categorical_feature": ",".join(map(str, train.categorical))}
    return Dataset(train.x, train.y, train.weights, FIXED | own)


def _boost(
    train: TrainingSet, binned: "Dataset", params: Params, stops: Collection[int]
) -> tuple[Trees, dict[int, int]]:
    """The trees, and how many there were after each round in `stops`: a round that finds no split adds none."""
    from foldwise.solvers.trees.lightgbm_library import Booster

    if len(train.y) * params["row_share"] < 1:  # the first fold of a short series can be this small
        params = params | {"row_share": 1.0}
    settings = _settings(params, train.n_classes, train.seed)
    if train.power:
        settings |= {"objective": "tweedie", "tweedie_variance_power": train.power}  # at 1 it is Poisson's deviance
    booster, ends, done = Booster(binned, settings), {}, 0
    work = (train.x.size + 300 * _leaves(params) * train.x.shape[1]) * staged.n_outputs(train.n_classes)
    step = max(1, CELLS_PER_CALL // work)
    for stop in sorted({*stops, *range(step, params["rounds"], step), params["rounds"]}):
        train.checkpoint()
        booster.advance(stop - done)
        ends[stop], done = booster.n_trees(), stop
    return read_trees(booster.as_text()), ends


FAMILY = Boost(PARAMETERS)
