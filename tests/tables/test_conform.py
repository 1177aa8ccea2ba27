"""Later files are read by the formats saved in training."""

from datetime import datetime

import pandas as pd
import pytest
from polars.testing import assert_frame_equal
from table_files import column_file, later, read, read_column, said, saved, shop_file

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.conform import conform
from foldwise.tables.read import iter_cells, read_cells, read_table


def test_the_training_rows_read_the_same_again_together_and_one_by_one():
    table = read_table("sample:churn", ReadOptions(), target="churned")
    columns = saved(table)
    assert_frame_equal(conform(read_cells("sample:churn", ReadOptions()), columns).values, table.values)
    for place, cells in zip(range(150), iter_cells("sample:churn", ReadOptions(), 1), strict=False):
        assert conform(cells, columns).values.row(0) == table.values.row(place)


@pytest.mark.parametrize(
    ("trained", "trained_separator", "cells", "separator", "values"),
    [
        (["1.234,5", "2,5"], ";", ["1.234"], ";", [1234]),
        (["1,5", "2,5"], ";", ["1,234"], ";", [1.234]),
        (["1,5", "2,5"], ";", ["1.234"], ",", [1.234]),
        (["1.234,5", "2,5"], ";", ["1.234", "2.5"], ",", [1.234, 2.5]),
        (["1,234.5", "2.5"], ",", ["1,234"], ",", [1234]),
        (["1.5", "2.5"], ",", ["1,234"], ";", [1.234]),
        (["1.5", "2.5"], ",", ["1.234,5", "2.000"], ";", [1234.5, 2000]),
        (["1.5", "2.5"], ",", ["$7", "-999", "oops"], ",", [7, None, None]),
        (["1", "0"], ",", ["TRUE", "no", "1"], ",", [1, 0, 1]),
        (["yes", "no"], ",", ["1", "False"], ",", ["yes", "no"]),
        (["007", "120"], ",", ["7", "120.0", "55"], ",", ["007", "120", "55"]),
        (["Red", "Blue"], ",", [" RED", "teal", "?"], ",", ["Red", "teal", None]),
        (["25/01/2024"], ",", ["01/02/2024"], ",", [datetime(2024, 2, 1)]),
        (
            ["01/25/2024"],
            ",",
            ["01/02/2024", "2024-01-03", "45295"],
            ",",
            [datetime(2024, 1, day) for day in (2, 3, 4)],
        ),
        (["25/01/2024"], ",", ["01/02/2024", "01/25/2024"], ",", [datetime(2024, 1, 2), datetime(2024, 1, 25)]),
        (["01.25.2024"], ",", ["01.02.2024"], ",", [datetime(2024, 1, 2)]),
        (["99/01/25"], ",", ["24/01/15"], ",", [datetime(2024, 1, 15)]),
    ],
)
def test_a_later_file_in_the_same_or_another_dialect(tmp_path, trained, trained_separator, cells, separator, values):
    columns = saved(read_column(tmp_path, trained, trained_separator), "x")
    assert later(tmp_path, column_file(cells, separator), columns).values["x"].to_list() == values


@pytest.mark.parametrize(
    ("trained", "cells"), [("2024-01-25", ["01/02/2024"]), ("25/01/2024", ["01/02/2024", *["01/13/2024"]])]
)
def test_a_later_date_order_that_nothing_settles_is_a_question(tmp_path, trained, cells):
    columns = saved(read_column(tmp_path, [trained]), "x")
    text = column_file([*cells, *(f"01/0{day}/2024" for day in range(3, 10))])
    with pytest.raises(InputError, match="--date-order"):
        later(tmp_path, text, columns)
    assert later(tmp_path, text, columns, date_order="mdy").values["x"][0] == datetime(2024, 1, 2)


def test_what_was_missing_in_training_stays_missing(tmp_path):
    rows = "".join(f"{place},{place},x\n" for place in range(30))
    columns = saved(read(tmp_path, "a,b,c\n" + rows + "-200,1,x\n" * 3, missing=["gone", "7"]))
    assert later(tmp_path, "a,b,c\n7,-200,gone\n", columns).values.rows() == [(None, None, None)]


def test_columns_match_by_name_and_extras_are_ignored(tmp_path):
    columns = saved(read(tmp_path, shop_file()), "size", "colour")
    assert later(tmp_path, "COLOUR,extra,Size \nred,1,2.5\n", columns).values.rows() == [(2.5, "red")]
    with pytest.raises(InputError, match=r"needs: 'size'.*If 'sise' is"):
        later(tmp_path, "colour,sise\nred,1\n", columns)


def test_unreadable_cells_are_named_and_only_unlabelled_rows_are_dropped(tmp_path):
    columns = saved(read(tmp_path, shop_file(), "target"), "size", "target")
    text = "size,target\nbig,yes\n2,\n3,maybe\n"
    assert len(later(tmp_path, text, columns)) == 3
    table = later(tmp_path, text, columns, "target")
    assert table.values.rows() == [(None, "yes"), (3, "maybe")]
    assert "1 in 'size' ('big')" in said(table)


def test_a_frame_meets_a_model_trained_on_a_file(tmp_path):
    columns = saved(read(tmp_path, "Date,Time,zip,ok\n25/01/2024,18:00,01234,True\n26/01/2024,19:00,50000,False\n"))
    frame = pd.DataFrame({"Date": pd.to_datetime(["2024-03-01"]), "Time": ["06:30"], "zip": [1234], "ok": [True]})
    assert conform(read_cells(frame, ReadOptions()), columns).values.rows() == [
        (datetime(2024, 3, 1, 6, 30), 6.5, "01234", "True")
    ]
