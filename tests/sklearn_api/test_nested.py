import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import cohen_kappa_score, get_scorer, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import foldwise

X, CODES = make_classification(120, 6, flip_y=0.15, random_state=0)
Y = np.array(["no", "yes"])[CODES]
QUANTITY = X[:, 0] + X[:, 1] + make_regression(120, 6, random_state=0)[1] / 200
ALPHAS = {"alpha": [0.1, 10.0, 1000.0]}


def scaled(last):
    return Pipeline([("scale", StandardScaler()), ("last", last)])


CASES = {
    "svm": (scaled(SVC()), {"last__C": [0.1, 10], "last__gamma": [0.01, 0.3]}, Y, "roc_auc", "shared work"),
    "knn": (KNeighborsClassifier(), {"n_neighbors": [1, 5, 9]}, Y, "accuracy", "shared work"),
    "logistic": (scaled(LogisticRegression()), {"last__C": [0.01, 1]}, Y, "neg_log_loss", "shared work"),
    "ridge": (Ridge(), ALPHAS, QUANTITY, "neg_mean_squared_error", "shared work"),
    "steps": (scaled(GaussianNB()), {"last__var_smoothing": [1e-9, 1]}, Y, "f1_macro", "shared steps"),
    "ordinary": (GaussianNB(), {"var_smoothing": [1e-9, 1]}, Y, "neg_log_loss", "ordinary"),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("inner_cv", [None, 2])
def test_it_equals_grid_searches_nested_by_hand(case, inner_cv):
    estimator, grid, y, scoring, path = CASES[case]
    folds = list(KFold(3, shuffle=True, random_state=1).split(X))
    nested = foldwise.nested_cv(estimator, grid, X, y, cv=folds, inner_cv=inner_cv, scoring=scoring, n_jobs=1)
    assert {taken.name for taken in nested.paths} == {path}
    for fold, (train, test) in enumerate(folds):
        inside = [np.isin(train, other) for _, other in folds if other is not test]
        inner = inner_cv or [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in inside]
        search = GridSearchCV(estimator, grid, cv=inner, scoring=scoring).fit(X[train], y[train])
        assert nested.best_params[fold] == search.best_params_
        assert nested.scores[fold] == pytest.approx(search.score(X[test], y[test]), abs=3e-3)
        assert nested.cv_results[fold]["mean_test_score"] == pytest.approx(
            search.cv_results_["mean_test_score"], abs=3e-3
        )
        assert list(nested.predictions.predicted[test]) == pytest.approx(list(search.predict(X[test])))
    assert nested.estimate.low < nested.estimate.value == nested.scores.mean() < nested.estimate.high


@pytest.mark.parametrize("case", ["svm", "logistic", "knn"])
def test_an_outer_folds_labels_do_not_reach_its_predictions(case):
    estimator, grid, y, scoring, _ = CASES[case]
    folds = list(StratifiedKFold(4).split(X, y))
    held, changed = folds[0][1], y.copy()
    changed[held] = changed[held][::-1]
    first, second = (foldwise.nested_cv(estimator, grid, X, each, cv=folds, scoring=scoring) for each in (y, changed))
    assert first.scores[0] != second.scores[0]
    assert np.array_equal(first.inner_scores[0], second.inner_scores[0])
    assert np.array_equal(first.predictions.predicted[held], second.predictions.predicted[held])


@pytest.mark.parametrize("case", ["svm", "ridge", "logistic"])
def test_one_worker_and_two_agree(case):
    estimator, grid, y, scoring, _ = CASES[case]
    one, two = (foldwise.nested_cv(estimator, grid, X, y, cv=3, scoring=scoring, n_jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.inner_scores, two.inner_scores) and np.array_equal(one.scores, two.scores)


@pytest.mark.parametrize(("cv", "inner_cv"), [(4, None), (4, 3), (2, None), (GroupKFold(3), 2)])
def test_groups_govern_both_levels(cv, inner_cv):
    groups = np.array([f"subject {row % 17}" for row in range(120)])
    splits = foldwise.nested_cv(Ridge(), ALPHAS, X, QUANTITY, cv=cv, inner_cv=inner_cv, groups=groups).splits
    for outer, inner in zip(splits.outer, splits.inner, strict=True):
        assert not any(set(groups[split.train]) & set(groups[split.test]) for split in [outer, *inner])
        assert all(np.isin([*split.train, *split.test], outer.train).all() for split in inner)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3, gap=2), list(TimeSeriesSplit(3, gap=2).split(X))])
@pytest.mark.parametrize("inner_cv", [None, 2])
def test_time_order_governs_the_inner_level(cv, inner_cv):
    splits = foldwise.nested_cv(Ridge(), ALPHAS, X, QUANTITY, cv=cv, inner_cv=inner_cv).splits
    assert all(split.train.max() + 2 < split.test.min() for inner in splits.inner for split in inner)


def test_weights_reach_fitting_and_scoring_at_both_levels():
    weights = np.random.default_rng(0).uniform(0.1, 5, 120)
    nested = foldwise.nested_cv(Ridge(), ALPHAS, X, QUANTITY, cv=3, inner_cv=2, sample_weight=weights)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        search = GridSearchCV(Ridge(), ALPHAS, cv=2).fit(X[train], QUANTITY[train], sample_weight=weights[train])
        assert nested.inner_scores[fold].mean(axis=1) == pytest.approx(search.cv_results_["mean_test_score"])
        assert nested.scores[fold] == pytest.approx(
            search.best_estimator_.score(X[test], QUANTITY[test], weights[test])
        )


def test_weights_that_cannot_reach_the_fit_are_announced():
    with pytest.warns(UserWarning, match="only scores are weighted"):
        foldwise.nested_cv(KNeighborsClassifier(), {}, X, Y, sample_weight=np.ones(120))


@pytest.mark.parametrize(
    "cv", [RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), ShuffleSplit(3, random_state=0), LeaveOneOut()]
)
def test_any_splitter_gives_an_interval_and_predictions(cv):
    nested = foldwise.nested_cv(Ridge(), ALPHAS, X[:30], QUANTITY[:30], cv=cv, scoring="neg_mean_absolute_error")
    assert nested.estimate.low < nested.estimate.value < nested.estimate.high
    assert sorted(np.concatenate([test for _, test in cv.split(X[:30])])) == list(nested.predictions.rows)


def test_a_failed_candidate_never_wins():
    with pytest.warns(UserWarning), pytest.warns(RuntimeWarning, match="fits failed"):
        nested = foldwise.nested_cv(Ridge(), {"alpha": [-1.0, 1.0]}, X, QUANTITY, cv=3, n_jobs=1)
        assert np.isnan(nested.cv_results[0]["mean_test_score"][0])
    assert nested.best_params == [{"alpha": 1.0}] * 3


@pytest.mark.parametrize("options", [{"scoring": ["r2"]}, {"inner_cv": [([0], [1])]}, {"cv": iter([])}])
def test_unusable_options_are_refused(options):
    with pytest.raises(foldwise.InputError, match=next(iter(options))):
        foldwise.nested_cv(Ridge(), ALPHAS, X, QUANTITY, **options)


@pytest.mark.parametrize("case", ["svm", "logistic", "ridge", "own scorer"])
def test_the_report_shows_the_estimate_and_is_not_overwritten(case, tmp_path):
    own = GaussianNB(), {}, Y, make_scorer(cohen_kappa_score), None
    estimator, grid, y, scoring, _ = CASES.get(case, own)
    frame, labels = pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="<b>outcome")
    nested = foldwise.nested_cv(estimator, grid, frame, labels, cv=3, scoring=get_scorer(scoring), n_jobs=1)
    page = pickle.loads(pickle.dumps(nested)).report(tmp_path / "report.html")
    assert f"{nested.estimate.value:#.3g}" in page and "What each fold chose" in page and "<b>outcome" not in page
    with pytest.raises(foldwise.InputError, match="overwrite"):
        nested.report(tmp_path / "report.html")


def test_the_report_says_which_score_is_a_mean_and_which_is_pooled():
    page = foldwise.nested_cv(Ridge(), ALPHAS, X, QUANTITY, cv=3, n_jobs=1).report()
    assert "(the mean of the folds; 95% interval" in page and "Scores of all folds pooled" in page


@pytest.mark.parametrize("scoring", ["f1_weighted", lambda model, x, y: model.score(x, y)])
def test_the_report_has_its_charts_for_any_scorer(scoring):
    grid = {"n_neighbors": [1, 5, 9]}
    page = foldwise.nested_cv(KNeighborsClassifier(), grid, X, Y, cv=3, scoring=scoring, n_jobs=1).report()
    assert "Score against n_neighbors" in page and "Where to draw the line" in page
    assert "f1 score (average=weighted) to be" in page or callable(scoring)


@pytest.mark.filterwarnings("ignore")
def test_the_report_names_every_estimator_and_every_failure():
    grid = [{"last__C": [-1, 1, 10]}, {"last": [KNeighborsClassifier()], "last__n_neighbors": [3, 9]}]
    page = foldwise.nested_cv(scaled(SVC()), grid, X, Y, cv=3, n_jobs=1).report()
    assert "Tuning SVC and KNeighborsClassifier" in page and "KNeighborsClassifier: 2 candidates" in page
    assert "1 failed." in page and "parameter of SVC must be" in page and "dropped early" not in page
