"""Every command as a whole process, with peak memory, and the Python functions: start-up and tables of each shape.

The parts `scale` and `streaming`, with millions of rows, run only when they are named.
"""

import argparse
import compileall
import json
import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import polars as pl
from processes import FOLDWISE, generated, print_heading, print_row, timed, timed_call
from real_tables import DATA

import foldwise

SHAPES = {
    "2,000 x 10": (2000, 10),
    "100,000 x 10": (100_000, 10),
    "20,000 x 24, categories": (20_000, 4, 20),
    "300 x 2,000": (300, 2000),
}
SAME_IN_SCIKIT_LEARN = """
import json, sys
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

x, y = load_breast_cancer(return_X_y=True)
grid = [{f"svc__{name}": [value] for name, value in each.items()} for each in json.loads(sys.argv[1])]
search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=4, scoring="roc_auc", n_jobs=-1)
print(cross_val_score(search, x, y, cv=5, scoring="roc_auc"), search.set_params(cv=5).fit(x, y).best_params_)
"""


def train(data, out, *options, target="target"):
    return [*FOLDWISE, "train", data, "--target", target, "--out", out, "--overwrite", *options]


def written(folder, *shape):
    path = folder / f"{'x'.join(map(str, shape))}.csv"
    if not path.exists():
        generated(*shape).write_csv(path)
    return path


def start_up(folder):
    compileall.compile_dir(Path(foldwise.__file__).parent, quiet=1)  # as installing a wheel does
    svm = train("sample:breast_cancer", folder / "svm", "--models", "svm")
    trials = foldwise.train("sample:breast_cancer", "target", models="svm").trials
    grid = [{name: json.loads(params)[name] for name in ("C", "gamma")} for params in trials["params"].unique()]
    small, every = written(folder, 500, 10), train(written(folder, 500, 10), folder / "all", "--effort", "quick")
    timed(train(small, folder / "small", "--models", "svm"))
    timed(every)
    importing = [sys.executable, "-c", "import sklearn.svm"]
    print_heading("process", "seconds", "peak MB", "beside", "its seconds", "ratio")
    for name, ours, about, theirs in (
        ("`--help`", [*FOLDWISE, "--help"], "`import sklearn.svm`", importing),
        ("`predict`, SVM, 500 rows", [*FOLDWISE, "predict", folder / "small", small], "the same", importing),
        ("`predict`, blend, 500 rows", [*FOLDWISE, "predict", folder / "all", small], "the same", importing),
        (
            "`train --models svm`, breast cancer",
            svm,
            f"scikit-learn script, same {len(grid)} candidates",
            [sys.executable, "-c", SAME_IN_SCIKIT_LEARN, json.dumps(grid)],
        ),
    ):
        (seconds, peak), (peer, _) = timed(ours, 3), timed(theirs, 3)
        print_row(name, f"{seconds:.2f}", f"{peak:.0f}", about, f"{peer:.2f}", f"{peer / seconds:.1f}x")
    print_heading("first run", "further seconds, for compilation")
    for name, words in (("`--models svm`", svm), ("the default run", train(small, folder / "default"))):
        with tempfile.TemporaryDirectory() as empty:
            cold, warm = (timed(words, env=os.environ | {"NUMBA_CACHE_DIR": empty})[0] for _ in range(2))
        print_row(name, f"{cold - warm:.1f}")


def tables(folder):
    """Each shape's title and file, a file of later rows, and the columns to find rules among."""
    for title, shape in SHAPES.items():
        generated(shape[0] // 5, *shape[1:], seed=1).write_csv(later := folder / "later.csv")
        features = [f"x{column}" for column in range(30)] if shape[1] > 1000 else []  # rules take only so many items
        yield title, written(folder, *shape), later, features


def shapes(folder):
    names = ("train", "predict", "test", "compare", "retrain", "explore", "split", "cluster", "rules")
    print_heading("seconds (peak MB)", *names)
    for title, data, later, features in tables(folder):
        run, other = folder / title / "run", folder / title / "other"
        trained = timed(train(data, run, "--effort", "quick"))
        shutil.copytree(run, other)
        commands = [
            [*FOLDWISE, "predict", run, data],
            [*FOLDWISE, "test", run, later],
            [*FOLDWISE, "compare", run, other],
            [*FOLDWISE, "retrain", run, later, "--append"],
            *([*FOLDWISE, name, data, "--out", folder / title / name] for name in names[5:]),
        ]
        commands[-1] += [word for name in features for word in ("--feature", name)]
        print_row(title, *("{:.1f} ({:.0f})".format(*each) for each in [trained, *map(timed, commands)]))


def python(folder):
    """The same work on a frame in a warm interpreter. `Classifier` and `retrain` take as long as `train`."""
    for position, (title, data, later, features) in enumerate(tables(folder)):
        calls = python_calls(pl.read_csv(data), pl.read_csv(later), folder / title / "python", features)
        if not position:
            print_heading("seconds in Python", *calls)
            for call in calls.values():  # to import what they need
                call()
        print_row(title, *(f"{timed_call(call)[0]:.3f}" for call in calls.values()))


def python_calls(frame, later, out, features):
    loaded = cache(lambda: foldwise.load(out))
    return {
        "train": lambda: foldwise.train(frame, "target", effort="quick", out=out, overwrite=True),
        "load": lambda: (loaded.cache_clear(), loaded()),
        "predict": lambda: loaded().predict(frame),
        "one row": lambda: loaded().predict(frame.head(1)),
        "test": lambda: loaded().test(later),
        "explore": lambda: foldwise.explore(frame),
        "split": lambda: foldwise.split(frame),
        "cluster": lambda: foldwise.cluster(frame),
        "rules": lambda: foldwise.rules(frame, feature=features),
    }


def scale(folder):
    print_heading("default `train --memory 4GB`", "seconds", "peak MB", "ROC AUC", "report MB")
    cases = {f"{rows:,} x {columns:,}": (rows, columns) for rows, columns in ((10**6, 50), (200, 20_000))}
    commands = {name: train(written(folder, *shape), folder / "run") for name, shape in cases.items()}
    exact = ("--models", "svm", "--grid", "svm.landmarks=none", "--effort", "quick")
    commands["magic04.data, exact SVM"] = train(DATA / "magic04.data", folder / "run", *exact, target="column_11")
    for name, words in commands.items():
        seconds, peak = timed([*words, "--memory", "4GB"])
        score = json.loads((folder / "run/result.json").read_text())["estimate"]["roc_auc"]["value"]
        report = (folder / "run/report.html").stat().st_size / 1e6
        print_row(name, f"{seconds:.0f}", f"{peak:.0f}", f"{score:.3f}", f"{report:.1f}")


def streaming(folder):
    timed(train(written(folder, 2000, 10), folder / "run", "--models", "linear"))
    print_heading("`predict`, rows of 10 columns", "seconds", "peak MB")
    for rows in (10**6, 10**7):
        seconds, peak = timed([*FOLDWISE, "predict", folder / "run", written(folder, rows, 10)])
        print_row(f"{rows:,}", f"{seconds:.1f}", f"{peak:.0f}")


PARTS = {part.__name__: part for part in (start_up, shapes, python, scale, streaming)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; the first three by default")
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in parser.parse_args().parts or list(PARTS)[:3]:
            PARTS[chosen](Path(scratch))
