"""The engine's promises, for every family alone and for all of them raced and blended."""

from dataclasses import replace

import numpy as np
import pytest
from made import FAST, labelled, priced
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise.ensemble import ensemble
from foldwise.ensemble.prediction_intervals import PredictionIntervals
from foldwise.ensemble.training_data import TrainingData
from foldwise.families.knn import FAMILY as KNN
from foldwise.families.registry import NAMES, family_named
from foldwise.options import PrepareOptions, TrainOptions
from foldwise.recipe.features import Features
from foldwise.search.context import SearchContext
from foldwise.search.executor import Threads
from foldwise.search.inner import Objective
from foldwise.search.sizing import search_within_limits
from foldwise.search.space import search_space
from foldwise.tables.read import read_table
from foldwise.threads import single_threaded_libraries
from foldwise.training.task import build_task

KINDS = ["binary", "multiclass", "regression"]


def posed(frame, **keywords):
    options = TrainOptions(**{"effort": "quick", **keywords})
    return build_task(read_table(frame, options, target="target"), "target", options)


def search(study, target=None, workers=1, families=None):
    options = study.options
    request = search_space(options.models, options.grid)
    request = replace(request, families=families or request.families)
    features = Features.from_table(study.table, study.inputs)
    prepare = PrepareOptions(scale=options.scale)
    problem = TrainingData(features, target or study.target, study.layout.dependence, request.families, prepare)
    session = SearchContext(Threads(workers), problem.memory)
    with single_threaded_libraries():
        return search_within_limits(problem, study.layout, request, options, Objective(study.metric), session).searched


def values(held_out):
    return held_out.predicted if held_out.probabilities is None else held_out.probabilities


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((KINDS[position % 3], {"models": name}) for position, name in enumerate(NAMES)),
        *((kind, {}) for kind in KINDS),
        ("binary", {"models": "svm,knn,linear", "metric": "f1", "effort": "normal", "inner_folds": 3}),
    ],
)
def test_an_outer_folds_labels_do_not_change_its_predictions_and_workers_change_nothing(kind, options):
    study = posed(labelled(150, kind=kind), **options)
    rows = study.layout.outer[2].test
    changed = study.target.values.copy()
    changed[rows] = changed[rows][::-1] if study.target.classes else 7 * changed[rows][::-1]
    first = search(study).outcome.held_out
    second = search(study, replace(study.target, values=changed), workers=2).outcome.held_out
    fold = first.fold == 2
    np.testing.assert_array_equal(values(first)[fold], values(second)[fold])
    np.testing.assert_array_equal(first.predicted[fold], second.predicted[fold])
    assert not np.array_equal(values(first)[~fold], values(second)[~fold])


def test_an_outer_folds_labels_inform_neither_its_forms_its_range_nor_its_bounds(monkeypatch):
    study, served, around = posed(priced(150), **FAST), [], PredictionIntervals.around

    def recording(self, predicted):
        served.append((predicted.values, around(self, predicted)))
        return served[-1][1]

    monkeypatch.setattr(PredictionIntervals, "around", recording)
    changed = study.target.values.copy()
    changed[study.layout.outer[2].test] *= -1
    searched = search(study)
    search(study, replace(study.target, values=changed))
    (values, bounds), (other_values, other_bounds) = served[2], served[7]
    np.testing.assert_array_equal(
        [values, bounds.low, bounds.high], [other_values, other_bounds.low, other_bounds.high]
    )
    assert served[0][1].low.min() >= 0 > served[5][1].low.min()
    # The reported coverage is that of these very intervals.
    actual = [study.target.values[split.test] for split in study.layout.outer]
    inside = [(each.low <= y) & (y <= each.high) for (_, each), y in zip(served, actual, strict=False)]
    assert searched.coverage == np.concatenate(inside).mean()


@pytest.mark.parametrize("name", NAMES)
def test_one_worker_and_two_agree_and_a_reloaded_model_predicts_the_same(name, tmp_path):
    table = labelled(120, kind=KINDS[(NAMES.index(name) + 1) % 3])
    one, two = (foldwise.train(table, "target", models=name, effort="quick", jobs=jobs) for jobs in (1, 2))
    assert one.validation.equals(two.validation)
    assert one.trials.equals(two.trials)
    two.save(tmp_path / "run")
    assert foldwise.load(tmp_path / "run").predict(table).equals(one.predict(table))


@pytest.mark.parametrize("inner_folds", [None, 5])
def test_outer_predictions_are_those_of_grid_search_nested_by_hand(inner_folds):
    alphas = [0.1, 10.0, 30.0, 300.0]
    table = labelled(90, kind="regression").drop("colour")
    grid = {"linear.alpha": alphas, "linear.l1_ratio": [0.0]}
    study = posed(table, models="linear", grid=grid, scale="standard", inner_folds=inner_folds)
    held_out = search(study).outcome.held_out
    x, y = table.drop("target").to_numpy(), table["target"].to_numpy()
    for fold, (outer, inner) in enumerate(zip(study.layout.outer, study.layout.inner, strict=True)):
        cv = [(np.searchsorted(outer.train, each.train), np.searchsorted(outer.train, each.test)) for each in inner]
        pipeline = make_pipeline(StandardScaler(), Ridge())
        reference = GridSearchCV(pipeline, {"ridge__alpha": alphas}, cv=cv, scoring="neg_root_mean_squared_error")
        expected = reference.fit(x[outer.train], y[outer.train]).predict(x[outer.test])
        np.testing.assert_allclose(held_out.predicted[held_out.fold == fold], expected, rtol=1e-8)


class Flaky(type(KNN)):
    def predict_grid(self, train, x, candidates):
        if any(params["k"] == 7 for params in candidates):
            raise MemoryError("no room")
        return super().predict_grid(train, x, candidates)

    def fit(self, train, params):
        if params.get("k") == 15:
            raise ValueError("not on all rows")
        return super().fit(train, params)


def test_failed_candidates_are_ruled_out_and_the_rest_go_on():
    study = posed(labelled(), models="knn", grid={"knn.k": [1, 7, 15]})
    searched = search(study, families={"knn": Flaky()})
    assert [member.params["k"] for member in searched.ensemble.members] == [1]
    failed = [at for at, candidate in enumerate(searched.outcome.candidates) if candidate.params["k"] == 7]
    assert np.isnan(searched.outcome.final.scores[failed]).all()
    assert any(finding.code == "failed_fit" and "no room" in finding.message for finding in searched.findings)


@pytest.mark.parametrize("grid", [[0.1, 1, 10], [10, 1, 0.1]])
def test_ties_go_to_the_simpler_model_whatever_the_order(grid):
    table = labelled().select("x1", "target")  # with one input, every C ranks the rows alike
    run = foldwise.train(table, "target", models="linear", grid={"linear.C": grid, "linear.l1_ratio": [0]})
    assert run.result["model"]["params"]["C"] == 0.1


def test_one_standard_error_gives_a_simpler_model():
    table = labelled(kind="regression")
    grid = {"linear.alpha": np.logspace(-2, 2.5, 19), "linear.l1_ratio": [0]}
    best, plain = (foldwise.train(table, "target", models="linear", grid=grid, one_se=flag) for flag in (False, True))
    assert plain.result["model"]["params"]["alpha"] > best.result["model"]["params"]["alpha"]


def test_racing_drops_a_hopeless_family_and_keeps_the_winner():
    table = labelled(1500, kind="regression")
    options = {"models": "linear,knn", "grid": {"knn.k": [1]}, "blend": False}
    raced, full = (foldwise.train(table, "target", search=search, **options) for search in ("race", "grid"))
    assert raced.result["model"] == full.result["model"]
    assert raced.validation.equals(full.validation)
    knn_trials = [(run.trials["family"] == "knn").sum() for run in (raced, full)]
    assert 0 < 3 * knn_trials[0] < knn_trials[1]


def test_random_search_tries_a_seeded_sample():
    options = {"models": "knn", "grid": {"knn.k": range(1, 60)}, "search": "random", "effort": "quick"}
    tried = [set(foldwise.train(labelled(), "target", seed=seed, **options).trials["params"]) for seed in (0, 0, 1)]
    assert len(tried[0]) == 5
    assert tried[0] == tried[1] != tried[2]


class Cramped(type(KNN)):
    def grid(self, shape, effort):
        return [{"k": k, "weights": "uniform"} for k in (1, 2)]


def test_a_default_grid_is_widened_past_its_edge_and_a_users_is_only_reported():
    widened = search(posed(labelled(), models="knn", effort="normal"), families={"knn": Cramped()})
    assert widened.ensemble.members[0].params["k"] > 2
    given = search(posed(labelled(), models="knn", effort="normal", grid={"knn.k": [1, 2]})).outcome
    assert {candidate.params["k"] for candidate in given.candidates} == {1, 2}
    assert given.on_edge == ["knn.k"]


def test_a_grid_is_not_widened_where_the_last_step_to_its_edge_gained_little():
    class Flat(type(family_named("linear"))):
        def grid(self, shape, effort):
            return [{"alpha": alpha} for alpha in (0.01, 0.1)]

    task = posed(labelled(kind="regression"), models="linear", effort="normal")
    outcome = search(task, families={"linear": Flat()}).outcome
    assert outcome.on_edge == []
    assert {candidate.params["alpha"] for candidate in outcome.candidates} == {0.01, 0.1}


def test_a_blend_is_used_where_families_err_differently_unless_turned_off():
    table = labelled(600, kind="regression")
    table = table.with_columns(target=table["target"] + 8 * np.sin(3 * table["x1"].to_numpy()))
    blended, single = (
        foldwise.train(table, "target", models="linear,knn", blend=flag).result for flag in (True, False)
    )
    assert (blended["model"]["family"], len(single["model"]["members"])) == ("blend", 1)
    assert blended["estimate"]["rmse"]["value"] < single["estimate"]["rmse"]["value"]


def test_noise_scores_at_chance_with_blending_racing_and_threshold_tuning():
    options = {"models": "linear,knn,svm", "metric": "balanced_accuracy", "effort": "quick"}
    results = [foldwise.train(labelled(200, seed, "noise"), "target", **options).result for seed in range(8)]
    assert np.mean([result["estimate"]["balanced_accuracy"]["value"] for result in results]) == pytest.approx(
        0.5, abs=0.03
    )
    assert sum(result["baseline"]["beaten"] for result in results) <= 1


def test_a_family_whose_first_fits_are_hopeless_is_not_pursued():
    table = labelled(1500, kind="regression")
    options = {"models": "linear,svm", "grid": {"svm.gamma": [300, 400, 500, 600], "svm.C": [1]}, "blend": False}
    trials = foldwise.train(table, "target", search="race", **options).trials
    assert trials.filter(family="svm")["params"].n_unique() == 2


def test_batches_on_all_cores_give_the_answers_of_one_batch(monkeypatch):
    run, rows = foldwise.train(labelled(), "target", effort="quick"), labelled(1000, seed=1)
    whole = run.predict(rows)
    monkeypatch.setattr(ensemble, "_BATCH_CELLS", 1)
    assert_frame_equal(run.predict(rows), whole, abs_tol=1e-6)
