"""Every command as a whole process, with peak memory: start-up, tables of each shape, scale and time limits."""

import argparse
import compileall
import json
import os
import sys
import tempfile
from pathlib import Path

from processes import FOLDWISE, generated, print_heading, print_row, timed
from real_tables import DATA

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
    import foldwise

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
    print_heading("first run", "seconds of compilation")
    for name, words in (("`--models svm`", svm), ("all families", every)):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (timed(words, env=os.environ | {"NUMBA_CACHE_DIR": cache})[0] for _ in range(2))
        print_row(name, f"{cold - warm:.1f}")


def shapes(folder):
    tables = {"1,000 x 10": (1000, 10), "10,000 x 10": (10_000, 10), "20,000 x 24, categories": (20_000, 4, 20)}
    tables["300 x 2,000"] = (300, 2000)
    names = ("train", "predict", "test", "retrain", "explore", "split", "cluster", "rules")
    print_heading("seconds (peak MB)", *names)
    for title, shape in tables.items():
        data, run, later = written(folder, *shape), folder / "run", folder / "later.csv"
        generated(shape[0] // 5, *shape[1:], seed=1).write_csv(later)
        commands = [
            train(data, run, "--effort", "quick"),
            [*FOLDWISE, "predict", run, data],
            [*FOLDWISE, "test", run, later],
            [*FOLDWISE, "retrain", run, later, "--append"],
            *([*FOLDWISE, name, data, "--out", folder / name, "--overwrite"] for name in names[4:]),
        ]
        if shape[1] > 1000:  # more items than a search for rules takes
            commands[-1] += [word for column in range(30) for word in ("--feature", f"x{column}")]
        print_row(title, *("{:.1f} ({:.0f})".format(*timed(words)) for words in commands))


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


PARTS = {part.__name__: part for part in (start_up, shapes, scale, streaming)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in parser.parse_args().parts or PARTS:
            PARTS[chosen](Path(scratch))
