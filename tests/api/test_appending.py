"""`retrain --append` stores each real row once."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from lifecycle_tables import SURVEYS, respondents
from made import codes, labelled, walk

import foldwise
from foldwise import InputError
from foldwise.cli.main import run as command
from foldwise.lifecycle import retraining
from foldwise.lifecycle.resent import find_resent
from foldwise.lifecycle.row_store import open_store
from foldwise.results import Promotion

QUICK = {"models": "linear", "grid": "linear.alpha=0.1", "folds": 3, "jobs": 1}
PLAIN = {"group": "none", "time": "none", **QUICK}
RELEASED = Path(__file__).parents[1] / "store/released_folders"


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr("foldwise.training.fitting.gather_chart_data", lambda *arguments, **keywords: {})
    monkeypatch.setattr("foldwise.training.contents.RunContents.report", lambda run: "")


def stored(folder):
    model = foldwise.load(folder).model
    rows = open_store(folder, model).rows_of(model)
    return rows.values[rows.plain]


def append(folder, rows, **options):
    return foldwise.retrain(folder, rows, append=True, force=True, **options).result


def numbered(table, start=0):
    return table.with_columns(id=pl.int_range(start, start + len(table)) + 1001)


@pytest.mark.parametrize(
    ("kind", "ids"),
    [("few patterns", "numbers"), ("few patterns", "dropped"), *((kind, None) for kind in (*SURVEYS, "measured"))],
)
def test_random_sequences_against_a_plain_list(kind, ids, tmp_path, monkeypatch):
    rng = np.random.default_rng(len(kind) + len(ids or ""))
    everyone = respondents(1500, 0, kind)
    source = numbered(everyone) if ids else everyone
    if ids == "dropped":
        source = source.with_columns(id=pl.format("R-{}", "id"))
    foldwise.train(source[:120], "score", out=tmp_path, drop=["id"] * (ids == "dropped"), **PLAIN)
    rows, sendings, sent = list(range(120)), [list(range(120))], 120
    # For each version: its window, the rows that there were, and the version before it.
    versions, serving = {1: (None, list(rows), None)}, 1
    steps = ["append", "resend", "all and more", "overlap", "window", "refusal", "rollback", "discard"]
    for step in [*rng.permutation(steps), *rng.choice(steps, 6)]:
        window, _, before = versions[serving]
        fresh = list(range(sent, sent := sent + rng.integers(15, 60)))
        if step in ("rollback", "discard"):
            if before is None:
                continue
            foldwise.rollback(tmp_path, discard_rows=step == "discard")
            serving = before
            if step == "discard":
                rows = list(versions[serving][1])
                sendings = [each for each in sendings if each[0] in rows]
        elif step == "refusal":
            with monkeypatch.context() as patch:
                patch.setattr(retraining, "decide_promotion", lambda *_: Promotion(False, "Worse.", 0))
                append(tmp_path, source[fresh])
        else:
            earlier = sendings[rng.integers(len(sendings))]
            old = {"resend": list(rng.permutation(earlier)), "all and more": rows, "overlap": rows[-15:]}.get(step, [])
            fresh = [] if step == "resend" else fresh
            window = [100, 150, "none"][rng.integers(3)] if step == "window" else window
            result = append(tmp_path, source[[*old, *fresh]], window=window)
            rows, sendings = [*rows, *fresh], [*sendings, fresh] if fresh else sendings
            assert result["rows"]["used"] == min(len(rows), window if isinstance(window, int) else 10**6), step
            if result["retrain"]["promoted"]:
                versions[result["retrain"]["serving"]] = (window, list(rows), serving)
                serving = result["retrain"]["serving"]
        assert stored(tmp_path).equals(everyone[rows].cast(pl.Float64)), step
    assert [path.name for path in tmp_path.rglob("*.parquet")] == ["rows.parquet"]


@pytest.mark.parametrize("kind", [*SURVEYS, "measured"])
def test_new_rows_that_equal_stored_ones_are_kept_and_resent_ones_are_not(kind):
    def resent(old, new):
        halves = (
            np.stack([rows[:, :2].hash_rows(), rows[:, 2:].hash_rows()], axis=1) for rows in (pl.concat(old), new)
        )
        return (find_resent(*halves, np.repeat([0, 1], [len(each) for each in old])) >= 0).sum()

    for seed in range(0, 30, 3):
        a, b, c = (respondents(rows, seed + at, kind) for at, rows in enumerate((1000, 100, 500)))
        assert resent([a, b], c) == resent([a.sort("score"), b.sort("score")], c.sort("score")) == 0
        assert resent([a, b], b.reverse()) == 100
        assert resent([a, b], pl.concat([c, a, b])) == 1100


def test_equal_rows_under_new_ids_are_new_and_corrections_replace(tmp_path):
    table = numbered(respondents(100, 0, "measured"))
    foldwise.train(table, "score", out=tmp_path, **PLAIN)
    assert append(tmp_path, numbered(table[:30], 100))["rows"]["used"] == 130
    mended = table[:20].with_columns(score=pl.when(pl.col("id") == 1005).then(0.5).otherwise("score"))
    assert append(tmp_path, mended)["rows"]["used"] == 130
    assert stored(tmp_path)["score"][:20].equals(mended["score"])


def test_a_forecasts_revised_value_replaces_the_stored_one(tmp_path):
    table = walk(200)
    foldwise.train(
        table[:150].with_columns(close=table["close"][:150].scatter(149, 1.0)),
        "close",
        horizon=1,
        out=tmp_path,
        **QUICK,
    )
    append(tmp_path, table[149:])
    assert stored(tmp_path)["close"].equals(table["close"])


def test_a_count_that_starts_again_is_no_id(tmp_path):
    a, b = respondents(300, 0, "few patterns"), respondents(200, 1, "few patterns")
    foldwise.train(numbered(a), "score", out=tmp_path, **PLAIN)
    assert [append(tmp_path, numbered(rows))["rows"]["used"] for rows in (b, b, pl.concat([a, b]))] == [500] * 3


def test_ids_are_known_in_any_form_and_may_be_absent(tmp_path):
    table = numbered(respondents(160, 0, "few patterns"))
    foldwise.train(table[:100], "score", out=tmp_path, **PLAIN)
    assert append(tmp_path, table[95:110:2].with_columns(ID=pl.format("00{}", "id")).drop("id"))["rows"]["used"] == 105
    lettered = table[110:120].with_columns(id=pl.format("A-{}", "id"))
    assert [append(tmp_path, lettered[:rows])["rows"]["used"] for rows in (2, 10)] == [107, 115]
    assert [append(tmp_path, rows)["rows"]["used"] for rows in (table[120:].drop("id"), table[120:])] == [155, 155]


@pytest.mark.parametrize("name", ["S{}", "site1_S{}_take{}", "S{}T{}"])
def test_subjects_stay_together_although_only_their_hashes_are_stored(name, tmp_path):
    subjects = np.arange(240) % 40
    table = labelled(240, kind="regression").with_columns(
        pl.col("target") + np.random.default_rng(0).normal(0, 40, 40)[subjects],
        visit=pl.Series([name.format(subject, at // 40) for at, subject in enumerate(subjects)]),
    )
    foldwise.train(table[:160], "target", group="visit", out=tmp_path, **QUICK)
    folds = foldwise.retrain(tmp_path, table[160:], append=True, force=True).validation
    assert folds.with_columns(subject=subjects).n_unique(["subject", "fold"]) == 40
    assert len(foldwise.predict(tmp_path, table[:5].drop("visit"))) == 5


@pytest.mark.parametrize("first", [None, 0], ids=["empty", "constant"])
def test_words_in_a_column_that_had_none_are_learned(first, tmp_path):
    a, b = (labelled(120, seed, "regression").drop("colour") for seed in (0, 1))
    a.with_columns(colour=pl.lit(first)).write_csv(tmp_path / "a.csv")
    foldwise.train(tmp_path / "a.csv", "target", out=(folder := tmp_path / "run"), **PLAIN)
    words = labelled(120, 1)["colour"]
    assert append(folder, b.with_columns(words))["columns"]["colour"] == {"kind": "category", "used": True}
    assert stored(folder)["colour"][120:].equals(words)
    assert not append(folder, b.with_columns(words.str.to_uppercase()))["retrain"]["promoted"]


def test_damaged_rows_are_never_trained_on(tmp_path):
    foldwise.train(respondents(60, 0), "score", out=(folder := tmp_path / "run"), **PLAIN)
    foldwise.train(respondents(60, 1), "score", out=tmp_path / "other", **PLAIN)
    sound = (path := folder / "rows.parquet").read_bytes()
    flipped = [sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :] for at in range(0, len(sound), len(sound) // 25)]
    pl.read_parquet(path)[:30].write_parquet(tmp_path / "edited")
    for content in (
        *flipped,
        sound[:-9],
        b"",
        *((tmp_path / name).read_bytes() for name in ("edited", "other/rows.parquet")),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"rows\.parquet.* damaged"):
            append(folder, respondents(20, 2))
    foldwise.retrain(folder, respondents(60, 0), force=True)
    assert append(folder, respondents(20, 2))["rows"]["used"] == 80


def test_a_rollback_past_another_table_brings_back_its_rows_and_says_so(tmp_path, capsys):
    table = respondents(200, 0, "measured")
    foldwise.train(table[:100], "score", out=tmp_path, **PLAIN)
    append(tmp_path, table[100:120])
    foldwise.retrain(tmp_path, table[60:].reverse(), force=True)
    assert len(pl.read_parquet(tmp_path / "rows.parquet")) == 200
    assert command(["rollback", str(tmp_path), "--to", "1"]) == 0
    said = capsys.readouterr().err
    assert all(part in said for part in ("120 rows of its own table", "Kept the 20 rows", "--to 1 --discard-rows"))
    assert stored(tmp_path).equals(table[:120])
    assert command(["rollback", str(tmp_path), "--to", "1", "--discard-rows"]) == 0
    assert stored(tmp_path).equals(table[:100])
    foldwise.rollback(tmp_path, to=3)
    assert stored(tmp_path).equals(table[60:].reverse())


def test_a_test_file_that_is_given_again_is_not_learned_from(tmp_path):
    table = numbered(respondents(200, 0, "measured"))
    foldwise.train(table[:100], "score", test=table[100:150], out=tmp_path, **PLAIN)
    result = append(tmp_path, table[150:], test=table[100:150])
    assert (result["rows"]["used"], result["split"]["sealed"]["rows"], len(stored(tmp_path))) == (200, 50, 200)
    assert "shared_rows" not in codes(result)


def test_a_filter_applies_to_every_file_and_seals_no_training_row(tmp_path):
    table = respondents(240, 0, "measured")
    result = foldwise.train(table[:150], "score", where="q2 > 0", test=table[150:190], out=tmp_path, **PLAIN).result
    assert result["split"]["sealed"]["rows"] == (table["q2"][150:190] > 0).sum()
    append(tmp_path, table[180:])
    assert stored(tmp_path).equals(table.filter(pl.col("q2") > 0))


def test_a_column_that_was_not_stored_cannot_come_back_by_appending(tmp_path):
    foldwise.train(labelled(90, kind="regression"), "target", drop="x2", out=tmp_path, **PLAIN)
    later = labelled(30, 1, "regression")
    with pytest.raises(InputError, match="stored rows have no 'x2'"):
        append(tmp_path, later, drop=[], keep="x2")
    result = append(tmp_path, later, drop="colour")
    assert ("left_out" in codes(result), stored(tmp_path).columns) == (True, ["x1", "target"])


def people(rows, seed, start):
    """As the folders of release 0.1.0 were trained on: 90 from 0, and then 30 from 90 and 30 from 120."""
    numbers = pl.int_range(start, start + rows)
    return labelled(rows, seed, "regression").with_columns(
        id=pl.format("ID{}X", numbers), surname=pl.format("Zq{}v", numbers % 7)
    )


def test_a_released_folder_with_subsets_appends_and_rolls_back(tmp_path):
    folder = shutil.copytree(RELEASED / "by", tmp_path / "run")
    (folder / "1-blue/notes.txt").write_text("mine")
    first, second = (foldwise.predict(path, people(9, 7, 0)) for path in (folder / "history/1", folder))
    assert append(folder, pl.concat([people(30, 1, 90), people(30, 2, 120)]))["rows"]["used"] == 150
    assert [path.relative_to(folder).name for path in folder.rglob("*.parquet")] == ["rows.parquet"]
    assert foldwise.rollback(folder).predict(people(9, 7, 0)).equals(second)
    assert foldwise.rollback(folder, discard_rows=True).predict(people(9, 7, 0)).equals(first)
    assert len(stored(folder)) == 90
    for name in ("report.html", "2-green/report.html", "3-red/validation.csv", "model.foldwise"):
        assert (folder / name).read_bytes() == (RELEASED / "by/history/1" / name).read_bytes()
    foldwise.train(people(60, 0, 0), "target", out=folder, overwrite=True, **PLAIN)
    assert [path.name for path in folder.glob("*/**/*")] == ["notes.txt"]


@pytest.mark.parametrize(("version", "rows"), [(1, 110), (2, 100), (3, 100)])
def test_each_version_of_a_released_folder_keeps_its_rows(version, rows, tmp_path):
    folder = shutil.copytree(RELEASED / "window", tmp_path / "run")
    theirs = pl.read_parquet(folder / f"history/{version}/rows.parquet").drop("id", "surname")
    for to in (3, 1, version) if version != 1 else (3, 1):
        foldwise.rollback(folder, to=to)
    assert stored(folder).equals(theirs)
    assert append(folder, people(10, 3, 200), window="none")["rows"]["used"] == rows + 10
    assert [path.stat().st_mode & 0o777 for path in folder.rglob("*.parquet")] == [0o600]


def test_damaged_rows_of_a_released_folder_are_refused(tmp_path):
    folder = shutil.copytree(RELEASED / "by", tmp_path / "run")
    pl.read_parquet(folder / "rows.parquet").with_columns(pl.col("x1") * 2).write_parquet(folder / "rows.parquet")
    with pytest.raises(InputError, match="damaged"):
        append(folder, people(10, 3, 200))
