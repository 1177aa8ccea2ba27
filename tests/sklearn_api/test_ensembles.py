import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn import ensemble, model_selection
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise.sklearn_api.tree_builder import Grower

TREES = {"n_estimators": [2, 5]}
DEPTHS = TREES | {"max_depth": [2, 9, None]}
QUIET = {"verbose": -1, "min_child_samples": 5, "n_jobs": 1}


def table(estimator, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(120, 5)) * [1, 1e3, 1e-3, 1, 1]
    signal = x[:, 0] + x[:, 3] * x[:, 4] + rng.normal(0, 0.5, len(x))
    if not is_classifier(estimator):
        return x, np.exp(signal / 3)
    return x, np.array(["c", "a", "b"])[np.digitize(signal, [0.4, -0.6][: classes - 1])]


def compare(estimator, grid, x, y, *, path="shared work", n_jobs=None, exact=True, **fit):
    scoring = ["accuracy", "neg_log_loss", "roc_auc_ovr"] if is_classifier(estimator) else ["r2"]
    if is_classifier(estimator) and len(set(y)) == 2:
        scoring[-1] = "roc_auc"  # which reads decision_function
    options = {"cv": 2, "scoring": scoring, "refit": False, "return_train_score": True, "error_score": "raise"}
    ours = foldwise.GridSearchCV(estimator, grid, n_jobs=n_jobs, **options).fit(x, y, **fit)
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(x, y, **fit)
    assert {taken.name for taken in ours.paths} == {path}, ours.paths
    for key in theirs.cv_results_:
        if key.startswith("split"):
            rounding = 1e-10 if exact else 1e-6  # of float32 predictions
            np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], rtol=rounding, atol=rounding)
    return ours


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ensemble.RandomForestClassifier(random_state=0), DEPTHS),
        (ensemble.ExtraTreesClassifier(random_state=1, class_weight="balanced"), DEPTHS),
        (ensemble.GradientBoostingClassifier(random_state=2, subsample=0.7), TREES),
        (ensemble.HistGradientBoostingClassifier(random_state=3, max_features=0.6), {"max_iter": [2, 5]}),
        (LGBMClassifier(subsample=0.7, subsample_freq=1, colsample_bytree=0.6, random_state=4, **QUIET), TREES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_classifiers_give_the_librarys_scores(estimator, grid, classes):
    compare(estimator, grid, *table(estimator, classes), n_jobs=classes - 1)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ensemble.RandomForestRegressor(random_state=0), DEPTHS | {"max_features": [1, 1.0]}),
        (ensemble.ExtraTreesRegressor(random_state=np.random.RandomState(1)), DEPTHS),
        (ensemble.GradientBoostingRegressor(random_state=2, loss="huber"), TREES | {"learning_rate": [0.1, 0.3]}),
        (ensemble.HistGradientBoostingRegressor(loss="poisson"), {"max_iter": [2, 5]}),
        (LGBMRegressor(objective="tweedie", extra_trees=True, **QUIET), TREES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_regressors_give_the_librarys_scores_with_weights(estimator, grid):
    x, y = table(estimator)
    compare(estimator, grid, x, y, sample_weight=np.random.default_rng(0).integers(0, 4, len(y)))


@pytest.mark.parametrize("seed", range(12))
def test_forests_agree_under_random_options(seed):
    rng = np.random.default_rng(seed)
    kind = getattr(ensemble, ["RandomForest", "ExtraTrees"][seed % 2] + ["Classifier", "Regressor"][seed // 2 % 2])
    choices = {
        "bootstrap": [True, True, False],
        "max_features": ["sqrt", "log2", 0.7, 2, None],
        "min_samples_leaf": [1, 3, 0.04],
        "min_samples_split": [2, 7, 0.1],
        "min_impurity_decrease": [0.0, 0.002],
        "max_leaf_nodes": [None] * 5 + [6],
        "ccp_alpha": [0.0] * 5 + [0.005],
        "criterion": ["gini", "entropy"] if is_classifier(kind()) else ["squared_error", "absolute_error", "poisson"],
    }
    if is_classifier(kind()):
        choices["class_weight"] = [None, "balanced", "balanced_subsample", {"a": 3.0, "b": 1.0, "c": 0.5}]
    options = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    estimator = kind(random_state=seed, max_samples=0.8 if options["bootstrap"] and seed % 3 else None, **options)
    x, y = table(estimator, 3, seed)
    compare(estimator, DEPTHS, x, y, **({"sample_weight": rng.uniform(0.5, 2, len(y))} if seed > 5 else {}))


@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.ExtraTreesRegressor])
def test_the_direct_builder_works_with_this_scikit_learn(kind):
    x, y = table(kind())
    y = np.unique(y, return_inverse=True)[1] if is_classifier(kind()) else y
    forest = kind(3, random_state=0).fit(x, y)
    grown = Grower.of(forest, x.astype(np.float32), y).grow(forest.estimators_[2].random_state, None)
    np.testing.assert_array_equal(grown.threshold, forest.estimators_[2].tree_.threshold)
    assert Grower.of(forest, x[::-1].astype(np.float32), y) is None


def test_missing_values_sparse_input_frames_and_pipelines():
    forest = ensemble.RandomForestRegressor(random_state=0)
    x, y = table(forest)
    compare(forest, DEPTHS, csr_array(np.where(x > 0, x, 0)), y)
    compare(make_pipeline(StandardScaler(), forest), {"randomforestregressor__n_estimators": [2, 4]}, x, y)
    x[::7, 0] = np.nan
    compare(forest, DEPTHS, x, y)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=pd.Categorical(np.where(y > 1, "high", "low")))
    compare(LGBMRegressor(min_data_per_group=5, **QUIET), TREES, frame, y)
    compare(ensemble.HistGradientBoostingRegressor(), {"max_iter": [2, 5]}, frame, y)


def test_early_stopping_ends_the_longer_runs():
    stopping = {"n_iter_no_change": 2, "learning_rate": 0.9, "random_state": 0, "validation_fraction": 0.3}
    for estimator, axis in (
        (ensemble.GradientBoostingRegressor(**stopping), "n_estimators"),
        (ensemble.HistGradientBoostingRegressor(early_stopping=True, min_samples_leaf=3, **stopping), "max_iter"),
    ):
        scores = compare(estimator, {axis: [1, 40, 60]}, *table(estimator)).cv_results_["mean_test_r2"]
        assert scores[0] != scores[1] == scores[2]


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_xgboost_and_catboost_share_their_rounds(library, classes):
    stem, options = {
        "xgboost": ("XGB", {"subsample": 0.7, "colsample_bynode": 0.6, "n_jobs": 1}),
        "catboost": ("CatBoost", {"depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}),
    }[library]
    kind = getattr(pytest.importorskip(library), stem + ("Classifier" if classes else "Regressor"))
    estimator = kind(learning_rate=0.2, random_state=1, **options)
    x, y = table(estimator, classes)
    y = np.unique(y, return_inverse=True)[1] if classes and library == "xgboost" else y
    compare(estimator, TREES, x, y, exact=library == "catboost")
    nested = foldwise.nested_cv(estimator, TREES, x, y, cv=3, n_jobs=1)
    train, test = nested.splits.outer[0].train, nested.splits.outer[0].test
    assert nested.scores[0] == pytest.approx(
        estimator.set_params(**nested.best_params[0]).fit(x[train], y[train]).score(x[test], y[test]), abs=1e-6
    )


def test_catboost_shares_no_rounds_where_its_defaults_depend_on_their_number():
    kind = pytest.importorskip("catboost").CatBoostClassifier
    estimator = kind(depth=2, border_count=8, thread_count=1, verbose=0, allow_writing_files=False)
    assert "learning_rate" in compare(estimator, TREES, *table(estimator), path="ordinary").paths[0].reason
    compare(estimator.set_params(learning_rate=0.1), {"iterations": [3, 199, 200, 201]}, *table(estimator))


def test_a_forest_with_categorical_features_is_left_to_scikit_learn():
    forest = ensemble.RandomForestClassifier(random_state=0)
    if "categorical_features" not in forest.get_params():
        pytest.skip("added in scikit-learn 1.10")
    x, y = table(forest)
    x[:, 1] = (y == "a") * 10 + np.arange(len(y)) % 3 * 20
    compare(forest.set_params(categorical_features=[1]), TREES, x, y, path="ordinary")


def test_lightgbm_rounds_that_find_no_split():
    estimator = LGBMRegressor(colsample_bytree=0.2, min_split_gain=0.5, random_state=1, **QUIET)
    compare(estimator, {"n_estimators": [1, 3, 8, 20]}, *table(estimator))


@pytest.mark.parametrize(
    ("estimator", "grid", "reason"),
    [
        (LGBMRegressor(boosting_type="dart", **QUIET), TREES, "dart"),
        (LGBMRegressor(num_iterations=3, **QUIET), TREES, "num_iterations"),
        (LGBMRegressor(n_estimators=3, **QUIET), {"num_leaves": [3, 5]}, "n_estimators"),
        (ensemble.RandomForestRegressor(oob_score=True, random_state=0), {"n_estimators": [20]}, "oob_score"),
    ],
)
def test_what_cannot_be_shared_is_declined_with_its_reason(estimator, grid, reason):
    assert reason in compare(estimator, grid, *table(estimator), path="ordinary").paths[0].reason
