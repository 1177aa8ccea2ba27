import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldwise.families.base import Shape, TrainingSet
from foldwise.families.trees import forest
from foldwise.families.trees.forest import FAMILY
from foldwise.solvers.trees import forest as solver


def table(n_classes, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)).astype(np.float32)
    signal = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(0, 0.5, rows)
    y = np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal) if n_classes else signal
    return x, y


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_with_no_sampling_a_tree_is_scikit_learns(n_classes, seed, monkeypatch):
    grow = solver.grow_trees
    monkeypatch.setattr(solver, "grow_trees", lambda *given: grow(*given[:7], 0, *given[8:]))  # draw no rows
    x, y = table(n_classes, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    params = {"trees": 1, "column_share": 1.0, "min_leaf": 7, "depth": 3}
    ours = FAMILY.predict(FAMILY.fit(TrainingSet(x, y, n_classes, weights), params), x)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    tree = kind(max_depth=3, min_samples_leaf=7, random_state=0).fit(x, y, weights)
    theirs = tree.predict_proba(x) if n_classes else tree.predict(x)
    np.testing.assert_allclose(ours, theirs[:, 1] if n_classes == 2 else theirs, atol=1e-6)


@pytest.mark.parametrize("spoil", [lambda x: x, lambda x: x * 1e37, lambda x: x * 1e-30, lambda x: 1 + x * 1e-5])
def test_thresholds_send_training_rows_where_their_bins_went(spoil):
    x, y = table(0, rows=1_000)
    x = spoil(x)
    state = FAMILY.fit(TrainingSet(x, y, 0), {"kind": "extra", "trees": 3})
    np.testing.assert_allclose(FAMILY.predict(state, x), y, atol=1e-6)


def test_a_column_of_mostly_zeros_keeps_its_detail():
    x = np.where(np.arange(4_000) % 10, 0, np.arange(4_000)).astype(np.float32)[:, None]
    state = FAMILY.fit(TrainingSet(x, x[:, 0].astype(float), 0), {"kind": "extra", "trees": 1})
    assert len(np.unique(FAMILY.predict(state, x))) > 240


def test_how_the_work_is_divided_changes_nothing(monkeypatch):
    x, y = table(5)
    whole = FAMILY.predict(FAMILY.fit(TrainingSet(x, y, 5), {"trees": 9}), x)
    monkeypatch.setattr(forest, "CELLS_PER_CALL", 1)
    np.testing.assert_array_equal(FAMILY.predict(FAMILY.fit(TrainingSet(x, y, 5), {"trees": 9}), x), whole)
    assert not np.array_equal(FAMILY.predict(FAMILY.fit(TrainingSet(x, y, 5, seed=1), {"trees": 9}), x), whole)


def test_pure_leaves_are_stored_once():
    x, y = table(10)
    state = FAMILY.fit(TrainingSet(x, y, 10), {"trees": 20})
    assert len(state["leaves"]) == 10 < len(state["splits"])


def test_default_trees_stay_small_on_a_large_table():
    x, y = table(0, rows=150_000)
    params = FAMILY.grid(Shape(*x.shape, 0), "normal")[3]
    assert params["depth"] is None
    state = FAMILY.fit(TrainingSet(x, y, 0), params | {"trees": 1})
    assert params["trees"] * (state["splits"].nbytes + state["leaves"].nbytes) < 1.5 * forest.SAVED_BYTES
