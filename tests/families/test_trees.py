"""The evaluator that both tree families share, and reading LightGBM's models into it."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from foldwise.errors import InputError
from foldwise.families.trees import arrays as module
from foldwise.families.trees.arrays import COLUMN, LEFT, RIGHT, RULE, add_with_numba, add_with_numpy, predict_sums
from foldwise.families.trees.lightgbm_text import read_trees

evaluators = pytest.mark.parametrize("add", [add_with_numba, add_with_numpy])


def awkward(seed, outputs=1):
    """A booster on categories and gaps, and rows with what it never saw."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(600, 5)).astype(np.float32)
    x[:, 0], x[:, 1] = rng.integers(0, 70, 600), rng.integers(0, 3, 600)
    signal = x[:, 0] % 3 + x[:, 1] + x[:, 2] + x[:, 3] + (x[:, 4] > 0)
    gaps = rng.random((600, 3)) < 0.15
    x[:, :3][gaps] = np.nan
    signal += 2 * gaps[:, 2] * rng.choice([-1, 1])
    settings = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 3, "min_data_per_group": 3, "cat_smooth": 1}
    if outputs > 1:
        settings |= {"objective": "multiclass", "num_class": outputs}
        signal = np.digitize(signal, [1.5, 3])
    booster = lightgbm.train(settings, lightgbm.Dataset(x, signal, categorical_feature=[0, 1]), 8)
    strange = rng.choice(np.float32([np.nan, np.inf, -np.inf, -3, 0, 1, 2.5, 69, 70, 500, 3e38]), x.shape)
    return booster, np.concatenate([x, np.where(rng.random(x.shape) < 0.3, strange, x)])


def summed(add, trees, x, outputs=1):
    sums = np.zeros((len(x), outputs))
    add(trees, sums, x)
    return sums


@pytest.mark.parametrize(("seed", "outputs"), [(0, 1), (1, 1), (2, 3)])
def test_both_evaluators_give_lightgbms_answer_and_the_same_bits(seed, outputs):
    booster, x = awkward(seed, outputs)
    trees = read_trees(booster.model_to_string())
    assert np.diff(trees.set_bounds).max() > 1
    compiled = summed(add_with_numba, trees, x, outputs)
    np.testing.assert_allclose(compiled.squeeze(), booster.predict(x, raw_score=True), atol=1e-6)
    np.testing.assert_array_equal(summed(add_with_numpy, trees, x, outputs), compiled)


def test_neighbouring_float32_values_stay_apart():
    x = (np.float32(1) + np.arange(40, dtype=np.float32) * np.finfo(np.float32).eps)[:, None]
    settings = {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 1, "min_data_in_bin": 1, "num_leaves": 40}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, np.arange(40.0)), 2)
    found = summed(add_with_numba, read_trees(booster.model_to_string()), x)
    np.testing.assert_allclose(found[:, 0], booster.predict(x), atol=1e-5)


def test_large_inputs_go_in_parts(monkeypatch):
    booster, x = awkward(0)
    state = read_trees(booster.model_to_string()).to_state() | {"outputs": 1}
    whole = predict_sums(state, x)
    monkeypatch.setattr(module, "PAIRS_PER_CALL", 1)
    np.testing.assert_array_equal(predict_sums(state, x), whole)
    assert predict_sums(state, x[:0]).shape == (0,)


@evaluators
@pytest.mark.parametrize(
    ("field", "value"),
    [(COLUMN, 5), (COLUMN, -1), (LEFT, 0), (RIGHT, 10**6), (LEFT, -(10**6)), (RULE, 10**6), (RULE, 2**31 - 1)],
)
def test_a_stray_index_is_refused(add, field, value):
    booster, x = awkward(0)
    trees = read_trees(booster.model_to_string())
    trees.splits[:, field] = value
    with pytest.raises(InputError, match="damaged"):
        summed(add, trees, x)


@evaluators
def test_random_damage_never_crashes_or_hangs(add):
    booster, x = awkward(1)
    trees, rng, refused = read_trees(booster.model_to_string()), np.random.default_rng(0), 0
    for name in ["splits", "roots", "set_bounds"] * 40:
        part = getattr(trees, name).copy()
        part.flat[rng.integers(part.size, size=6)] = rng.choice([-(2**31), -9, -1, 0, 3, 10**4, 2**31 - 1], 6)
        try:
            assert np.isfinite(summed(add, replace(trees, **{name: part}), x[::10])).all()
        except InputError:
            refused += 1
    assert refused > 60


@pytest.mark.parametrize(
    "damage",
    [
        {"splits": np.zeros((4, 3), np.int32)},
        {"splits": np.zeros((4, 5))},
        {"roots": None},
        {"roots": np.zeros(0, np.int32)},
        {"leaves": np.zeros((500, 2), np.float32)},
        {"outputs": 10**12},
        {"outputs": 3},
        {"outputs": "1"},
    ],
)
def test_a_misshapen_state_is_refused(damage):
    booster, x = awkward(0)
    with pytest.raises(InputError, match="damaged"):
        predict_sums(read_trees(booster.model_to_string()).to_state() | {"outputs": 1} | damage, x)
