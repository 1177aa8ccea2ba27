"""Finding the table in a text file."""

import pytest
from polars.testing import assert_frame_equal
from table_files import read, said, save, shop_file, shop_rows

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import read_cells

PLAIN = shop_file()
HEADER, _, BODY = PLAIN.partition("\n")
LINES = BODY.splitlines(keepends=True)

SAME = {
    "title": "Sales report\n\n" + PLAIN,
    "padded title": "Sales report,,,\n,,,\n" + PLAIN,
    "title with commas": "Sales, north, and south\n" + PLAIN,
    "title with a stray quote": '"Sales\n' + PLAIN,
    "export details": "Exported:,2024-01-05\nRows,40\n\n" + PLAIN,
    "comments": "# made by a, b, c, and d\n# on Monday\n" + PLAIN,
    "comment among rows": HEADER + "\n" + "".join(LINES[:9]) + "# checked\n" + "".join(LINES[9:]),
    "commented header": "# " + PLAIN,
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "group names": "Body,,Other,\n" + PLAIN,
    "repeated group names": "Body,Body,Other,Other\n" + PLAIN,
    "units": f"{HEADER}\n(cm),years,,\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,,\n{BODY}",
    "blank under header": f"{HEADER}\n\n{BODY}",
    "source note": PLAIN + "\nSource: the shop's own books\n",
    "note with commas": PLAIN + "Note: sizes, ages, colours, labels, and more are made up\n",
    "labelled total": PLAIN + "Total,999,,\n",
    "unlabelled total": PLAIN + ",".join(str(sum(float(row[at]) for row in shop_rows())) for at in (0, 1)) + ",,\n",
    "row count": PLAIN + "(40 rows)\n",
    "joined files": HEADER + "\n" + "".join(LINES[:20]) + HEADER + "\n" + "".join(LINES[20:]),
    "empty rows": PLAIN.replace("\n", "\n,,,\n  \n", 5) + ",,,\n",
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "separator after data rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "code fence": f"```csv\n{PLAIN}```\n",
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---,---,---", *BODY.split()]),
    "aligned with spaces": PLAIN.replace(",", "   "),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in PLAIN.splitlines()),
    "padded quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in PLAIN.splitlines()),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", SAME)
def test_what_surrounds_the_table_changes_nothing(tmp_path, name):
    assert_frame_equal(read(tmp_path, SAME[name]).values, read(tmp_path, PLAIN).values)


def test_a_clean_file_has_no_findings_and_what_is_left_out_is_said(tmp_path):
    assert read(tmp_path, PLAIN, "target").findings == ()
    table = read(tmp_path, "Sales report\n" + PLAIN + "Total,999,,\n")
    assert "1 row above the table ('Sales report')" in said(table)
    assert "1 row below the table ('Total')" in said(table)
    assert table.row_numbers.tolist() == list(range(1, 41))


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "1,2,3\n4,5,6\n7,8,9\n",
        "a,x,low\nb,y,low\na,y,high\nb,x,high\na,x,high\n",
        "?,3,red\n1.5,4,red\n2.5,5,blue\n",
        "absent,3,red\n1.5,4,red\n2.5,5,blue\n3.5,5,blue\n",
        "1.5,,\n1.5,4,red\n2.5,5,blue\n3.5,5,blue\n",
        "Ann,3\nBob,4\nCy,9\n",
        "5.5\n6.5\n7.5\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_names(tmp_path, text):
    table = read(tmp_path, text)
    assert table.values.columns[0] == "column_1"
    assert len(table) == text.count("\n")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("country,2019,2020\nPeru,5,7\nChad,9,3\nFiji,2,8\n", ["country", "2019", "2020"]),
        ("0,1,2\n0.5,0.1,7\n0.2,0.9,3\n", ["0", "1", "2"]),
        ("900,950,fat\n0.5,0.1,7\n0.2,0.9,3\n", ["900", "950", "fat"]),
        ("name,town\nAnn,Leeds\nBob,York\nCy,Hull\n", ["name", "town"]),
        ("yes,colour\nyes,red\nno,red\nno,blue\nyes,blue\n", ["yes", "colour"]),
        (",a,b\n0,1.5,x\n1,2.5,y\n", ["column_1", "a", "b"]),
        ('"a","b"\n"1",1.5,7\n"2",2.5,8\n"3",2.5,9\n', ["column_1", "a", "b"]),
        ("id,Q1,,Q2,\n,min,max,min,max\n1,2,3,4,5\n2,3,4,5,7\n", ["id", "Q1 min", "Q1 max", "Q2 min", "Q2 max"]),
        ("well,10,20,30\n" + "".join(f"w{n},0.{n},0.7,0.2\n" for n in range(12)), ["well", "10", "20", "30"]),
        ("name\nAnn Lee\nBob Ray\n", ["name"]),
        ("price\n1,5\n2,25\n3\n", ["price"]),
        ("a,tags\n1,x;y\n2,y;z\n3,x;z\n", ["a", "tags"]),
        (
            '"size ""net"" [cm]","cost, {a:b}",颜色,^x$,*\n1,2,3,4,6\n',
            ['size "net" [cm]', "cost, {a:b}", "颜色", "^x$", "*"],
        ),
        ("<script>a</script>,</td><i>b\n1,2\n", ["<script>a</script>", "</td><i>b"]),
    ],
)
def test_headers_are_recognised(tmp_path, text, names):
    assert read(tmp_path, text).values.columns == names
    assert read(tmp_path, text, where="1 = 1").values.columns == names


def test_the_header_option_and_expected_names_settle_doubt(tmp_path):
    assert len(read(tmp_path, "Ann,Leeds\nBob,York\n", header=False)) == 2
    assert read(tmp_path, "7,3\n1,2\n5,1\n", header=True).values.columns == ["7", "3"]
    path = save(tmp_path, "a,low,\n")
    assert read_cells(path, ReadOptions(), expected=["column_1", "column_2", "column_3"]).frame.shape == (1, 3)


def test_semicolons_with_decimal_commas_need_no_header(tmp_path):
    assert read(tmp_path, "1,5;2,5\n3,5;4,25\n").values.rows() == [(1.5, 2.5), (3.5, 4.25)]


@pytest.mark.parametrize("last", ["Bob Ray,,", "Total,7,oil", "C-17,,", "Eve,absent,x"])
def test_an_unusual_last_row_is_still_data(tmp_path, last):
    text = "name,n,kind\n" + "".join(f"Ann Lee{place},{place},x\n" for place in range(20))
    assert len(read(tmp_path, text + last)) == 21


def test_baskets_keep_every_line_and_item(tmp_path):
    baskets = [["milk", "tea"], ["jam"], ["tea", "jam", "milk", "egg"], ["egg"], ["jam", "egg", "tea"]] * 4
    cells = read_cells(save(tmp_path, "\n".join(map(",".join, baskets))), ReadOptions())
    assert [[item for item in row if item] for row in cells.frame.rows()] == baskets


def test_duplicate_names_are_refused_with_both_positions(tmp_path):
    with pytest.raises(InputError, match="Columns 1 and 3 are both named 'x'"):
        read(tmp_path, shop_file(header="x,age,x,target"))


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), (" \n,,\n", "is empty"), (HEADER, "no data rows")])
def test_a_file_without_rows_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_long_row_is_refused_and_a_short_one_is_named(tmp_path):
    with pytest.raises(InputError, match=r"data row 41 .* more cells .* quotes"):
        read(tmp_path, PLAIN + "1.5,3,red,ish,yes\n" + BODY)
    table = read(tmp_path, PLAIN + "1.5,3\n" + BODY)
    assert table.values.row(40) == (1.5, 3, None, None)
    assert "data row 41" in said(table)


@pytest.mark.parametrize("cell", ['5" nail', '"open', '"big" red', 'a "b" c'])
def test_stray_quotes_lose_no_row(tmp_path, cell):
    table = read(tmp_path, f"{PLAIN}1.5,3,{cell},yes\n{BODY}2.5,4,{cell},no\n{BODY}")
    assert len(table) == 122
    assert table.values["target"].null_count() == 0


def test_quotes_that_swallow_rows_are_refused_but_line_breaks_in_text_are_kept(tmp_path):
    with pytest.raises(InputError, match="stray quote in 'colour'"):
        read(tmp_path, f'{PLAIN}1.5,3,"red,yes\n{BODY}2.5,4,5",no\n')
    assert (
        read(tmp_path, f'{PLAIN}1.5,3,"red,\nor blue, or, green",yes\n').values["colour"][-1]
        == "red,\nor blue, or, green"
    )
