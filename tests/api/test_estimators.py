"""foldwise.Classifier and foldwise.Regressor, splitters as folds, and the progress line."""

import io
import pickle

import numpy as np
import polars as pl
import pytest
from made import labelled
from sklearn import model_selection as selection
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import foldwise
from foldwise.api import progress

LINEAR = {"models": "linear", "effort": "quick", "jobs": 1}


@parametrize_with_checks([foldwise.Classifier(folds=3, **LINEAR), foldwise.Regressor(folds=3, **LINEAR)])
@pytest.mark.filterwarnings("ignore::foldwise.InputWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_fit_is_train_and_it_works_among_scikit_learns_tools():
    table = labelled().to_pandas()
    x, y = table.drop(columns="target"), table["target"]
    fitted = pickle.loads(pickle.dumps(foldwise.Classifier(**LINEAR).fit(x, y)))
    expected = foldwise.train(table, "target", **LINEAR).predict(x)
    assert list(fitted.predict(x)) == list(expected["prediction"])
    np.testing.assert_array_equal(fitted.predict_proba(x), expected[["probability_no", "probability_yes"]])
    pipeline = make_pipeline(PCA(), foldwise.Classifier(**LINEAR))
    assert selection.cross_val_score(pipeline, x[["x1", "x2"]], y, cv=2, scoring="roc_auc").min() > 0.85
    with pytest.raises(foldwise.InputError, match="Did you mean 'effort'"):
        foldwise.Regressor(efort="quick")


@pytest.mark.parametrize(
    "splitter",
    [
        selection.KFold(4),
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        selection.TimeSeriesSplit(3),
        selection.PredefinedSplit(np.where(np.arange(240) < 60, 0, -1)),
        selection.GroupKFold(3),
    ],
)
def test_a_splitters_folds_are_the_outer_folds(splitter):
    table, groups = labelled(), np.arange(240) // 6 if isinstance(splitter, selection.GroupKFold) else None
    options = {} if groups is None else {"group": "shop"}
    rows = table if groups is None else table.with_columns(shop=groups)
    scored = foldwise.train(rows, "target", folds=splitter, **options, **LINEAR).validation
    expected = {
        (row + 1, fold)
        for fold, (_, test) in enumerate(splitter.split(table, table["target"], groups), 1)
        for row in test
    }
    assert set(scored.select("row", "fold").rows()) == expected


def test_a_splitter_that_would_flatter_is_refused():
    table = labelled().with_columns(shop=pl.int_range(240) // 6)
    with pytest.raises(foldwise.InputError, match="'shop' on both sides"):
        foldwise.train(table, "target", group="shop", folds=selection.KFold(shuffle=True), **LINEAR)
    with pytest.raises(foldwise.InputError, match="cannot keep the gap"):
        foldwise.train(table, "target", time="shop", gap=3, folds=selection.TimeSeriesSplit(), **LINEAR)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_call_shows_progress_only_in_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    foldwise.train(labelled(), "target", **LINEAR)
    assert ("Tuning:" in stream.getvalue()) if terminal else stream.getvalue() == ""
