import io
import json
import shlex
import subprocess
import sys

import polars as pl
import pytest
from made import labelled, without_timings

from foldwise.cli.main import run

QUICK = ["--target", "target", "--models", "linear,knn", "--effort", "quick"]


@pytest.fixture
def foldwise(tmp_path, monkeypatch, capsys):
    home = tmp_path / "données d'été"
    home.mkdir()
    monkeypatch.chdir(home)
    labelled().write_csv("table.csv")
    labelled(60, seed=1).write_csv("new.csv")
    return lambda *words: (run(list(words)), *capsys.readouterr())


def test_the_whole_life_of_a_model(foldwise):
    status, screen, _ = foldwise("train", "table.csv", *QUICK)
    assert status == 0
    assert all(word in screen for word in ("baseline", "95% interval", "precision", "predicted yes", "report.html"))
    status, predicted, _ = foldwise("predict", "runs/target", "new.csv")
    assert pl.read_csv(io.StringIO(predicted)).shape == (60, 7)
    assert "promised interval" in foldwise("test", "runs/target/model.foldwise", "new.csv")[1]
    assert "Version 2 now serves" in foldwise("retrain", "runs/target", "new.csv", "--append")[1]
    assert "Version 1 serves again" in foldwise("rollback", "runs/target")[1]
    assert foldwise("predict", "runs/target", "new.csv")[1] == predicted
    assert foldwise("retrain", "runs/target", "new.csv", "--append", "--time-limit", "0.001s")[0] == 1


def test_the_recorded_command_repeats_the_run(foldwise, tmp_path):
    (tmp_path / "run.toml").write_text("folds = 9\nblend = false\ndrop = ['colour']\n[grid.knn]\nk = [3, 9]\n")
    _, printed, _ = foldwise(
        "train", "table.csv", *QUICK, "--config", str(tmp_path / "run.toml"), "--folds=3", "--json"
    )
    first = json.loads(printed)
    assert (first["split"]["folds"], first["columns"]["colour"]["used"]) == (3, False)
    _, printed, _ = foldwise(*shlex.split(first["reproduce"]["command"])[1:], "--json")
    assert without_timings(json.loads(printed)) == without_timings(first)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train", "absent.csv", *QUICK], "absent.csv"),
        (["train", "table.csv"], "--target"),
        (["train", "table.csv", *QUICK, "--folds", "many"], "--folds"),
        (["train", "table.csv", *QUICK, "--out", "."], "--overwrite"),
        (["train", "table.csv", *QUICK, "--grid", "knn.k=-1"], "-1"),
        (["train", "table.csv", *QUICK, "--config", "table.csv"], "config"),
        (["predict", "table.csv", "new.csv"], "not a Foldwise model"),
        (["predict", "nowhere", "new.csv"], "nowhere"),
    ],
)
def test_bad_input_exits_2_with_its_cause(foldwise, words, cause):
    status, printed, complaint = foldwise(*words)
    assert (status, printed) == (2, "")
    assert cause in complaint


def test_users_text_is_never_markup_or_an_escape_sequence(foldwise):
    labelled().with_columns(pl.col("target").replace({"yes": "[red]y", "no": "n\x1b[2Jo"})).write_csv("odd.csv")
    _, screen, _ = foldwise("train", "odd.csv", *QUICK)
    assert "[red]y" in screen
    assert "\x1b" not in screen


def imported_by(*words):
    script = "import sys; from foldwise.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script, *words], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "polars", "numba", "sklearn", "scipy"}


@pytest.mark.parametrize("family", ["svm", "boost", "forest"])
def test_predicting_does_not_import_scikit_learn(foldwise, family):
    foldwise("train", "table.csv", "--target", "target", "--models", family, "--effort", "quick")
    assert not imported_by("predict", "runs/target", "new.csv", "--out", "out.csv") & {"sklearn", "lightgbm"}
