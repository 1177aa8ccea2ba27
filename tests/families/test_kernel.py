from dataclasses import replace

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge

from foldwise.errors import InputError
from foldwise.families.base import TrainingSet
from foldwise.families.kernel import FAMILY
from foldwise.solvers import kernel_ridge


def table(rows=400, columns=12, seed=0):
    """Its target varies along one slanting direction."""
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    return TrainingSet(x, np.sin(x[:, 0] + x[:, 1]), 0)


def error(params, train):
    new = table(columns=train.x.shape[1], seed=1)
    return np.std(FAMILY.predict(FAMILY.fit(train, params), new.x) - new.y)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_weighted_fit_is_scikit_learns(smooth):
    train, weights = table(150, 4), np.linspace(0.2, 2, 150)
    kernel = Matern(3**0.5, nu=1.5) if smooth else Matern(nu=0.5)
    theirs = KernelRidge(0.1, kernel="precomputed").fit(kernel(train.x), train.y, weights).dual_coef_
    matrix = kernel_ridge.similarities(kernel_ridge.distances(train.x, train.x), smooth)
    ours = kernel_ridge.dual_coefficients(matrix, train.y[:, None], 0.1 / weights)
    np.testing.assert_allclose(ours[:, 0], theirs, atol=1e-4)


@pytest.mark.parametrize("smooth", [False, True])
def test_the_gradients_are_those_of_the_fit(smooth):
    rng = np.random.default_rng(0)
    centres, coefficients = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))

    def fit(rows):
        return kernel_ridge.similarities(kernel_ridge.distances(rows, centres, np.float64), smooth) @ coefficients

    numeric = np.stack([(fit(centres[:5] + step) - fit(centres[:5] - step)) / 2e-3 for step in 1e-3 * np.eye(3)], -1)
    found = kernel_ridge.gradients(centres, kernel_ridge.distances(centres[:5], centres), coefficients, smooth)
    np.testing.assert_allclose(found, numeric.reshape(-1, 3), atol=1e-4)


def test_rounds_find_the_columns_and_then_the_direction_that_matter():
    plain, diagonal, full = (error(each, table()) for each in ({"rounds": 0}, {}, {"metric": "full"}))
    assert diagonal < plain / 2 and full < diagonal


def test_cells_lose_little_and_hold_every_row_once():
    train = table(1_200, 3)
    state = FAMILY.fit(train, {"cell": 200})
    assert np.diff(state["bounds"]).tolist() == [150] * 8
    assert error({"cell": 200}, train) < 0.25 * train.y.std()


def test_repeated_rows_and_a_tiny_penalty_can_be_solved():
    train = table(40, 2)
    repeated = replace(train, x=np.tile(train.x, (10, 1)), y=np.tile(train.y, 10))
    predicted = FAMILY.predict(FAMILY.fit(repeated, {"alpha": 1e-6, "smooth": True}), train.x)
    np.testing.assert_allclose(predicted, train.y, atol=0.1)


@pytest.mark.parametrize("constant", ["x", "y"])
def test_constant_inputs_or_targets_give_the_mean(constant):
    train = table(50, 3)
    train = replace(train, **{constant: np.ones_like(getattr(train, constant))})
    for metric in ("diagonal", "full"):
        predicted = FAMILY.predict(FAMILY.fit(train, {"metric": metric, "cell": 50}), train.x)
        np.testing.assert_allclose(predicted, train.y.mean(), atol=1e-3)


@pytest.mark.parametrize(
    "damage", [{"bounds": np.array([0])}, {"stretch": np.ones(7)}, {"cuts": np.zeros(5)}, {"centres": "text"}]
)
def test_a_damaged_state_is_refused(damage):
    train = table(50, 3)
    with pytest.raises(InputError, match="damaged"):
        FAMILY.predict(FAMILY.fit(train, {}) | damage, train.x)
