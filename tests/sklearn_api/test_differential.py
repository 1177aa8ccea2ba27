"""Drawn searches give scikit-learn's scores. Parameters are drawn from each estimator's own constraints, so those
that a new release adds are met. FOLDWISE_DRAWS sets the number of searches for each estimator.
"""

import os
from numbers import Integral, Real

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, model_selection, neighbors, preprocessing, svm
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.metrics import make_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils._param_validation import Interval, Options

import foldwise
from foldwise.sklearn_api.fast_path import fast_path_for

DRAWS = int(os.environ.get("FOLDWISE_DRAWS", "6"))
COLUMNS = 18
ALPHAS, COSTS, KS = {"alpha": [0.003, 0.1, 10]}, {"C": [0.1, 1, 10]}, {"n_neighbors": [1, 4, 10]}
ROUNDS = {"n_estimators": [2, 4]}
# The axis that shares work, and the tolerance that docs/scikit-learn.md states.
KINDS = {
    **dict.fromkeys([linear_model.Ridge, linear_model.RidgeClassifier], (ALPHAS, 1e-6)),
    **dict.fromkeys([linear_model.Lasso, linear_model.ElasticNet], (ALPHAS, 1e-6)),
    linear_model.LogisticRegression: (COSTS, 1e-3),
    **dict.fromkeys([neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor], (KS, 1e-6)),
    **dict.fromkeys([svm.SVC, svm.SVR], (COSTS, 5e-3)),
    **dict.fromkeys([ensemble.RandomForestClassifier, ensemble.ExtraTreesRegressor], (ROUNDS, 1e-9)),
    **dict.fromkeys([ensemble.RandomForestRegressor, ensemble.ExtraTreesClassifier], (ROUNDS, 1e-9)),
    **dict.fromkeys([ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor], (ROUNDS, 1e-9)),
    ensemble.HistGradientBoostingClassifier: ({"max_iter": [2, 4]}, 1e-9),
    ensemble.HistGradientBoostingRegressor: ({"max_iter": [2, 4]}, 1e-9),
    **dict.fromkeys([LGBMClassifier, LGBMRegressor], (ROUNDS, 1e-9)),
}
LIGHTGBM = {"subsample": [0.6], "subsample_freq": [1], "colsample_bytree": [0.5], "reg_alpha": [1.0], "max_depth": [2]}
NEVER_DRAWN = {"verbose", "n_jobs", "random_state", "cache_size"}  # they change output, processes or seeds alone


def pick(options, rng):
    return options[rng.integers(len(options))]


def values_for(constraint, columns, rng):
    """Values that meet one of scikit-learn's constraints."""
    if isinstance(constraint, Options):
        return sorted(constraint.options - constraint.deprecated, key=repr)
    if isinstance(constraint, Interval):
        tried = [0, 1, 2, 3, 8, 40] if constraint.type is Integral else [-0.5, 0.0, 1e-5, 0.01, 0.3, 0.8, 1.0, 2.0]
        return [value for value in tried if constraint.is_satisfied_by(value)]
    if constraint == "array-like":
        return [np.arange(columns) == 0, rng.integers(-1, 2, columns)]
    plain = {"boolean": [False, True], None: [None], dict: [{0: 3.0, 1: 1.0}], Integral: [3], Real: [-0.5, 1.0]}
    return plain.get(constraint, []) if isinstance(constraint, str | type | None) else []


def drawn(kind, columns, rng, count):
    """An estimator with about `count` drawn parameters, and for each of its parameters the values to draw from."""
    options = {
        name: values
        for name, constraints in getattr(kind, "_parameter_constraints", {}).items()
        if name in kind().get_params().keys() - NEVER_DRAWN
        and (values := [value for each in constraints for value in values_for(each, columns, rng)])
    }
    estimator = kind()
    if kind in (LGBMClassifier, LGBMRegressor):
        options, estimator = LIGHTGBM, kind(verbose=-1, n_jobs=1, min_child_samples=3)
    estimator.set_params(
        **{name: pick(each, rng) for name, each in options.items() if rng.random() < count / len(options)}
    )
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=int(rng.integers(100)))
    return estimator, options


def halved_in_place(x):
    x /= 2
    return x


def table(classifier, rng):
    x = rng.normal(size=(pick([80, 140], rng), pick([3, 6, COLUMNS], rng)))
    x[:, 0] = rng.integers(4, size=len(x))
    y = np.cos(2 * x[:, 0]) + x[:, 1] - x[:, 2] + rng.normal(0, 0.7, len(x))
    y = np.digitize(y, pick([[0.3], [-0.6, 0.8]], rng)) if classifier else y * pick([1, 1, 1e-3, 0.03, 0.3, 1e3], rng)
    forms = {
        "plain": lambda: x,
        "discrete": lambda: np.round(x / 1.5) * pick([1, 0.1], rng),
        "badly scaled": lambda: x * 10.0 ** rng.integers(-3, 4, x.shape[1]),
        "far from zero": lambda: x + 100,
        "float32": lambda: (x * 10.0 ** rng.integers(-1, 2, x.shape[1])).astype(np.float32),
        "frame": lambda: pd.DataFrame(x).add_prefix("x").assign(x1=x[:, 1] > 0),
        "sparse": lambda: sparse.csr_matrix(x * (x > 0)),
        "gaps": lambda: np.where(rng.random(x.shape) < 0.03, np.nan, x),
    }
    form = pick(["plain", "discrete", *forms], rng)
    return forms[form](), y, form


def leaning(y, outputs):
    """A score that moves smoothly with every output, so that no row on a boundary can hide or feign a difference."""
    outputs = np.tanh(np.reshape(outputs, (len(y), -1)))
    return float(np.mean(outputs * np.where(np.asarray(y)[:, None] == np.arange(outputs.shape[1]), 1, -1)))


def scorers(estimator, n_classes, is_exact, rng):
    if not n_classes:
        return ["r2", *(["neg_mean_absolute_error", "neg_mean_squared_error", "neg_max_error"] * is_exact)]
    smooth = [make_scorer(leaning, response_method=("predict_proba", "decision_function"))]
    if isinstance(estimator, svm.SVC) and n_classes > 2:
        smooth = smooth * (estimator.decision_function_shape == "ovo")  # the others hold votes
    stepped = ["accuracy", "f1_weighted", "balanced_accuracy", "matthews_corrcoef", *["roc_auc"] * (n_classes == 2)]
    probable = ["neg_log_loss", "neg_brier_score"] * hasattr(estimator, "predict_proba")
    return smooth + probable + stepped * (is_exact or not smooth)


def drawn_search(kind, seed):
    rng = np.random.default_rng([seed, *kind.__name__.encode()])
    (axis, tolerance), classifier = KINDS[kind], is_classifier(kind())
    x, y, form = table(classifier, rng)
    estimator, options = drawn(kind, x.shape[1], rng, pick([1, 2, 4], rng))
    if "alpha" in options and kind is linear_model.LogisticRegression and rng.random() < 0.7:
        axis = ALPHAS
    other = pick(sorted(options.keys() - axis.keys()), rng)
    grid = axis | {other: [estimator.get_params()[other], pick(options[other], rng)]}
    makers = [preprocessing.StandardScaler] * 2 + [
        preprocessing.MinMaxScaler,
        preprocessing.RobustScaler,
        SimpleImputer,
    ]
    steps = [drawn(pick(makers, rng), x.shape[1], rng, 0.7)[0] for _ in range(pick([0, 1, 1, 2], rng))]
    steps += pick(
        [
            [],
            [],
            [],
            [PCA(2, random_state=0)],
            [SelectKBest(k=2)],
            [preprocessing.FunctionTransformer(halved_in_place)],
        ],
        rng,
    )
    if kind in (svm.SVC, svm.SVR) and form not in ("plain", "discrete", "frame"):
        estimator.kernel, grid = "rbf", axis  # LIBSVM could take hours over the other kernels
    is_exact = tolerance <= 1e-6 and (form != "float32" or "linear" not in kind.__module__)
    choices = scorers(estimator, len(set(y)) * classifier, is_exact, rng)
    scoring = {f"score{at}": pick(choices, rng) for at in range(pick([1, 2], rng))}
    fit = {"sample_weight": rng.uniform(0.2, 3, len(y))} if "Neigh" not in kind.__name__ and rng.random() < 0.3 else {}
    if steps:
        estimator = Pipeline([*((f"step{at}", step) for at, step in enumerate(steps)), ("last", estimator)])
        grid, fit = ({f"last__{name}": value for name, value in each.items()} for each in (grid, fit))
    cv = model_selection.KFold(2, shuffle=True, random_state=seed)
    settings = {"cv": cv, "scoring": scoring, "refit": False, "return_train_score": bool(rng.random() < 0.4)}
    if form == "float32" and "linear" in kind.__module__:
        tolerance = 2e-3
    if kind is svm.SVC and any(isinstance(each, str) for each in scoring.values()):
        tolerance = 2.5 / len(y)  # one row on a boundary
    return (estimator, grid), settings, (x, y), fit, tolerance


def searched(library, given, settings, data, fit):
    try:
        return library.GridSearchCV(*given, **settings).fit(*data, **fit)
    except ValueError:  # the drawn parameters do not go together
        return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_drawn_searches_give_scikit_learns_scores(kind):
    shared, wrong = 0, []
    for seed in range(DRAWS):
        *search, tolerance = drawn_search(kind, seed)
        ours, theirs = searched(foldwise, *search), searched(model_selection, *search)
        if ours is None or theirs is None:
            wrong += [(seed, "only one search failed", search[:2])] * (ours is not theirs)
            continue
        shared += any(path.name == "shared work" for path in ours.paths)
        keys = [key for key in theirs.cv_results_ if key.startswith("split")]
        found, expected = (np.array([each.cv_results_[key] for key in keys]) for each in (ours, theirs))
        if not np.allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True):
            wrong.append((seed, np.abs(found - expected).max(), search[:2]))
    assert not wrong
    assert shared


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_every_parameter_of_this_release_is_known(kind):
    assert not fast_path_for(kind()).unknown_parameters(kind())
