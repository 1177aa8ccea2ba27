import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import labelled, walk

import foldwise
from foldwise.cli.main import run


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


@pytest.fixture
def data(tmp_path):
    rows = [
        f"{row:04};{row * 7 % 101},50;{['NA', ' x ', ''][row % 3]};{'Yes' if row % 4 else 'no'}" for row in range(100)
    ]
    path = tmp_path / "data.csv"
    path.write_text("\n".join(["code;price;note;target", *rows]) + "\n")
    return path


def split(data, folder, *options):
    return run(["split", str(data), "--target", "target", "--out", str(folder), *options])


def test_files_hold_every_row_once_and_unchanged(data, tmp_path, capsys):
    assert split(data, tmp_path / "out", "--json") == 0
    parts = [lines(tmp_path / "out" / f"{name}.csv") for name in ("train", "validation", "test")]
    header, *rows = lines(data)
    assert [part[0] for part in parts] == [header] * 3
    assert sorted(row for part in parts for row in part[1:]) == rows
    assert [sum(row.endswith("no") for row in part) for part in parts] == [15, 5, 5]
    assert [part["rows"] for part in json.loads(capsys.readouterr().out)["parts"]] == [60, 20, 20]


def test_the_format_is_kept(tmp_path):
    frame = labelled().with_row_index()
    frame.write_parquet(tmp_path / "data.parquet")
    assert split(tmp_path / "data.parquet", tmp_path / "out") == 0
    assert pl.read_parquet(tmp_path / "out" / "*.parquet").sort("index").equals(frame)


def test_overwriting_is_asked_for_and_leaves_no_old_part(data, tmp_path):
    out = tmp_path / "out"
    assert split(data, out, "--folds", "3") == 0
    (out / "notes.txt").write_text("mine")
    assert split(data, out, "--ratios", "80/20") == 2
    assert split(data, out, "--ratios", "80/20", "--overwrite") == 0
    assert {path.name for path in out.glob("[!.]*")} == {"train.csv", "test.csv", "result.json", "notes.txt"}


def test_the_input_is_never_replaced(data, tmp_path):
    source = data.rename(tmp_path / "train.csv")
    assert split(source, tmp_path, "--overwrite") == 2
    assert len(lines(source)) == 101


def test_pandas_frames_keep_their_index_and_types():
    frame = labelled().to_pandas().astype({"colour": "category"}).set_axis([f"r{row:03}" for row in range(240)])
    parts = foldwise.split(frame, ratios=(60, 20, 20), target="target")
    assert [len(part) for part in parts] == [144, 48, 48]
    pd.testing.assert_frame_equal(pd.concat(parts).sort_index(), frame)


def test_rows_with_no_target_are_left_out_and_shift_no_other():
    frame = labelled(kind="regression").with_columns(pl.when(pl.col("x1") < 1).then("target"))
    together = pl.concat(foldwise.split(frame, "target"))
    assert together.sort("x1", "x2").equals(frame.drop_nulls().sort("x1", "x2"))


def test_time_needs_no_target():
    train, test = foldwise.split(
        walk().sample(fraction=1, shuffle=True, seed=0), time="date", test_from="2021-01-01", gap="7d"
    )
    assert (str(train["date"].max()), str(test["date"].min())) == ("2020-12-24", "2021-01-01")


@pytest.mark.parametrize("options", [{}, {"group": "site"}, {"time": "step"}, {"group": "site", "time": "step"}])
def test_the_folds_are_those_of_train(options, tmp_path):
    frame = labelled().with_columns(site=np.arange(240) % 30, step=np.arange(240) + 1.0)
    options = options | {"folds": 4, "test": 0.2, "seed": 3}
    folds, test = foldwise.split(frame, "target", **options)
    foldwise.train(frame, "target", models="knn", effort="quick", out=tmp_path / "run", **options)
    scored = pl.read_csv(tmp_path / "run" / "validation.csv").sort("fold", "row")
    by_fold = [part["row"].to_list() for part in scored.partition_by("fold")]
    assert [validation["step"].to_list() for _, validation in folds] == by_fold
    assert not set(test["step"]) & set(scored["row"])


def test_a_test_table_is_refused(data):
    with pytest.raises(foldwise.InputError, match="takes a fraction"):
        foldwise.split(data, test=str(data))
