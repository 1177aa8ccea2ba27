"""No value of a dropped or identifying column is in any output, searched byte by byte."""

import io
import re
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made import labelled, walk

from foldwise.cli.main import run
from foldwise.report import page

QUICK = "--models linear --grid linear.alpha=0.1 --folds 3 --jobs 1"
DROP = "--drop surname --drop diagnosis --drop income"
DROPPED = re.compile(rb"qzsur|qzdia|qzinc|(?<![\w.])7654\d{3}", re.IGNORECASE)
IDENTIFYING = re.compile(rb"qzid|qzpat|(?<![\w.])9876\d{5}|9\.876\d*e\+0?8", re.IGNORECASE)


def patients(rows, start):
    """With the untidy cells that findings quote: other spellings, strays, markers and outliers."""
    rng, numbers = np.random.default_rng(start), np.arange(start, start + rows)
    ids = [f"QZID{number * 7919 % 100_003}" for number in numbers]
    insurance = [str(987_600_000 + number * 7919 % 99_991) for number in numbers]
    income = [str(7_654_000 + number) for number in rng.integers(0, 999, rows)]
    return labelled(rows, start, "regression").with_columns(
        record_id=pl.Series([ids[1].lower(), *ids[1:]]),
        insurance_id=pl.Series(["qzid-lost", *insurance[1:]]),
        patient=pl.Series([f"{'QZPAT' if number % 9 else 'qzpat'}{number // 4}" for number in numbers]),
        surname=pl.Series([f"Qzsur{number}" for number in rng.integers(0, 60, rows)]),
        diagnosis=rng.choice(["qzdia flu", "QZDIA FLU", "qzdia gout", "n/a"], rows),
        income=pl.Series(["qzinc", *income[1:]]),
    )


def contents(path):
    """The file's bytes, and whatever is packed in them, with its numbers written out."""
    yield (content := path.read_bytes())
    if path.suffix == ".parquet":
        yield pl.read_parquet(path).write_csv().encode()
    if path.suffix == ".foldwise":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield (member := archive.read(name))
                if name.endswith(".npy"):
                    yield str(np.load(io.BytesIO(member)).tolist()).encode()


@pytest.fixture
def leaks(tmp_path, monkeypatch, capsys):
    """Runs commands, and gives the markers on the screen and in each file below `out`."""
    monkeypatch.chdir(tmp_path)
    Path("empty.js").touch()
    monkeypatch.setattr(page, "_plotly_script", lambda: Path("empty.js"))  # megabytes to search
    monkeypatch.setattr(
        page, "_environment", cache(page._environment.__wrapped__)
    )  # or later tests would get no charts
    for name, table in (("a", patients(160, 0)), ("b", patients(60, 160)), ("c", patients(60, 220))):
        table.write_csv(f"{name}.csv")

    def found(*commands):
        for command in commands:
            assert run(command.split()) == 0, capsys.readouterr()
        outputs = [(path.name, b"\n".join(contents(path))) for path in Path("out").rglob("*") if path.is_file()]
        outputs.append(("screen", "".join(capsys.readouterr()).encode()))
        patterns = {"dropped": DROPPED, "identifying": IDENTIFYING}
        return {(name, kind) for name, text in outputs for kind, pattern in patterns.items() if pattern.search(text)}

    return found


@pytest.mark.parametrize(
    "options", [DROP, f"{DROP} --by colour", f"{DROP} --test c.csv", "--feature x1 --feature x2 --feature colour"]
)
def test_the_whole_life_of_a_run(leaks, options):
    assert not leaks(f"train a.csv --target target --group patient {options} {QUICK} --out out")
    assert not leaks("test out b.csv", "retrain out b.csv --append --force", "test out c.csv --json")
    assert not leaks("retrain out c.csv --force --json", "rollback out", "retrain out c.csv --append --force")
    assert [path.stat().st_mode & 0o777 for path in Path("out").rglob("*.parquet")] == [0o600]


def test_a_forecast(leaks):
    walk(160).hstack(patients(160, 0)["record_id", "surname", "diagnosis", "income"]).write_csv("a.csv")
    assert not leaks(f"train a.csv --target close --horizon 1 {DROP} {QUICK} --out out")


def test_the_search_finds_the_markers_of_columns_that_are_used(leaks):
    found = leaks(f"train a.csv --target target --group none --keep record_id {QUICK} --out out")
    assert {(name, kind) for name in ("model.foldwise", "rows.parquet") for kind in ("dropped", "identifying")} <= found


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        (f"cluster a.csv --k 2 {DROP} --drop patient", ["clusters.csv"]),
        (f"split a.csv --target target --group patient {DROP} --ratios 80/20", ["train.csv", "test.csv"]),
        (f"rules a.csv {DROP} --drop patient", []),
    ],
)
def test_rows_that_are_asked_for_keep_their_identifiers_but_not_what_was_dropped(leaks, command, rows):
    assert leaks(f"{command} --out out") == {(name, "identifying") for name in rows}


def test_a_profile_shows_no_identifier(leaks):
    patients(160, 0).drop("patient", "surname", "diagnosis", "income").write_csv("a.csv")
    assert not leaks("explore a.csv --target target --out out")
