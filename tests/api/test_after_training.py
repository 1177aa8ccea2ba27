import numpy as np
import polars as pl
import pytest
from made import FAST, codes, labelled, walk
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import foldwise
from foldwise import InputError, InputWarning
from foldwise.serve import stream as predicting


@pytest.fixture(scope="module")
def run():
    return foldwise.train(labelled(600), "target", effort="quick")


@pytest.fixture
def folder(tmp_path):
    foldwise.train(labelled(400), "target", out=tmp_path / "run", **FAST)
    return tmp_path / "run"


NEW = labelled(20, seed=1).drop("target")
OUTPUT = ["prediction", "probability_no", "probability_yes"]


def test_columns_are_matched_by_name(run):
    reference = run.predict(NEW)
    assert reference.columns == [*NEW.columns, *OUTPUT]
    shuffled = NEW.select("colour", "x2", "x1", prediction=pl.lit("mine"))
    assert run.predict(shuffled)[OUTPUT].equals(reference[OUTPUT])
    assert run.predict(shuffled)["prediction_input"][0] == "mine"
    with pytest.raises(InputError, match="'x1'"):
        run.predict(NEW.drop("x1"))


def test_rows_without_a_header_may_lack_the_target(tmp_path):
    table = labelled().select("x1", "target", "x2", pl.col("x1").reverse().alias("unused"))
    table.write_csv(tmp_path / "train.csv", include_header=False)
    table.drop("target").write_csv(tmp_path / "new.csv", include_header=False)
    run = foldwise.train(tmp_path / "train.csv", "column_2", drop="column_4", **FAST)
    assert run.predict(tmp_path / "new.csv")[OUTPUT].equals(run.predict(tmp_path / "train.csv")[OUTPUT])
    assert run.test(tmp_path / "new.csv")["drifted"] == []
    table.select("x1", "x2").write_csv(tmp_path / "short.csv", include_header=False)
    with pytest.raises(InputError, match="no header and 2 columns"):
        run.test(tmp_path / "short.csv")


def test_a_row_alone_gets_its_answer_in_the_batch(run):
    assert_frame_equal(pl.concat([run.predict(NEW[row]) for row in range(20)]), run.predict(NEW), abs_tol=1e-6)


def test_strange_inputs_are_named(run):
    with pytest.warns(InputWarning, match="purple"):
        predicted = run.predict(NEW.with_columns(colour=pl.Series(["purple"] * 5 + NEW["colour"][5:].to_list())))
    assert predicted[5:].equals(run.predict(NEW)[5:])
    with pytest.warns(InputWarning, match="x1"):
        run.predict(NEW.with_columns(pl.col("x1") * 100))


def test_pandas_keeps_its_index_types_and_labels():
    frame = labelled().with_columns((pl.col("target") == "yes").cast(int)).to_pandas().astype({"colour": "category"})
    frame.index = frame.index[::-1] * 3
    predicted = foldwise.train(frame, "target", **FAST).predict(frame)
    assert predicted[frame.columns].equals(frame)
    assert (predicted["prediction"] == frame["target"]).mean() > 0.8


def test_a_file_streams_to_the_same_answers(run, tmp_path, monkeypatch):
    rows = labelled(1000, seed=2).drop("target")
    rows.write_csv(tmp_path / "new.csv")
    monkeypatch.setattr(predicting, "_BATCH_CELLS", 500)
    run.predict(tmp_path / "new.csv", out=tmp_path / "out.csv")
    assert_frame_equal(pl.read_csv(tmp_path / "out.csv"), run.predict(rows), abs_tol=1e-6)
    with pytest.raises(InputError, match="--overwrite"):
        run.predict(rows, out=tmp_path / "out.csv")


def test_strange_values_in_later_batches_are_named_too(run, tmp_path, monkeypatch):
    rows = labelled(300, seed=2).with_columns(colour=pl.Series(["mauve", *["red"] * 298, "teal"]))
    monkeypatch.setattr(predicting, "_BATCH_CELLS", 400)
    with pytest.warns(InputWarning) as caught:
        run.predict(rows, out=tmp_path / "out.csv")
    first, last = (str(each.message) for each in caught)
    assert all(word in first for word in ("rows 1 to 100", "mauve"))
    assert all(word in last for word in ("rows 201 to 300", "teal"))


def test_explanations_are_a_linear_models_terms():
    table = labelled(1000, kind="regression")
    run = foldwise.train(table, "target", models="linear", grid="linear.alpha=0", scale="standard")
    explained = run.predict(pl.DataFrame({"x1": [2.0, 0.0], "x2": [0.0, 2.0], "colour": "blue"}), explain=True)
    assert explained["reason_1"].to_list() == ["x1", "x2"]
    np.testing.assert_allclose(explained["effect_1"], [30, -20], atol=2.5)


def test_the_estimator_predicts_alike_and_refits(folder):
    run, table = foldwise.load(folder), labelled(seed=3).to_pandas()
    estimator, x = run.model.to_sklearn(), table.drop(columns="target")
    np.testing.assert_allclose(estimator.predict_proba(x), run.predict(x)[OUTPUT[1:]])
    assert cross_val_score(estimator, x, table["target"], cv=3, scoring="roc_auc").mean() > 0.85
    flipped = table["target"].map({"yes": "no", "no": "yes"})
    assert clone(estimator).fit(x, flipped).score(x, flipped) > 0.75


def test_testing_compares_with_the_promise(run):
    fresh = labelled(3000, seed=4)
    good = run.test(fresh)
    assert good["test"]["accuracy"]["value"] == pytest.approx(
        (run.predict(fresh)["prediction"] == fresh["target"]).mean()
    )
    assert good["inside_interval"]
    assert not good["findings"]
    bad = run.test(fresh.with_columns(x1=pl.col("x1").reverse() + 3))
    assert "clearly worse" in bad["verdict"]
    assert [finding["columns"] for finding in bad["findings"] if finding["code"] == "drift"] == [["x1"]]


def test_testing_leaves_out_training_rows_and_counts_repeats(folder):
    mixed = pl.concat([labelled(400)[:100], labelled(50, seed=5)])
    first, second = foldwise.test(folder, mixed), foldwise.test(folder, mixed)
    assert first["rows"] == {"read": 150, "used": 50, "seen_in_training": 100}
    assert codes(second) - codes(first) == {"test_reused"}


def test_a_label_that_the_model_never_had_counts_as_an_error(run):
    rows = labelled(200, seed=6)
    result = run.test(pl.concat([rows, labelled(200, seed=7).with_columns(target=pl.lit("maybe"))]))
    assert result["test"]["accuracy"]["value"] == pytest.approx(run.test(rows)["test"]["accuracy"]["value"] / 2)
    assert "unseen_label" in codes(result)


def test_predictions_never_replace_their_input(run, tmp_path):
    NEW.write_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match="being read"):
        run.predict(tmp_path / "new.csv", out=tmp_path / "new.csv", overwrite=True)


def test_numbers_stay_as_written_in_text_and_are_numbers_in_typed_files(run, tmp_path):
    (tmp_path / "new.csv").write_text("id,x1,x2,colour\n007,1.50,$2,red\n008,,$1,blue\n")
    run.predict(tmp_path / "new.csv", out=tmp_path / "out.csv")
    run.predict(tmp_path / "new.csv", out=tmp_path / "out.parquet")
    assert "007,1.50,$2,red" in (tmp_path / "out.csv").read_text()
    assert pl.read_parquet(tmp_path / "out.parquet").row(0)[:4] == ("007", 1.5, "$2", "red")


def test_a_forecast_goes_on_from_new_rows_alone(tmp_path):
    table = pl.concat([walk(300, seed).with_columns(shop=pl.lit(shop)) for seed, shop in enumerate("ab")]).sort("date")
    foldwise.train(table[:500], "close", horizon=2, out=tmp_path, **FAST)
    run = foldwise.load(tmp_path / "model.foldwise")
    alone, whole = run.test(table[500:]), run.test(table)
    assert alone["rows"]["used"] == 100
    assert alone["test"]["rmse"] == pytest.approx(whole["test"]["rmse"])
    assert_frame_equal(run.predict(table[500:502]), run.predict(table[:502]))
    with pytest.warns(InputWarning, match="earlier rows"):  # too long after training to join on to it
        run.predict(table[-2:])


def test_saving_over_a_run_leaves_nothing_of_it(folder, run, tmp_path):
    (folder / "notes.txt").write_text("mine")
    foldwise.retrain(folder, labelled(100, seed=1), append=True).save(folder, overwrite=True)
    assert (folder / "history").exists()
    foldwise.load(run.save(tmp_path / "other") / "model.foldwise").save(folder, overwrite=True)
    assert {path.name for path in folder.glob("[!.]*")} == {"model.foldwise", "result.json", "notes.txt"}
    assert foldwise.load(folder)._repr_html_() is None


def test_a_table_ordered_by_quarters_can_be_tested_and_retrained(tmp_path):
    quarter = pl.int_range(400) // 10
    table = labelled(400).with_columns(quarter=pl.format("{}-Q{}", 2010 + quarter // 4, 1 + quarter % 4))
    run = foldwise.train(table[:300], "target", time="quarter", out=tmp_path, **FAST)
    assert run.test(table[300:])["rows"]["used"] == 100
    retrained = foldwise.retrain(tmp_path, table, window="5y", force=True)
    assert retrained.result["rows"]["used"] == 200


def test_reasons_do_not_depend_on_the_charts(monkeypatch):
    table = labelled(80).with_columns(**{f"n{at}": np.random.default_rng(at + 1).normal(size=80) for at in range(70)})
    table = table.select(reversed(table.columns))
    options = {"models": "linear", "grid": {"linear.C": [0.1]}, "folds": 3}
    with_charts = foldwise.train(table, "target", **options).predict(table, explain=True)
    monkeypatch.setattr("foldwise.training.fitting.gather_chart_data", lambda *arguments, **keywords: {})
    assert foldwise.train(table, "target", **options).predict(table, explain=True).equals(with_charts)
    assert with_charts["reason_1"].mode().to_list() == ["x1"]
