"""Passwords reach no screen or file, cells do not drive the terminal, and Ctrl-C gives no traceback."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made import labelled

import foldwise
from foldwise.cli.main import run
from foldwise.tables.sources.location import describe, is_address

# None is connected to: each is refused for its form, or names a kind of database that does not exist.
ADDRESSES = [
    "jdbc:postgresql://localhost/shop?user=ann&password=hunter2",
    "jdbc:sqlserver://localhost;user=ann;password=hunter2",
    "jdbc:oracle:thin:ann/hunter2@localhost",
    "host=localhost user=ann password=hunter2 dbname=shop",
    "Server=localhost;Uid=ann;Pwd=hunter2;",
    "DATABASE_URL=nosuch://ann:hunter2@localhost/shop",
    "'nosuch://ann:hunter2@localhost/shop'",
    "nosuch:/ann:hunter2@localhost/shop",
    "nosuch//ann:hunter2@localhost/shop",
    "ann:hunter2@localhost/shop",
    " nosuch://ann:hunter2@localhost/shop",
    "nosuch://ann:hun'ter2\\@localhost/shop\n",
    "nosuch://ann:7;hunter2=x@localhost/shop",
    "nosuch://ann:x@hunter2/y@localhost/shop",
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    labelled(60, kind="regression").write_csv(folder / "t.csv")
    foldwise.train(folder / "t.csv", "target", models="linear", effort="quick", out=folder / "run")
    return folder


@pytest.mark.parametrize("address", ADDRESSES)
def test_no_password_is_echoed_or_becomes_a_name(address, home, monkeypatch, capsys):
    monkeypatch.chdir(home)
    before = set(Path().rglob("*"))
    for command in (
        "train _ --target target",
        "train t.csv --target _ --out new",
        "train t.csv --target target --out _",
        "train t.csv --target target --test _ --out new",
        "train t.csv --config _",
        "train t.csv _",
        "predict run _",
        "predict _ t.csv",
        "predict run t.csv --out _ --out-table scores",
        "test run _",
        "retrain run _ --append",
        "rollback _",
        *(
            f"{name} {rest}"
            for name in ("explore", "split", "cluster", "rules")
            for rest in ("_ --out new", "t.csv --out _")
        ),
    ):
        status = run([address if word == "_" else word for word in command.split()])
        assert (command, status, "ter2" in "".join(capsys.readouterr())) == (command, 2, False)
    for keywords in (
        {"target": address},
        {"target": "target", "config": address},
        {"target": "target", "out": address},
    ):
        with pytest.raises(foldwise.InputError) as caught:
            foldwise.train("t.csv", **keywords)
        assert "ter2" not in str(caught.value)
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize("form", ["db://ann:{}@host:5432/shop", "db://ann@host/shop?password={}", "db://host;pwd={}"])
def test_no_part_of_a_password_is_in_a_name(form):
    rng = np.random.default_rng(0)
    for _ in range(2000):
        password = "".join(rng.choice(list("QQ77@:;/?=&# %"), rng.integers(1, 9)))
        assert not {"Q", "7"} & set(describe(form.format(password))), password


@pytest.mark.parametrize("path", ["C:\\mail@home\\t.csv", "C:/t.csv", "ann@home/t.csv", "passwords.csv", "sample:iris"])
def test_a_file_is_no_address(path):
    assert not is_address(path)


@pytest.mark.parametrize("terminal", [True, False])
def test_escape_codes_are_shown_on_a_terminal_and_kept_in_a_pipe(terminal, home, tmp_path, monkeypatch, capsys):
    cell = "\x1b]0;title\x07\x1b[2J\x9b31m"
    labelled(3).with_columns(pl.lit(cell).alias(f"note{cell}")).write_csv(tmp_path / "new.csv")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    assert run(["predict", str(home / "run"), str(tmp_path / "new.csv")]) == 0
    printed = capsys.readouterr().out
    assert (printed.count(cell), printed.count(ascii(cell)[1:-1])) == ((0, 4) if terminal else (4, 0))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("module", ["cyclopts", "rich.text", "numpy._core", "polars.series"])
def test_ctrl_c_during_an_import(module, home):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, about: event == "import" and about[0] == {module!r} and signal.raise_signal(2))
from foldwise.cli.main import main
main()
"""
    words = [sys.executable, "-c", script, "predict", "run", "t.csv"]
    ended = subprocess.run(words, cwd=home, capture_output=True, text=True, timeout=120, check=False)
    assert (ended.returncode, ended.stderr) == (1, "Interrupted.\n")
