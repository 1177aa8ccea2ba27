"""Input past a limit is refused, and the limits are documented."""

import gzip
import re
from pathlib import Path

import pytest
import xlsxwriter
from table_files import read

from foldwise import limits
from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import read_table
from foldwise.tables.sources import files


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a," * limits.MAX_COLUMNS + "a\n", "columns, and the limit"),
        ("1 1:1 2000000000:1\n", "columns, and the limit"),
        ("1 1:1 150000:1\n" * 7000, "cells"),
        ("a,b\n1," + "x" * (limits.MAX_CELL_LENGTH + 1) + "\n", "'b' is longer than the limit"),
    ],
    ids=["columns", "sparse columns", "sparse cells", "cell"],
)
def test_oversized_tables(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_an_endless_line(tmp_path):
    with pytest.raises(InputError, match=r"line .* longer than the limit"):
        read(tmp_path, gzip.compress(b"x" * 2**20) * 100)


def test_a_file_that_unpacks_to_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read(tmp_path, gzip.compress(b"1,2\n" * 2**20))


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    for name, corner in (("stray", "x"), ("styled", None)):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["a", 1, 2])
            sheet.write(100_000, 16_383, corner, book.add_format({"bold": True}))
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "stray.xlsx", ReadOptions())
    assert len(read_table(tmp_path / "styled.xlsx", ReadOptions())) == 2


def test_the_limits_page_names_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    assert set(re.findall(r"MAX_\w+", page)) == {name for name in vars(limits) if name.startswith("MAX_")}
