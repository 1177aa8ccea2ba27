"""A model in file format 1 reads new files as it did, though a newer one reads them otherwise."""

from datetime import datetime

import pytest
import xlsxwriter
from table_files import column_file, later

from foldwise.tables.table import Column


@pytest.mark.parametrize(
    ("kind", "format", "cells", "values"),
    [
        ("number", {}, ["<0.05", "735-739", "807.1K", "12 E", "31%", "$53K"], [None, None, None, None, 31, 53]),
        ("number", {"symbol": "%"}, ["0.31", "0.07"], [0.31, 0.07]),
        ("number", {"symbol": "kg"}, ["500 g", "2 kg"], [None, 2]),
        ("number", {"clock": True}, ["35:24", "1:30:00", "1h 22m"], [35.4, 1.5, None]),
        ("date", {}, ["2024-05-01 08:00:00-04:00", "01JAN2021:08:00:00"], [datetime(2024, 5, 1, 12), None]),
        ("category", {"target": True, "levels": ["no", "yes"]}, ["?", "NA", "yes"], ["?", "NA", "yes"]),
        ("text", {}, ["R;C"], ["R;C"]),
    ],
)
def test_cells_in_text(tmp_path, kind, format, cells, values):
    assert later(tmp_path, column_file(cells), {"x": Column(kind, format)}).values["x"].to_list() == values


def test_merged_and_percent_cells(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["who", "share"])
        sheet.merge_range(1, 0, 2, 0, "a")
        sheet.write_column(1, 1, [0.31, 0.5], book.add_format({"num_format": "0%"}))
    columns = {"who": Column("category", {"levels": ["a"]}), "share": Column("number", {"symbol": "%"})}
    assert later(tmp_path, path, columns).values.rows() == [("a", 0.31), (None, 0.5)]
