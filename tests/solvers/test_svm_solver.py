"""The SVM solver's kernels against numpy, and its solutions against the conditions for an optimum."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from foldwise.families.base import TrainingSet
from foldwise.families.svm.exact import ExactSolver
from foldwise.families.svm.params import kernel_of, path_of
from foldwise.solvers.svm.compile import ZERO, entry, pointers
from foldwise.solvers.svm.factor import append, delete, make_free_set, solve, solve_transposed
from foldwise.solvers.svm.kernel import Kernel, fill_rows


@entry
def kernel_row(given, count):
    kernel = pointers(given)
    fill_rows(kernel, count, ZERO, kernel.columns, kernel.products, ZERO)


@entry
def grow(given):
    append(pointers(given))


@entry
def shrink(given, gone):
    delete(pointers(given), gone)


@entry
def divide(given, transposed):
    free = pointers(given)
    if transposed:
        solve_transposed(free.u, free.state.stride, free.state.count, free.column)
    else:
        solve(free.u, free.state.stride, free.state.count, free.column)


@pytest.mark.parametrize(("shift", "exact"), [(0.0, np.exp), (1.0, np.expm1)])
def test_the_exponential_is_as_accurate_as_float32(shift, exact):
    distances = np.geomspace(1e-12, 49, 4096).astype(np.float32)
    values, zero, unused = distances.copy(), np.zeros(1, np.intp), np.zeros(1)
    kernel_row(Kernel(1.0, shift, -1, 1, len(values), True, unused, unused, values, zero, zero), 1)
    np.testing.assert_allclose(values, exact(-distances.astype(np.float64)), rtol=4e-7)


def test_the_factorisation_follows_rows_that_come_and_go():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 90))
    matrix, free, members = points @ points.T + np.eye(400), make_free_set(80), []
    free.u[:], free.state["stride"] = np.nan, 136
    for row in range(400):
        count = len(members)
        free.column[:count] = matrix[row, members]
        divide(free, True)
        pivot = matrix[row, row] - np.sum(free.column[:count] ** 2 / free.pivots[:count])
        free.column[:count] /= free.pivots[:count]
        grow(free)
        free.pivots[count] = pivot
        members.append(row)
        while len(members) > 1 and rng.random() < len(members) / 100 * (1 + np.sin(row / 20) / 2):
            gone = int(rng.integers(len(members)))
            shrink(free, gone)
            members.pop(gone)
        count, wanted = len(members), rng.normal(size=len(members))
        free.column[:count] = matrix[np.ix_(members, members)] @ wanted
        divide(free, True)
        free.column[:count] /= free.pivots[:count]
        divide(free, False)
        np.testing.assert_allclose(free.column[:count], wanted, atol=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_are_solved_to_the_tolerance(seed):
    """Small and large, smooth and spiky, with repeated rows that disagree."""
    rng = np.random.default_rng(seed)
    rows, regression = int(rng.choice([2, 17, 120, 300, 700])), bool(seed % 2)
    x = rng.normal(size=(rows, rng.integers(1, 7)))
    x[rng.integers(rows, size=rows // 5)] = x[: rows // 5]
    y = np.sin(2 * x[:, 0]) + rng.normal(0, rng.choice([0.02, 0.5]), rows)
    y = y if regression else np.where(np.arange(rows) < 2, np.arange(rows), y > 0.3)
    cost, gamma, epsilon = 10 ** rng.uniform(-2, 3), 10 ** rng.uniform(-3, 1), rng.choice([0, 0.1]) * regression
    train = TrainingSet(x, y, 0 if regression else 2, warn=pytest.fail)
    params = path_of({"gamma": gamma, "epsilon": epsilon})
    function, costs = kernel_of(params, train), cost / np.array([25, 5, 1])
    solver = ExactSolver(train, x[:0], function, 1)
    path = solver._solve(solver._kernel(function), params, costs)

    kernel, y, beta = np.exp(-gamma * cdist(x, x, "sqeuclidean")), y if regression else 1.0 - 2 * y, 0.0
    for step, cost in enumerate(costs):
        beta = path.scales[step, 0] * beta + path.changes[step, 0, solver.places]
        residual, nearly = y - kernel @ beta - path.intercepts[step, 0], 1e-9 * cost
        lower, upper = -cost * (regression | (y < 0)), cost * (regression | (y > 0))
        assert np.all((lower - nearly <= beta) & (beta <= upper + nearly))
        assert abs(beta.sum()) < nearly * rows
        rising = (residual - np.where(beta < -nearly, -epsilon, epsilon))[beta < upper - nearly]
        falling = (-residual - np.where(beta > nearly, -epsilon, epsilon))[beta > lower + nearly]
        rounding = 2e-7 * np.linalg.norm(beta)  # of the float32 kernel
        assert max([*rising, *falling]) < 1e-3 + rounding
