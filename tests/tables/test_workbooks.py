"""What a workbook knows beside its cells' values: merged cells, percentages, times and text."""

import zipfile
from datetime import datetime

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook
from table_files import later, read, said, saved

from foldwise.options import ReadOptions
from foldwise.tables.read import read_cells, read_table
from foldwise.tables.writing.write import write_table


def workbook(path, columns, merged=(), **settings):
    """Each column is a name, a number format and cells. The table starts at B3, under a merged title."""
    with xlsxwriter.Workbook(path, settings) as book:
        sheet = book.add_worksheet()
        sheet.merge_range(0, 1, 0, 4, "Clinic visits")
        for column, first, last in merged:
            sheet.merge_range(3 + first, 1 + column, 3 + last, 1 + column, None)
        for place, (name, shown, cells) in enumerate(columns, 1):
            sheet.write(2, place, name)
            sheet.write_column(3, place, cells, book.add_format({"num_format": shown}))
    return path


def ods(path, rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def cell(kind, value, more=""):
    key = {"time": "time-value", "string": "string-value"}.get(kind, "value")
    return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}" {more}/>'


def test_a_merged_cell_belongs_to_every_row_that_it_spans(tmp_path):
    columns = [("x", "", [1.5, 2.5, 3.5, 4.5]), ("who", "", ["a", None, None, "b"]), ("y", "", [7, None, 8, None])]
    table = read_table(workbook(tmp_path / "a.xlsx", columns, [(1, 0, 2), (2, 0, 1)]), ReadOptions())
    assert table.values.rows() == [(1.5, "a", 7), (2.5, "a", 7), (3.5, "a", 8), (4.5, "b", None)]
    assert "merged" in said(table)


@pytest.mark.parametrize("date_1904", [False, True])
def test_times_and_durations_in_both_calendars(tmp_path, date_1904):
    columns = [
        ("at", "hh:mm", [0.25, 0, 1.25]),
        ("worked", "[h]:mm", [0.25, 1.5, 70]),
        ("lap", "mm:ss", [1 / 96, 1 / 48, 1 / 24]),
        ("day", "yyyy-mm-dd", [datetime(2024, 1, 31)] * 3),
    ]
    table = read_table(workbook(tmp_path / "a.xlsx", columns, date_1904=date_1904), ReadOptions())
    assert table.values.drop("day").rows() == [(6, 6, 0.25), (0, 36, 0.5), (30, 1680, 1)]
    assert table.values["day"][0] == datetime(2024, 1, 31)


def test_an_ods_file_with_times_percentages_and_merged_cells(tmp_path):
    rows = [[cell("string", name) for name in ("who", "took", "share")]]
    rows += [
        [cell("string", "a", 'table:number-rows-spanned="2"'), cell("time", "PT06H30M00S"), cell("percentage", 0.31)]
    ]
    rows += [["<table:covered-table-cell/>", cell("time", "PT26H15M00S"), cell("percentage", 0.07)]]
    assert read_table(ods(tmp_path / "a.ods", rows), ReadOptions()).values.rows() == [("a", 6.5, 31), ("a", 26.25, 7)]


@pytest.mark.parametrize("shown", ["0%", "0.0%", 10])
def test_a_percent_cell_is_the_number_that_it_shows(tmp_path, shown):
    path = workbook(tmp_path / "a.xlsx", [("x", shown, [0.31, 0.005, 1.2]), ("n", '0"%"', [1, 2, 3])])
    assert read_table(path, ReadOptions()).values.rows() == [(31, 1), (0.5, 2), (120, 3)]
    for trained, values in (("0.4%", [31, 0.5, 120]), ("45", [31, 0.5, 120]), ("0.45", [0.31, 0.005, 1.2])):
        columns = saved(read(tmp_path, f"x,n\n{trained},1\n{trained},2\n"))
        assert later(tmp_path, path, columns).values["x"].to_list() == values


def test_cells_are_written_back_as_they_were(tmp_path):
    columns = [
        ("code", "@", ["1E3", "1.10", "7"]),
        ("mixed", "", [5, "1.10", "n/a"]),
        ("share", "0%", [0.31, 0.07, 1]),
        ("worked", "[h]:mm", [0.25, 1.5, 2]),
        ("flag", "", ["true", "false", "true"]),
    ]
    path = workbook(tmp_path / "a.xlsx", columns)
    cells = read_cells(path, ReadOptions())
    write_table(cells.frame, copy := tmp_path / "b.xlsx", cells.format)
    before, after = (
        CalamineWorkbook.from_path(each).get_sheet_by_index(0, load_merged_cells=False).to_python()
        for each in (path, copy)
    )
    assert after == before[2:]
    assert read_table(copy, ReadOptions()).values["share"][0] == 31
