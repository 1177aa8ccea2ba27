"""--kind, --missing and --separator, and what a target's NA means."""

from datetime import datetime

import pytest
from polars.testing import assert_frame_equal
from table_files import later, read, read_column, said, saved, shop_file

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import make_target


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("category", ["43579", "1.5", "-999"], ["43579", "1.5", "-999"]),
        ("category", ["2024-01-01", "18-24"], ["2024-01-01", "18-24"]),
        ("text", ["12", "red"], ["12", "red"]),
        ("number", ["007", "010"], [7, 10]),
        ("number", ["3+", "none of these", "x", "12B"], [3, None, None, 12]),
        ("date", ["20240131", "45322"], [datetime(2024, 1, 31)] * 2),
        ("date", ["2024", "2024-Q2", "soon"], [datetime(2024, 1, 1), datetime(2024, 4, 1), None]),
    ],
)
def test_a_kind_settles_a_column_now_and_later(tmp_path, kind, cells, values):
    text = "k,x\n" + "".join(f"a,{cell}\n" for cell in cells)
    table = read(tmp_path, text, kind=[f"x={kind}"], header=True)
    assert (table.columns["x"].kind, table.values["x"].to_list()) == (kind, values)
    assert later(tmp_path, text, saved(table)).values["x"].to_list() == values


def test_kinds_of_typed_columns_and_of_the_target():
    frame = {"order_date": [45322, 45323, 45324] * 9, "zip": [1.0, 2.0, 3.0] * 9, "y": [1, 2, 3] * 9}
    table = read_table(frame, ReadOptions(kind=["order_date=number", "ZIP=category", "y=number"]), target="y")
    assert table.values.row(0) == (45322, "1", 1)
    assert make_target(table, "y").task == "regression"
    table = read_table({"y": list(range(20)) * 2}, ReadOptions(kind=["y=category"]), target="y")
    assert make_target(table, "y").classes == tuple(range(20))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": ["sise=number"]}, "Did you mean 'size'"),
        ({"kind": ["size=numbr"]}, "Did you mean 'number'"),
        ({"kind": ["size"]}, "as in --kind zip=category"),
        ({"kind": ["colour=number"]}, "none of its cells"),
        ({"kind": ["colour=date"]}, "none of its cells"),
        ({"separator": "::"}, "one character"),
    ],
)
def test_mistakes_are_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, shop_file(), **options)


def test_missing_in_one_column_now_and_later(tmp_path):
    text = "trust,a=b,happy,word\n8,8,8,8\n9,9,77,x=y\n1,1,1,z\n"
    table = read(tmp_path, text, missing=["trust=8,9", "a=b=1", "happy=77", "x=y"], header=True)
    expected = [(None, 8, 8, "8"), (None, 9, None, None), (1, None, 1, "z")]
    assert table.values.rows() == later(tmp_path, text, saved(table)).values.rows() == expected
    assert "Did you mean 'trust'" in said(read(tmp_path, text, missing=["trsut=8"]))


@pytest.mark.parametrize(("cells", "value"), [(["1.5", "<0.1"], "<0.1"), (["2024-01-31", "1900-01-01"], "1900-01-01")])
def test_a_cell_that_has_a_value_can_be_missing(tmp_path, cells, value):
    assert read_column(tmp_path, cells, missing=[f"x={value}"]).values["x"].is_null().to_list() == [False, True]


def test_a_code_can_be_real_in_one_column(tmp_path):
    text = "a,b\n" + "".join(f"{value},{value}\n" for value in [*range(40), -999])
    assert read(tmp_path, text, not_missing=["a=-999"]).values.row(-1) == (-999, None)


@pytest.mark.parametrize(("named", "mark"), [("~", "~"), (":", ":"), ("tab", "\t"), ("§", "§"), ("\x01", "\x01")])
def test_a_separator_is_saved_but_does_not_bind_a_plain_later_file(tmp_path, named, mark):
    text, plain = shop_file().replace(",", mark), read(tmp_path, shop_file()).values
    table = read(tmp_path, text, separator=named)
    for found in (table, later(tmp_path, text, saved(table)), later(tmp_path, shop_file(), saved(table))):
        assert_frame_equal(found.values, plain)


def labelled(numbers, labels, quote=""):
    rows = (
        f"{number},{label if label in ('NA', 'NULL') else quote + label + quote}"
        for number, label in zip(numbers * 20, labels * 10, strict=False)
    )
    return "x,y\n" + "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        (labelled(["1", "2"], ["yes", "no", "NA"]), ("no", "yes")),
        (labelled(["1", "2"], ["Yes", "No", "Maybe", "NA"]), ("Maybe", "No", "Yes")),
        (labelled(["1", "2"], ["TRUE", "FALSE", "n/a", "-"]), ("FALSE", "TRUE")),
        (labelled(["1", "2"], ["a", "b", "c", "?", "#N/A", "nan"]), ("a", "b", "c")),
        (labelled(["1", "2"], ["a", "b", "c", "NA"], '"'), ("a", "b", "c")),
        (labelled(["1", "2"], ["a", "b", "c", "NULL"], '"'), ("a", "b", "c")),
        (labelled(["1", "2", "NA"], ["a", "b", "c", "NA"]), ("a", "b", "c")),
        (labelled(["1", "2"], ["EU", "AS", "NA"]), ("AS", "EU", "NA")),
        (labelled(["1", "2", "NA"], ['"EU"', '"AS"', '"NA"']), ("AS", "EU", "NA")),
        (labelled(["1", "2"], ["!", "?", "."]), ("!", ".", "?")),
    ],
)
def test_a_marker_in_the_target_is_no_label_where_the_file_shows_it(tmp_path, text, classes):
    table = read(tmp_path, text, "y")
    assert make_target(table, "y").classes == classes
    assert ("--not-missing" in said(table)) == (len(table) < table.rows_read)
    assert ("kept as classes" in said(table)) == ("NA" in classes)
    assert len(later(tmp_path, text, saved(table), "y")) == len(table)


def test_quotes_tell_a_label_from_no_label_and_the_user_has_the_last_word(tmp_path):
    assert read(tmp_path, labelled(["1", "2"], ['"EU"', '"NA"', "NA"]), "y").values["y"].to_list() == ["EU", "NA"] * 10
    assert len(read(tmp_path, labelled(["1", "2"], ["yes", "no", "NA"]), "y", not_missing=["y=NA"])) == 30
