from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from foldwise.errors import InputError
from foldwise.families.base import TrainingSet
from foldwise.families.mlp import family as mlp
from foldwise.families.mlp.family import FAMILY

SMALL = {"epochs": 15, "width": 24, "batch": 32}


def table(n_classes=0, rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    signal = np.abs(x[:, 0]) + x[:, 1] + rng.normal(0, 0.1, rows)
    return TrainingSet(x, np.digitize(signal, [0.5, 1.5][: n_classes - 1]) if n_classes else signal, n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_gradient_is_that_of_the_predictions_loss(n_classes):
    train = replace(table(n_classes, rows=40), weights=np.linspace(0.5, 1.5, 40))
    run = mlp._Run(train, FAMILY.defaults | {"width": 5, "layers": 2, "steps": 2, "batch": 40})
    point = np.random.default_rng(1).normal(0, 0.5, run.vectors.shape[-1]).astype(np.float32)
    run.vectors[0, 0] = point
    run.advance(1)
    gradient = run.vectors[0, 2].copy()

    def loss(parameters):
        run.vectors[0, 1] = parameters
        raw = FAMILY.predict(run.state(), train.x)
        if not n_classes:
            return np.mean(train.weights * ((raw - train.y) / train.y.std()) ** 2 / 2)
        return -np.mean(train.weights * log_softmax(FAMILY.logits(raw, n_classes), axis=1)[np.arange(40), train.y])

    numeric = [(loss(point + step) - loss(point - step)) / 2e-3 for step in 1e-3 * np.eye(len(point))]
    np.testing.assert_allclose(gradient, numeric, atol=2e-4)


def test_the_units_of_inputs_and_target_do_not_matter():
    train = table()
    usual = FAMILY.predict(FAMILY.fit(train, SMALL), train.x)
    moved = replace(train, x=train.x * [1e-9, 1, 1e9] + [0, 1e8, 0], y=train.y * 1e6 + 1e12)
    np.testing.assert_allclose((FAMILY.predict(FAMILY.fit(moved, SMALL), moved.x) - 1e12) / 1e6, usual, atol=1e-3)
    assert np.std(usual - train.y) < 0.2


def test_a_wild_value_spoils_only_its_own_row():
    train = table()
    train.x[0, 0] = 1e30
    assert np.std((FAMILY.predict(FAMILY.fit(train, SMALL), train.x) - train.y)[1:]) < 0.25


def test_little_memory_and_short_calls_change_nothing(monkeypatch):
    train, params = table(3), SMALL | {"epochs": 3}
    usual = FAMILY.fit(train, params)
    np.testing.assert_equal(FAMILY.fit(replace(train, memory=1), params), usual)
    monkeypatch.setattr(mlp, "PRODUCTS_PER_CALL", 1)
    np.testing.assert_allclose(FAMILY.fit(train, params)["weights_0"], usual["weights_0"], atol=1e-6)


def test_steps_follow_a_jagged_column():
    x = np.random.default_rng(0).uniform(0, 12, (1_000, 1))
    train = TrainingSet(x, np.floor(x[:, 0]) % 2, 0)
    without, stepped = (FAMILY.predict(FAMILY.fit(train, SMALL | {"steps": steps}), x) for steps in (0, 24))
    assert np.std(stepped - train.y) < 0.7 * np.std(without - train.y)


@pytest.mark.parametrize(
    "damage",
    [
        {"layers": 10**12},
        {"layers": 0},
        {"source": np.array([9])},
        {"weights_1": np.zeros((1, 3, 3), np.float32)},
        {"biases_0": "text"},
        {"spread": None},
    ],
)
def test_a_damaged_state_is_refused(damage):
    train = table()
    with pytest.raises(InputError, match="damaged"):
        FAMILY.predict(FAMILY.fit(train, SMALL | {"epochs": 1}) | damage, train.x)
