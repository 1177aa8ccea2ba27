import json

import polars as pl
import pytest
from made import FAST, codes, labelled, walk

import foldwise
from foldwise import InputError

NEW = labelled(20, seed=1).drop("target")


@pytest.fixture
def folder(tmp_path):
    foldwise.train(labelled(400), "target", out=tmp_path / "run", **FAST)
    return tmp_path / "run"


def test_retraining_appends_promotes_and_rolls_back(folder):
    before, later = foldwise.predict(folder, NEW), labelled(200, seed=8)
    expected = foldwise.test(folder, later)["test"]["roc_auc"]["value"]
    report = foldwise.retrain(folder, later, append=True).result["retrain"]
    assert (report["promoted"], report["new_rows"], report["serving"]) == (True, 200, 2)
    assert report["old_on_new_rows"]["roc_auc"]["value"] == pytest.approx(expected)
    whole = foldwise.train(pl.concat([labelled(400), later]), "target", **FAST)
    assert foldwise.predict(folder, NEW).equals(whole.predict(NEW))
    assert not foldwise.retrain(folder, later, append=True).result["retrain"]["promoted"]
    assert foldwise.rollback(folder).predict(NEW).equals(before)
    assert foldwise.rollback(folder, to=2).predict(NEW).equals(whole.predict(NEW))
    assert [entry["serving"] for entry in json.loads((folder / "history.json").read_text())] == [2, 1, 2]


@pytest.mark.parametrize(
    ("table", "options"),
    [(labelled(600, 9, "noise"), {}), (labelled(600, 9), {"drop": ["x1"]}), (labelled(400), {"drop": ["x1"]})],
    ids=["spoilt labels", "worse settings", "worse settings on the same rows"],
)
def test_a_clearly_worse_model_is_not_promoted_unless_forced(folder, table, options):
    before = (folder / "model.foldwise").read_bytes()
    assert not foldwise.retrain(folder, table, **options).result["retrain"]["promoted"]
    assert (folder / "model.foldwise").read_bytes() == before
    assert foldwise.retrain(folder, table, force=True, **options).result["retrain"]["promoted"]


def test_a_missed_deadline_leaves_the_old_model(folder):
    before = (folder / "model.foldwise").read_bytes()
    with pytest.raises(foldwise.OutOfTime):
        foldwise.retrain(folder, labelled(600, seed=10), time_limit=0.001)
    assert (folder / "model.foldwise").read_bytes() == before


def test_the_last_winners_stay_out_of_the_estimate(folder):
    table = labelled(600, seed=11)
    renewed = foldwise.retrain(folder, table, time_limit="1h")
    assert renewed.validation.equals(foldwise.train(table, "target", **FAST).validation)


def test_a_forecast_is_retrained_on_a_moving_window(tmp_path):
    table = walk(700)
    foldwise.train(table[:500], "close", horizon=1, out=tmp_path / "run", **FAST)
    first = foldwise.retrain(tmp_path / "run", table[500:600], append=True, window="300d").result
    assert (first["retrain"]["promoted"], first["retrain"]["new_rows"]) == (True, 100)
    second = foldwise.retrain(tmp_path / "run", table[600:], append=True)
    assert second.predict(table).equals(foldwise.train(table[400:], "close", horizon=1, **FAST).predict(table))


def test_rollback_undoes_the_last_promotion(folder):
    first = foldwise.predict(folder, NEW)
    foldwise.retrain(folder, labelled(100, seed=2), append=True)
    foldwise.rollback(folder)
    assert foldwise.retrain(folder, labelled(100, seed=3), append=True).result["retrain"]["serving"] == 3
    assert foldwise.rollback(folder).predict(NEW).equals(first)


def test_training_over_a_retrained_folder_starts_a_new_history(folder):
    foldwise.retrain(folder, labelled(100, seed=2), append=True)
    foldwise.train(labelled(kind="regression"), "target", out=folder, overwrite=True, **FAST)
    with pytest.raises(InputError, match="not been retrained"):
        foldwise.rollback(folder)


def test_a_new_class_is_learned_and_announced(folder):
    later = labelled(200, seed=2).with_columns(target=pl.when(pl.col("x1") > 1).then(pl.lit("top")).otherwise("target"))
    result = foldwise.retrain(folder, later, append=True).result
    assert (result["classes"], result["metric"]) == (["no", "top", "yes"], "log_loss")
    assert result["retrain"]["comparison"]["new"] < result["retrain"]["comparison"]["old"]
    assert "unseen_label" in codes(result)


def test_old_rows_are_recognised_in_another_dialect_and_spelling(folder, tmp_path):
    table = pl.concat([labelled(400), labelled(80, seed=2)]).with_columns(pl.col("target", "colour").str.to_uppercase())
    table.write_csv(tmp_path / "all.csv", separator=";", decimal_comma=True)
    result = foldwise.retrain(folder, tmp_path / "all.csv").result
    assert (result["positive"], result["retrain"]["new_rows"], result["retrain"]["comparison"]["rows"]) == (
        "YES",
        80,
        80,
    )


def test_a_relation_that_really_changed_is_followed(folder):
    report = foldwise.retrain(
        folder, labelled(400, 2).with_columns(-pl.col("x1", "x2")), append=True, window=400
    ).result
    assert report["retrain"]["promoted"]
    assert report["retrain"]["comparison"]["old"] < 0.2 < 0.8 < report["retrain"]["comparison"]["new"]


def test_columns_that_come_and_go_are_named(folder):
    assert "left_out" in codes(foldwise.retrain(folder, labelled(50, 2).with_columns(z=1), append=True).result)
    with pytest.raises(InputError, match="'colour'"):
        foldwise.retrain(folder, labelled(500, 3).drop("colour"))
    assert list(foldwise.retrain(folder, labelled(500, 3).drop("colour"), force=True).result["columns"]) == ["x1", "x2"]


def test_appended_rows_must_name_their_subject(tmp_path):
    table = labelled().with_columns(patient=pl.format("p{}", pl.int_range(pl.len()) // 6))
    foldwise.train(table, "target", group="patient", out=tmp_path, **FAST)
    with pytest.raises(InputError, match="'patient'"):
        foldwise.retrain(tmp_path, labelled(50, seed=2), append=True)


def test_where_equal_rows_are_natural_only_the_same_batch_is_a_repeat(tmp_path):
    old, later = (labelled(rows, rows).with_columns(pl.col("x1", "x2") > 0) for rows in (1500, 30))
    assert later.join(old, old.columns, "anti").is_empty()
    foldwise.train(old, "target", out=tmp_path, **FAST)
    assert [foldwise.retrain(tmp_path, later, append=True).result["rows"]["used"] for _ in range(2)] == [1530, 1530]


def test_given_options_replace_saved_ones_that_they_clash_with(tmp_path):
    foldwise.train(labelled(), "target", ratios="60/20/20", grid="knn.k=3,9", out=tmp_path, **FAST)
    result = foldwise.retrain(tmp_path, labelled(300, 2), folds=3, models="linear", test=labelled(50, 3)).result
    assert (result["split"]["folds"], result["split"]["sealed"]["rows"]) == (3, 50)
