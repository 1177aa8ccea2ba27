"""The SVM's parameters, default grids and widening."""

import pytest

from foldwise.errors import InputError
from foldwise.families.base import Shape
from foldwise.families.svm.family import FAMILY

GRID = [{"C": cost, "gamma": gamma} for gamma in (0.25, 1.0, 4.0) for cost in (1.0, 4.0, 16.0)]


@pytest.mark.parametrize(
    "params",
    [
        {"C": 0},
        {"C": "big"},
        {"C": float("inf")},
        {"gamma": -1},
        {"gamma": "wide"},
        {"kernel": "sigmoid"},
        {"degree": 2.5},
        {"epsilon": -0.1},
        {"tol": 0},
        {"landmarks": 10**6},
        {"class_weight": "heavy"},
        {"gama": 1},
    ],
    ids=str,
)
def test_a_bad_value_is_refused_by_name(params):
    with pytest.raises(InputError, match=next(iter(params))):
        FAMILY.check(params, 2)


def test_a_path_holds_every_c_and_ignores_what_its_kernel_does():
    assert FAMILY.path({"C": 1, "degree": 2}) == FAMILY.path({"C": 9, "degree": 5})
    assert FAMILY.path({"kernel": "linear", "gamma": 1}) == FAMILY.path({"kernel": "linear", "gamma": 2})
    assert FAMILY.path({"gamma": 1}) != FAMILY.path({"gamma": 2})


def test_simpler_models_sort_first():
    ordered = [{"kernel": "linear", "C": 9}, {"C": 1, "gamma": 0.1}, {"C": 1, "gamma": 2}, {"C": 4, "gamma": 0.1}]
    assert sorted([*ordered[2:], *ordered[:2]], key=FAMILY.simplicity) == ordered


@pytest.mark.parametrize("effort", ["quick", "normal", "thorough"])
def test_gamma_follows_the_spread_but_not_its_last_digits(effort):
    def gammas(spread):
        return [params["gamma"] for params in FAMILY.grid(Shape(500, 30, 2, spread), effort)]

    assert gammas(30.0) == gammas(29.9) == [gamma * 1024 for gamma in gammas(30.0 * 1024)]


@pytest.mark.parametrize(("rows", "approximate"), [(19_020, False), (100_000, True)])
def test_only_a_large_table_is_approximated(rows, approximate):
    for params in FAMILY.grid(Shape(rows, 10, 2, 10.0), "normal"):
        FAMILY.check(params, 2)
        assert (FAMILY.notice(params) is not None) == approximate


def test_only_an_edge_is_widened():
    assert FAMILY.beyond({"C": 4.0, "gamma": 1.0}, GRID) == []
    assert FAMILY.beyond({"C": 16.0, "gamma": 1.0}, GRID) == [{"C": 64.0, "gamma": 1.0}]
    assert FAMILY.beyond({"C": 1.0, "gamma": 1.0}, GRID) == [{"C": 0.25, "gamma": 1.0}]
    assert FAMILY.beyond({"C": 4.0, "gamma": 4.0}, GRID) == [{"C": cost, "gamma": 16.0} for cost in (1.0, 4.0, 16.0)]


def test_a_lone_value_and_a_limit_are_not_widened():
    assert FAMILY.beyond({"C": 4.0}, [{"C": 4.0}]) == []
    assert FAMILY.beyond({"C": 4096.0}, [{"C": 1024.0}, {"C": 4096.0}]) == []


def test_a_regression_that_wants_a_larger_c_also_tries_a_narrower_tube():
    tried = [params | {"epsilon": 0.1} for params in GRID]
    assert {"C": 64.0, "gamma": 1.0, "epsilon": 0.025} in FAMILY.beyond(tried[5], tried)


def test_the_guessed_time_grows_as_each_method_does():
    def growth(params, rows):
        small, large = (FAMILY.seconds(Shape(size, 20, 2, 20.0), [params]) for size in (rows, 4 * rows))
        return large / small

    assert growth({}, 3000) > 10
    assert 2 < growth({"landmarks": 500}, 25_000) <= 4
