"""Awkward training files, from the file to the result."""

import csv

import numpy as np
import polars as pl
import pytest
from made import FAST, codes, labelled

import foldwise
from foldwise import InputError

CLEAN = labelled()
ROW = pl.int_range(pl.len())


@pytest.fixture
def trained(tmp_path):
    def train(table, **options):
        table.write_csv(tmp_path / "table.csv")
        return foldwise.train(tmp_path / "table.csv", "target", out=tmp_path / "run", **(FAST | options))

    return train


def accuracy(run):
    return run.result["estimate"]["accuracy"]["value"]


def four_labels(labels):
    return CLEAN.with_columns(
        target=pl.Series(labels).gather(np.digitize(CLEAN["x1"] + CLEAN["x2"] / 2, [-0.7, 0, 0.7]))
    )


def test_a_clean_table_has_no_findings(trained):
    run = trained(CLEAN)
    assert accuracy(run) > 0.8
    assert not codes(run.result) - {"race"}


@pytest.mark.parametrize("labels", [["NA", "None", "EU", "US"], ["001", "01", "010", "1"], ["=1+1", "+a", "-b", "@c"]])
def test_labels_come_back_as_written(trained, labels):
    run = trained(four_labels(labels))
    assert run.result["rows"]["used"] == 240
    assert set(run.predict(CLEAN)["prediction"]) == set(run.result["classes"]) == set(labels)


def test_no_written_cell_is_a_formula(trained, tmp_path):
    run = trained(four_labels(["=1+1", "+a", "-b", "@c"]))
    run.predict(tmp_path / "table.csv", out=tmp_path / "predicted.csv")
    for path in (tmp_path / "predicted.csv", tmp_path / "run/validation.csv"):
        cells = {cell for row in csv.reader(path.read_text().splitlines()) for cell in row}
        assert "'=1+1" in cells
        assert not cells & set(run.result["classes"])


def test_rows_without_a_target_are_left_out_and_keep_their_numbers(trained):
    run = trained(labelled(kind="regression").with_columns(pl.when(ROW % 10 > 0).then("target")))
    assert run.result["rows"] == {"read": 240, "used": 216}
    assert run.validation["row"].to_list() == [row for row in range(1, 241) if row % 10 != 1]


@pytest.mark.parametrize("rows", [1, 3])
def test_a_rare_class_is_kept_and_named(trained, rows):
    run = trained(CLEAN.with_columns(target=pl.when(rows > ROW).then(pl.lit("odd")).otherwise("target")), models=None)
    assert (run.validation["actual"] == "odd").sum() == rows
    assert any(each["code"] == "rare_class" and "odd" in each["message"] for each in run.result["findings"])
    assert accuracy(run) > 0.78


@pytest.mark.parametrize("table", [CLEAN.with_columns(target=pl.lit("yes")), CLEAN[:0]], ids=["one class", "no rows"])
def test_nothing_to_learn_is_refused(trained, table):
    with pytest.raises(InputError):
        trained(table)


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (pl.lit(7), "constant"),
        (pl.lit(None, pl.String), "empty"),
        (pl.format("id-{}", ROW * 7919 % 1009), "identifier"),
        (ROW + 1, "row number"),
        (pl.col("target").replace({"yes": "won", "no": "lost"}), "leak"),
        (pl.when(pl.col("target") == "yes").then(pl.col("x2").reverse()), "leak"),
    ],
)
def test_columns_that_must_not_be_used_are_left_out(trained, column, reason):
    run = trained(CLEAN.sort("target").with_columns(extra=column))
    assert run.result["columns"]["extra"]["reason"] == reason
    assert ("leak" in codes(run.result)) == (reason == "leak")
    assert 0.78 < accuracy(run) < 0.93
    assert len(run.predict(CLEAN)) == 240


def test_keep_restores_a_leak(trained):
    assert accuracy(trained(CLEAN.with_columns(extra="target"), keep="extra")) == 1


def test_copies_of_noise_score_at_chance(trained):
    run = trained(pl.concat([labelled(100, kind="noise")] * 3))
    assert accuracy(run) < 0.65
    assert "duplicates" in codes(run.result)


@pytest.mark.parametrize(
    "x1",
    [
        pl.col("x1") * 1e300,
        pl.when(ROW % 40 == 0).then(float("inf")).otherwise("x1"),
        pl.when(ROW % 40 == 0).then(pl.lit("see note")).otherwise(pl.col("x1").cast(pl.String)),
    ],
    ids=["huge", "infinite", "stray words"],
)
def test_awkward_numbers_stay_useful(trained, x1):
    run = trained(CLEAN.with_columns(x1=x1), models=None)
    assert run.result["columns"]["x1"] == {"kind": "number", "used": True}
    assert accuracy(run) > 0.78
