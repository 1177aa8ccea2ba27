"""Exports as other tools write them, from the file to the score and the predictions."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import foldwise

pytestmark = pytest.mark.filterwarnings("ignore::foldwise.InputWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def train(data, target="y", **options):
    return foldwise.train(data, target=target, **{"models": "linear", "effort": "quick", "jobs": 1} | options)


def saved(folder, columns, name="table.csv", **settings):
    pd.DataFrame(columns).to_csv(folder / name, index=False, **settings)
    return folder / name


def score(run, metric):
    return run.result["estimate"][metric]["value"]


def test_merged_patient_cells_split_by_patient(tmp_path, rng):
    with xlsxwriter.Workbook(path := tmp_path / "visits.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["patient", "m1", "m2", "m3", "y"])
        for patient in range(40):
            own, label, top = rng.normal(size=3), rng.choice(["ill", "well"]), 1 + 6 * patient
            sheet.merge_range(top, 0, top + 5, 0, f"P{patient:02}")
            for row in range(top, top + 6):
                sheet.write_row(row, 1, [*(own + rng.normal(0, 0.1, 3)), label])
    run = train(path, models="knn")
    assert run.result["split"]["group"] == "patient"
    assert score(run, "roc_auc") < 0.7


def test_a_percent_in_text_and_in_a_formatted_cell(tmp_path, rng):
    points = rng.integers(0, 41, 200)
    run = train(
        saved(tmp_path, {"discount": [f"{each}%" for each in points], "y": 50 + 3 * points + rng.normal(size=200)})
    )
    with xlsxwriter.Workbook(tmp_path / "new.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["discount", 0.31, 0.05], book.add_format({"num_format": "0%"}))
    assert run.predict(tmp_path / "new.xlsx")["prediction"].to_list() == pytest.approx([143, 65], abs=2)


def test_unlabelled_rows_beside_yes_and_no(tmp_path, rng):
    a = rng.normal(size=300)
    run = train(
        saved(
            tmp_path, {"a": a, "y": np.where(np.arange(300) % 3, np.where(a > rng.normal(size=300), "yes", "no"), "NA")}
        )
    )
    assert (run.result["classes"], run.result["rows"]["used"]) == (["no", "yes"], 200)


def test_the_local_hour_with_and_without_its_offset(tmp_path, rng):
    times = pd.date_range("2024-05-01", periods=400, freq="61min", tz="-04:00")
    load = 90 - 30 * np.cos((times.hour - 20) * np.pi / 12) + rng.normal(size=400)
    run = train(saved(tmp_path, {"time": times, "z": rng.normal(size=400), "y": load}))
    for time in ("2024-05-18 08:00:00", "2024-05-18 08:00:00-04:00", "2024-05-18T12:00:00Z"):
        assert run.predict({"time": time, "z": 0})["prediction"][0] == pytest.approx(120, abs=4)


def test_minutes_and_seconds_beside_hours(tmp_path, rng):
    seconds = rng.integers(1200, 5400, 300)
    took = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:") for s in seconds]
    table = {"run_time": took, "y": seconds / 4 + rng.normal(0, 40, 300)}
    assert score(train(saved(tmp_path, table)), "r2") > 0.95


def wandering(rng):
    return pd.DataFrame(
        rng.normal(size=(300, 3)).cumsum(0),
        pd.date_range("2021-01-01 08:00", periods=300, freq="53h"),
        ["x", "x2", "y"],
    )


def test_sas_stamps_order_the_rows(tmp_path, rng):
    frame = wandering(rng)
    run = train(saved(tmp_path, {"visit_date": frame.index.strftime("%d%b%Y:%H:%M:%S").str.upper(), **frame}))
    assert run.result["split"]["time"] == "visit_date"


def test_a_frame_and_its_parquet_file_score_alike(tmp_path, rng):
    (frame := wandering(rng)).to_parquet(tmp_path / "a.parquet")
    run = train(tmp_path / "a.parquet")
    assert run.result["split"]["time"] == "index"
    assert score(run, "r2") == score(train(frame), "r2")


def test_three_header_rows_and_two_tickers(tmp_path, rng):
    rows = "".join(
        f"{age},{plan},{'Yes' if age > 40 else 'No'}\n"
        for age, plan in zip(rng.integers(18, 70, 200), "AB" * 100, strict=True)
    )
    (path := tmp_path / "survey.csv").write_text(
        "Q1,Q2,Q4\nHow old?,Which plan?,Would you renew?\n{q1},{q2},{q4}\n" + rows
    )
    assert (run := train(path, "Q4")).result["classes"] == ["No", "Yes"]
    assert run.result["rows"]["read"] == len(run.predict(path)) == 200
    names = pd.MultiIndex.from_product([["Close", "Volume"], ["AAA", "ZZZ"]], names=["Price", "Ticker"])
    pd.DataFrame(rng.normal(size=(99, 4)), pd.date_range("2023-01-02", periods=99, name="Date"), names).to_csv(path)
    assert len(train(path, "Close AAA").predict(path)) == 99


def test_bands_are_quantities_and_no_subjects(tmp_path, rng):
    low = rng.integers(132, 170, 400) * 5
    rate = [f"{value:.2f}%" for value in 60 - low / 15 + rng.normal(0, 0.5, 400)]
    run = train(saved(tmp_path, {"fico": [f"{each}-{each + 4}" for each in low], "y": rate}))
    assert (run.result["split"]["group"], score(run, "r2") > 0.9) == (None, True)


def test_detection_limits_are_low_and_high(tmp_path, rng):
    lead = rng.lognormal(-2, 1.3, 300)
    written = ["<0.05" if value < 0.05 else ">1.0" if value > 1 else f"{value:.3f}" for value in lead]
    run = train(
        saved(tmp_path, {"lead": written, "y": np.where(lead * rng.lognormal(0, 0.4, 300) > 0.15, "yes", "no")})
    )
    assert run.predict({"lead": ["<0.05", ">1.0"]})["prediction"].to_list() == ["no", "yes"]


@pytest.mark.parametrize("rows", [60, 400])
def test_each_answer_is_a_tick_box(tmp_path, rng, rows):
    options = np.array(["R", "C", "C#", "C++", "Go", "SQL", "Java", "Visual Basic", "F#", "Python"])
    ticks = rng.random((rows, 10)) < 0.4
    pay = ticks @ np.array([5, -20, 20, 10, 8, 3, -4, -9, 1, 2]) + rng.normal(size=rows)
    run = train(saved(tmp_path, {"Which do you use?": [";".join(options[row]) for row in ticks], "y": pay}))
    assert score(run, "r2") > 0.9
    low, high = run.predict({"Which do you use?": ["C;Go", "Go;C#"]})["prediction"]
    assert high - low == pytest.approx(40, abs=4)


def test_settled_columns_last_through_predict_test_and_retrain(tmp_path, rng):
    codes, worth = rng.integers(10_000, 99_999, 30), rng.normal(0, 30, 30)

    def rows(count, name):
        place, trust = rng.integers(0, 30, count), rng.integers(1, 10, count)
        y = np.where(
            rng.random(count) < 0.05, 777, worth[place] + 5 * np.where(trust > 7, 4, trust) + rng.normal(size=count)
        )
        return saved(tmp_path, {"zipcode": codes[place], "trust": trust, "y": y}, name, sep="~")

    options = {"kind": {"zipcode": "category"}, "missing": {"trust": [8, 9], "y": 777}, "separator": "~"}
    run = train(rows(400, "a.txt"), out=tmp_path / "run", **options)
    assert score(run, "r2") > 0.93
    assert len(foldwise.predict(tmp_path / "run", rows(20, "b.txt"))) == 20
    assert foldwise.test(tmp_path / "run", rows(200, "c.txt"))["test"]["r2"]["value"] > 0.93
    foldwise.retrain(tmp_path / "run", rows(100, "d.txt"), append=True, force=True)
    foldwise.retrain(tmp_path / "run", rows(400, "e.txt"), force=True)
    assert score(foldwise.load(tmp_path / "run"), "r2") > 0.93


def test_instance_weights_weigh_the_rows_and_are_no_input(tmp_path, rng):
    rows = "".join(
        f"{x:.3f},{10 * (n % 2) + x:.3f},{{{99 * (n % 2) + 1}}}\n" for n, x in enumerate(rng.normal(size=200))
    )
    (path := tmp_path / "a.arff").write_text("@relation r\n@attribute x real\n@attribute y real\n@data\n" + rows)
    assert train(path, time="none", group="none").predict({"x": 0})["prediction"][0] == pytest.approx(9.9, abs=0.3)


def test_every_row_comes_out_of_predict_and_split_or_is_counted(tmp_path, rng):
    x = rng.normal(size=60).round(3)
    path = saved(tmp_path, {"id": range(60), "x": x, "y": 2 * x + rng.normal(size=60)})
    run = train(path)
    path.write_text(path.read_text() + "C-999,,\n,,\nSource: our own books,,\n")
    assert run.predict(path)["id"].to_list() == [*map(str, range(60)), "C-999"]
    assert sum(map(len, foldwise.split(path, out=tmp_path / "parts"))) == 61
    assert "1 row below the table" in (tmp_path / "parts" / "result.json").read_text()


@pytest.mark.parametrize("marked", ["^{} US$"])
def test_names_that_look_like_patterns_work_in_every_command(tmp_path, rng, marked):
    x, shop = rng.normal(size=240), np.arange(240) % 2
    plain = {
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(240) // 2, "D"),
        "shop": np.array(["a", "b"])[shop],
        "who": [f"p{number // 6}" for number in range(240)],
        "x": np.where(rng.random(240) < 0.05, np.nan, x),
        "price": [f"${value:,.2f}" for value in rng.uniform(900, 1100, 240)],
        "note": [f"all is {'well' if value > 0 else 'not so well'} in week {n}" for n, value in enumerate(x)],
        "w": rng.uniform(1, 2, 240),
        "y": x + shop + rng.normal(size=240),
        "label": np.where(x > rng.normal(size=240), "yes", "no"),
    }

    def results(name, folder):
        path = saved(tmp_path, {name(key): values for key, values in plain.items()}, f"{folder}.csv")
        out, found = tmp_path / folder, []
        for place, options in enumerate(
            [
                {"target": name("label"), "group": name("who"), "weight": name("w"), "drop": [name("y")]},
                {"target": name("y"), "by": name("shop"), "where": f'"{name("w")}" > 1.1'},
                {"target": name("y"), "horizon": 1, "time": name("day"), "group": name("shop")},
            ]
        ):
            train(path, out=(run := out / str(place)), **options)
            found.append(foldwise.predict(run, path, explain=True)["prediction"].to_list())
            foldwise.predict(run, path, out=run.with_suffix([".xlsx", ".sqlite", ".parquet"][place]))
            foldwise.retrain(run, path, append=bool(place), force=True)
        later = pl.read_csv(path).with_columns(pl.Series(name("x"), x[::-1]))
        found.append(foldwise.test(out / "0", later)["test"]["roc_auc"]["value"])
        found.append([part.shape for part in foldwise.split(path, name("label"), out=out / "parts")])
        foldwise.explore(path, target=name("y"), out=out / "explored")
        foldwise.cluster(path, k=2, out=out / "clusters")
        found.append(foldwise.predict(out / "clusters", path)["cluster"].to_list())
        foldwise.rules(path, out=out / "rules")
        foldwise.rules(path, transaction=name("who"), item=name("label"))
        return found

    assert results(marked.format, "marked") == results(str, "plain")
    with closing(sqlite3.connect(tmp_path / "marked" / "1.sqlite")) as connection:
        assert connection.execute("select * from data").description[0][0] == marked.format("day")
    command = ["predict", tmp_path / "marked" / "2", tmp_path / "marked.csv", "--out", tmp_path / "new.csv"]
    assert subprocess.run([sys.executable, "-m", "foldwise", *command], check=False).returncode == 0
