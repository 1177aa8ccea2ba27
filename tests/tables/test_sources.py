"""Every kind of source, read and written."""

import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from sklearn import datasets
from table_files import read, said, save, shop_file

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.formulas import guard
from foldwise.tables.read import iter_cells, read_cells, read_table
from foldwise.tables.sources.frames import like
from foldwise.tables.writing.write import write_batches, write_table

FRAME = pl.DataFrame(
    {
        "size (cm)": [1.5, None, 1.234567890123e-7, 4.0],
        "n": [1, 2, 3, 40],
        "code": ["007", "010", "007", None],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
        "ok": [True, False, True, True],
        "=name": ['it\'s, "so"', "=1+1", "é\nÅ", "{=A1}"],
    }
)
SUFFIXES = [
    ".csv",
    ".tsv",
    ".csv.gz",
    ".csv.bz2",
    ".csv.xz",
    ".xlsx",
    ".parquet",
    ".jsonl",
    ".json",
    ".arff",
    ".sqlite",
]


def values(source, **options):
    return read_table(source, ReadOptions(**options)).values


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_gives_the_same_table_whatever_its_name_and_is_written_back(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"a{suffix}")
    assert_frame_equal(values(tmp_path / f"a{suffix}"), values(FRAME), check_exact=True)
    path = (tmp_path / f"a{suffix}").rename(tmp_path / "odd [1].data")
    cells = read_cells(path, ReadOptions())
    write_table(cells.frame, copy := tmp_path / f"part{cells.format.suffix}", cells.format)
    assert read_cells(copy, ReadOptions()).format.kind == cells.format.kind
    assert_frame_equal(values(copy), values(FRAME), check_exact=True)
    batches = list(iter_cells(path, ReadOptions(), 3))
    assert [batch.row_numbers.tolist() for batch in batches] == [[1, 2, 3], [4]]
    assert_frame_equal(pl.concat(batch.frame for batch in batches), cells.frame)


def test_a_dialect_and_the_lack_of_a_header_are_written_back(tmp_path):
    cells = read_cells(save(tmp_path, text := "1,5;a\n2,5;a\n3,5;b\n", "x.data"), ReadOptions())
    write_table(cells.frame, tmp_path / "y.data", cells.format)
    assert (tmp_path / "y.data").read_text() == text


def test_no_cell_of_a_written_csv_is_a_formula_and_all_read_back(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", " =1", "'=1", "''@x", "'tis", "-1+1", "-5", "+1", "-"]
    frame = pl.DataFrame({"=a": texts, "b": pl.Series(texts, dtype=pl.Categorical), "n": range(len(texts))})
    write_table(frame, tmp_path / "out.csv")
    cells = {cell for row in csv.reader(io.StringIO((tmp_path / "out.csv").read_text())) for cell in row}
    assert {cell for cell in cells if cell.lstrip()[0] in "=+-@"} == {"-5", "+1", "-"}
    back = read_cells(tmp_path / "out.csv", ReadOptions()).frame
    assert back["=a"].to_list() == back["b"].to_list() == texts


def test_only_the_risky_cells_of_each_column_are_guarded():
    frame = pl.DataFrame({"a": ["-2", None, "=1"], "n": [1, 2, 3], "b": ["x", "y", "-inf"], "^c$": ["@b", "a", "-"]})
    assert guard(frame).rows() == [("-2", 1, "x", "'@b"), (None, 2, "y", "a"), ("'=1", 3, "'-inf", "-")]
    assert frame["a"][2] == "=1" and guard(frame.head(0)).equals(frame.head(0))


def test_a_written_workbook_holds_no_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    assert b"<f" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_batches_make_one_table_and_a_failure_leaves_no_file(tmp_path, capsys):
    def failing():
        yield FRAME
        raise InputError("bad row")

    with pytest.raises(InputError, match="bad row"):
        write_batches(failing(), tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == []
    parts = [pl.DataFrame({"a": [1], "b": [None]}), pl.DataFrame({"a": [2], "b": ["x"]})]
    write_batches(parts, sys.stdout)
    assert capsys.readouterr().out == "a,b\n1,\n2,x\n"
    write_batches(parts, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(1, None), (2, "x")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_usual_encodings_need_no_option(tmp_path, encoding):
    table = read(tmp_path, "größe;café\n5 €;Müller\n7 €;Søren\n".encode(encoding))
    assert table.values.to_dicts() == [{"größe": 5, "café": "Müller"}, {"größe": 7, "café": "Søren"}]


def test_other_encodings_are_named_by_the_user(tmp_path):
    assert read(tmp_path, "имя,n\nЯна,1\n".encode("cp1251"), encoding="cp1251").values["имя"][0] == "Яна"
    with pytest.raises(InputError, match="no encoding 'utf-9'"):
        read(tmp_path, "a\n1\n", encoding="utf-9")


def test_standard_input_and_zip_files(tmp_path, monkeypatch):
    expected = read(tmp_path, shop_file()).values
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(shop_file().encode()))))
    assert_frame_equal(values("-"), expected)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("folder/a.csv", shop_file())
    assert_frame_equal(values(tmp_path / "a.zip"), expected)


def test_sources_that_are_not_tables_are_refused_with_the_cause(tmp_path):
    for source, cause in [
        (save(tmp_path, "a\n1\n", "sales.csv").with_name("sale.csv"), "Did you mean .*sales.csv"),
        (tmp_path, "is a folder"),
        (save(tmp_path, gzip.compress(shop_file().encode())[:-30], "cut.gz"), "Cannot read"),
        (save(tmp_path, "<!DOCTYPE html><p>Sign in", "page.csv"), "web page"),
        (save(tmp_path, bytes(range(256)) * 9, "image.csv"), "not text"),
        (save(tmp_path, '{"a": 1}\n{"a": }\n', "bad.jsonl"), "Line 2"),
        (save(tmp_path, "1 1:2\n" * 9 + "1 1:x\n1 1:2\n", "bad.t"), "Line 10 .*'1:x'"),
        (save(tmp_path, "", "none.jsonl"), "is empty"),
        ("sample:chrun", "Did you mean 'churn'"),
        (7, "Cannot read a table from this int"),
    ]:
        with pytest.raises(InputError, match=cause):
            values(source)


def test_a_workbook_as_people_keep_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["About", "Made up"])
        sheet, clock = book.add_worksheet("Data"), book.add_format({"num_format": "hh:mm"})
        sheet.write(0, 1, "Sales")
        sheet.write_row(2, 1, ["x", "region", "start"])
        for place in range(1200):
            sheet.write_row(3 + place, 1, ["late" if place == 1100 else place / 7e9, "NA"])
            sheet.write_datetime(3 + place, 3, time(6, 30), clock)
        sheet.write_row(1203, 1, ["Total"])
    table = read_table(tmp_path / "book.xlsx", ReadOptions())
    assert table.values.shape == (1200, 3)
    assert table.values.row(1) == (pytest.approx(1 / 7e9, rel=1e-14, abs=0), "NA", 6.5)
    assert "'late'" in said(table)
    assert "--sheet" in said(table)
    assert values(tmp_path / "book.xlsx", sheet="notes").columns == ["About"]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        values(tmp_path / "book.xlsx", sheet="Dta")


def test_arff_declarations_sparse_rows_and_missing_values(tmp_path):
    text = "% note\n@RELATION r\n@attribute 'a b' real\n@attribute k {1,2}\n@attribute s string\n@data\n"
    table = read(tmp_path, text + "1.5, 2, 'x, \\'y\\''\n?,1,\"z\"\n{2 w}\n")
    assert table.values.rows() == [(1.5, "2", "x, 'y'"), (None, "1", "z"), (0, "1", "w")]


def test_libsvm_agrees_with_scikit_learn_and_fills_absent_columns(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 6)) * (random.random((30, 6)) < 0.4)
    datasets.dump_svmlight_file(x, np.arange(30) % 3, str(path := tmp_path / "svm"), zero_based=False, comment="note")
    features, labels = datasets.load_svmlight_file(str(path), zero_based=False)
    np.testing.assert_array_equal(values(path).to_numpy(), np.column_stack([labels, features.toarray()]))
    cells = read_cells(path, ReadOptions())
    write_table(cells.frame, tmp_path / "copy", cells.format)
    assert_frame_equal(values(tmp_path / "copy"), values(path))
    one = read_cells(save(tmp_path, "+1 2:5\n"), ReadOptions(), expected=["label", "column_3"])
    assert one.frame.rows() == [("+1", 0, 5, 0)]


def test_json_with_nested_mixed_and_absent_fields(tmp_path):
    records = [{"a": 1, "who": {"age": 30}, "tags": ["x"]}, {"a": True}, {"a": "NA", "who": {"age": 4.5}}]
    for text in (
        "\n".join(map(json.dumps, records)),
        "// note\n" + json.dumps(records),
        json.dumps(records, indent=1),
        json.dumps({"data": records}),
    ):
        assert read(tmp_path, text).values.to_dict(as_series=False) == {
            "a": ["1", "True", "NA"],
            "who.age": [30, None, 4.5],
            "tags": ['["x"]', None, None],
        }


def test_pandas_types_and_index():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], "Int64"),
            "mixed": [1, "a"],
            "level": pd.Categorical([1, 2]),
            "at": pd.to_datetime(["2024-01-01 01:00+01:00", None]),
            "wait": pd.to_timedelta([90, 30], "s"),
            "text": ["7.5", np.nan],
            7: np.array([np.inf, 2], "float32"),
        },
        index=pd.to_datetime(["2024-05-01", "2024-05-02"]),
    )
    assert values(frame).rows() == [
        (datetime(2024, 5, 1), 1, "1", "1", datetime(2024, 1, 1, 1), 90, 7.5, None),
        (datetime(2024, 5, 2), None, "a", "2", None, 30, None, 2),
    ]
    answered = like(read_cells(frame, ReadOptions()).frame.with_columns(prediction=1), frame)
    pd.testing.assert_frame_equal(answered.drop(columns="prediction"), frame)


@pytest.mark.parametrize("storage", ["pyarrow", "python"])
def test_long_pandas_text(storage):
    texts = ["a", None, "é"] * 1000
    assert values(pd.DataFrame({"t": pd.Series(texts, dtype=pd.StringDtype(storage))}))["t"].to_list() == texts


def test_arrays_rows_and_columns():
    assert values(np.eye(2)).to_dicts() == [{"column_1": 1, "column_2": 0}, {"column_1": 0, "column_2": 1}]
    row = {"a": 1, "b": "x"}
    for source in (row, [row], {"a": [1], "b": ["x"]}, pd.Series(row), pl.LazyFrame([row])):
        assert values(source).to_dicts() == [row]


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "iris", "wine"])
def test_samples_are_those_of_scikit_learn(name):
    bundled = getattr(datasets, f"load_{name}")(**({"scaled": False} if name == "diabetes" else {}))
    frame = values(f"sample:{name}")
    assert frame.columns == [*bundled.feature_names, "target"]
    np.testing.assert_array_equal(frame.drop("target").to_numpy(), bundled.data)
    labels = bundled.target_names[bundled.target] if name != "diabetes" else bundled.target
    assert frame["target"].to_list() == labels.tolist()


def test_reading_imports_nothing_heavy():
    script = (
        "import sys; from foldwise.tables.read import ReadOptions, read_table;"
        "read_table('sample:digits', ReadOptions());"
        "assert not {'sklearn', 'scipy', 'pandas', 'numba', 'sqlalchemy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
