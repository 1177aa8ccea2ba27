import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skops import io

import foldwise
from foldwise.errors import InputError
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.estimator.family import EstimatorFamily
from foldwise.families.estimator.state import estimator_of

X = np.random.default_rng(0).normal(size=(60, 3))
CLASSES = TrainingSet(X, np.digitize(X[:, 0], [-0.5, 0.5]), 3)
RESTORED = EstimatorFamily("saved", None, {})


class Own(Ridge):
    pass


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Forest(3),
        BaggingClassifier(n_estimators=2, max_features=2),
        GradientBoostingClassifier(n_estimators=2),
        HistGradientBoostingClassifier(max_iter=2),
        LGBMClassifier(n_estimators=2, verbose=-1),
        KNeighborsClassifier(),
        MLPClassifier(3, max_iter=2),
        CalibratedClassifierCV(SVC(), cv=2),
        make_pipeline(SelectKBest(k=2), SVC()),
    ],
)
def test_common_estimators_are_stored_and_predict_the_same(estimator):
    family = EstimatorFamily("own", estimator, {})
    [(_, expected)] = family.predict_grid(CLASSES, X, [{}])
    state = dict(family.fit(CLASSES, {}))
    assert state.get("unstorable") is None and state["skops"].dtype == np.uint8
    assert np.array_equal(RESTORED.predict(state, X), expected)
    assert expected.shape == (60, 3) and np.isfinite(RESTORED.logits(expected, 3)).all()


def test_candidates_are_json_and_stand_for_the_grids_objects():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    scalers, weights = [MinMaxScaler(), StandardScaler(with_std=False)], np.linspace(0.1, 2, 60)
    family = EstimatorFamily("own", pipeline, {"standardscaler": scalers, "ridge__alpha": np.array([9.0])})
    grid = json.loads(json.dumps(family.grid(Shape(60, 3, 0), "normal")))
    found = dict(family.predict_grid(TrainingSet(X, X[:, 0] ** 2, 0, weights), X, grid))
    for position, scaler in enumerate(scalers):
        reference = make_pipeline(scaler, Ridge(9)).fit(X, X[:, 0] ** 2, ridge__sample_weight=weights)
        np.testing.assert_allclose(found[position], reference.predict(X))


def test_an_untrusted_class_predicts_in_memory_but_is_neither_stored_nor_loaded():
    family = EstimatorFamily("own", Own(), {})
    state = family.fit(TrainingSet(X, X[:, 0], 0), {})
    np.testing.assert_allclose(family.predict(pickle.loads(pickle.dumps(state)), X), X[:, 0], atol=0.1)
    with pytest.raises(InputError, match="Own cannot be saved"):
        RESTORED.predict(dict(state), X)
    with pytest.raises(InputError, match="untrusted"):
        RESTORED.predict({"skops": np.frombuffer(io.dumps(Own().fit(X, X[:, 0])), np.uint8)}, X)


@pytest.mark.parametrize("field", ["children_left", "feature"])
def test_a_damaged_tree_is_refused(field):
    tree = DecisionTreeClassifier().fit(X, CLASSES.y)
    getattr(tree.tree_, field)[0] = 1000
    with pytest.raises(InputError, match="damaged tree"):
        RESTORED.predict({"skops": np.frombuffer(io.dumps(tree), np.uint8)}, X)


def test_a_model_that_another_release_would_predict_differently_is_refused():
    state = dict(EstimatorFamily("own", Forest(2), {}).fit(CLASSES, {}))
    expected, check = RESTORED.predict(state, X), state["check"] | {"release": "1.0.0"}
    assert np.array_equal(RESTORED.predict(state | {"check": check}, X), expected)
    with pytest.raises(InputError, match=r"saved with scikit-learn 1\.0\.0"):
        RESTORED.predict(state | {"check": check | {"raw": check["raw"] + 0.1}}, X)


@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
def test_estimators_saved_by_scikit_learn_1_9_predict_as_they_did():
    path = Path(__file__).with_name("saved") / "1.9.skops"
    asked, saved = estimator_of({"skops": np.frombuffer(path.read_bytes(), np.uint8)})
    assert len(saved) > 10
    for estimator, expected in saved:
        found = getattr(estimator, "predict_proba", estimator.predict)(asked)
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12, err_msg=repr(estimator))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("library", "stem", "mark"), [("xgboost", "XGB", b"learner"), ("catboost", "CatBoost", b"CBM1")]
)
def test_boosters_are_stored_in_their_own_formats(library, stem, mark, n_classes, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    booster = getattr(pytest.importorskip(library), stem + ("Classifier" if n_classes else "Regressor"))(n_estimators=3)
    train = TrainingSet(X, CLASSES.y % n_classes if n_classes else X[:, 0], n_classes)
    wrapped = CalibratedClassifierCV(booster, cv=2) if n_classes == 2 else make_pipeline(MinMaxScaler(), booster)
    for estimator in (booster, wrapped):
        family = EstimatorFamily("own", estimator, {})
        family.require_storable()
        live = family.fit(train, {})
        assert mark in live["skops"].tobytes()
        assert np.array_equal(RESTORED.predict(dict(live), X), family.predict(live, X))
    assert not list(tmp_path.iterdir()) and not capfd.readouterr().out


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (Own(), {}),
        (make_pipeline(StandardScaler(), Ridge()), {"ridge": [Ridge(), Own()]}),
        (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), {}),
    ],
)
def test_what_cannot_be_saved_is_known_without_the_data(estimator, grid):
    with pytest.raises(InputError, match="cannot be saved"):
        EstimatorFamily("own", estimator, grid).require_storable()


def test_mistakes_are_named():
    with pytest.raises(InputError, match="Did you mean 'alpha'"):
        EstimatorFamily("Ridge", Ridge(), {"alpah": [1]})
    with pytest.raises(InputError, match="grid of lists"):
        EstimatorFamily("Ridge", Ridge(), {"alpha": 1})
    with pytest.raises(InputError, match="give a classifier"):
        EstimatorFamily("Ridge", Ridge(), {}).grid(Shape(60, 3, 2), "normal")


def test_train_takes_an_estimator_with_its_grid(tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(target=np.where(X.sum(axis=1) > 0, "up", "down"))
    run = foldwise.train(table, target="target", models=[(DecisionTreeClassifier(), {"max_depth": [1, 3]})], jobs=1)
    run.save(tmp_path / "run")
    assert foldwise.load(tmp_path / "run").predict(table).equals(run.predict(table))
    own = foldwise.train(table.assign(target=X.sum(axis=1)), target="target", models=[(Own(), {})], jobs=1)
    assert len(own.predict(table)) == 60
    with pytest.raises(InputError, match="Own cannot be saved"):
        own.save(tmp_path / "own")
    with pytest.raises(InputError, match="Own cannot be saved"):
        foldwise.train(tmp_path / "never read.csv", target="target", models=[(Own(), {})], out=tmp_path / "own")
    assert not (tmp_path / "own").exists()
