"""Gradient-boosted trees. LightGBM grows them, on bins built once; the longest run scores the shorter ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from foldwise.arrays import Array
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.lightgbm_text import read_trees
from foldwise.families.trees import Trees, as_raw, predict_sums

if TYPE_CHECKING:
    from lightgbm import Dataset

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
FIXED = {
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,  # otherwise LightGBM chooses by the clock
    "feature_pre_filter": False,  # so that the bins serve every min_leaf
    "min_data_in_bin": 1,
    "min_data_per_group": 10,
    "metric": "none",
    "verbosity": -1,
}


class Boost(staged.StagedFamily):
    name = "boost"
    form = "native"
    axes = ("rounds",)
    longest = 10_000

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        paths = [
            {"learning_rate": 0.06, "leaves": 24, "min_leaf": 10, "tree_column_share": 0.6, "bins": 63},
            {"learning_rate": 0.08, "leaves": 16, "min_leaf": 5, "extra_trees": True, "bins": 63},
            {"learning_rate": 0.08, "leaves": 4, "tree_column_share": 0.5},
        ]
        return [
            each for path in paths[: 1 if effort == "quick" else 3] for each in staged.stages(path, "rounds", 400, 6)
        ]

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["rounds"] * _leaves(full) * full["learning_rate"], -full["min_leaf"], -full["l2"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        trees = self.length(candidates) * staged.n_outputs(shape.n_classes)
        return trees * (1e-4 + 3e-9 * shape.rows * shape.columns)

    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        binned: dict[int, Dataset] = {}
        for path in paths:
            longest = max(path.values(), key=lambda params: params["rounds"])
            if longest["bins"] not in binned:
                binned[longest["bins"]] = _bin(train, longest["bins"])
            trees, ends = _boost(train, binned[longest["bins"]], longest)
            sums, done = np.zeros((len(x), staged.n_outputs(train.n_classes))), 0
            for position, params in sorted(path.items(), key=lambda item: item[1]["rounds"]):
                end = ends[params["rounds"] - 1]
                replace(trees, roots=trees.roots[done:end]).add_to(sums, x, train.checkpoint)
                done = end
                yield position, as_raw(sums)

    def fit(self, train: TrainingSet, params: Params) -> State:
        full = self.defaults | params
        train = staged.weighted(train, full["class_weight"])
        trees, _ = _boost(train, _bin(train, full["bins"]), full)
        return trees.to_state() | {"outputs": staged.n_outputs(train.n_classes)}

    def predict(self, state: State, x: Array) -> Array:
        return predict_sums(state, x)

    def logits(self, raw: Array, n_classes: int) -> Array:
        return staged.margin_logits(raw)


def lightgbm_settings(params: Params, n_classes: int, seed: int) -> Params:
    """What LightGBM is told for a candidate, but for the number of rounds."""
    objective = "multiclass" if n_classes > 2 else "binary" if n_classes else "regression"
    return (
        FIXED
        | {theirs: params[ours] for ours, theirs in LIGHTGBM_NAMES.items() if params[ours] is not None}
        | {"objective": objective, "num_class": staged.n_outputs(n_classes), "seed": seed % 2**31}
        | {"extra_trees": bool(params["extra_trees"]), "bagging_freq": int(params["row_share"] < 1)}
    )


def _leaves(params: Params) -> int:
    return min(params["leaves"], 2 ** (params["depth"] or 20))


def _bin(train: TrainingSet, bins: int) -> "Dataset":
    from lightgbm import Dataset

    train.checkpoint()
    return Dataset(
        train.x.astype(np.float32, copy=False),
        train.y,
        weight=train.weights,
        categorical_feature=list(train.categorical),
        params=FIXED | {"max_bin": bins, "seed": train.seed % 2**31},
    ).construct()


def _boost(train: TrainingSet, binned: "Dataset", params: Params) -> tuple[Trees, list[int]]:
    """The trees, and how many there were after each round: a round that finds no split adds none."""
    from lightgbm import Booster

    booster = Booster(lightgbm_settings(params, train.n_classes, train.seed), binned)
    ends: list[int] = []
    for _ in range(params["rounds"]):
        train.checkpoint()
        idle = booster.update()
        ends.append(ends[-1] if idle and ends else (ends[-1] if ends else 0) + staged.n_outputs(train.n_classes))
    return read_trees(booster.model_to_string()), ends


FAMILY = Boost(PARAMETERS)
