"""One table in many dialects, large files in blocks, and mangled files."""

import csv
import gzip
import io
import random
from contextlib import suppress
from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from table_files import read, save, shop_file

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import iter_cells, read_cells, read_table, type_cells
from foldwise.tables.sources import files
from foldwise.tables.writing.write import write_table

NAMES = ["amount", "count", "day", "town", "code"]


def made_up_rows(chance, count):
    return [
        (
            round(chance.gauss(0, 3000), 2) if chance.random() < 0.95 else None,
            float(chance.randrange(5000)),
            datetime(2023, 1, 1) + timedelta(chance.randrange(700)),
            chance.choice(["Köln", "St Ives", 'The "Hub", 2; a|b', "NA"]),
            f"{chance.randrange(12):03}",
        )
        for _ in range(count)
    ]


def in_some_dialect(chance, rows):
    group, point = chance.choice([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")])
    money = chance.choice(["{}", "${}", "{} €", "{}%"])
    day = chance.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"])
    absent, pad = chance.choice(["", "NA", "n/a", "?", " "]), chance.choice(["", "", " "])
    separator = chance.choice(";\t|" if group == "." else ",;\t|")

    def number(value, places):
        return f"{value:,.{places}f}".translate({ord(","): group, ord("."): point})

    lines = [
        [absent if amount is None else money.format(number(amount, 2)), number(count, 0), f"{when:{day}}", town, code]
        for amount, count, when, town, code in rows
    ]
    lines = [[pad + cell + pad for cell in line] for line in [NAMES, *lines]]
    if chance.random() < 0.3:
        lines.insert(chance.randrange(1, len(lines)), chance.choice([[], [""] * 5]))
    above = chance.choice([[], [["Report"], []], [["Report", "", "", "", ""]], [["Exported:", "2024-01-01"]]])
    below = chance.choice([[], [[], ["Source: made up"]], [["Total", "123", "", "", ""]], [[""] * 5] * 3])
    end, text = chance.choice([[], [""]]), io.StringIO()
    quoting, newline = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), chance.choice(["\n", "\r\n", "\r"])
    quoting = csv.QUOTE_ALL if newline == "\r" else quoting  # the csv module would leave a \\n unquoted
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows(line and line + end for line in above + lines + below)
    content = text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if chance.random() < 0.2 else content


@pytest.mark.parametrize("seed", range(80))
def test_one_table_in_many_dialects(tmp_path, seed):
    chance = random.Random(seed)
    rows = made_up_rows(chance, chance.choice([15, 60]))
    table = read(tmp_path, in_some_dialect(chance, rows))
    assert table.values.columns == NAMES
    assert table.values.rows() == rows


@pytest.mark.parametrize("seed", range(6))
def test_a_file_of_many_blocks_reads_and_streams_as_one(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    chance = random.Random(seed)
    rows = [(*row[:3], row[3].replace("St ", "St\n"), row[4]) for row in made_up_rows(chance, 1500)]
    path = save(tmp_path, in_some_dialect(chance, rows))
    assert read_table(path, ReadOptions()).values.rows() == rows
    streamed = pl.concat(cells.frame for cells in iter_cells(path, ReadOptions(), 400))
    assert_frame_equal(streamed, read_cells(path, ReadOptions()).frame)


@pytest.mark.parametrize("late", ["7", "007", " 007", "n/a", " ", "oops", "inf", "NaN", "1,5", "9" * 19, "2.5"])
@pytest.mark.parametrize("first", ["1", "1.5"])
def test_parsing_numbers_at_once_gives_what_reading_text_gives(tmp_path, monkeypatch, first, late):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1000)
    path = save(tmp_path, "a,b\n" + f"{first},1.25\n" * 900 + f'"{late}",2.5\n' * 1100 + "3,4\n" * 900)
    quick, slow = read_table(path, ReadOptions()), type_cells(read_cells(path, ReadOptions()), ReadOptions())
    assert_frame_equal(quick.values, slow.values, check_exact=True)
    assert (quick.columns, quick.findings) == (slow.columns, slow.findings)


def mangled(chance, content):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 10])):
        place = chance.randrange(len(content) + 1)
        junk = chance.choice(
            [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"'", b"{", b":", b"#", b" ", b"9" * 30]
        )
        content[place : place + chance.choice([0, 1, 20])] = junk
    return bytes(content[: chance.choice([len(content), len(content), chance.randrange(len(content) + 1)])])


@pytest.mark.parametrize(
    "suffix", [".csv", ".csv.gz", ".xlsx", ".parquet", ".jsonl", ".json", ".arff", ".db", ".libsvm"]
)
def test_mangled_files_are_read_or_refused(tmp_path, suffix):
    chance = random.Random(suffix)
    frame = pl.DataFrame(made_up_rows(chance, 12), NAMES, orient="row")
    if suffix == ".libsvm":
        frame = frame.select(label="code", column_1="count", column_2="count")
    write_table(frame, tmp_path / f"clean{suffix}")
    content, refused = (tmp_path / f"clean{suffix}").read_bytes(), 0
    for _ in range(40):
        try:
            assert len(read_table(save(tmp_path, mangled(chance, content), f"bad{suffix}"), ReadOptions())) > 0
        except InputError:
            refused += 1
    assert refused > 0


def test_scraps_of_text_are_read_or_refused(tmp_path):
    chance, readable = random.Random(0), 0
    scraps = [*",,;\t\n\n\n\r\"' #:", "1", "2.5", "a", "b", "Total", "sep=", "1/2/24", "é", "1:2", "(kg)", shop_file(3)]
    for _ in range(300):
        with suppress(InputError):
            readable += len(read(tmp_path, "".join(chance.choices(scraps, k=chance.randrange(1, 25))))) > 0
    assert readable > 50
