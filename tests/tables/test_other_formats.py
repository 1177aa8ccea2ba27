"""Parquet as pandas and Spark write it, statistics packages, and the corners of ARFF and LIBSVM."""

import uuid
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal
from table_files import later, read, said, save, saved

from foldwise.errors import InputError
from foldwise.options import ReadOptions, TrainOptions
from foldwise.tables.read import read_cells, read_table
from foldwise.tables.writing.write import write_table

DAYS = pd.date_range("2024-01-30 08:00", periods=6)


def values(source, **options):
    return read_table(source, ReadOptions(**options)).values


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.rename("day"),
        DAYS.tz_localize("Europe/Paris"),
        DAYS.tz_localize("+05:30"),
        pd.period_range("2023-11", periods=6, freq="M"),
        pd.RangeIndex(10, 22, 2, name="step"),
        pd.Index([5, 3, 9, 1, 2, 7]),
        pd.MultiIndex.from_arrays([list("aabbcc"), DAYS], names=["shop", "day"]),
        pd.MultiIndex.from_arrays([list("aabbcc"), range(6)]),
    ],
)
def test_a_frame_and_its_parquet_file_have_the_same_index(tmp_path, index):
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4, 5, 6]}, index)
    frame.to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(values(tmp_path / "a.parquet"), values(frame))


@pytest.mark.parametrize(
    "column",
    [
        *(pd.period_range("2023-11-05", periods=6, freq=unit) for unit in ("Y", "Q", "M", "D", "h")),
        pd.interval_range(0, 6),
        pd.interval_range(0.5, periods=6, closed="left"),
        DAYS.tz_localize("+05:30"),
        DAYS.tz_localize("-03:30"),
        pd.Categorical([3, 1, 2, 3, 1, 2]),
        pd.to_timedelta(range(6), "h"),
        [b"red", b"\xff\0", None, b"red", b"blue", b"blue"],
        [Decimal("1" * 30 + "." + "2" * 20) * n for n in range(6)],
        [Decimal("1.25") * n for n in range(6)],
    ],
)
def test_a_frame_and_its_parquet_file_have_the_same_columns(tmp_path, column):
    frame = pd.DataFrame({"n": range(6), "x": column})
    frame.to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(values(tmp_path / "a.parquet"), values(frame))
    write_table(read_cells(tmp_path / "a.parquet", ReadOptions()).frame, tmp_path / "a.csv")


def test_weeks_and_uuids(tmp_path):
    weeks = pd.period_range("2023-11-05", periods=2, freq="W-WED")
    pd.DataFrame({"week": weeks, "id": [uuid.UUID(int=2**127 + n) for n in range(2)]}).to_parquet(
        tmp_path / "a.parquet"
    )
    assert values(tmp_path / "a.parquet")["week"].to_list() == weeks.start_time.to_list()


def test_a_folder_of_parts(tmp_path):
    for part in range(12):
        (folder := tmp_path / f"year={2020 + part // 6}" / "town=St%20Ives").mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"n": [part]} | ({"late": [1.5]} if part > 10 else {})).write_parquet(
            folder / f"part-{part}.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.parquet.crc").write_text("x")
    table = values(tmp_path)
    assert table["n"].to_list() == list(range(12))
    assert table.row(-1, named=True) == {"n": 11, "late": 1.5, "year": 2021, "town": "St Ives"}


SURVEY = pl.DataFrame(
    {
        "region": [1.0, 2.0, 3.0, 9.0] * 3,
        "trust": [0.0, 4.0, 10.0, 88.0, 1.0, 2.0, 3.0, 5.0, 6.0, 7.0, 8.0, 9.0],
        "note": ["a", "", "b", "c"] * 3,
        "day": [date(2024, 1, 31)] * 12,
    }
)
LABELS = {"region": {1: "North", 2: "South", 3: "West", 9: "Refused"}, "trust": {0: "None", 10: "Full", 88: "Unsure"}}


@pytest.mark.parametrize("compress", [False, True])
def test_spss_labels_and_declared_missing_values_now_and_in_later_text(tmp_path, compress):
    missing = {"region": [9], "trust": [{"lo": 77, "hi": 99}]}
    pyreadstat.write_sav(
        SURVEY, path := tmp_path / "a.data", variable_value_labels=LABELS, missing_ranges=missing, compress=compress
    )
    table = read_table(path, ReadOptions())
    day = datetime(2024, 1, 31)
    assert table.values.head(4).rows() == [
        ("North", 0, "a", day),
        ("South", 4, None, day),
        ("West", 10, "b", day),
        (None, None, "c", day),
    ]
    assert "declares missing" in said(table)
    text = "region,trust\n2,88\nWest,3\n9,10\n"
    assert later(tmp_path, text, saved(table, "region", "trust")).values.rows() == [
        ("South", None),
        ("West", 3),
        (None, 10),
    ]
    assert values(path, kind=["region=number"])["region"][0] == 1
    assert read_table(path, TrainOptions(task="regression"), target="region").values["region"][0] == 1
    pyreadstat.write_sav(SURVEY.head(1), path, variable_value_labels=LABELS)
    assert later(tmp_path, path, saved(table)).values.row(0) == table.values.row(0)


@pytest.mark.parametrize("version", [8, 15])
def test_stata_labels_and_lettered_missing_values(tmp_path, version):
    frame = pd.DataFrame({"region": [1, 2, "a"], "x": [1.5, "b", 2.5]})
    labels = {"region": {1: "North", 2: "South", "a": "Refused"}}
    missing = {"region": ["a"], "x": ["b"]}
    pyreadstat.write_dta(
        frame, tmp_path / "a.dta", version=version, variable_value_labels=labels, missing_user_values=missing
    )
    assert values(tmp_path / "a.dta").rows() == [("North", 1.5), ("South", None), (None, 2.5)]


@pytest.mark.parametrize("write", [pyreadstat.write_xport, pyreadstat.write_por])
def test_transport_files_and_damaged_ones(tmp_path, write):
    write(SURVEY.drop("day").rename(str.upper), path := tmp_path / "a.data")
    assert values(path).row(1) == (2, 4, None)
    with pytest.raises(InputError, match="SPSS, Stata or SAS"):
        values(save(tmp_path, path.read_bytes()[:300], "cut"))


ARFF = """@relation r % a note
@attribute\tday\tdate "yy-MM-dd" % declared
@attribute at date "dd/MM/yyyy'T'HH:mm"
@attribute share numeric % it's {odd}
@attribute k {a,'b % c'} % or {z}
@data % rows
24-01-15,01/02/2024T13:05,1.5,a % it's a note, with commas
24-01-16\t01/02/2024T13:05\t2\t'b % c'\t{2.5}
24-01-17, ?, 3, a, {0.5} %weighted
{0 24-01-18, 1 ?}, {4}
"""


def test_arff_date_patterns_comments_tabs_and_weights(tmp_path):
    table, at = read(tmp_path, ARFF), datetime(2024, 2, 1, 13, 5)
    assert table.values["day"].to_list() == [datetime(2024, 1, day) for day in (15, 16, 17, 18)]
    assert table.values.drop("day").rows() == [
        (at, 1.5, "a", 1),
        (at, 2, "b % c", 2.5),
        (None, 3, "a", 0.5),
        (None, 0, "a", 4),
    ]
    assert table.columns["instance_weight"].unusable == "weight"
    assert later(tmp_path, "day,k\n24-01-15,a\n", saved(table, "day", "k")).values["day"][0] == datetime(2024, 1, 15)
    cells = read_cells(tmp_path / "table.csv", ReadOptions())
    write_table(cells.frame, tmp_path / "copy.arff", cells.format)
    assert_frame_equal(values(tmp_path / "copy.arff"), table.values)


def test_libsvm_queries_with_comments_are_a_column_and_are_written_back(tmp_path):
    cells = read_cells(save(tmp_path, "3 qid:1 1:0.5 2:1 # doc 1:a\n1 qid:20 2:4 #qid:9\n"), ReadOptions())
    assert cells.frame.rows() == [("3", "1", 0.5, 1), ("1", "20", 0, 4)]
    write_table(cells.frame, tmp_path / "copy.csv", cells.format)
    assert (tmp_path / "copy.csv").read_text() == "3 qid:1 1:0.5 2:1\n1 qid:20 2:4\n"


def test_several_labels_in_libsvm_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"Line 2 .* several labels, '1,2'"):
        read(tmp_path, "1 1:5\n1,2 1:3\n")


def test_a_sparse_table_too_large_for_the_memory_is_refused_with_what_it_needs(tmp_path):
    with pytest.raises(InputError, match=r"20,000 rows and 47,001 columns needs at least 14\.01GB"):
        read_table(save(tmp_path, "1 3:1 47000:2\n" * 20_000), TrainOptions(memory="1GB"), target="label")
