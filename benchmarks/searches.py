"""foldwise.GridSearchCV and nested_cv beside scikit-learn's GridSearchCV: the same folds, grid and cores, both warm.

python benchmarks/searches.py [--quick] [--jobs N] [--only WORD]
"""

import argparse
import time
import warnings
from functools import cache
from statistics import geometric_mean

import numpy as np
import pandas as pd
import real_tables
from lightgbm import LGBMClassifier
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import foldwise

clock = time.perf_counter


def scaled(estimator, **grid):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    return pipeline, {f"model__{name}": values for name, values in grid.items()}


SVM = scaled(SVC(), C=np.logspace(-2, 3, 8), gamma=np.logspace(-4, 0, 8))
KNN = scaled(KNeighborsClassifier(), n_neighbors=list(range(1, 30, 2)), weights=["uniform", "distance"])
RIDGE = scaled(Ridge(), alpha=np.logspace(-3, 4, 30))
LASSO = scaled(Lasso(), alpha=np.logspace(-3, 0, 20))
LOGISTIC = scaled(LogisticRegression(max_iter=1000), C=np.logspace(-3, 3, 20))
ROUNDS = [25, 50, 75, 100, 150]
RATES = {"learning_rate": [0.03, 0.1]}
LIGHTGBM = LGBMClassifier(verbose=-1, n_jobs=1, random_state=0), RATES | {"n_estimators": ROUNDS}
HISTOGRAM = HistGradientBoostingClassifier(random_state=0), RATES | {"max_iter": ROUNDS}
GRADIENT = GradientBoostingClassifier(random_state=0), RATES | {"n_estimators": ROUNDS}
FOREST = RandomForestClassifier(random_state=0), {"n_estimators": ROUNDS, "max_depth": [6, None]}
TREE = DecisionTreeClassifier(random_state=0), {"max_depth": [2, 4, 8, None], "min_samples_leaf": [1, 5, 20]}

# What is searched, whether it is nested, the target speed-up, and the tables.
ROWS = [
    ("SVC", SVM, False, 15, ["cancer", "credit", "vowel", "svmguide3"]),
    ("kNN", KNN, False, 12, ["credit", "digits", "svmguide1", "spambase"]),
    ("Ridge", RIDGE, False, 20, ["energy", "abalone", "wine", "bikes"]),
    ("Lasso", LASSO, False, None, ["energy", "wine"]),
    ("LogisticRegression", LOGISTIC, False, 8, ["cancer", "credit", "spambase", "telco", "digits"]),
    ("LightGBM", LIGHTGBM, False, 2, ["credit", "bank"]),
    ("HistGradientBoosting", HISTOGRAM, False, 2, ["credit"]),
    ("GradientBoosting", GRADIENT, False, 2, ["credit"]),
    ("RandomForest", FOREST, False, 2, ["credit", "svmguide3"]),
    ("ordinary path (decision tree)", TREE, False, 0.95, ["iris", "credit"]),
    ("small: SVC, 2 candidates", (SVC(), {"C": [1, 10]}), False, 0.95, ["iris"]),
    ("small: kNN, 2 candidates", (KNeighborsClassifier(), {"n_neighbors": [3, 9]}), False, 0.95, ["iris"]),
    ("small: logistic, 2 candidates", scaled(LogisticRegression(), C=[1, 10]), False, 0.95, ["iris"]),
    ("nested kNN", KNN, True, 25, ["credit", "digits", "svmguide1"]),
    ("nested Ridge", RIDGE, True, 40, ["energy", "abalone", "wine", "bikes"]),
    ("nested LogisticRegression", LOGISTIC, True, 15, ["cancer", "credit", "spambase", "telco", "digits"]),
]


@cache
def table(name):
    x, y, task = (
        (*load_iris(return_X_y=True, as_frame=True), "multiclass") if name == "iris" else real_tables.load(name)
    )
    x = pd.get_dummies(x).astype(float).fillna(0).to_numpy()
    y = y.to_numpy() if task == "regression" else np.unique(y, return_inverse=True)[1]
    splitter = model_selection.KFold if task == "regression" else model_selection.StratifiedKFold
    return np.ascontiguousarray(x), y, list(splitter(5, shuffle=True, random_state=0).split(x, y))


def plain(library, estimator, grid, x, y, folds, jobs):
    return library.GridSearchCV(estimator, grid, cv=folds, n_jobs=jobs).fit(x, y).cv_results_["mean_test_score"]


def nested(library, estimator, grid, x, y, folds, jobs):
    if library is foldwise:
        return foldwise.nested_cv(estimator, grid, x, y, cv=folds, n_jobs=jobs).scores
    scores = []
    for train, test in folds:
        inside = [np.isin(train, other) for _, other in folds if other is not test]
        inner = [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in inside]
        search = library.GridSearchCV(estimator, grid, cv=inner, n_jobs=jobs).fit(x[train], y[train])
        scores.append(search.score(x[test], y[test]))
    return np.array(scores)


def timed(run, *arguments):
    """The least of up to five runs, or of as many as fit in a second."""
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 1:
        start = clock()
        scores = run(*arguments)
        seconds.append(clock() - start)
    return min(seconds), scores


def compare(search, is_nested, name, jobs):
    (estimator, grid), (x, y, folds), run = search, table(name), nested if is_nested else plain
    few = {key: values[:2] for key, values in grid.items()}
    for library in (foldwise, model_selection):  # compiles kernels, and starts joblib's workers
        plain(library, estimator, few, x, y, folds[:2], jobs)
    theirs, expected = timed(run, model_selection, estimator, grid, x, y, folds, jobs)
    ours, found = timed(run, foldwise, estimator, grid, x, y, folds, jobs)
    return theirs, ours, np.abs(found - expected).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one table and two values a parameter, as a smoke run")
    parser.add_argument("--jobs", type=int, default=-1, help="n_jobs on both sides")
    parser.add_argument("--only", default="", help="only the searches whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| search | table | candidates | scikit-learn, s | Foldwise, s | speed-up | target | largest score gap |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for label, (estimator, grid), is_nested, target, names in ROWS:
        if options.only.lower() not in label.lower():
            continue
        if options.quick:
            grid, names = {key: values[:2] for key, values in grid.items()}, names[:1]
        candidates, ratios = len(model_selection.ParameterGrid(grid)), []
        for name in names:
            theirs, ours, gap = compare((estimator, grid), is_nested, name, options.jobs)
            ratios.append(theirs / ours)
            figures = f"{theirs:.3f} | {ours:.3f} | {ratios[-1]:.3g}x | | {gap:.1g}"
            print(f"| {label} | {name} | {candidates} | {figures} |", flush=True)
        wanted = f"{target}x" if target else ""
        print(f"| **{label}** | geometric mean | | | | **{geometric_mean(ratios):.3g}x** | {wanted} | |", flush=True)


if __name__ == "__main__":
    main()
