"""foldwise.nested_cv beside scikit-learn's GridSearchCV nested by hand: the same folds, grid and cores, both warm.

python benchmarks/searches.py [--only SVM kNN ...] [--tables NAME ...] [--plain] [--jobs N] [--detail]

With no options it times the searches that have a goal, in about eight minutes on two cores. Each has five outer folds,
with the other four as inner folds. scikit-learn's side is timed once, and ours is the median of a few runs.
"""

import argparse
import time
import warnings
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from statistics import geometric_mean, median

import numpy as np
import pandas as pd
import real_tables
from processes import print_heading, print_row
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import foldwise

# The most rows used by quick searches, and by the SVM and the trees, for which scikit-learn would take an hour.
TUNED_ON = {
    "cancer": (569, 569),
    "credit": (1000, 1000),
    "energy": (768, 768),
    "vowel": (990, 500),
    "titanic": (1309, 500),
    "svmguide1": (3089, 3089),
}
SET_ASIDE = {
    "svmguide3": (1243, 1243),
    "bike_days": (731, 731),
    "telco": (6000, 700),
    "wine": (4898, 700),
    "adult": (2000, 600),
    "abalone": (4177, 600),
}
TABLES = TUNED_ON | SET_ASIDE


@dataclass(frozen=True)
class Search:
    module: str
    classifier: str
    regressor: str | None  # without one, a quantity is cut at its median
    grid: dict
    options: dict | None = None
    scaled: bool = True
    sampled: bool = False
    goal: float | None = None

    def built(self, task):
        """The estimator and its grid."""
        name = self.regressor if task == "regression" and self.regressor else self.classifier
        estimator = getattr(import_module(self.module), name)(**self.options or {})
        if not self.scaled:
            return estimator, self.grid
        grid = {f"model__{parameter}": values for parameter, values in self.grid.items()}
        return Pipeline([("scale", StandardScaler()), ("model", estimator)]), grid


def trees(module, stem, grid, goal=None, **options):
    return Search(
        module, f"{stem}Classifier", f"{stem}Regressor", grid, options | {"random_state": 0}, False, True, goal
    )


def rounds(name):
    return {"learning_rate": [0.03, 0.1], name: [10, 20, 30, 40, 60]}


KERNELS = {"C": np.logspace(-2, 3, 8), "gamma": np.logspace(-4, 0, 8)}
NEIGHBOURS = {"n_neighbors": list(range(1, 20, 2)), "weights": ["uniform", "distance"]}
FOREST = {"n_estimators": [10, 20, 30, 40, 60], "max_depth": [6, None]}
LINEAR, ENSEMBLE = "sklearn.linear_model", "sklearn.ensemble"
SEARCHES = {
    "SVM": Search("sklearn.svm", "SVC", "SVR", KERNELS, sampled=True, goal=120),
    "kNN": Search("sklearn.neighbors", "KNeighborsClassifier", "KNeighborsRegressor", NEIGHBOURS, goal=25),
    "ridge": Search(LINEAR, "RidgeClassifier", "Ridge", {"alpha": np.logspace(-3, 4, 20)}, goal=50),
    "logistic": Search(LINEAR, "LogisticRegression", None, {"C": np.logspace(-3, 3, 12)}, {"max_iter": 1000}, goal=20),
    "LightGBM": trees("lightgbm", "LGBM", rounds("n_estimators"), 4, verbose=-1, n_jobs=1),
    "XGBoost": trees("xgboost", "XGB", rounds("n_estimators"), 4, n_jobs=1),
    "CatBoost": trees(
        "catboost", "CatBoost", rounds("iterations"), 4, depth=4, thread_count=1, verbose=0, allow_writing_files=False
    ),
    "forest": trees(ENSEMBLE, "RandomForest", FOREST),
    "histogram": trees(ENSEMBLE, "HistGradientBoosting", rounds("max_iter")),
    "boosting": trees(ENSEMBLE, "GradientBoosting", rounds("n_estimators")),
    "tree": trees("sklearn.tree", "DecisionTree", {"max_depth": [2, 4, 8, None], "min_samples_leaf": [1, 5, 20]}),
}


@cache
def table(name, rows):
    """One-hot columns with gaps filled, class codes or a standardised quantity, and the task."""
    frame, target, task = real_tables.load(name)
    kept = np.random.default_rng(0).permutation(len(frame))[:rows]
    frame, target = frame.drop(columns=["name", "ticket", "cabin"], errors="ignore").iloc[kept], target.iloc[kept]
    x = pd.get_dummies(frame).astype(float)
    y = ((target - target.mean()) / target.std()).to_numpy() if task == "regression" else pd.factorize(target)[0]
    return np.ascontiguousarray(x.fillna(x.median())), y, task


def case(search, name):
    """The estimator, grid, x, y and outer folds of one search on one table."""
    x, y, task = table(name, TABLES[name][search.sampled])
    estimator, grid = search.built(task)
    if task == "regression" and is_classifier(estimator):
        y = (y > np.median(y)).astype(int)
    splitter = model_selection.StratifiedKFold if is_classifier(estimator) else model_selection.KFold
    return estimator, grid, x, y, list(splitter(5).split(x, y))


def plain(library, estimator, grid, x, y, folds, jobs):
    """Each candidate's mean score."""
    return library.GridSearchCV(estimator, grid, cv=folds, n_jobs=jobs).fit(x, y).cv_results_["mean_test_score"]


def nested(library, estimator, grid, x, y, folds, jobs):
    """Each outer fold's score."""
    if library is foldwise:
        return foldwise.nested_cv(estimator, grid, x, y, cv=folds, n_jobs=jobs).scores
    scores = []
    for train, test in folds:
        inside = [np.isin(train, other) for _, other in folds if other is not test]
        inner = [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in inside]
        search = library.GridSearchCV(estimator, grid, cv=inner, n_jobs=jobs).fit(x[train], y[train])
        scores.append(search.score(x[test], y[test]))
    return np.array(scores)


def timed(run, *arguments, most=7):
    """The median seconds of up to `most` runs, or of as many as start within 0.3 seconds; and the scores."""
    seconds = []
    while len(seconds) < most and sum(seconds) < 0.3:
        start = time.perf_counter()
        scores = run(*arguments)
        seconds.append(time.perf_counter() - start)
    return median(seconds), scores


def warm_up(search, jobs):
    """Load the libraries and compiled code, here and in joblib's workers."""
    for name in ("titanic", "vowel", "energy"):
        estimator, grid, x, y, folds = case(search, name)
        few = {key: values[:2] for key, values in grid.items()}
        plain(foldwise, estimator, few, x, y, folds[:2], jobs)
    plain(model_selection, estimator, few, x, y, folds[:2], jobs)


def compare(label, options):
    """One search's row of the summary."""
    search, run = SEARCHES[label], plain if options.plain else nested
    warm_up(search, options.jobs)
    ratios, cores, gaps = {}, [], []
    for name in options.tables:
        given = case(search, name)
        theirs, expected = timed(run, model_selection, *given, options.jobs, most=1)
        ours, found = timed(run, foldwise, *given, options.jobs)
        ratios[name] = theirs / ours
        cores += [timed(run, foldwise, *given, 1)[0] / ours] if search.scaled else []
        gaps.append(abs(found - expected).max())
        shape, second = "{} x {}".format(*given[2].shape), f"{cores[-1]:.2f}x" if cores else ""
        print_row(label, name, shape, f"{theirs:.2f}", f"{ours:.3f}", f"{ratios[name]:.3g}x", second, f"{gaps[-1]:.1g}")
    least = min(ratios, key=ratios.get)
    aside = [ratio for name, ratio in ratios.items() if name in SET_ASIDE]
    return [
        label,
        len(model_selection.ParameterGrid(search.grid)),
        f"{geometric_mean(ratios.values()):.3g}x",
        f"{geometric_mean(aside):.3g}x" if aside else "",
        f"{ratios[least]:.3g}x ({least})",
        f"{search.goal}x" if search.goal else "",
        f"{geometric_mean(cores):.2f}x" if cores else "",
        f"{max(gaps):.1g}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    with_goals = [label for label, search in SEARCHES.items() if search.goal]
    parser.add_argument("--only", nargs="+", choices=SEARCHES, default=with_goals)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--plain", action="store_true", help="one GridSearchCV with its refit, not nested")
    parser.add_argument("--jobs", type=int, default=2, help="n_jobs on both sides")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print_heading("search", "table", "shape", "scikit-learn, s", "Foldwise, s", "speed-up", "second core", "score gap")
    summary = [compare(label, options) for label in options.only]
    print_heading("search", "candidates", "speed-up", "set aside", "least", "goal", "second core", "largest score gap")
    for row in summary:
        print_row(*row)


if __name__ == "__main__":
    main()
