"""Nested tuning of boosting, forests and nets: foldwise.train beside the same grid in scikit-learn's GridSearchCV.

    python benchmarks/families.py [--quick] [--jobs N] [--only FAMILY]

Both use the same five outer folds, with the other four as inner folds, and the same cores; both are warm. Ours is
the whole of `train`, with its checks, final model and report data. The peer stops at the outer scores.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import real_tables
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import foldwise

clock = time.perf_counter

# Each family's target, tables and peer; its grid, with the peer's name for each axis; and its settings that the
# peer has too. Every parameter that the default portfolio varies is fixed, so that both try the same candidates.
CONTESTS = {
    "boost": {
        "target": 4,
        "tables": ["bank", "spambase"],
        "peer": LGBMClassifier(learning_rate=0.05, reg_lambda=1.0, n_jobs=1, verbose=-1, random_state=0),
        "axes": {"rounds": ("n_estimators", [25, 50, 75, 100, 150, 200]), "leaves": ("num_leaves", [7, 15])},
        "fixed": {"learning_rate": 0.05, "l2": 1.0, "min_leaf": 20, "bins": 255, "depth": None, "extra_trees": False}
        | {"row_share": 1.0, "column_share": 1.0, "tree_column_share": 1.0},
    },
    "forest": {
        "target": 4,
        "tables": ["bank", "spambase"],
        "peer": RandomForestClassifier(random_state=0),
        "axes": {"trees": ("n_estimators", [25, 50, 100]), "depth": ("max_depth", [8, None])},
        "fixed": {"kind": "random", "column_share": "sqrt", "min_leaf": 1, "row_share": 1.0},
    },
    "mlp": {
        "target": 8,
        "tables": ["bank", "spambase"],
        "peer": MLPClassifier(hidden_layer_sizes=(64, 64), batch_size=64, random_state=0),
        "axes": {"epochs": ("max_iter", [3, 5, 8, 12, 20, 30, 40])},
        "fixed": {"width": 64, "layers": 2, "batch": 64, "nets": 1, "steps": 3, "weight_decay": 0.1, "dropout": 0.0},
    },
}


def ours(family, axes, x, y, jobs):
    """The seconds, the out-of-fold probabilities and each row's fold."""
    fixed = {name: [value] for name, value in CONTESTS[family]["fixed"].items()}
    grid = {family: fixed | {name: values for name, (_, values) in axes.items()}}
    options = {"models": family, "grid": grid, "search": "grid", "blend": False, "group": "none", "time": "none"}
    start = clock()
    run = foldwise.train(x.assign(y=y), target="y", jobs=jobs, **options)
    seconds = clock() - start
    validation = run.validation.sort("row")
    return seconds, validation["probability_1"].to_numpy(), validation["fold"].to_numpy()


def theirs(family, axes, x, y, folds, jobs):
    scaling = [("scale", StandardScaler())] if family == "mlp" else []
    pipeline = Pipeline([*scaling, ("model", CONTESTS[family]["peer"])])
    grid = {f"model__{name}": values for name, values in axes.values()}
    x, probabilities = x.to_numpy(), np.empty(len(y))
    start = clock()
    for train, test in PredefinedSplit(folds).split():
        search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=PredefinedSplit(folds[train]), n_jobs=jobs)
        probabilities[test] = search.fit(x[train], y[train]).predict_proba(x[test])[:, 1]
    return clock() - start, probabilities


def numeric(table, rows):
    """The same numbers for both, with no repeated rows, which we would keep in one fold."""
    x, y, _ = real_tables.load(table)
    x = pd.get_dummies(x, dtype=float).astype(float).drop_duplicates().sample(frac=1, random_state=0)[:rows]
    return x.reset_index(drop=True), np.unique(y[x.index], return_inverse=True)[1]


def contest(family, table, rows, jobs, shrink=1):
    axes = dict(CONTESTS[family]["axes"])
    length, (peer_name, values) = next(iter(axes.items()))
    axes[length] = peer_name, sorted({max(1, value // shrink) for value in values})
    x, y = numeric(table, rows)
    our_seconds, our_probabilities, folds = ours(family, axes, x, y, jobs)
    their_seconds, their_probabilities = theirs(family, axes, x, y, folds, jobs)
    scores = [
        np.mean([roc_auc_score(y[folds == fold], probabilities[folds == fold]) for fold in set(folds)])
        for probabilities in (our_probabilities, their_probabilities)
    ]
    return (
        f"| {family} | {table}, {len(x):,} x {x.shape[1]} | {our_seconds:.2f} | {their_seconds:.2f} "
        f"| {their_seconds / our_seconds:.1f}x | {CONTESTS[family]['target']}x | {scores[0]:.4f} | {scores[1]:.4f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on a few rows")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", choices=CONTESTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| family | table | ours, s | GridSearchCV, s | speed-up | target | our AUC | their AUC |")
    print("|---|---|---|---|---|---|---|---|")
    for family in [arguments.only] if arguments.only else CONTESTS:
        warm_up = contest(family, "credit", 300, arguments.jobs, shrink=25)
        if arguments.quick:
            print(warm_up, flush=True)
            continue
        for table in CONTESTS[family]["tables"]:
            print(contest(family, table, None, arguments.jobs), flush=True)


if __name__ == "__main__":
    main()
