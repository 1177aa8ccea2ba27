"""A command replaces or deletes only files that Foldwise wrote there, and never one of its own inputs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from made import labelled

import foldwise
from foldwise import InputError
from foldwise.store.output import write_folder
from foldwise.tables.writing.drafts import scratch_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and signals")
QUICK = {"models": "linear", "effort": "quick", "folds": 3, "jobs": 1}
TABLE = labelled(90, kind="regression")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return foldwise.train(TABLE, "target", out=tmp_path_factory.mktemp("run"), **QUICK).folder


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_run(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(trained, "run")
    TABLE.write_csv("table.csv")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(match, function, *arguments, **keywords):
    before = everything()
    with pytest.raises(InputError, match=match):
        function(*arguments, **keywords)
    assert everything() == before


WRITERS = {
    "trials.csv": lambda data, **keywords: foldwise.train(data, "target", **QUICK, **keywords),
    "report.html": foldwise.explore,
    "clusters.csv": lambda data, **keywords: foldwise.cluster(data, k=2, **keywords),
    "rules.csv": foldwise.rules,
    "test.csv": foldwise.split,
}


@pytest.mark.parametrize("name", WRITERS)
def test_no_command_replaces_a_file_that_it_did_not_write(name):
    Path("study").mkdir()
    shutil.copy("table.csv", f"study/{name}")
    refused("not written there by Foldwise", WRITERS[name], "table.csv", out="study", overwrite=True)
    refused("being read", WRITERS[name], f"study/{name}", out="study", overwrite=True)
    Path(f"study/{name}").rename("study/mine.csv")
    for _ in range(2):
        WRITERS[name]("study/mine.csv", out="study", overwrite=True)
    Path(f"study/{name}").write_text("my notes")
    refused("has been changed", WRITERS[name], "table.csv", out="study", overwrite=True)
    assert Path("study/mine.csv").read_bytes() == Path("table.csv").read_bytes()


@pytest.mark.parametrize("spelling", ["parts/validation.csv", "~/parts/../parts/validation.csv", "soft", "hard", "-"])
def test_an_input_is_known_under_any_name(spelling, monkeypatch):
    foldwise.split("table.csv", out="parts")
    Path("soft").symlink_to("parts/validation.csv")
    Path("hard").hardlink_to("parts/validation.csv")
    with Path("parts/validation.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        refused("being read", foldwise.train, "parts/train.csv", "target", test=spelling, out="parts", overwrite=True)
        refused("being read", foldwise.predict, "run", spelling, out="parts/validation.csv", overwrite=True)


def test_a_run_leaves_the_parts_of_a_split_in_its_folder():
    foldwise.split("table.csv", folds=2, out="parts")
    foldwise.train("parts/fold_1/train.csv", "target", out="parts", overwrite=True, **QUICK)
    assert len(list(Path("parts").glob("fold_*/*.csv"))) == 4


def test_training_over_a_history_deletes_only_its_own_files():
    foldwise.retrain("run", labelled(30, 1, "regression"), append=True, force=True)
    Path("run/history/1/why.txt").write_text("mine")
    foldwise.train(TABLE, "target", out="run", overwrite=True, **QUICK)
    assert [path.name for path in Path("run/history").rglob("*")] == ["1", "why.txt"]


def test_subsets_keep_their_folders_and_what_the_user_put_there():
    def regions(*names):
        return pl.concat([labelled(40, ord(name[0]), "regression").with_columns(region=pl.lit(name)) for name in names])

    foldwise.train(regions("north", "south"), "target", by="region", out="by", **QUICK)
    for folder in ("1-north", "2-south"):
        Path("by", folder, "notes.txt").write_text("mine")
    grown = foldwise.retrain("by", regions("east"), append=True, force=True).result
    assert [each["folder"] for each in grown["subsets"]] == ["3-east", "1-north", "2-south"]
    foldwise.retrain("by", regions("east", "north"), force=True)
    assert [path.name for path in Path("by/2-south").iterdir()] == ["notes.txt"]
    foldwise.rollback("by", to=1)
    assert {path.parent.name for path in Path("by").glob("*/model.foldwise")} == {"1-north", "2-south"}
    assert len(list(Path("by").rglob("notes.txt"))) == 2


def test_an_edited_file_goes_into_the_history_as_it_is():
    Path("run/validation.csv").write_text("with my remarks")
    foldwise.retrain("run", labelled(30, 1, "regression"), append=True, force=True)
    foldwise.rollback("run")
    assert Path("run/validation.csv").read_text() == "with my remarks"


def test_the_users_own_tests_json_is_left_alone():
    Path("run/tests.json").write_text('{"suite": "mine"}')
    foldwise.test("run", labelled(30, 1, "regression"))
    assert Path("run/tests.json").read_text() == '{"suite": "mine"}'


def test_a_record_cannot_point_outside_its_folder():
    record = json.loads(Path("run/.foldwise.json").read_text())
    record["files"] |= {name: {"kind": "run"} for name in ("../table.csv", str(Path("table.csv").resolve()))}
    Path("run/.foldwise.json").write_text(json.dumps(record))
    foldwise.train(TABLE, "target", out="run", overwrite=True, **QUICK)
    assert Path("table.csv").exists()


@pytest.mark.parametrize("out", ["run/model.foldwise", "run/rows.parquet", "run/result.json", "copy.bin", "book.xlsx"])
def test_predictions_replace_no_model_and_no_other_sheet(out):
    shutil.copy("run/model.foldwise", "copy.bin")
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet(), book.add_worksheet()
    refused("would be lost|does not write", foldwise.predict, "run", "table.csv", out=out, overwrite=True)


def test_a_replaced_file_keeps_its_mode_and_a_link_its_target():
    Path("out.csv").write_text("old")
    Path("link.csv").symlink_to("out.csv")
    private = [Path("out.csv"), Path("run/report.html"), Path("run/model.foldwise")]
    for path in private:
        path.chmod(0o600)
    foldwise.predict("run", "table.csv", out="link.csv", overwrite=True)
    foldwise.train(TABLE, "target", out="run", overwrite=True, **QUICK)
    foldwise.retrain("run", labelled(30, 1, "regression"), append=True, force=True)
    assert {path.stat().st_mode & 0o777 for path in [*private, Path("run/history/1/report.html")]} == {0o600}
    assert "prediction" in Path("out.csv").read_text()


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300, check=False)


def test_the_next_prediction_clears_up_after_a_killed_one_but_not_a_living_one():
    script = """
import os, pathlib
from foldwise.tables.writing.drafts import replacing
with replacing(pathlib.Path("out.csv")) as draft:
    draft.write_text("half")
    os._exit(9)
"""
    with scratch_folder(Path()) as living:
        assert python(script).returncode == 9
        assert len(list(Path().glob(".foldwise-*"))) == 2
        foldwise.predict("run", "table.csv", out="other.csv")
        assert [path.name for path in Path().glob(".foldwise-*")] == [living.parent.name]


def test_a_full_disk_is_a_plain_error_in_every_format():
    names = [f"out.{suffix}" for suffix in ("csv", "xlsx", "sqlite", "parquet", "duckdb", "json", "csv.gz")]
    labelled(6000).write_csv("large.csv")
    for name in names:
        foldwise.predict("run", "table.csv", out=name)
    before = everything()
    ended = python(f"""
import resource
from foldwise.cli.main import run
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
print(*[run(["predict", "run", "large.csv", "--out", name, "--overwrite"]) for name in {names}])
""")
    assert ended.stdout.split() == ["2"] * len(names), ended.stderr
    assert [line[:19] for line in ended.stderr.splitlines()] == ["Error: Cannot write"] * len(names)
    assert everything() == before


@pytest.mark.parametrize(
    "text", ["{}", "3", "[1]", '"ab"', "null", '[{"serving": []}]', pytest.param("[" * 100_000, id="deep")]
)
def test_a_misshapen_log_is_named(text):
    foldwise.retrain("run", labelled(30, 1, "regression"), append=True, force=True)
    Path("run/history.json").write_text(text)
    refused(r"history\.json.* is damaged", foldwise.rollback, "run")
    refused(r"history\.json.* is damaged", foldwise.retrain, "run", labelled(30, 2, "regression"), append=True)


def test_a_file_where_a_folder_should_go_is_kept():
    Path("out").mkdir()
    Path("out/a").write_text("mine")
    refused("not written there", write_folder, "out", {"a/b": "new"}, overwrite=True)
