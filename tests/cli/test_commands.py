import io
import json
import shlex
import subprocess
import sys
import textwrap

import polars as pl
import pytest
from made import labelled, without_timings

from foldwise.cli.main import run

QUICK = ["--target", "target", "--models", "linear,knn", "--effort", "quick"]
URL = "postgresql://ann:secret@127.0.0.1/shop"  # never connected to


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


def test_predictions_as_json(foldwise):
    foldwise("train", "table.csv", *QUICK)
    records = json.loads(foldwise("predict", "runs/target", "new.csv", "--json")[1])
    assert (
        records == pl.read_csv(io.StringIO(foldwise("predict", "runs/target", "new.csv", "--out", "-")[1])).to_dicts()
    )
    assert json.loads(foldwise("predict", "runs/target", "new.csv", "--json", "--out", "out.xlsx")[1])["rows"] == 60


def test_retrain_can_put_an_option_back_to_its_default(foldwise):
    foldwise("train", "table.csv", *QUICK, "--seed", "7", "--no-blend")
    _, printed, _ = foldwise("retrain", "runs/target", "new.csv", "--append", "--seed", "0", "--blend", "--json")
    assert not {"--seed", "--no-blend"} & set(json.loads(printed)["reproduce"]["command"].split())


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_the_summary_fits_one_screen(foldwise, kind):
    labelled(kind=kind).with_row_index("id").write_csv("table.csv")
    screen = foldwise("train", "table.csv", *QUICK)[1]
    assert "not 'id'" in screen
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in screen.splitlines()) <= 24


def test_many_classes_have_their_rates_below_the_matrix(foldwise):
    labelled(400).with_columns(target=pl.format("c{}", pl.col("x1").rank("ordinal") % 400 // 40)).write_csv("table.csv")
    lines = [line.split() for line in foldwise("train", "table.csv", *QUICK)[1].splitlines()]
    assert ["support", *["40"] * 10] in lines


def test_subsets_are_listed_by_train_and_test(foldwise):
    assert "sealed test" in foldwise("train", "table.csv", *QUICK, "--by", "colour", "--test", "0.2")[1]
    screen = foldwise("test", "runs/target", "new.csv")[1]
    assert all(word in screen for word in ("of 3 subsets", "green", "promised"))


@pytest.mark.parametrize("words", [["predict", URL, "new.csv"], ["train", "table.csv", URL, *QUICK]])
def test_a_misplaced_database_url_is_not_echoed_with_its_password(foldwise, words):
    status, _, complaint = foldwise(*words)
    assert (status, "secret" in complaint, "127.0.0.1" in complaint) == (2, False, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_command_that_cannot_be_interrupted():
    script = """
import signal, threading
from foldwise.cli import main
def stuck(words):
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.raise_signal(signal.SIGINT)
    threading.Event().wait()
main.run = stuck
main.main()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stderr.strip()) == (1, "Interrupted.")


def test_the_recorded_command_repeats_the_run(foldwise, tmp_path):
    (tmp_path / "run.toml").write_text(
        "folds = 9\nblend = false\noverwrite = false\ndrop = ['colour']\n[grid.knn]\nk = [3, 9]\n"
    )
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


def test_training_with_compiled_solvers_imports_no_more_of_scipy_than_its_blas(foldwise):
    words = ("train", "table.csv", "--target=target", "--models=mlp", "--effort=quick", "--folds=2", "--overwrite")
    foldwise(*words)
    assert not imported_by(*words) & {"scipy.linalg", "scipy.special", "joblib", "numba.np.arraymath"}


@pytest.mark.parametrize("family", ["svm", "boost", "forest"])
def test_predicting_does_not_import_scikit_learn(foldwise, family):
    foldwise("train", "table.csv", "--target", "target", "--models", family, "--effort", "quick")
    assert not imported_by("predict", "runs/target", "new.csv", "--out", "out.csv") & {"sklearn", "lightgbm"}
