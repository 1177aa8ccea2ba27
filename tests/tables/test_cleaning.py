"""Typing and cleaning columns."""

from datetime import datetime

import numpy as np
import pytest
from table_files import read, read_column, said

from foldwise.errors import InputError
from foldwise.options import TrainOptions
from foldwise.tables.read import read_table

AGES = [str(age) for age in range(20, 80)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "1.200", "0,25"], [1234.5, 1200, 0.25]),
        (["1,234", "1,23"], [1.234, 1.23]),
        (["1,234", "985"], [1234, 985]),
        (["1.234", "985"], [1.234, 985]),
        (["1\xa0234,5", "7"], [1234.5, 7]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "($4.25)", "$ 7"], [1200.5, -3, -4.25, 7]),
        (["12,50 €", "1.000 €"], [12.5, 1000]),
        (["12%", "7.5 %", "3"], [12, 7.5, 3]),
        (["(5)", "5-", "−5", "+5", "５"], [-5, -5, -5, 5, 5]),
        (["1,5E+03", "2,5e-1"], [1500, 0.25]),
        (["3 kg", "4.5kg", "6"], [3, 4.5, 6]),
        (["1e300", "-4e299"], [1e300, -4e299]),
        (["18:30", "6:15 pm", "0.45.00"], [18.5, 18.25, 0.75]),
    ],
)
@pytest.mark.parametrize("copies", [1, 600])
def test_numbers_as_people_write_them_in_short_and_long_columns(tmp_path, cells, values, copies):
    assert read_column(tmp_path, cells * copies).values["x"].to_list() == values * copies


def test_thousands_commas_beside_decimal_commas_are_a_question(tmp_path):
    text = "a;b\n" + "".join(f"{count:,};0,5\n" for count in range(900, 1500, 10))
    with pytest.raises(InputError, match="--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=".").values.row(-1) == (1490, 0.5)


def test_a_doubtful_mark_follows_the_file_or_is_a_question(tmp_path):
    assert read(tmp_path, "a;b\n1.234;0,5\n2.000;1,25\n").values["a"].to_list() == [1234, 2000]
    assert read(tmp_path, "a;b\n1.234;0.5\n2.000;1.25\n").values["a"].to_list() == [1.234, 2]
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        read_column(tmp_path, ["1,234", "5,678"], ";")
    assert read_column(tmp_path, ["1,234", "5,678"], ";", decimal=",").values["x"].to_list() == [1.234, 5.678]


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120", "015"],
        ["12345678901234567891", "12345678901234567892", "12345678901234567893"],
        ["0", "1", "2", "0", "1", "2", "0", "1", "2", "0", "1", "3+"],
        ["1", "1,2", "1,2,3", "2"],
        ["10k", "2M", "500"],
        ["1st", "2nd", "3rd"],
        ["NA", "EU", "None", "null"],
        ["True", "False"],
    ],
)
def test_codes_and_categories_stay_as_written(tmp_path, cells):
    table = read_column(tmp_path, cells * 10)
    assert table.columns["x"].kind == "category"
    assert table.values["x"].to_list() == cells * 10


def test_stray_words_markers_and_infinities_are_missing_and_counted(tmp_path):
    table = read_column(
        tmp_path, [*AGES, "n/a", "unknown", "#DIV/0!", "tiny", "7 or so", "inf", "-inf", "5 lb", "5 kg", "6 kg"]
    )
    assert table.values["x"].null_count() == 8
    messages = {finding.message.split(":")[0]: finding.message for finding in table.findings}
    assert "3 in 'x'" in messages["Cells that stand for no value count as missing"]
    assert "3 in 'x' ('5 lb', '7 or so', 'tiny')" in messages["Cells that are not numbers count as missing"]
    assert "2 in 'x'" in messages["Infinite values count as missing"]
    assert "2 in 'x'" in said(read_column(tmp_path, [*AGES, "inf", "-inf"]))


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        ([*AGES, "-999"], 1),
        ([*AGES, "-999", "-9999", "999"], 3),
        ([*AGES, "-1.9", "-200", "-200"], 2),
        (["1", "2", "3", "4", "5", "99"] * 5, 5),
        (["1", "2", "3", "4", "5", "98", "99"] * 5, 10),
        ([*map(str, range(31)), "77", "88", "99"] * 2, 6),
        ([*AGES, "998", "998", "999"], 3),
        (["1", "2", "3", "4", "5", "-7", "-8", "-9"] * 5, 15),
        (["1", "2", "3", "4", "5", "77", "88"] * 5, 0),
        ([*map(str, range(100))] * 3, 0),
        ([*AGES, *["-1"] * 200], 0),
        ([*AGES, "99", "99", "99"], 0),
        ([*map(str, range(-3000, 3000, 70)), "-999", "-200"], 0),
        ([*map(str, range(-190, 900, 10)), "-200"], 0),
        (["-200", "0", "200"] * 10, 0),
        (["9", "19", "49", "199", "999"] * 10, 0),
        ([*map(str, range(-9, 30))] * 5, 0),
    ],
)
def test_codes_for_missing_are_told_from_real_values(tmp_path, cells, missing):
    table = read_column(tmp_path, cells)
    assert table.values["x"].null_count() == missing
    assert ("--not-missing" in said(table)) == bool(missing)


def test_the_user_has_the_last_word_on_what_is_missing(tmp_path):
    assert read_column(tmp_path, [*AGES, "-999"], not_missing=["-999"]).values["x"].min() == -999
    assert read_column(tmp_path, [*AGES, "-1.0"], missing=["-1"]).values["x"].null_count() == 1
    assert read_column(tmp_path, ["a", "b", "NA", "?"], missing=["na"]).values["x"].to_list() == ["a", "b", None, None]


def test_outliers_are_reported_and_kept(tmp_path):
    table = read_column(tmp_path, [*AGES, "4500"])
    assert table.values["x"].max() == 4500
    assert [(finding.code, finding.columns) for finding in table.findings] == [("outliers", ("x",))]


def test_spellings_merge_under_the_commonest(tmp_path):
    table = read_column(tmp_path, ["St Ives", "St Ives", " st  ives.", "Café", "Café", "Cafe\u0301", "ＣＡＦÉ"])
    assert table.values["x"].to_list() == ["St Ives"] * 3 + ["Café"] * 4
    assert "3 in 'x'" in said(table)
    assert set(read_column(tmp_path, ["Yes", "Yes", "Y", "no", "no", "N"]).values["x"]) == {"Yes", "no"}


def test_case_is_kept_where_it_tells_codes_apart(tmp_path):
    assert read_column(tmp_path, list("abcdefghijABCDEFGHIJ") * 3).values["x"].n_unique() == 20


def test_constant_and_empty_columns_are_marked_but_a_tick_box_is_not(tmp_path):
    rows = (f"5,same,{'3' if place else ''},,{'x' * (place % 2)},{place}" for place in range(60))
    table = read(tmp_path, "a,b,c,d,tick,n\n" + "\n".join(rows))
    assert [column.unusable for column in table.columns.values()] == ["constant"] * 3 + ["empty", None, None]


def test_identifiers_and_sentences_are_text(tmp_path):
    assert read_column(tmp_path, [f"C-{place}" for place in range(50)]).columns["x"].kind == "text"
    assert read_column(tmp_path, [f"C-{place}" for place in range(50)] * 3).columns["x"].kind == "category"


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31-Jan-24",
        "31JAN2024",
        "31st January 2024",
        "Jan 31, 2024",
        "Wed, 31 Jan 2024",
        " 2024-01-31T00:00:00.000Z ",
        "2024-01-31 00:00+05:30",
        "1/31/2024 12:00:00 AM",
        "2024年1月31日",
    ],
)
def test_date_spellings_alone_and_among_others(tmp_path, cell):
    assert read_column(tmp_path, [cell, cell]).values["x"].to_list() == [datetime(2024, 1, 31)] * 2
    assert read_column(tmp_path, ["2024-01-31", cell]).values["x"].to_list() == [datetime(2024, 1, 31)] * 2


def test_an_ambiguous_date_order_is_a_question_only_where_it_matters(tmp_path):
    cells = ["01/02/2024", "01/03/2024"]
    with pytest.raises(InputError, match=r"'x'.*'01/02/2024'.*--date-order"):
        read_column(tmp_path, cells)
    assert read_column(tmp_path, cells, date_order="mdy").values["x"][0] == datetime(2024, 1, 2)
    assert len(read_table(tmp_path / "table.csv", TrainOptions(drop=["x"]))) == 2
    assert read(tmp_path, "a,b\n01/02/2024,25/02/2024\n").values["a"][0] == datetime(2024, 2, 1)
    assert read_column(tmp_path, ["01/01/2023", "01/01/2024"]).values["x"][1] == datetime(2024, 1, 1)


def test_two_digit_years(tmp_path):
    assert read_column(tmp_path, ["25/12/61", "25/12/05"]).values["x"].dt.year().to_list() == [1961, 2005]
    january = [f"24/01/{day:02}" for day in range(1, 32)]
    with pytest.raises(InputError, match="--date-order"):
        read_column(tmp_path, january)
    assert read_column(tmp_path, january, date_order="ymd").values["x"][-1] == datetime(2024, 1, 31)


@pytest.mark.parametrize("cell", ["45322", "20240131", "1706659200", "1706659200000"])
def test_numbers_are_dates_only_under_a_name_that_says_so(tmp_path, cell):
    assert read_column(tmp_path, [cell], name="OrderDate").values["OrderDate"][0] == datetime(2024, 1, 31)
    assert read_column(tmp_path, [cell], name="sales_to_date").values["sales_to_date"][0] == float(cell)


def test_a_time_of_day_completes_its_date_unless_it_is_the_target_or_a_duration(tmp_path):
    text = "Date;Time;v\n10/03/2004;18.00.00;2,6\n14/03/2004;19.30.00;2\n"
    assert read(tmp_path, text).values.row(1) == (datetime(2004, 3, 14, 19, 30), 19.5, 2)
    assert read(tmp_path, text, "Time").values["Date"][1] == datetime(2004, 3, 14)
    assert read(tmp_path, text.replace("Time", "Lap")).values["Date"][1] == datetime(2004, 3, 14)


def test_numbers_keep_every_digit(tmp_path):
    values = (np.random.default_rng(0).normal(size=300) * 10.0 ** np.arange(-150, 150)).tolist()
    assert read_column(tmp_path, values).values["x"].to_list() == values
