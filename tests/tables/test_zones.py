"""Timestamps as other programs write them, and local times."""

from datetime import datetime

import pandas as pd
import pytest
from table_files import later, later_column, read_column, saved

from foldwise.options import ReadOptions, TrainOptions
from foldwise.tables.read import read_table

AT = datetime(2024, 1, 31, 13, 5)


@pytest.mark.parametrize(
    "cell",
    [
        "31JAN2024:13:05:00",
        "31JAN24:13:05",
        "31jan2024 13:05:00",
        "31JAN2024:13:05:00.000",
        "31/Jan/2024:13:05:00 -0700",
        "2024/01/31 1:05:00 PM GMT+1",
        "2024/01/31 1:05:00 p.m. GMT+5:30",
        "2024/01/31 1:05:00 PM EST",
        "1/31/2024, 1:05:00\u202fPM",
        "2024-01-31 13:05:00 UTC+02:00",
        "2024-01-31 13:05:00 +0100 CET",
        "2024-01-31T13:05:00+01:00[Europe/Paris]",
        "2024-01-31 13:05:00 America/New_York",
        "Wed Jan 31 2024 13:05:00 GMT+0100 (Central European Time)",
        "Wed Jan 31 13:05:00 +0000 2024",
        "Wed Jan 31 13:05:00 2024",
        "Jan 31 2024  1:05PM",
        "31-JAN-24 01.05.00.000000 PM",
        "20240131T130500Z",
        "2024:01:31 13:05:00",
        "2024-01-31-13.05.00.000000",
        "2024-01-31 13:05:00,000",
    ],
)
def test_stamps_alone_and_among_others(tmp_path, cell):
    assert read_column(tmp_path, [cell, cell]).values["x"].to_list() == [AT] * 2
    assert read_column(tmp_path, ["2024-01-31 13:05"] * 60 + [cell]).values["x"].to_list() == [AT] * 61


YEAR = pd.date_range("2023-01-01", "2023-12-31", freq="17h", tz="America/New_York")


def test_the_hour_is_local_in_text_and_in_frames(tmp_path):
    local = YEAR.tz_localize(None).to_list()
    assert read_column(tmp_path, map(str, YEAR)).values["x"].to_list() == local
    assert read_table(pd.DataFrame({"x": YEAR}), ReadOptions()).values["x"].to_list() == local


@pytest.mark.parametrize("zone", [None, "America/New_York", "UTC", "Asia/Kolkata"])
def test_later_times_are_on_the_training_clock(tmp_path, zone):
    new = pd.DatetimeIndex(["2024-01-15 08:00", "2024-07-15 08:00"], tz="America/New_York")
    given = new.tz_localize(None) if zone is None else new.tz_convert(zone)
    expected = new.tz_localize(None).to_list()
    assert later_column(tmp_path, list(map(str, YEAR)), map(str, given)) == expected
    columns = saved(read_table(pd.DataFrame({"x": YEAR}), ReadOptions()))
    assert later(tmp_path, pd.DataFrame({"x": given}), columns).values["x"].to_list() == expected


@pytest.mark.parametrize(
    ("trained", "cell", "hour"),
    [
        (["2024-05-01 00:00-04:00"], "2024-12-01 08:00-05:00", 8),
        (["2024-05-01 00:00-04:00"], "2024-05-18 12:00Z", 8),
        (["2024-05-01 00:00"], "2024-05-18 08:00-04:00", 8),
        (["2024-05-01 00:00 UTC"], "2024-05-18 08:00+01:00", 7),
        (["2024-05-01 00:00-04:00", "2024-05-01 00:00+09:00"], "2024-05-18 08:00+02:00", 8),
    ],
)
def test_a_later_offset(tmp_path, trained, cell, hour):
    assert later_column(tmp_path, trained, [cell])[0].hour == hour


def test_a_forecast_meets_no_repeated_or_skipped_hour():
    for step in ("h", "D"):
        times = pd.date_range("2023-03-01", "2023-11-30", freq=step, tz="Europe/Paris")
        table = read_table(pd.DataFrame({"x": times.astype(str)}), TrainOptions(horizon=1))
        assert table.values["x"].diff().drop_nulls().n_unique() == 1
