import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate

from foldwise.errors import InputError
from foldwise.sklearn_api.splitters import BalancedFolds, ForwardFolds, Holdout

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=120), "step": rng.permutation(120)})
Y = X["x"] + rng.normal(scale=0.1, size=120)
GROUPS = np.array([f"p{row % 12}" for row in range(120)], dtype=object)


@pytest.mark.parametrize("splitter", [BalancedFolds(4, repeats=2), ForwardFolds(4, time="step"), Holdout(0.25)])
@pytest.mark.parametrize("routing", [False, True])
def test_scikit_learn_passes_groups_to_the_splitter(splitter, routing):
    given = {"params": {"groups": GROUPS}} if routing else {"groups": GROUPS}
    with sklearn.config_context(enable_metadata_routing=routing):
        found = cross_validate(Ridge(), X, Y, cv=splitter, return_indices=True, **given)["indices"]
    assert len(found["test"]) == splitter.get_n_splits()
    for train, test in zip(found["train"], found["test"], strict=True):
        assert not set(GROUPS[train]) & set(GROUPS[test])


def test_forward_folds_nest():
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 1e4]}, cv=ForwardFolds(3, time="step"))
    assert cross_validate(search, X, Y, cv=ForwardFolds(time="step"))["test_score"].min() > 0.9


def test_leave_one_out_predicts_every_row():
    assert np.corrcoef(cross_val_predict(Ridge(), X[:20], Y[:20], cv=BalancedFolds("loo")), Y[:20])[0, 1] > 0.9


def test_text_labels_are_stratified():
    labels = np.array(["rare"] * 10 + ["common"] * 110)
    assert [(labels[test] == "rare").sum() for _, test in BalancedFolds().split(X, labels)] == [2] * 5


def test_dates_and_a_gap():
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["step"], "D")
    for splitter in (ForwardFolds(time=dates, gap="7d"), Holdout(time=dates.dt.strftime("%Y-%m-%d"), gap="7d")):
        assert {(dates[test].min() - dates[train].max()).days for train, test in splitter.split(X)} == {8}


def test_times_of_another_length_are_refused():
    with pytest.raises(InputError, match="3 values for 120 rows"):
        ForwardFolds(time=[1, 2, 3]).split(X)
