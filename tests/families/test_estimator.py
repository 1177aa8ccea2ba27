import json
import pickle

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
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skops import io

import foldwise
from foldwise.errors import InputError
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.estimator.family import EstimatorFamily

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
