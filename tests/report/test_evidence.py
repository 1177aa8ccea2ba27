"""The charts' numbers, against scikit-learn and against models whose behaviour is known."""

import json
import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made import labelled
from report_runs import trained
from sklearn import metrics
from sklearn.calibration import calibration_curve

import foldwise
from foldwise.assess.chart_data.fold_picture import fold_picture
from foldwise.assess.chart_data.gather import gather_chart_data, prediction_charts
from foldwise.assess.chart_data.learning import nested_subset
from foldwise.assess.chart_data.refits import to_score
from foldwise.assess.chart_data.summaries import histogram, sampled
from foldwise.assess.chart_data.tuning import tuning_views
from foldwise.ensemble.training_data import Candidate
from foldwise.families.registry import NAMES, family_named
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.registry import RMSE, ROC_AUC
from foldwise.options import ReadOptions, SplitOptions
from foldwise.recipe.features import Features
from foldwise.search.outcome import ModelForCharts, SearchOutcome, TuningScores
from foldwise.splits.design import make_layout
from foldwise.splits.layout import Dependence
from foldwise.tables.read import read_table
from foldwise.target import Target


def classified(rows, classes=2, weighted=False):
    rng = np.random.default_rng(rows)
    probabilities = rng.dirichlet(np.ones(classes), rows)
    actual = (rng.random((rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    target = Target(
        "t", actual, tuple(range(classes)), 1 if classes == 2 else None, rng.random(rows) if weighted else None
    )
    return HeldOut(np.arange(rows), np.zeros(rows, int), target, probabilities.argmax(axis=1), probabilities)


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_and_slider_match_scikit_learn(weighted):
    held_out = classified(150, weighted=weighted)
    actual, scores, weights = held_out.target.values, held_out.probabilities[:, 1], held_out.target.weights
    chart_data = prediction_charts(replace(held_out, predicted=(scores >= 0.333).astype(int)), threshold=0.333)
    (curve,), slider = chart_data["curves"], chart_data["slider"]
    alarms, recall, _ = metrics.roc_curve(actual, scores, sample_weight=weights, drop_intermediate=False)
    precision = metrics.precision_recall_curve(actual, scores, sample_weight=weights)[0]
    assert curve["alarm_rate"] == pytest.approx(alarms[1:], abs=1e-4)
    assert curve["recall"] == pytest.approx(recall[1:], abs=1e-4)
    assert curve["precision"] == pytest.approx(precision[-2::-1], abs=1e-4)
    assert slider["thresholds"][slider["start"]] == 0.333
    for at in (0, 17, slider["start"], 90):
        counts = metrics.confusion_matrix(actual, scores >= slider["thresholds"][at], sample_weight=weights)
        shown = slider["weighted"] or slider["rows"]
        assert [shown["alarms"][at], shown["caught"][at]] == pytest.approx(counts[:, 1])
    assert slider["rows"]["positives"] == actual.sum()


def test_calibration_matches_scikit_learn():
    held_out = classified(1000)
    observed, stated = calibration_curve(
        held_out.target.values, held_out.probabilities[:, 1], n_bins=10, strategy="quantile"
    )
    found = prediction_charts(held_out)["calibration"]
    assert found["observed"] == pytest.approx(observed, abs=1e-4)
    assert found["stated"] == pytest.approx(stated, abs=1e-4)


def test_evidence_is_bounded_whatever_the_rows_or_classes():
    values = np.random.default_rng(0).normal(size=200_000)
    quantities = HeldOut(np.arange(len(values)), np.zeros(len(values), int), Target("t", values), values / 2)
    for held_out in (classified(200_000), classified(3000, 300), quantities):
        assert len(json.dumps(prediction_charts(held_out), allow_nan=False)) < 100_000


@pytest.mark.parametrize("seed", range(8))
def test_a_histogram_accounts_for_every_value(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.standard_cauchy(500) * 10.0 ** rng.integers(-3, 6))
    values = values.round() if seed % 2 else values
    found = histogram(values)
    assert sum(found["counts"]) + found["outside"] == 500
    assert found["outside"] <= 6
    assert len(found["counts"]) <= 31
    assert np.abs(found["counts"] - np.histogram(values, found["edges"])[0]).max() <= 1  # the ends are rounded


def known_model(planned_seconds=10.0, fit_seconds=0.001, fits=None):
    """A search whose saved model is always y = 3a + b, and which ignores c."""
    x = np.random.default_rng(0).normal(size=(1000, 3))
    table = read_table(pl.DataFrame(x, schema=["a", "b", "c"]), ReadOptions())
    features, target = Features.from_table(table, ["a", "b", "c"]), Target("y", x @ [3, 1, 0])
    layout = make_layout(target, Dependence(), SplitOptions())

    def exact(some):
        return [3, 1, 0] @ some.values_at(some.lines_of(["a", "b", "c"]))

    def fit(rows):
        if fits is not None:
            fits.append(len(rows))
        return lambda some: exact(some) + 100 / len(rows)

    rows = np.concatenate([split.test for split in layout.outer])
    held_out = HeldOut(rows, np.arange(1000) // 200, target.take(rows), target.values[rows] + 100 / 800)
    candidate, choice = Candidate("linear", {}), TuningScores({0: 1.0}, 0, np.ones((1, 4)), None)
    outcome = SearchOutcome(
        metric=RMSE,
        families={name: family_named(name) for name in NAMES},
        layout=layout,
        candidates=[candidate],
        outer=[choice] * 5,
        final=choice,
        held_out=held_out,
        by_family={"linear": held_out},
        training=held_out,
        sealed=None,
        family_seconds={},
        on_edge=[],
        planned_seconds=planned_seconds,
        saved=ModelForCharts(exact, fit, fit_seconds / 800, fit_seconds / 20_000),
    )
    return outcome, table, features, target


def test_importance_effects_and_learning_of_a_known_model():
    chart_data = gather_chart_data(*known_model())
    importance = {each["name"]: each["value"] for each in chart_data["importance"]["columns"]}
    assert list(importance) == ["a", "b", "c"]
    # Shuffling a unit normal column with coefficient w adds an error of deviation w times the root of 2.
    assert list(importance.values()) == pytest.approx([3 * 2**0.5 - 0.125, 2**0.5 - 0.125, 0], rel=0.08, abs=1e-9)
    slopes = [np.polyfit(effect["values"], effect["lines"]["y"], 1)[0] for effect in chart_data["effects"][:2]]
    assert slopes == pytest.approx([3, 1])
    assert chart_data["learning"]["rows"] == [100, 200, 400, 800]
    assert chart_data["learning"]["held_out"] == pytest.approx([1, 0.5, 0.25, 0.125])
    assert chart_data["learning"]["gain"]["low"] > 0


def test_evidence_is_the_same_with_any_number_of_workers():
    assert gather_chart_data(*known_model(fit_seconds=0.05), workers=3) == gather_chart_data(
        *known_model(fit_seconds=0.05)
    )


def test_a_costly_model_is_refitted_on_fewer_rows():
    fits = []
    chart_data = gather_chart_data(*known_model(planned_seconds=100, fit_seconds=10, fits=fits))
    assert 10 * sum(fits) / 800 < 0.1 * 100
    assert chart_data["learning"]["rows"][-1] == 800  # from the search's own fit
    assert chart_data["learning"]["gain"]["value"] > 0


def test_a_deadline_skips_the_fits_and_says_so():
    fits = []
    chart_data = gather_chart_data(*known_model(fits=fits), deadline=time.monotonic())
    assert fits == []
    assert chart_data["errors"]["rows"] == 1000
    assert "time limit" in chart_data["skipped"]["why"]
    assert len(chart_data["skipped"]["parts"]) == 3


def test_a_model_that_cannot_be_refitted_costs_only_its_charts():
    def refuse(rows):
        raise ValueError("too few rows")

    outcome, *rest = known_model()
    chart_data = gather_chart_data(replace(outcome, saved=replace(outcome.saved, refit=refuse)), *rest)
    assert "importance" not in chart_data
    assert "column importance" in chart_data["skipped"]["parts"]


def test_learning_subsets_respect_groups_time_and_classes():
    rows, rng = np.arange(40, 400), np.random.default_rng(0)
    target = Target("t", (np.arange(400) % 100 == 0).astype(np.intp), ("a", "b"), 1)
    groups, times = rng.integers(0, 30, 400), rng.integers(0, 50, 400).astype(float)
    for dependence in (Dependence(), Dependence(groups=groups), Dependence(times=times)):
        small, large = (nested_subset(rows, share, target, dependence) for share in (0.25, 0.5))
        rest = np.setdiff1d(rows, small)
        assert set(small) < set(large) < set(rows)
        assert 60 < len(small) < 120
        if dependence.groups is not None:
            assert not set(groups[small]) & set(groups[rest])
        elif dependence.times is not None:
            assert times[small].min() > times[rest].max()
        else:
            assert target.values[small].sum() == 1


def test_a_sample_for_roc_auc_keeps_a_rare_class():
    target, rows = Target("t", (np.arange(50_000) % 1000 == 0).astype(np.intp), ("a", "b"), 1), np.arange(50_000)
    assert target.values[to_score(rows, 1000, target, ROC_AUC)].sum() == 50
    assert target.values[to_score(rows, 1000, target, "log_loss")].sum() < 6


def test_the_fold_picture_shows_the_real_splits():
    target = Target("t", np.random.default_rng(0).normal(size=300))
    layout = make_layout(target, Dependence(times=np.arange(300.0)[::-1].copy(), time="day"), SplitOptions(test=0.2))
    picture = fold_picture(layout, 300)
    for band, split in zip(picture["outer"], layout.outer, strict=True):
        for part, rows in zip(band["parts"], (split.train, split.test), strict=True):
            assert part["rows"] == len(rows)
            assert part["spans"] == [pytest.approx([(299 - rows.max()) / 300, (300 - rows.min()) / 300], abs=1e-4)]
    assert picture["final"][1] == {"role": "sealed", "rows": 60, "spans": [[0.8, 1]]}


def test_tuning_lines_take_the_best_of_the_other_parameters():
    candidates = [Candidate("svm", {"C": c, "gamma": gamma, "kernel": "rbf"}) for c in (1, 10) for gamma in (0.1, 1)]
    # The last was dropped after the easy first split, where it trailed the winner by 0.1.
    scores = np.array([[0.7, 0.5], [0.6, 0.4], [0.9, 0.7], [0.8, np.nan]])
    choice = TuningScores({2: 1.0}, 2, scores, None)
    (view,) = tuning_views(candidates, [choice, choice], choice, ROC_AUC)
    cost, gamma = view["parameters"]
    assert (cost["values"], cost["scores"], cost["saved"]) == (
        [1, 10],
        [0.6, 0.8],
        [{"at": 1, "weight": 1, "score": 0.8}],
    )
    assert (gamma["scores"], gamma["spread"], gamma["alone"]) == ([0.8, 0.7], 0.1, True)
    assert view["map"]["scores"] == [[0.6, 0.5], [0.8, 0.7]]
    assert view["dropped"] == 1
    assert tuning_views(candidates, [choice, choice], None, ROC_AUC)[0]["map"] == view["map"] | {"saved": []}


def test_stars_mark_the_members_of_a_blend_and_not_its_best_candidate():
    candidates = [Candidate("svm", {"C": c}) for c in (1, 10, 100)] + [Candidate("knn", {"k": k}) for k in (1, 5)]
    choice = TuningScores({0: 0.7, 2: 0.3}, 1, np.array([[0.7], [0.9], [0.8], [0.5], [0.6]]), None)
    svm, knn = tuning_views(candidates, [choice], choice, ROC_AUC)
    assert [(each["at"], each["weight"]) for each in svm["parameters"][0]["saved"]] == [(0, 0.7), (2, 0.3)]
    assert (knn["weight"], knn["parameters"][0]["saved"]) == (0, [])


def test_parameters_that_only_change_together_share_one_chart():
    presets = [dict(zip("abcde", values, strict=True)) for values in ((1, 2, 3, 4, "x"), (5, 6, 7, 8, "y"))]
    candidates = [Candidate("boost", preset | {"rounds": rounds}) for preset in presets for rounds in (10, 20)]
    choice = TuningScores({3: 1.0}, 3, np.array([[0.5], [0.6], [0.7], [0.8]]), None)
    rounds, joined = tuning_views(candidates, [choice], choice, ROC_AUC)[0]["parameters"]
    assert (rounds["name"], rounds["joined"], joined["joined"]) == ("rounds", False, True)
    assert joined["values"] == ["a=1, b=2, c=3, d=4, e=x", "a=5, b=6, c=7, d=8, e=y"]


def test_effects_are_those_of_the_saved_blend():
    rows = labelled(200, kind="regression").with_columns(pl.col("target") + 8 * (3 * pl.col("x1")).sin())
    run = foldwise.train(rows, "target", models="linear,knn,svm", effort="quick", jobs=1)
    assert len(run.result["model"]["members"]) > 1
    effect = next(each for each in run.contents.chart_data["effects"] if each["name"] == "x1")
    rest = rows.drop("target")[sampled(len(rows), effect["rows"])]
    means = [run.predict(rest.with_columns(x1=value))["prediction"].mean() for value in effect["values"][2:-2]]
    assert effect["lines"]["target"][2:-2] == pytest.approx(means, rel=1e-4)


def test_a_rare_category_that_matters_is_in_the_effect_chart():
    rng = np.random.default_rng(0)
    town = np.append(rng.integers(0, 40, 1190), [40] * 10)
    rows = pl.DataFrame({"town": [f"town {each}" for each in town], "y": 9.0 * (town == 40) + rng.normal(size=1200)})
    run = foldwise.train(rows.sample(fraction=1, shuffle=True, seed=0), "y", models="linear", group="none", jobs=1)
    (effect,) = run.contents.chart_data["effects"]
    assert effect["values"][np.argmax(effect["lines"]["y"])] == "town 40"
    assert "shows 24 of its 41 categories" in run.report()


def test_a_huge_grid_gives_bounded_views():
    rng = np.random.default_rng(0)
    candidates = [Candidate("svm", {"C": c, "gamma": gamma}) for c, gamma in rng.random((3000, 2)).tolist()]
    choice = TuningScores({0: 1.0}, 0, rng.random((3000, 2)), None)
    assert len(json.dumps(tuning_views(candidates, [choice] * 50, choice, RMSE), allow_nan=False)) < 30_000


def test_a_forecast_is_drawn_against_its_own_baseline():
    chart_data = trained("forecast").contents.chart_data
    series = chart_data["timeline"]["series"]
    assert series["baseline"][1:] == series["actual"][:-1]
    assert chart_data["timeline"]["sealed_from"] in series["times"]
    assert [each["name"] for each in chart_data["importance"]["columns"]].count("close") == 1


def test_leave_one_out_still_gets_importance():
    assert trained("loo").contents.chart_data["importance"]["rows"] >= 6
