"""Held-out error against time: Foldwise's efforts, an earlier release and AutoGluon, on the same rows and cores.

    python benchmarks/automl.py split FOLDER
    python benchmarks/automl.py run FOLDER earlier quick normal thorough --earlier CHECKOUT
    PEERS/bin/python benchmarks/automl.py run FOLDER autogluon autogluon-best
    python benchmarks/automl.py show FOLDER --against earlier.2

Foldwise is timed as a whole command; `OPTIONS` lists its contestants.
AutoGluon pins older libraries, so it runs from its own environment.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import train_test_split

METRIC = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
AUTOGLUON_SECONDS = 120  # its limit, which the default preset seldom reaches
RESAMPLES = 300
NAMED = "--models linear,svm,forest,boost,mlp"
OPTIONS = {
    "earlier": "",
    "normal": "",
    "quick": "--effort quick",
    "thorough": "--effort thorough",
    "raced": "--search race",
    "named": NAMED,
    "named-unraced": f"{NAMED} --search grid",
}


def split(folder, tables, seed):
    from real_tables import SET_ASIDE, load

    for table in tables or SET_ASIDE:
        x, y, task = load(table)
        if task != "regression":
            y = pd.Series([f"class {code:02}" for code in np.unique(y, return_inverse=True)[1]], index=y.index)
        parts = train_test_split(
            x.copy().assign(y=y), test_size=0.25, random_state=seed, stratify=None if task == "regression" else y
        )
        (folder / table).mkdir(parents=True)
        (folder / table / "task").write_text(task)
        for name, part in zip(("train", "test"), parts, strict=True):
            part.to_csv(folder / table / f"{name}.csv", index=False)


def autogluon(table, task, work, contestant, arguments):
    from autogluon.tabular import TabularPredictor

    presets = "best_quality" if contestant.endswith("best") else None
    start = time.perf_counter()
    model = TabularPredictor("y", problem_type=task, eval_metric=METRIC[task], path=str(work / "model"), verbosity=0)
    model.fit(pd.read_csv(table / "train.csv"), presets=presets, time_limit=AUTOGLUON_SECONDS, num_cpus=arguments.cores)
    seconds = time.perf_counter() - start
    rows = pd.read_csv(table / "test.csv")
    return seconds, model.predict(rows) if task == "regression" else model.predict_proba(rows).sort_index(axis=1)


def foldwise(table, task, work, contestant, arguments):
    source = {"PYTHONPATH": str(arguments.earlier / "src")} if contestant == "earlier" else {}
    kind = "regression" if task == "regression" else "classification"

    def command(*words):
        words = [sys.executable, "-m", "foldwise", *map(str, words)]
        subprocess.run(words, env=os.environ | source, check=True, capture_output=True)

    start = time.perf_counter()
    options = ["--target", "y", "--task", kind, "--jobs", arguments.cores, *OPTIONS[contestant].split()]
    command("train", table / "train.csv", *options, "--out", work / "run")
    seconds = time.perf_counter() - start
    command("predict", work / "run", table / "test.csv", "--out", work / "predicted.csv")
    predicted = pd.read_csv(work / "predicted.csv")
    return seconds, predicted.filter(regex="^prediction$" if task == "regression" else "^probability_")


def run(arguments):
    for name in arguments.tables or sorted(path.name for path in arguments.folder.iterdir()):
        table = arguments.folder / name
        for contestant in arguments.contestants:
            fit = autogluon if contestant.startswith("autogluon") else foldwise
            with tempfile.TemporaryDirectory() as work:
                seconds, predicted = fit(table, (table / "task").read_text(), Path(work), contestant, arguments)
            np.savez(table / f"{contestant}.{arguments.cores}.npz", seconds=seconds, predicted=np.asarray(predicted))
            print(name, contestant, f"{seconds:.1f} s", flush=True)


def error(task, actual, predicted):
    """1 - AUC, log loss or RMSE."""
    if task == "binary":
        return 1 - metrics.roc_auc_score(actual, predicted[:, 1])
    if task == "multiclass":
        return -np.log(predicted[np.arange(len(actual)), actual].clip(1e-15)).mean()
    return np.sqrt(np.mean((actual - predicted.ravel()) ** 2))


def compared(table, against):
    """For each contestant, its error and time over those of `against`, and the low end of the error's ratio."""
    task, actual = (table / "task").read_text(), pd.read_csv(table / "test.csv").y.to_numpy()
    actual = actual if task == "regression" else np.unique(actual, return_inverse=True)[1]
    resamples = np.random.default_rng(0).integers(len(actual), size=(RESAMPLES, len(actual)))
    runs = {path.stem: dict(np.load(path)) for path in sorted(table.glob("*.npz"))}
    errors = {
        name: np.array([error(task, actual[rows], each["predicted"][rows]) for rows in (slice(None), *resamples)])
        for name, each in runs.items()
    }
    for name, each in runs.items() if against in runs else ():
        ratios, seconds = errors[name] / errors[against], float(each["seconds"])
        figures = {"error": ratios[0], "low": np.nanquantile(ratios[1:], 0.025), "seconds": seconds}
        yield {"table": table.name, "contestant": name, "time": seconds / runs[against]["seconds"]} | figures


def show(arguments):
    tables = sorted(arguments.folder.iterdir())
    found = pd.DataFrame([row for table in tables for row in compared(table, arguments.against)])
    print(found.pivot(index="table", columns="contestant", values=["error", "seconds"]).round(3).to_string())
    groups = found.groupby("contestant")
    means = groups[["error", "time", "seconds"]].agg(lambda values: np.exp(np.log(values).mean()))
    summary = means.assign(median_error=groups.error.median(), tables=groups.size())
    summary["better on"] = groups.error.agg(lambda errors: (errors < 1).sum())
    summary["standard error"] = groups.error.agg(lambda errors: np.log(errors).sem())
    summary["5% worse beyond noise"] = groups.low.agg(lambda lows: (lows > 1.05).sum())
    print(f"\nGeometric means, as ratios to {arguments.against}:\n{summary.round(3).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["split", "run", "show"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("contestants", nargs="*")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--earlier", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--against", default="normal.2", help="a contestant and its cores")
    arguments = parser.parse_args()
    if arguments.action == "split":
        return split(arguments.folder, arguments.tables, arguments.seed)
    (run if arguments.action == "run" else show)(arguments)


if __name__ == "__main__":
    main()
