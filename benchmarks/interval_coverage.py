"""How often the 95% interval holds the final model's score on new data.

Each run draws a table from a known process, runs the real nested search with a small grid, and scores the final
model on fresh rows of the same process. The width is compared with Nadeau and Bengio's corrected t interval on the
same folds.

    python benchmarks/interval_coverage.py [--runs 200] [--only 1 2] [--quick]
"""

import argparse
from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import signal, stats

from foldwise.ensemble.training_data import TrainingData
from foldwise.metrics.intervals import estimate
from foldwise.metrics.registry import METRICS
from foldwise.options import SearchOptions, SplitOptions
from foldwise.recipe.features import Features
from foldwise.search.context import SearchContext
from foldwise.search.executor import Threads
from foldwise.search.inner import Objective
from foldwise.search.nested import predictions_on, run_search
from foldwise.search.plan import make_plan
from foldwise.search.space import search_space
from foldwise.splits.design import make_layout
from foldwise.splits.layout import Dependence
from foldwise.tables.table import Column, Table
from foldwise.target import Target

COLUMNS = 6
NEW_ROWS = 6_000
GRIDS = {
    "linear": [],
    "knn": ["knn.k=1,5,15,31", "knn.weights=uniform"],
    "svm": ["svm.kernel=rbf", "svm.C=0.3,3,30", "svm.gamma=0.03,0.2"],
    "forest": ["forest.trees=30", "forest.column_share=0.5", "forest.min_leaf=1,8"],
    "boost": ["boost.rounds=5,15", "boost.learning_rate=0.3", "boost.leaves=4", "boost.min_leaf=10"],
}


@dataclass(frozen=True)
class Setting:
    order: str  # independent, grouped, time (a stationary series) or drift (the relation wanders)
    rows: int
    target: str  # binary, easy, rare, noise, three classes, quantity or skewed (a log-normal quantity)
    family: str
    metric: str
    group_rows: int = 1  # on average


SETTINGS = [
    Setting("independent", 100, "binary", "svm", "accuracy"),
    Setting("independent", 100, "noise", "knn", "roc_auc"),
    Setting("independent", 100, "quantity", "linear", "r2"),
    Setting("independent", 200, "three classes", "linear", "log_loss"),
    Setting("independent", 300, "binary", "forest", "roc_auc"),
    Setting("independent", 400, "quantity", "svm", "rmse"),
    Setting("independent", 500, "rare", "linear", "f1"),
    Setting("independent", 500, "binary", "boost", "brier"),
    Setting("independent", 1_000, "rare", "knn", "average_precision"),
    Setting("independent", 2_000, "binary", "linear", "roc_auc"),
    Setting("grouped", 200, "binary", "svm", "balanced_accuracy", 8),
    Setting("grouped", 600, "binary", "knn", "roc_auc", 10),
    Setting("grouped", 1_000, "quantity", "linear", "mae", 25),
    Setting("time", 300, "binary", "linear", "accuracy"),
    Setting("time", 1_000, "quantity", "knn", "rmse"),
    Setting("drift", 500, "quantity", "linear", "mae"),
    Setting("independent", 150, "easy", "linear", "accuracy"),
    Setting("independent", 300, "skewed", "knn", "rmse"),
]


def wandering(rng, shape, memory):
    """A stationary autoregressive series of variance 1."""
    shocks = rng.normal(size=shape) * sqrt(1 - memory**2)
    shocks[0] = rng.normal(size=shape[1:])
    return signal.lfilter([1], [1, -memory], shocks, axis=0)


def draw(setting, rng):
    """The table's rows and then the new ones. Under drift they are many draws of the next period, one fold long."""
    total = setting.rows + NEW_ROWS
    x, noise = rng.normal(size=(total, COLUMNS)), rng.normal(size=total)
    dependence = Dependence()
    if setting.order == "grouped":
        # Groups vary in size. Each new row is from a group of its own, which measures the true score most exactly.
        count = setting.rows // setting.group_rows
        groups = rng.choice(count, setting.rows, p=rng.dirichlet(np.full(count, 4)))
        shared = rng.normal(size=(count, COLUMNS + 1))[groups]
        x[: setting.rows] = (x[: setting.rows] + shared[:, 1:]) / sqrt(2)
        noise[: setting.rows] = (noise[: setting.rows] + shared[:, 0]) / sqrt(2)
        dependence = Dependence(groups=groups, group="group")
    elif setting.order != "independent":
        x, noise = wandering(rng, x.shape, 0.8), wandering(rng, noise.shape, 0.8)
        dependence = Dependence(times=np.arange(float(setting.rows)), time="time")
    level = x[:, 0] + 0.7 * x[:, 1] + 0.6 * x[:, 2] * x[:, 3] + 0.8 * noise
    if setting.order == "drift":
        known, following = np.split(wandering(rng, (setting.rows * 11 // 10,), 0.995), [setting.rows])
        level += 0.5 * np.append(known, np.resize(following, NEW_ROWS)) * x[:, 0]
    level = {"noise": noise, "easy": x[:, 0] + 0.05 * noise}.get(setting.target, level)
    return x, as_target(setting.target, level), dependence


def as_target(kind, level):
    if kind in ("quantity", "skewed"):
        return Target("y", level if kind == "quantity" else np.exp(level / 2))
    cuts = {"rare": [1.8], "three classes": [-0.7, 0.7]}.get(kind, [0])
    return Target("y", np.searchsorted(cuts, level), tuple(range(len(cuts) + 1)), 1 if len(cuts) == 1 else None)


def simulate(setting, seed):
    """The search's outcome, and the final model's predictions for the new rows."""
    x, target, dependence = draw(setting, np.random.default_rng(seed))
    frame = pl.DataFrame(x)
    table = Table(frame, dict.fromkeys(frame.columns, Column("number")), np.arange(len(x)) + 1, len(x), "simulated")
    features = Features.from_table(table, frame.columns)
    known, new = np.split(np.arange(len(x)), [setting.rows])
    layout = make_layout(target.take(known), dependence, SplitOptions())
    request = search_space(setting.family, GRIDS[setting.family])
    problem = TrainingData(features.take(known), target.take(known), dependence, request.families)
    plan = make_plan(problem, layout, request, SearchOptions(), "quick")
    searched = run_search(
        problem, layout, plan, Objective(METRICS[setting.metric]), SearchContext(Threads(1), problem.memory)
    )
    return searched.outcome, predictions_on(searched.ensemble, features, target, new)


def judge(metric, held_out, layout, truth):
    """Whether our interval and corrected t hold the truth, and their widths."""
    ours = estimate(held_out, layout.dependence, [metric])[metric.name]
    folds = np.array([metric.score(held_out.take(entries)) for entries in held_out.entries_by_fold()])
    folds = folds[np.isfinite(folds)]
    overlap = np.mean([len(split.test) / len(split.train) for split in layout.outer])
    margin = stats.t.ppf(0.975, len(folds) - 1) * sqrt(1 / len(folds) + overlap) * folds.std(ddof=1)
    return (
        ours.low <= truth <= ours.high,
        abs(truth - folds.mean()) <= margin,
        ours.high - ours.low,
        2 * margin,
    )


def run(setting, seed):
    outcome, new = simulate(setting, seed)
    return judge(outcome.metric, outcome.held_out, outcome.layout, outcome.metric.score(new))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="the interval's constants were chosen on seed 0")
    parser.add_argument("--only", type=int, nargs="+", default=range(1, len(SETTINGS) + 1), help="setting numbers")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--quick", action="store_true", help="two runs a setting, to see that it works")
    options = parser.parse_args()
    runs = 2 if options.quick else options.runs
    print("| # | rows | order | target | family | metric | covers | corrected t covers | width / corrected t |")
    print("|---|---|---|---|---|---|---|---|---|")
    results = []
    with Parallel(1 if options.quick else options.jobs) as parallel:
        for number in options.only:
            setting = SETTINGS[number - 1]
            found = parallel(delayed(run)(setting, [options.seed, number, each]) for each in range(runs))
            covers, t_covers, width, t_width = np.mean(found, axis=0)
            results.append((covers, t_covers, width / t_width))
            print(
                f"| {number} | {setting.rows:,} | {setting.order} | {setting.target} | {setting.family} "
                f"| {setting.metric} | {covers:.1%} | {t_covers:.1%} | {width / t_width:.2f} |",
                flush=True,
            )
    covers, t_covers, ratio = np.mean(results, axis=0)
    print(f"| mean of {runs} runs each | | | | | | {covers:.1%} | {t_covers:.1%} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
