import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from foldwise.errors import InputError
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.knn import FAMILY
from foldwise.solvers.neighbours import nearest


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_every_k_and_weighting_matches_scikit_learn(n_classes):
    rng = np.random.default_rng(n_classes)
    x = rng.normal(size=(900, 4))
    y = rng.integers(n_classes, size=800) if n_classes else rng.normal(size=800)
    train, grid = TrainingSet(x[:800], y, n_classes), FAMILY.grid(Shape(800, 4, n_classes), "normal")
    found = dict(FAMILY.predict_grid(train, x[790:], grid))
    for position, params in enumerate(grid):
        kind = KNeighborsClassifier if n_classes else KNeighborsRegressor
        reference = kind(params["k"], weights=params["weights"]).fit(train.x, y)
        expected = reference.predict_proba(x[790:]) * params["k"] if n_classes else reference.predict(x[790:])
        np.testing.assert_allclose(found[position], expected, atol=1e-10)
        np.testing.assert_allclose(FAMILY.predict(FAMILY.fit(train, params), x[790:]), expected, atol=1e-10)


SPOILERS = {
    "far from zero": lambda x: x + 1e9,
    "one huge column": lambda x: x * [1e8, 1, 1e-3],
    "ties": np.round,
    "outliers": lambda x: x**9,
    "huge": lambda x: x * 1e100,
    "all alike": lambda x: x * 0,
    "single precision": lambda x: x.astype(np.float32),
    "asked rows far out": lambda x: np.vstack([x[:1500], x[1500:] * 1e45]),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("k", [1, 20])
def test_the_search_is_exact(spoiler, k):
    x = SPOILERS[spoiler](np.random.default_rng(0).normal(size=(1560, 3)))
    known, asked = x[:1500], x[1490:]
    differences = asked[:, None].astype(float) - known
    squares = np.einsum("ijk,ijk->ij", differences, differences)
    distances, positions = nearest(known, asked, k)
    assert np.array_equal(positions, np.argsort(squares, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(distances**2, np.sort(squares, axis=1)[:, :k])


def test_row_weights_multiply_votes_and_weightless_rows_are_left_out():
    train = TrainingSet(np.array([[0.0], [1.0], [2.0], [9.0]]), np.array([100.0, 1, 5, 7]), 0, np.array([0.0, 3, 1, 1]))
    assert FAMILY.predict(FAMILY.fit(train, {"k": 2}), np.array([[0.0]])) == pytest.approx([2.0])


def test_ties_do_not_favour_the_class_that_comes_first():
    train = TrainingSet(np.zeros((400, 1)), np.repeat([0, 1], 200), 2)
    assert FAMILY.predict(FAMILY.fit(train, {"k": 100}), np.zeros((1, 1))).min() > 35


def test_more_neighbours_than_rows_means_all_rows():
    train = TrainingSet(np.eye(3), np.array([1.0, 2.0, 6.0]), 0)
    assert dict(FAMILY.predict_grid(train, np.eye(3), [{"k": 50}]))[0] == pytest.approx([3, 3, 3])


def test_more_unanimous_neighbours_give_more_confidence_but_never_certainty():
    few, many = FAMILY.logits(np.array([[0.0, 1.0], [0.0, 25.0]]), 2) @ [-1, 1]
    assert 0 < few < many < np.inf


@pytest.mark.parametrize("params", [{"k": 0}, {"k": 2.5}, {"k": "3"}, {"weights": "near"}])
def test_unusable_values_are_named(params):
    with pytest.raises(InputError, match=f"knn.{next(iter(params))}"):
        FAMILY.check(params, 2)
