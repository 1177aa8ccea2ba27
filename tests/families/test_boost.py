from dataclasses import replace

import numpy as np
import pytest

from foldwise.errors import InputError
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.trees.boost import FAMILY
from foldwise.solvers.trees import lightgbm_library


def test_categories_and_gaps_are_native():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(0, 30, 900), rng.normal(size=900)]).astype(np.float32)
    x[::4, 1] = np.nan
    y = x[:, 0] % 2 + np.isnan(x[:, 1]).astype(float)
    params = {"rounds": 4, "leaves": 4, "learning_rate": 1.0}
    native, ordered = (FAMILY.fit(TrainingSet(x, y, 0, categorical=coded), params) for coded in [(0,), ()])
    assert np.abs(FAMILY.predict(native, x) - y).mean() < 0.02
    assert np.abs(FAMILY.predict(ordered, x) - y).mean() > 0.2


def test_rounds_that_find_no_split_keep_the_grid_in_step():
    x = np.random.default_rng(0).normal(size=(100, 6)).astype(np.float32)
    x[:, 1:] = np.arange(100)[:, None] == np.arange(5)  # too rare to split on
    train = TrainingSet(x, x[:, 0].astype(float), 0)
    grid = [{"rounds": rounds, "tree_column_share": 0.2} for rounds in (1, 2, 10, 40)]
    for position, raw in FAMILY.predict_grid(train, x, grid):
        state = FAMILY.fit(train, grid[position])
        np.testing.assert_array_equal(raw, FAMILY.predict(state, x))
    assert 1 < len(state["roots"]) < 40


def test_the_unit_of_the_weights_does_not_matter():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2)).astype(np.float32)
    train = TrainingSet(x, (x[:, 0] > 0).astype(np.intp), 2, rng.uniform(1, 3, 200))
    usual, tiny = (FAMILY.fit(replace(train, weights=train.weights * unit), {"rounds": 5}) for unit in (1, 2.0**-30))
    np.testing.assert_array_equal(FAMILY.predict(tiny, x), FAMILY.predict(usual, x))


def test_the_grid_widens_only_past_the_longest_run():
    tried = [{"rounds": rounds, "leaves": 4} for rounds in (50, 100)] + [{"rounds": 400}]
    assert FAMILY.beyond(tried[1], tried) == [{"rounds": 170, "leaves": 4}, {"rounds": 300, "leaves": 4}]
    assert FAMILY.beyond(tried[0], tried) == FAMILY.beyond(tried[2], tried) == []


def test_dear_rounds_are_fewer_and_longer():
    few_classes, many = (FAMILY.grid(Shape(5_000, 30, classes), "normal")[5] for classes in (2, 30))
    assert many["rounds"] < few_classes["rounds"]
    assert many["learning_rate"] > few_classes["learning_rate"]


@pytest.mark.parametrize(
    "params", [{"rounds": 0}, {"rounds": 2.5}, {"leaves": 1}, {"row_share": 0}, {"class_weight": "balanced"}]
)
def test_unusable_values_are_named(params):
    with pytest.raises(InputError, match=f"boost.{next(iter(params))}"):
        FAMILY.check(params, 0)


def test_a_library_that_cannot_load_says_what_to_install(monkeypatch):
    def fail(path):
        raise OSError("Library not loaded: @rpath/libomp.dylib")

    monkeypatch.setattr("ctypes.cdll.LoadLibrary", fail)
    with pytest.raises(InputError, match=r"brew install libomp.*libomp\.dylib"):
        lightgbm_library.library.__wrapped__()
