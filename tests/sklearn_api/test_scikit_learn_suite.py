"""scikit-learn's own tests of its searches, and its estimator checks, run on our classes."""

import importlib.util
import sys
from unittest.mock import patch

import pytest
from sklearn import model_selection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import foldwise


def swapped_in():
    """The module, imported while our classes stand in for scikit-learn's."""
    spec = importlib.util.find_spec("sklearn.model_selection.tests.test_search")
    module = importlib.util.module_from_spec(spec)
    ours = {"GridSearchCV": foldwise.GridSearchCV, "RandomizedSearchCV": foldwise.RandomizedSearchCV}
    sys.modules[spec.name] = module  # for pickle
    with patch.multiple(model_selection, **ours):
        spec.loader.exec_module(module)
    return module


upstream = swapped_in()
globals().update({name: test for name, test in vars(upstream).items() if name.startswith("test_")})
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def test_the_suite_runs_on_our_classes():
    assert (upstream.GridSearchCV, upstream.RandomizedSearchCV) == (foldwise.GridSearchCV, foldwise.RandomizedSearchCV)


SEARCHES = [
    ("GridSearchCV", LogisticRegression(), {"C": [0.1, 1.0]}),
    ("RandomizedSearchCV", Ridge(), {"alpha": [0.1, 1.0]}),
    ("GridSearchCV", make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 1.0]}),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "estimator", "grid"), SEARCHES)
def test_estimator_checks_pass_wherever_they_do_for_scikit_learn(kind, estimator, grid):
    def failed(library):
        results = check_estimator(getattr(library, kind)(estimator, grid, cv=2, error_score="raise"), on_fail=None)
        assert len(results) > 30
        return {result["check_name"] for result in results if result["status"] == "failed"}

    ours = failed(foldwise)
    assert not ours or ours <= failed(model_selection)
