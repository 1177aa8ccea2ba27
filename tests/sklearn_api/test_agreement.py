"""Seeded random searches give scikit-learn's scores, within the tolerances that docs/scikit-learn.md states."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

import foldwise
from foldwise.sklearn_api import private
from foldwise.sklearn_api.neighbour_search import _is_faithful

WEIGHTED = {"class_weight": [None, "balanced", {0: 3.0}]}
INTERCEPT = {"fit_intercept": [True, False]}
NEAR = {"weights": ["uniform", "distance"], "p": [2, 2, 1], "algorithm": ["auto", "auto", "brute", "ball_tree"]}
KERNELS = {"kernel": ["rbf", "rbf", "linear", "poly"], "gamma": ["scale", "auto", 0.05]}
# The estimator, the axis that shares work, other options, and the tolerance for a split's score.
ESTIMATORS = {
    "ridge": (Ridge, {"alpha": [0.01, 1, 100.0]}, INTERCEPT | {"solver": ["auto", "cholesky"]}, 1e-6),
    "ridge classifier": (RidgeClassifier, {"alpha": [0.01, 1, 100.0]}, INTERCEPT | WEIGHTED, 1e-6),
    "lasso": (Lasso, {"alpha": [0.003, 0.1, 1]}, INTERCEPT | {"positive": [False, True], "max_iter": [1000, 3]}, 1e-6),
    "elastic net": (ElasticNet, {"alpha": [0.003, 0.1, 1]}, INTERCEPT | {"l1_ratio": [0.1, 0.9]}, 1e-6),
    "logistic": (LogisticRegression, {"C": [0.01, 1, 100]}, INTERCEPT | WEIGHTED | {"max_iter": [100, 8, 500]}, 1e-3),
    "knn": (KNeighborsClassifier, {"n_neighbors": [1, 4, 15]}, NEAR, 1e-6),
    "knn regressor": (KNeighborsRegressor, {"n_neighbors": [1, 4, 15]}, NEAR, 1e-6),
    "svc": (SVC, {"C": [0.3, 1, 10]}, KERNELS | WEIGHTED | {"break_ties": [False, True]}, 5e-3),
    "svr": (SVR, {"C": [0.3, 1, 10]}, KERNELS | {"epsilon": [0.1, 0.0]}, 5e-3),
}
LABEL_SCORES = ["accuracy", "balanced_accuracy", "f1_macro", "precision_macro", "recall_weighted", "matthews_corrcoef"]
SCORES = {
    "binary": [*LABEL_SCORES, "f1", "recall", "roc_auc", "average_precision"],
    "quantity": [
        "r2",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "neg_max_error",
    ],
    "probability": ["neg_log_loss", "neg_brier_score", "roc_auc_ovr"],
}
SPOILERS = {
    "plain": lambda x, rng: x,
    "badly scaled": lambda x, rng: x * 10.0 ** rng.integers(-4, 7, x.shape[1]),
    "far from zero": lambda x, rng: x + 1000,
    "whole numbers": lambda x, rng: np.round(x).astype(int),
    "single precision": lambda x, rng: (x * 10.0 ** rng.integers(-2, 3, x.shape[1])).astype(np.float32),
    "frame": lambda x, rng: pd.DataFrame(x).add_prefix("x"),
    "sparse": lambda x, rng: sparse.csr_matrix(x * (x > 0)),
}


def random_search(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])

    def one(options):
        return options[rng.integers(len(options))]

    kind, axis, options, _ = ESTIMATORS[name]
    estimator = kind(**{key: one(values) for key, values in options.items()})
    second = one(list(options))
    grid = axis | {second: options[second][-2:]}
    x = rng.normal(size=(one([90, 150]), one([3, 8, 20, 20, 120])))
    y = x[:, 0] - x[:, 1] + rng.normal(size=len(x))
    scores = SCORES["quantity"]
    if is_classifier(estimator):
        y = np.digitize(y, one([[0.3], [-0.8, 0.8]]))
        scores = SCORES["binary"] if y.max() == 1 else LABEL_SCORES
        scores = scores + SCORES["probability"] * 2 * hasattr(estimator, "predict_proba")
    spoiler = list(SPOILERS)[seed % len(SPOILERS)]
    x, fit = SPOILERS[spoiler](x, rng), {}
    steps = one([[], [], [StandardScaler(with_mean=spoiler != "sparse")], [MinMaxScaler(), PCA(2, svd_solver="full")]])
    steps = steps[: 0 if spoiler == "sparse" and len(steps) > 1 else None]
    if kind in (SVC, SVR) and not steps and spoiler in ("badly scaled", "far from zero", "single precision"):
        estimator.kernel, grid = "rbf", axis  # LIBSVM would take hours over the other kernels
    if "knn" not in name and rng.random() < 0.4:
        fit["last__sample_weight" if steps else "sample_weight"] = rng.uniform(0.2, 3, len(y))
    if steps:
        estimator = Pipeline([*((f"step{at}", step) for at, step in enumerate(steps)), ("last", estimator)])
        grid = {f"last__{key}": values for key, values in grid.items()}
    shuffled = {"shuffle": True, "random_state": seed}
    cv = one(
        [2, KFold(2, **shuffled), ShuffleSplit(2, test_size=0.4, random_state=seed), TimeSeriesSplit(2), GroupKFold(2)]
    )
    if isinstance(cv, GroupKFold):
        fit["groups"] = np.arange(len(y)) % 7
    scoring = one([None, one(scores), one(scores), sorted({one(scores), one(scores)})])
    settings = {"cv": cv, "scoring": scoring, "refit": False, "return_train_score": bool(rng.random() < 0.3)}
    return estimator, grid, settings, x, y, fit, spoiler


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(len(SPOILERS)))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_random_searches_agree(name, seed):
    estimator, grid, settings, x, y, fit, spoiler = random_search(name, seed)
    ours = foldwise.GridSearchCV(estimator, grid, **settings).fit(x, y, **fit)
    theirs = model_selection.GridSearchCV(estimator, grid, **settings).fit(x, y, **fit)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    tolerance = max(ESTIMATORS[name][-1], 2e-3 * (spoiler == "single precision"))
    for key in (key for key in theirs.cv_results_ if key.startswith("split")):
        found, expected = ours.cv_results_[key], theirs.cv_results_[key]
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=f"{key} {ours.paths}")
    if spoiler in ("plain", "frame", "whole numbers"):
        assert all(path.name == "shared work" or "rounding" in path.reason for path in ours.paths), ours.paths


def test_a_linear_svm_that_rounding_would_shape_is_left_to_libsvm():
    x = np.random.default_rng(0).normal(size=(40, 30)) * 100
    search = foldwise.GridSearchCV(SVC(kernel="linear"), {"C": [1e-3, 10]}, cv=2).fit(x, x[:, 0] > 0)
    assert [path.name for path in search.paths] == ["shared work", "ordinary"]


def test_an_svm_whose_intercept_is_arbitrary_is_left_to_libsvm():
    x, y = np.random.default_rng(60).normal(size=(120, 5)), np.arange(120) % 5 < 2
    x[:, 0] += 2 * y
    options = {"estimator": SVC(class_weight="balanced"), "param_grid": {"C": [0.01, 3]}, "cv": 3}
    ours, theirs = (each.GridSearchCV(**options).fit(x, y) for each in (foldwise, model_selection))
    assert [path.name for path in ours.paths] == ["ordinary", "shared work"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize(
    ("estimator", "scale", "reason"),
    [(SVR(epsilon=0.001), 0.005, "scale y"), (SVR(kernel="poly", coef0=-1), 1, "indefinite")],
)
def test_an_svr_that_depends_on_its_solver_is_left_to_libsvm(estimator, scale, reason):
    x = np.random.default_rng(0).normal(size=(80, 3))
    search = foldwise.GridSearchCV(estimator, {"C": [1, 10]}, cv=2).fit(x, scale * np.sin(x.sum(axis=1)))
    assert all(path.name == "ordinary" and reason in path.reason for path in search.paths)


@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
@pytest.mark.parametrize(("columns", "p"), [(2, 2), (6, 2), (18, 2), (18, 1)])
@pytest.mark.parametrize("threads", [1, 2])
def test_tied_neighbours_are_chosen_as_scikit_learn_chooses_them(kind, columns, p, threads):
    rng = np.random.default_rng(0)
    x, y = rng.integers(2, size=(900, columns)) * 0.3, rng.integers(3, size=900)
    grid = {"n_neighbors": [1, 2, 7, 12, 60], "weights": ["uniform", "distance"]}
    scoring = ["accuracy", "roc_auc_ovr"] if is_classifier(kind()) else ["r2"]
    options = {"cv": ShuffleSplit(1, test_size=0.3, random_state=0), "scoring": scoring, "refit": False}
    with threadpool_limits(threads, "openmp"):
        ours, theirs = (each.GridSearchCV(kind(p=p), grid, **options).fit(x, y) for each in (foldwise, model_selection))
    for key in (f"mean_test_{name}" for name in scoring):
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-12)
    assert all(path.name == "shared work" or "tied" in path.reason for path in ours.paths)
    assert ours.paths[0].name == "shared work"


@pytest.mark.parametrize("method", ["brute", "kd_tree"])
def test_the_replayed_search_works_with_this_scikit_learn(method):
    assert _is_faithful(method, private.openmp_threads())
