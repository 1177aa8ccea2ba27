import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from made import FAST, codes, labelled, walk
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import foldwise
from foldwise import InputError, InputWarning


def test_the_run_folder_holds_what_the_interface_promises(tmp_path):
    table = labelled()
    run = foldwise.train(table, "target", out=tmp_path / "run", **FAST)
    names = {"report.html", "model.foldwise", "validation.csv", "trials.csv", "result.json", "rows.parquet"}
    assert {path.name for path in (tmp_path / "run").iterdir()} == {*names, ".foldwise.json"}
    assert (
        json.loads((tmp_path / "run/result.json").read_text()) == run.result == foldwise.load(tmp_path / "run").result
    )
    validation = pl.read_csv(tmp_path / "run/validation.csv")
    assert validation.columns == ["row", "fold", "actual", "prediction", "probability_no", "probability_yes"]
    assert validation["row"].to_list() == list(range(1, 241))
    assert validation["actual"].to_list() == table["target"].to_list()
    by_fold = [
        roc_auc_score(fold["actual"] == "yes", fold["probability_yes"]) for fold in validation.partition_by("fold")
    ]
    assert run.result["estimate"]["roc_auc"]["value"] == pytest.approx(np.mean(by_fold), abs=0.005)
    foldwise.load(tmp_path / "run").save(tmp_path / "copy")
    assert {path.name for path in (tmp_path / "copy").iterdir()} == {*names, ".foldwise.json"}


@pytest.mark.parametrize("as_file", [True, False])
def test_sealed_labels_touch_nothing(as_file):
    table, extra = labelled(), labelled(80, seed=1)
    if as_file:
        runs = [
            foldwise.train(table, "target", test=rows, **FAST)
            for rows in (extra, extra.with_columns(pl.col("target").reverse(), pl.col("x1") * 50))
        ]
    else:
        first = foldwise.train(table, "target", test=0.25, **FAST)
        sealed = ~pl.int_range(1, 241).is_in(first.validation["row"].to_list())
        changed = table.with_columns(x1=pl.when(sealed).then(-pl.col("x1")).otherwise("x1"))
        runs = [first, foldwise.train(changed, "target", test=0.25, **FAST)]
    assert runs[0].validation.equals(runs[1].validation)
    assert runs[0].predict(table).equals(runs[1].predict(table))
    assert runs[0].result["test"]["roc_auc"]["value"] > 0.85 > 0.75 > runs[1].result["test"]["roc_auc"]["value"]


def test_a_label_only_in_the_test_file_counts_as_an_error_and_changes_nothing_else():
    known = labelled(60, seed=1)
    strange = pl.concat([known, labelled(20, seed=2).with_columns(target=pl.lit("maybe"))])
    plain, run = (foldwise.train(labelled(), "target", test=rows, **FAST) for rows in (known, strange))
    assert run.validation.equals(plain.validation)
    assert run.result["test"]["accuracy"]["value"] == pytest.approx(0.75 * plain.result["test"]["accuracy"]["value"])
    assert "unseen_label" in codes(run.result)


def test_a_test_file_must_have_the_time_and_should_come_later():
    table = labelled().with_columns(date=walk(240)["date"])
    with pytest.raises(InputError, match="'date'"):
        foldwise.train(table, "target", time="date", drop="date", test=labelled(40, seed=1), **FAST)
    findings = foldwise.train(table[40:], "target", time="date", test=table[:40], **FAST).result["findings"]
    assert any(each["level"] == "warning" and "40 of the 40 test rows" in each["message"] for each in findings)


def test_keywords_take_what_python_users_have():
    frame = labelled().with_columns(w=1.0, date=walk(240)["date"]).to_pandas().set_axis(range(6), axis=1)
    result = foldwise.train(frame, 3, weight=4, drop=2, time=5, test_from=date(2020, 7, 19), json=True, **FAST).result
    assert (result["columns"]["4"]["reason"], result["split"]["sealed"]["rows"]) == ("weight", 40)


def test_scoring_the_same_sealed_rows_again_is_counted_within_a_folder(tmp_path):
    options = {"test": 0.2, "overwrite": True, **FAST}
    results = [foldwise.train(labelled(), "target", out=tmp_path / name, **options).result for name in "aab"]
    assert [result["split"]["sealed"]["times_tested"] for result in results] == [1, 2, 1]
    assert ["test_reused" in codes(result) for result in results] == [False, True, False]


def test_a_tuned_threshold_decides_every_label():
    table = labelled(900).with_columns(target=pl.when(pl.col("x2") < -0.8).then("target").otherwise(pl.lit("no")))
    run = foldwise.train(table, "target", metric="f1", **FAST)
    predicted, held_out = run.predict(table), run.validation
    assert run.result["threshold"] != 0.5
    assert ((predicted["probability_yes"] >= run.result["threshold"]) == (predicted["prediction"] == "yes")).all()
    expected = f1_score(held_out["actual"] == "yes", held_out["prediction"] == "yes")
    assert run.result["estimate"]["f1"]["value"] == pytest.approx(expected, abs=0.01)


def test_prediction_intervals_hold_nine_in_ten_new_values():
    run = foldwise.train(labelled(1500, kind="regression"), "target", **FAST)
    new = run.predict(labelled(5000, 1, "regression"))
    assert new["target"].is_between(new["low"], new["high"]).mean() == pytest.approx(0.9, abs=0.025)
    assert run.result["prediction_interval"]["coverage"] == pytest.approx(0.9, abs=0.025)


def test_weights_reach_fitting_and_scoring():
    table = labelled(400, kind="regression").with_columns(w=pl.Series([1.0, 0.001] * 200))
    spoilt = table.with_columns(target=pl.when(pl.col("w") < 1).then(200 - pl.col("target")).otherwise("target"))
    weighted = foldwise.train(spoilt, "target", weight="w", **FAST).result
    assert weighted["estimate"]["r2"]["value"] > 0.75
    assert weighted["columns"]["w"] == {"kind": "number", "used": False, "reason": "weight"}
    assert foldwise.train(spoilt, "target", drop="w", **FAST).result["estimate"]["r2"]["value"] < 0.1


def test_selecting_among_noise_columns_scores_at_chance():
    scores = []
    for seed in range(3):
        noise = pl.DataFrame(np.random.default_rng(seed).normal(size=(60, 5000)))
        table = noise.with_columns(target=pl.Series(["a", "b"] * 30))
        scores.append(foldwise.train(table, "target", select=100, **FAST).result["estimate"]["accuracy"]["value"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.12)


def test_preparation_is_a_grid_axis():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(240, 150)))
    run = foldwise.train(labelled().hstack(noise), "target", models="knn", grid="select=2,150", blend=False)
    assert run.result["model"]["params"]["select"] == 2


def test_subjects_are_split_apart_with_the_known_subject_score_beside():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(30), 20)
    traits = rng.normal(size=(30, 4))[subject] + rng.normal(0, 0.1, (600, 4))
    table = pl.DataFrame(traits).with_columns(
        patient=pl.Series([f"p{each}" for each in subject]),
        target=rng.normal(size=30)[subject] + rng.normal(0, 0.1, 600),
    )
    result = foldwise.train(table, "target", metric="r2", **FAST).result
    assert result["split"]["group"] == "patient"
    assert result["estimate"]["r2"]["value"] < 0.3 < 0.9 < result["side_scores"][0]["value"]


def test_a_random_walk_does_not_beat_its_last_value():
    table = walk()
    run = foldwise.train(table, "close", horizon=1, test_from="2021-02-01", **FAST)
    assert not run.result["baseline"]["beaten"]
    forecast = run.predict(table)
    assert len(forecast) == 1
    assert forecast["low"][0] < table["close"][-1] < forecast["high"][0]


def test_by_trains_compares_and_routes(tmp_path):
    north = labelled(kind="regression").with_columns(region=pl.lit("north/east"))
    south = labelled(seed=1, kind="regression").with_columns(-pl.col("target"), region=pl.lit("south"))
    table = pl.concat([north, south, north[:4].with_columns(region=pl.lit("isle"))]).sample(
        fraction=1, shuffle=True, seed=0
    )
    result = foldwise.train(table, "target", by="region", out=tmp_path / "run", **FAST).result
    assert [("skipped" in subset) for subset in result["subsets"]] == [True, False, False]
    with pytest.warns(InputWarning, match="'isle'"):
        predicted = foldwise.predict(tmp_path / "run", table)
    assert predicted.filter(region="isle")["prediction"].null_count() == 4
    own = foldwise.predict(tmp_path / "run" / result["subsets"][2]["folder"], table.filter(region="south"))
    assert own.equals(predicted.filter(region="south"))
    assert own["prediction"].max() < 0
    tested = foldwise.test(
        tmp_path / "run", labelled(seed=5, kind="regression").with_columns(region=pl.lit("north/east"))
    )
    assert tested["subsets"][0]["test"]["r2"]["value"] > 0.7
    assert "1 of 1 subset" in tested["verdict"]
    with pytest.warns(InputWarning, match="'isle'"):
        alone = foldwise.predict(tmp_path / "run", table.filter(region="isle"), explain=True)
    assert alone.schema == foldwise.predict(tmp_path / "run", south, explain=True).schema
    with pytest.raises(InputError, match="one subset"):
        foldwise.retrain(tmp_path / "run" / result["subsets"][2]["folder"], south)
    foldwise.train(north, "target", out=tmp_path / "run", overwrite=True, **FAST)
    assert not [path for path in (tmp_path / "run").iterdir() if path.is_dir()]


def test_a_users_estimator_competes_and_is_saved(tmp_path):
    models = [(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 4]})]
    run = foldwise.train(labelled(), "target", models=models, blend=False, out=tmp_path / "run")
    assert run.result["model"]["params"] == {"max_depth": 4}
    assert foldwise.predict(tmp_path / "run", labelled()).equals(run.predict(labelled()))


def test_a_generous_time_limit_changes_nothing():
    free, limited = (foldwise.train(labelled(), "target", time_limit=limit, **FAST) for limit in (None, "1h"))
    assert free.validation.equals(limited.validation)


def test_a_large_table_moves_to_one_split_and_says_so():
    result = foldwise.train(labelled(51_000), "target", models="linear", effort="quick").result
    assert result["split"]["folds"] == 1
    assert "plan" in codes(result)


def test_keywords_win_over_a_config_file(tmp_path):
    (tmp_path / "run.toml").write_text('target = "target"\nfolds = 3\nmodels = ["knn"]\n[grid]\nknn.k = [3, 9]\n')
    run = foldwise.train(labelled(), config=tmp_path / "run.toml", folds=4)
    assert run.result["split"]["folds"] == 4
    assert {json.loads(params)["k"] for params in run.trials["params"]} == {3, 9}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "targte"}, "Did you mean 'target'"),
        ({"target": np.arange(240)}, "name of a column"),
        ({"modles": "svm"}, "Did you mean 'models'"),
        ({"effort": "lots"}, "'quick', 'normal', 'thorough'"),
        ({"drop": ["x1", "x2", "colour"]}, "No column is left"),
        ({"feature": "target"}, "is the target"),
        ({"metric": "rmse"}, "rmse"),
        ({"test": labelled().drop("x1")}, "'x1'"),
    ],
)
def test_bad_options_name_their_cause_and_leave_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        foldwise.train(labelled(), **{"target": "target", "out": tmp_path / "run", **options})
    assert not list(tmp_path.iterdir())
