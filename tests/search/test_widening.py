import pytest

from foldwise.families.base import Shape
from foldwise.families.registry import family_named
from foldwise.search.plan import SearchPlan, paths_of
from foldwise.search.widening import wider_paths

SVM = family_named("svm")
PATHS = paths_of("svm", SVM, [{"C": cost, "gamma": gamma} for gamma in (0.25, 1.0) for cost in (1.0, 4.0, 16.0)])


def widened(loss, weight=1.0, effort="normal", rows=200):
    def lead(pick, rivals):
        own, *others = (loss(**path.candidates[at]) for path, at in [pick, *rivals])
        return min(others) / own - 1

    plan = SearchPlan(PATHS, {"svm": Shape(rows, 5, 2)}, {"svm": SVM}, effort)
    return {path.candidates[0]["gamma"] for path in wider_paths(plan, {(PATHS[1], 1): weight}, PATHS, lead)}


def steep_in_gamma(C, gamma):
    return 1 + 0.001 * (C != 4) + 0.2 * (gamma != 1)


def test_an_edge_is_judged_by_the_step_along_its_own_parameter():
    assert widened(steep_in_gamma) == {4.0}
    assert not widened(lambda C, gamma: 1 + 0.2 * (C != 4) + 0.001 * (gamma != 1))


@pytest.mark.parametrize(("effort", "expected"), [("normal", set()), ("thorough", {4.0})])
def test_a_light_member_is_widened_only_by_a_thorough_run(effort, expected):
    assert widened(steep_in_gamma, 0.04, effort) == expected


def test_a_wider_path_must_be_affordable():
    assert not widened(steep_in_gamma, rows=50_000)
