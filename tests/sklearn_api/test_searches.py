import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KernelCenterer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

import foldwise
from foldwise.sklearn_api.scaling import standardised

X, Y = make_classification(90, 5, flip_y=0.1, random_state=0)
QUANTITY = X @ np.arange(5) + np.sin(np.arange(90))
WEIGHTS = np.random.default_rng(0).uniform(0.1, 4, 90)
FRAME = pd.DataFrame(X).add_prefix("x").assign(kind=np.array(list("abc"))[np.arange(90) % 3])
ALPHAS = {"last__alpha": [0.1, 30]}
CS = {"last__C": [0.01, 1]}


def after(step, last):
    return Pipeline([("step", step), ("last", last)])


def paths_when_equal(estimator, grid, x=X, y=Y, fit=None, **options):
    options = {"cv": 3, "return_train_score": True} | options
    ours = foldwise.GridSearchCV(estimator, grid, **options).fit(x, y, **fit or {})
    theirs = model_selection.GridSearchCV(estimator, grid, **options | {"n_jobs": None}).fit(x, y, **fit or {})
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("split", "rank")):
            np.testing.assert_allclose(ours.cv_results_[key], expected, atol=1e-9, err_msg=key)
    assert ours.best_index_ == theirs.best_index_
    assert np.array_equal(ours.predict(x), theirs.predict(x))
    return [path.name for path in ours.paths]


class Counting(TransformerMixin, BaseEstimator):
    fits = []  # noqa: RUF012

    def __init__(self, power=1):
        self.power = power

    def fit(self, x, y=None):
        self.fits.append(self.power)
        return self

    def transform(self, x):
        return x**self.power


class Shifted(Ridge):
    def predict(self, x):
        return super().predict(x) + 1


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("last", "name"), [(SVC(), "gamma"), (GaussianNB(), "var_smoothing")])
def test_earlier_steps_are_fitted_once_for_each_split_and_setting(last, name, n_jobs):
    Counting.fits.clear()
    grid = {"step__power": [1, 2, 3], f"last__{name}": [0.01, 0.1, 1]}
    with joblib.parallel_config("threading"):
        foldwise.GridSearchCV(after(Counting(), last), grid, cv=3, refit=False, n_jobs=n_jobs).fit(X, Y)
    assert sorted(Counting.fits) == [1, 1, 1, 2, 2, 2, 3, 3, 3]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_list_of_grids_may_swap_any_step(n_jobs):
    grid = [
        {"step": ["passthrough", MinMaxScaler()], "last__C": [0.1, 1]},
        {"last": [KNeighborsClassifier()], "last__n_neighbors": [3]},
        {"last": [GaussianNB()]},
    ]
    with joblib.parallel_config("threading"):
        paths = paths_when_equal(after(StandardScaler(), LogisticRegression()), grid, n_jobs=n_jobs)
    assert paths == ["shared work"] * 5 + ["shared steps"]


@pytest.mark.parametrize(
    "step",
    [
        make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler()),
        make_column_transformer((TargetEncoder(cv=KFold(3)), ["kind"]), remainder="passthrough"),
        FunctionTransformer(lambda frame: frame[["x0", "x1"]] - frame[["x0", "x1"]].mean()),
    ],
)
def test_steps_see_the_same_frames_and_batches(step):
    assert paths_when_equal(after(step, Ridge()), ALPHAS, FRAME, pd.Series(QUANTITY)) == ["shared work"] * 2


@pytest.mark.parametrize(
    ("estimator", "grid", "options", "word"),
    [
        (Shifted(), {"alpha": [1, 2]}, {}, "Shifted"),
        (Ridge(positive=True), {"alpha": [1, 2]}, {}, "positive"),
        (Ridge(), {"alpha": [1, 2]}, {"scoring": lambda model, x, y: -np.abs(model.coef_).sum()}, "scorer"),
        (LogisticRegression(solver="liblinear"), {"C": [1, 2]}, {}, "liblinear"),
        (SVC(kernel="sigmoid"), {"C": [1, 2]}, {}, "sigmoid"),
    ],
)
def test_what_a_fast_path_cannot_reproduce_goes_the_ordinary_way(estimator, grid, options, word, capsys):
    assert paths_when_equal(estimator, grid, verbose=1, **options) == ["ordinary"] * 2
    said = capsys.readouterr().out.splitlines()[1]
    assert said.startswith("2 of 2 candidates: ordinary") and word in said


def test_a_scorer_of_the_model_gets_the_whole_fitted_pipeline():
    def scorer(model, x, y):
        return model.score(x, y) + model["step"].mean_.sum() + model["last"].coef_.sum()

    assert paths_when_equal(after(StandardScaler(), Ridge()), ALPHAS, scoring=scorer) == ["shared steps"] * 2


def test_a_last_step_that_overwrites_its_input_spoils_no_other_candidate():
    pipeline = after(MinMaxScaler(), Shifted(copy_X=False))
    assert paths_when_equal(pipeline, ALPHAS, y=QUANTITY) == ["shared steps"] * 2


def doubled_in_place(frame):
    frame["x0"] = 2 * frame["x0"] + 1
    return frame


@pytest.mark.parametrize(
    ("step", "x"), [(MinMaxScaler(copy=False), X), (FunctionTransformer(doubled_in_place), FRAME.drop(columns="kind"))]
)
def test_a_step_that_works_in_place(step, x):
    pipeline, options = after(step, Ridge()), {"cv": 3, "refit": False}
    for train_scores, path in ((True, "ordinary"), (False, "shared work")):
        ours, theirs = (
            each.GridSearchCV(pipeline, ALPHAS, return_train_score=train_scores, **options).fit(x, QUANTITY)
            for each in (foldwise, model_selection)
        )
        assert {taken.name for taken in ours.paths} == {path}
        for key in (key for key in theirs.cv_results_ if key.startswith("split")):
            assert ours.cv_results_[key] == pytest.approx(theirs.cv_results_[key])


@pytest.mark.parametrize(
    ("estimator", "grid", "path"),
    [
        (RandomForestClassifier(), {"n_estimators": [2, 3]}, "ordinary"),
        (RandomForestClassifier(n_jobs=2), {"n_estimators": [2, 3]}, "ordinary"),
        (after(GaussianRandomProjection(3), Ridge()), ALPHAS, "ordinary"),
        (RandomForestClassifier(random_state=0), {"n_estimators": [2, 3]}, "shared work"),
        (after(StandardScaler(), SVC()), CS, "shared work"),
    ],
)
def test_fits_seeded_through_numpy_get_the_numbers_that_scikit_learn_gives_them(estimator, grid, path):
    searches = []
    for library in (foldwise, model_selection):
        np.random.seed(0)
        searches.append(library.GridSearchCV(estimator, grid, cv=KFold(3, shuffle=True)).fit(X, Y))
    ours, theirs = searches
    assert {taken.name for taken in ours.paths} == {path}
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])
    assert np.array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_the_seed_that_an_svm_draws_in_vain_does_not_end_shared_work(in_pipeline):
    np.random.seed(0)
    estimator, name = (after(StandardScaler(), SVC()), "last__kernel") if in_pipeline else (SVC(), "kernel")
    assert paths_when_equal(estimator, {name: ["rbf", "sigmoid"]})[0] == "shared work"


def test_an_unseeded_forest_shares_work():
    np.random.set_bit_generator(np.random.MT19937())
    search = foldwise.GridSearchCV(RandomForestClassifier(), {"n_estimators": [2, 3]}, cv=2).fit(X, Y)
    assert search.paths[0].name == "shared work"


@pytest.mark.parametrize("kind", [Ridge, Pipeline])
def test_a_parameter_from_a_later_release_is_declined(kind, monkeypatch):
    known = kind._get_param_names()
    monkeypatch.setattr(kind, "_get_param_names", classmethod(lambda cls: [*known, "novel"]))
    made = kind.__init__

    def with_novel(self, *args, novel=None, **params):
        made(self, *args, **params)
        self.novel = novel

    monkeypatch.setattr(kind, "__init__", with_novel)
    search = foldwise.GridSearchCV(after(StandardScaler(), Ridge()), ALPHAS, cv=2).fit(X, QUANTITY)
    assert all(path.name != "shared work" and "novel is not known" in path.reason for path in search.paths)


def test_under_joblibs_dask_backend_the_work_reaches_the_cluster():
    distributed = pytest.importorskip("distributed")
    places = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **places) as cluster,
        cluster.get_client() as client,
    ):
        with joblib.parallel_config(backend="dask"):
            ours = foldwise.GridSearchCV(after(StandardScaler(), Ridge()), ALPHAS, n_jobs=-1).fit(X, QUANTITY)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    theirs = model_selection.GridSearchCV(after(StandardScaler(), Ridge()), ALPHAS).fit(X, QUANTITY)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])
    assert ours.paths[0].name == "shared work"


@pytest.mark.parametrize("steps", [[("last", SVC())], [("step", KernelCenterer()), ("last", SVC())]])
def test_a_precomputed_kernel_is_cut_both_ways(steps):
    paths = paths_when_equal(Pipeline(steps), CS | {"last__kernel": ["precomputed"]}, x=X @ X.T)
    assert paths == ["ordinary" if len(steps) == 1 else "shared steps"] * 2


def test_a_search_that_ends_a_pipeline_still_shares_work():
    pipeline = after(StandardScaler(), foldwise.GridSearchCV(Ridge(), {"alpha": [1, 2]})).fit(X, Y)
    assert pipeline["last"].paths[0].name == "shared work"


def test_several_targets():
    assert paths_when_equal(Ridge(), {"alpha": [1, 9]}, y=np.column_stack([Y, QUANTITY])) == ["shared work"] * 2


@pytest.mark.filterwarnings("ignore")
def test_a_class_missing_from_a_training_set():
    y = np.where(np.arange(90) < 4, 2, Y)
    scoring = {"score": "f1_macro", "loss": "neg_log_loss", "right": "accuracy"}
    options = {"cv": KFold(3), "scoring": scoring, "refit": "score"}
    assert paths_when_equal(LogisticRegression(), {"C": [0.1, 1]}, y=y, **options) == ["shared work"] * 2


def test_failures_are_scikit_learns():
    with pytest.warns(FitFailedWarning, match="3 fits failed out of a total of 6"):
        assert paths_when_equal(SVC(), {"C": [-1, 1]}, error_score=0) == ["ordinary", "shared work"]
    with pytest.raises(ValueError, match="'C' parameter of SVC"):
        foldwise.GridSearchCV(SVC(), {"C": [1, -1]}, error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="Invalid parameter 'see'"):
        foldwise.GridSearchCV(after(StandardScaler(), SVC()), {"last__see": [1, 2]}).fit(X, Y)
    with pytest.raises(ValueError, match="All the 10 fits failed"):
        foldwise.GridSearchCV(after(StandardScaler(), Ridge()), ALPHAS).fit(np.where(X > 2, np.nan, X), Y)


def test_a_fit_that_stops_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        foldwise.GridSearchCV(LogisticRegression(max_iter=2), {"C": [1, 2]}, refit=False).fit(X, Y)


@pytest.mark.parametrize("scoring", [None, "r2", "both"])
@pytest.mark.parametrize("weighted_step", [False, True])
def test_metadata_routing(scoring, weighted_step):
    with sklearn.config_context(enable_metadata_routing=True):
        last = Ridge().set_fit_request(sample_weight="fitting").set_score_request(sample_weight=True)
        pipeline = after(StandardScaler().set_fit_request(sample_weight="fitting" if weighted_step else False), last)
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        unweighted = get_scorer("r2").set_score_request(sample_weight=False)
        scoring = {None: None, "r2": scorer, "both": {"score": scorer, "plain": unweighted}}[scoring]
        fit = {"fitting": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": np.arange(90) % 7}
        paths = paths_when_equal(
            pipeline, ALPHAS, y=QUANTITY, fit=fit, cv=GroupKFold(3), scoring=scoring, refit="score"
        )
    assert paths == ["shared work"] * 2


def test_a_random_search_draws_the_same_candidates_and_nests_and_pickles():
    searches = [
        library.RandomizedSearchCV(Ridge(), {"alpha": loguniform(0.1, 100)}, n_iter=3, cv=2, random_state=0)
        for library in (foldwise, model_selection)
    ]
    ours, theirs = (cross_validate(clone(each), X, QUANTITY, cv=2, return_estimator=True) for each in searches)
    assert ours["test_score"] == pytest.approx(theirs["test_score"])
    restored = pickle.loads(pickle.dumps(ours["estimator"][0]))
    assert restored.best_params_ == theirs["estimator"][0].best_params_ and restored.paths[0].name == "shared work"


def with_dummies(x):
    return pd.DataFrame(x).add_prefix("x").assign(flag=x[:, 0] > 0, count=x[:, 3].astype(np.int32))


@pytest.mark.parametrize(
    "kind", [np.ascontiguousarray, np.asfortranarray, pd.DataFrame, with_dummies, lambda x: x.astype(np.int64)]
)
def test_quick_standardising_is_standard_scalers_to_the_last_bit(kind):
    x = np.column_stack([X * [1, 1e9, 1e-9, 3, 7] + [0, 0, 0, 1e8, 1], np.full(90, 0.1)])
    parts = [kind(x[:70]), kind(x[70:])]
    scaler = StandardScaler().fit(parts[0])
    quick, scaled = standardised(StandardScaler(), parts[0])
    assert np.array_equal(scaled, scaler.transform(parts[0]))
    assert np.array_equal(quick.transform(parts[1]), scaler.transform(parts[1]))


def test_quick_standardising_leaves_the_rest_to_standard_scaler():
    assert standardised(StandardScaler(with_mean=False), X) is None
    assert standardised(StandardScaler().set_output(transform="pandas"), X) is None
    assert standardised(StandardScaler(), X.astype(np.float32)) is None
    assert standardised(StandardScaler(), X * np.nan) is None
