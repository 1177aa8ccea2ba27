import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from foldwise.errors import InputError
from foldwise.families import linear
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.linear import FAMILY
from foldwise.solvers.linear import design

LONGLEY = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[3] / "shared" / "data")) / "Longley.dat"
SHAPES = {"tall": (120, 6), "wide": (30, 400)}


def problem(rows, columns, n_classes=0, weighted=False, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + 20, columns)) + rng.normal(size=(rows + 20, 1)) + 0.5
    y = (x[:, :3] @ [1.0, -2.0, 0.5] + rng.normal(size=rows + 20))[:rows]
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1] ** 1.5), y)
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    return TrainingSet(x[:rows], y, n_classes, weights, warn=pytest.fail), x[rows:]


def outputs(train, x, candidates):
    found = dict(FAMILY.predict_grid(train, x, candidates))
    return [found[position] for position in range(len(candidates))]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_regression_paths_match_scikit_learn(shape, weighted, intercept):
    train, x = problem(*SHAPES[shape], weighted=weighted)
    exact = {"fit_intercept": intercept, "tol": 1e-10, "max_iter": 100_000}
    cases = [({"alpha": 0}, LinearRegression(fit_intercept=intercept))]
    cases += [({"alpha": alpha}, Ridge(alpha, fit_intercept=intercept)) for alpha in (100, 0.01, 1)]
    for ratio in (1.0, 0.4):
        cases += [({"alpha": a, "l1_ratio": ratio}, ElasticNet(a, l1_ratio=ratio, **exact)) for a in (0.05, 50, 0.5)]
    candidates = [params | {"fit_intercept": intercept} for params, _ in cases]
    for params, raw, (_, reference) in zip(candidates, outputs(train, x, candidates), cases, strict=True):
        expected = reference.fit(train.x, train.y, sample_weight=train.weights).predict(x)
        tolerance = 1e-3 if "l1_ratio" in params else 1e-8
        np.testing.assert_allclose(raw, expected, atol=tolerance)
        np.testing.assert_allclose(FAMILY.predict(FAMILY.fit(train, params), x), expected, atol=tolerance)


@pytest.mark.parametrize("shape", [(120, 6), (30, 400), (150, 60)])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"fit_intercept": False}])
def test_logistic_path_matches_scikit_learn(shape, n_classes, options):
    train, x = problem(*shape, n_classes, weighted="class_weight" in options)
    candidates = [{"C": c} | options for c in (1.0, 0.001, 30.0)]
    for params, raw in zip(candidates, outputs(train, x, candidates), strict=True):
        reference = LogisticRegression(solver="newton-cg", tol=1e-10, **params)
        expected = reference.fit(train.x, train.y, sample_weight=train.weights).predict_proba(x)
        odds = np.exp(FAMILY.logits(raw, n_classes))
        np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_sparse_logistic_meets_the_conditions_for_an_optimum(shape, n_classes, ratio):
    train, _ = problem(*SHAPES[shape], n_classes, weighted=True)
    state = FAMILY.fit(train, {"C": 0.3, "l1_ratio": ratio})
    odds = np.exp(FAMILY.logits(FAMILY.predict(state, train.x), n_classes))
    errors = (odds / odds.sum(axis=1, keepdims=True) - np.eye(n_classes)[train.y]) * train.weights[:, None]
    coef = state["coefficients"]
    slope = 0.3 * errors[:, -len(coef) :].T @ train.x + (1 - ratio) * coef
    assert np.count_nonzero(coef) > 0 and np.abs(errors.sum(axis=0)).max() < 1e-3
    np.testing.assert_allclose(slope[coef != 0], -ratio * np.sign(coef[coef != 0]), atol=1e-3)
    assert (np.abs(slope[coef == 0]) <= ratio + 1e-3).all()


@pytest.mark.skipif(not LONGLEY.exists(), reason="NIST's file is not here")
def test_longley_to_nine_digits():
    lines = LONGLEY.read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:37]]
    data = np.loadtxt(lines[60:76])
    state = FAMILY.fit(TrainingSet(data[:, 1:].copy(), data[:, 0], 0), {"alpha": 0})
    np.testing.assert_allclose([*state["intercepts"], *state["coefficients"][0]], certified, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_least_squares_ignores_redundant_columns(dtype):
    train, _ = problem(200, 3)
    x = np.column_stack([train.x, train.x @ [0.3, 0.7, 0.1], np.ones(200)]).astype(dtype)
    state = FAMILY.fit(TrainingSet(x, train.y, 0), {"alpha": 0})
    expected = LinearRegression().fit(train.x, train.y).predict(train.x)
    np.testing.assert_allclose(FAMILY.predict(state, x), expected, atol=1e-4)
    assert np.abs(state["coefficients"]).max() < 3


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_streamed_blocks_give_the_same_models(n_classes, monkeypatch):
    train, x = problem(1300, 5, n_classes, weighted=True)
    grid = FAMILY.grid(Shape(1300, 5, n_classes, 10.0), "normal")
    whole = outputs(train, x, grid)
    monkeypatch.setattr(design, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(design, "_KEPT_CELLS", 3000)
    np.testing.assert_allclose(outputs(train, x, grid), whole, atol=1e-5)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("columns", [0, 2, 50])
def test_constant_columns_give_the_baseline(n_classes, columns):
    y = problem(40, 3, n_classes)[0].y
    train = TrainingSet(np.zeros((40, columns)), y, n_classes)
    for raw in outputs(train, train.x[:1], FAMILY.grid(Shape(40, columns, n_classes, 0.0), "normal")):
        if n_classes:
            odds = np.exp(FAMILY.logits(raw, n_classes))[0]
            np.testing.assert_allclose(odds / odds.sum(), np.bincount(y) / 40, atol=1e-4)
        else:
            assert raw[0] == pytest.approx(y.mean())


def test_a_row_gets_the_same_bits_alone():
    train, x = problem(100, 37, 3)
    state = FAMILY.fit(train, {})
    assert np.array_equal(FAMILY.predict(state, x), np.vstack([FAMILY.predict(state, row[None]) for row in x]))


@pytest.mark.parametrize(
    ("params", "n_classes"),
    [({"C": 0}, 2), ({"C": "big"}, 2), ({"alpha": -1}, 0), ({"l1_ratio": 2}, 0), ({"alpha": 3}, 2), ({"C": 3}, 0)],
)
def test_unusable_values_are_named(params, n_classes):
    with pytest.raises(InputError, match=f"linear.{next(iter(params))}"):
        FAMILY.check(params, n_classes)


def test_the_grid_widens_only_at_an_edge():
    tried = [{"C": 0.1}, {"C": 1.0}, {"C": 10.0}, {"C": 1000.0, "l1_ratio": 1.0}]
    assert [FAMILY.beyond(best, tried) for best in tried] == [[{"C": 0.01}], [], [{"C": 100.0}], []]
    assert FAMILY.beyond({"alpha": 0.0}, [{"alpha": 0.0}, {"alpha": 1.0}]) == []


def one_hot(n_classes, rows=400):
    """Twenty categories of ten levels, one that never occurs, and a number far from zero."""
    rng = np.random.default_rng(0)
    x = np.zeros((rows + 20, 202))
    x[np.arange(len(x))[:, None], rng.integers(10, size=(len(x), 20)) + 10 * np.arange(20)] = 1
    x[:, -1] = 50 + rng.normal(size=len(x))
    y = (x[:, :40] @ rng.normal(size=40) + x[:, -1] - 50 + rng.normal(size=len(x)))[:rows]
    y = np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1]), y) if n_classes else y
    return TrainingSet(x[:rows], y, n_classes, rng.uniform(0.2, 3, rows), warn=pytest.fail), x[rows:]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("n_classes", "power", "ratio", "penalties"),
    [
        (0, 0, 0.0, {"alpha": [30.0, 0.3]}),
        (0, 0, 1.0, {"alpha": [0.01, 10.0, 0.1]}),
        (0, 0, 0.5, {"alpha": [0.02]}),
        (0, 1, 0.0, {"alpha": [30.0, 3.0]}),
        (0, 1.5, 0.0, {"alpha": [10.0]}),
        (2, 0, 0.0, {"C": [0.03, 3.0]}),
        (2, 0, 1.0, {"C": [0.1, 0.5]}),
        (3, 0, 0.0, {"C": [0.03, 1.0]}),
    ],
)
def test_the_sparse_solver_gives_the_dense_ones_answers(n_classes, power, ratio, penalties, intercept, monkeypatch):
    train, x = one_hot(n_classes)
    if power:
        train = replace(train, y=np.exp(train.y / 3) / np.exp(train.y / 3).mean(), power=power)
    ((name, values),) = penalties.items()
    candidates = [{name: value, "l1_ratio": ratio, "fit_intercept": intercept} for value in values]
    with monkeypatch.context() as patched:
        patched.setattr(linear, "_solve_dense", None)
        patched.setattr(linear, "_DENSE_RIDGE", 0)
        sparse = outputs(train, x, candidates)
    monkeypatch.setattr(linear, "_SPARSE_FILLED", 0.0)
    np.testing.assert_allclose(sparse, outputs(train, x, candidates), atol=1e-2 if n_classes or ratio else 1e-4)
