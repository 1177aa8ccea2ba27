"""scikit-learn's private names are used in one module, and the searches outlive the loss of any of them."""

import ast
import importlib
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier

import foldwise
from foldwise.sklearn_api import private

X, Y = make_classification(60, 5, flip_y=0.2, random_state=0)
GRID = {"alpha": [0.1, 300.0]}
DOCUMENTED = {"_safe_indexing"}


def test_nothing_is_missing_from_this_scikit_learn():
    assert private.MISSING == []


def test_no_other_module_imports_a_private_name():
    found = set()
    for path in Path(foldwise.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("sklearn"):
                parts = {*node.module.split("."), *(alias.name for alias in node.names)} - DOCUMENTED
                found |= {(path.name, part) for part in parts if part.startswith("_")}
    assert not found


@pytest.fixture(params=["_fit_and_score", "_warn_or_raise_about_fit_failures"])
def lost(request, monkeypatch):
    """The name that `private` did not find. scikit-learn itself keeps it, as it would under another name."""
    with monkeypatch.context() as patch:
        patch.delattr(model_selection._validation, request.param)
        importlib.reload(private)
    yield request.param
    importlib.reload(private)


def test_a_search_falls_back_and_says_so(lost):
    with pytest.warns(UserWarning, match=f"{lost}.*ordinary"):
        ours = foldwise.GridSearchCV(RidgeClassifier(), GRID).fit(X, Y)
    assert ours.best_score_ == model_selection.GridSearchCV(RidgeClassifier(), GRID).fit(X, Y).best_score_
    assert all(path.name == "ordinary" and lost in path.reason for path in ours.paths)


@pytest.mark.filterwarnings("ignore:One or more")
def test_nested_cv_falls_back_and_says_so(lost):
    options = {"cv": 3, "n_jobs": 1, "scoring": "roc_auc", "sample_weight": np.linspace(0.5, 2, len(Y))}
    with pytest.warns(UserWarning, match=lost), pytest.warns(FitFailedWarning):
        slow = foldwise.nested_cv(RidgeClassifier(), {"alpha": [*GRID["alpha"], -1]}, X, Y, **options)
    assert slow.estimate.low < slow.estimate.value and "What each fold chose" in slow.report()
    importlib.reload(private)
    quick = foldwise.nested_cv(RidgeClassifier(), GRID, X, Y, **options)
    assert slow.scores == pytest.approx(quick.scores) and slow.best_params == quick.best_params
    assert slow.predictions.decisions == pytest.approx(quick.predictions.decisions)
    assert (slow.paths[0].name, quick.paths[0].name) == ("ordinary", "shared work")
