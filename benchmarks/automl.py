"""Test error of Foldwise beside AutoGluon and FLAML, on the same held-out rows and cores.

    python benchmarks/automl.py run foldwise-30s foldwise-quick foldwise --results FILE
    PEERS/bin/python benchmarks/automl.py run autogluon flaml --results FILE
    python benchmarks/automl.py show --results FILE

The peers pin older libraries, so they run from their own environment and add to the same file.
"""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from real_tables import load
from sklearn import metrics
from sklearn.model_selection import train_test_split

TUNED_ON = ["telco", "credit", "spambase", "bank", "vowel", "abalone", "bikes"]
CONFIRMED_ON = ["adult", "magic", "titanic", "svmguide3", "digits", "wine", "energy"]
METRIC = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
SECONDS, CORES = 30, 2


def autogluon(x, y, task):
    from autogluon.tabular import TabularPredictor

    folder = tempfile.TemporaryDirectory()
    model = TabularPredictor("y", problem_type=task, eval_metric=METRIC[task], path=folder.name, verbosity=0)
    model.fit(x.assign(y=y), time_limit=SECONDS, num_cpus=CORES, excluded_model_types=["NN_TORCH", "FASTAI"])
    model.folder = folder  # it reads its models from disk when it predicts
    return model.predict if task == "regression" else model.predict_proba, {}


def flaml(x, y, task):
    from flaml import AutoML

    model = AutoML()
    kind = "regression" if task == "regression" else "classification"
    model.fit(x, y, task=kind, metric=METRIC[task], time_budget=SECONDS, n_jobs=CORES, seed=0, verbose=0)
    return model.predict if task == "regression" else model.predict_proba, {}


def ours(x, y, task, **options):
    import foldwise

    kind = "regression" if task == "regression" else "classification"
    # The held-out rows are a random sample, so the estimate is asked to be for one too.
    run = foldwise.train(x.assign(y=y), target="y", task=kind, jobs=CORES, group="none", time="none", **options)
    columns = "prediction" if task == "regression" else [f"probability_{label}" for label in np.unique(y)]
    notes = {"estimate": run.result["estimate"][METRIC[task]], "model": run.result["model"]["family"]}
    return lambda rows: run.predict(rows)[columns], notes


CONTESTANTS = {
    "autogluon": autogluon,
    "flaml": flaml,
    "foldwise-30s": partial(ours, time_limit=SECONDS, effort="thorough"),
    "foldwise-quick": partial(ours, effort="quick"),
    "foldwise": ours,
}


def error(task, actual, predicted):
    if task == "binary":
        return 1 - metrics.roc_auc_score(actual, predicted[:, 1])
    return (metrics.log_loss if task == "multiclass" else metrics.root_mean_squared_error)(actual, predicted)


def measure(contestant, table):
    x, y, task = load(table)
    if task != "regression":
        y = pd.Series(np.unique(y, return_inverse=True)[1], index=y.index)
    strata = None if task == "regression" else y
    x, x_test, y, y_test = train_test_split(x, y, test_size=0.25, random_state=0, stratify=strata)
    start = time.perf_counter()
    predict, notes = CONTESTANTS[contestant](x, y, task)
    seconds = time.perf_counter() - start
    found = error(task, y_test, np.asarray(predict(x_test)))
    return {"contestant": contestant, "table": table, "task": task, "error": found, "seconds": seconds, **notes}


def show(path):
    runs = pd.read_json(path, lines=True).drop_duplicates(["contestant", "table"], keep="last")
    errors, seconds = (runs.pivot(index="table", columns="contestant", values=name) for name in ("error", "seconds"))
    print(errors.round(4).to_string(), seconds.round(1).to_string(), sep="\n\n")
    subsets = {"all": errors.index, "tuned on": TUNED_ON, "confirmed on": CONFIRMED_ON}
    subsets["two classes and quantities"] = runs.table[runs.task != "multiclass"].unique()
    for title, tables in subsets.items():
        for name, values, peer in (
            ("error", errors, "autogluon"),
            ("error", errors, "flaml"),
            ("time", seconds, "autogluon"),
        ):
            ratios = values.div(values[peer], axis=0).reindex(tables)
            means, medians = np.exp(np.log(ratios).mean()), ratios.median()
            print(f"{title}, {name} / {peer}:", means.round(3).to_dict(), "medians", medians.round(3).to_list())
    for contestant, own in runs[runs.contestant.str.startswith("foldwise")].groupby("contestant"):
        held_out = own.error.where(own.task != "binary", 1 - own.error)
        estimate = pd.DataFrame(list(own.estimate), index=own.index)
        promised = estimate.value.where(own.task != "binary", 1 - estimate.value)
        print(
            f"{contestant}: held-out / estimated error {np.exp(np.log(own.error / promised).mean()):.3f},",
            f"worse than estimated on {(own.error > promised).sum()} of {len(own)},",
            f"inside the interval on {held_out.between(estimate.low, estimate.high).sum()}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "show"])
    parser.add_argument("contestants", nargs="*")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", default=TUNED_ON + CONFIRMED_ON)
    arguments = parser.parse_args()
    if arguments.action == "show":
        return show(arguments.results)
    for contestant in arguments.contestants:
        for table in arguments.tables:
            line = json.dumps(measure(contestant, table))
            print(line, flush=True)
            with arguments.results.open("a") as results:
                print(line, file=results)


if __name__ == "__main__":
    main()
