"""Headers of several rows, labels written once for a block, and tables that lie on their side."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from table_files import later, read, said, save, saved, shop_file, shop_rows

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.fill_down import find_blocks
from foldwise.tables.read import iter_cells, read_table

HEADER, _, BODY = shop_file().partition("\n")
IDS = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in HEADER.split(","))


@pytest.mark.parametrize(
    "rows",
    [
        f"size,How old are you?,Which colour?,Would you buy?\n{IDS}",
        "Size of the item,Age of the buyer,Colour,Bought",
        "Size of the item,Age of the buyer,Colour,Bought\n\nfloat,int,string,string",
        "cm,years,,\nfloat,int,string,string",
        "continuous,continuous,discrete,discrete\n,meta,,",
    ],
)
def test_rows_that_describe_the_columns_are_no_data_in_long_and_short_files(tmp_path, rows):
    table, plain = read(tmp_path, f"{HEADER}\n{rows}\n{BODY}", "target"), read(tmp_path, shop_file()).values
    assert_frame_equal(table.values, plain)
    assert "under the header" in said(table)
    assert_frame_equal(later(tmp_path, f"{HEADER}\n{rows}\n{BODY.split()[0]}\n", saved(table)).values, plain.head(1))


def test_questions_above_answers_that_are_all_words(tmp_path):
    body = "".join(f"{colour},{label}\n" for _, _, colour, label in shop_rows())
    assert len(read(tmp_path, f"Q1,Q2\nWhich colour?,Would you buy?\n{body}")) == 40


def test_a_survey_with_options_under_its_questions(tmp_path):
    head = (
        "Respondent ID,Age,Which do you use?,,,Would you renew?,Plan\n,Open-Ended Response,R,C,Go,Response,Response\n"
    )
    rows = (
        f"{900 + n},{20 + n},{'R' * (n % 2)},{'C' * (n % 3 > 0)},Go,{'yes' if n % 5 else 'no'},pro\n" for n in range(40)
    )
    table = read(tmp_path, head + "".join(rows), "Would you renew?")
    assert len(table) == 40
    assert {"Respondent ID", "C", "Go", "Plan"} < set(table.columns)


@pytest.mark.parametrize("tickers", [["AAA", "ZZZ"], ["A", "B", "C"]])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_a_frame_with_two_levels_of_names_and_its_file(tmp_path, tickers, suffix):
    names = pd.MultiIndex.from_product([["Close", "Volume"], tickers], names=["Price", "Ticker"])
    days = pd.date_range("2023-01-02", periods=30, name="Date")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(names))), days, names)
    frame.to_csv(path := tmp_path / f"prices{suffix}")
    table = read_table(path, ReadOptions(), target=f"Close {tickers[0]}")
    assert_frame_equal(table.values, read_table(frame, ReadOptions()).values)
    frame.head(1).to_csv(path)
    assert_frame_equal(later(tmp_path, path, saved(table)).values, table.values.head(1))


def test_one_ticker_and_years_under_repeated_names(tmp_path):
    text = "Price,Close,Volume\nTicker,AAA,AAA\nDate,,\n" + "".join(
        f"2023-01-{day},1.{day},5{day}\n" for day in range(10, 30)
    )
    assert read(tmp_path, text).values.columns == ["Date", "Close", "Volume"]
    text = "shop,Sales,,Cost,\n,2023,2024,2023,2024\n" + "".join(f"s{n},{n}.5,{n},3,4\n" for n in range(20))
    assert read(tmp_path, text).values.columns == ["shop", "Sales 2023", "Sales 2024", "Cost 2023", "Cost 2024"]


def visits(labels, lengths):
    patient = np.repeat(np.arange(len(labels)), lengths)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"who": np.array(labels)[patient], "age": 30 + patient % 7, "x": random.normal(size=len(patient))}
    )
    return frame, frame["who"].duplicated()


@pytest.mark.parametrize(
    ("labels", "lengths"),
    [
        ([f"P{number:02}" for number in range(30)], np.random.default_rng(0).geometric(0.4, 30)),
        ([f"{letter}nn" for letter in "QWERTYUIOPASDFGHJKLZ"], np.random.default_rng(0).integers(2, 6, 20)),
        (["North", "South", "East"], [40, 25, 60]),
        (list(range(101, 131)), [3] * 30),
    ],
)
def test_labels_written_once_are_filled_down_in_training_and_in_batches(tmp_path, labels, lengths):
    frame, repeats = visits(labels, lengths)
    text = frame.astype({"who": str, "age": str}).mask(np.outer(repeats, [True, True, False])).to_csv(index=False)
    table = read(tmp_path, text)
    assert_frame_equal(table.values, read_table(frame, ReadOptions()).values)
    assert "--no-fill-down" in said(table)
    assert read(tmp_path, text, fill_down=False).values["who"].null_count() == repeats.sum()
    batches = iter_cells(save(tmp_path, text), ReadOptions(), 7, expected=saved(table))
    assert pl.concat(batch.frame for batch in batches)["who"].to_list() == frame["who"].astype(str).to_list()
    assert later(tmp_path, "who,age,x\n1,30,1\n2,,1\n", saved(table)).values["age"].to_list() == [30, None]


def test_blocks_within_blocks():
    frame = pl.DataFrame({"land": ["A", *[None] * 11, "B", *[None] * 11], "town": [None] * 24, "x": range(24)})
    frame = pl.concat([frame, frame.with_columns(pl.col("land") + "2")])
    frame = frame.with_columns(town=pl.Series([None if row % 4 else "xyz"[row // 4 % 3] for row in range(48)]))
    assert find_blocks(frame) == {"land": "land", "town": "town"}


def test_cells_that_are_blank_at_random_are_hardly_ever_filled():
    random, filled = np.random.default_rng(0), 0
    for _ in range(300):
        rows, share = random.integers(20, 400), random.uniform(0.2, 0.9)
        names = [None if random.random() < share else f"u{random.integers(1e9)}" for _ in range(rows)]
        filled += bool(find_blocks(pl.DataFrame({"who": pl.Series(names, dtype=pl.String), "x": range(rows)})))
    assert filled <= 2


def test_a_measure_taken_every_few_rows_is_not_filled():
    weights = [None if day % 7 else 70 + day * 37 % 11 for day in range(140)]
    assert find_blocks(pl.DataFrame({"weight": weights, "x": range(140)})) == {}


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 0, 1, 2], [2, 0, 1, 3]])
def test_a_transposed_table_is_named(tmp_path, order):
    columns = list(zip(HEADER.split(","), *shop_rows(), strict=True))
    text = "".join(",".join(columns[place]) + "\n" for place in order)
    for source in (text, "sample," + ",".join(f"s{n}" for n in range(40)) + "\n" + text):
        with pytest.raises(InputError, match="transposed"):
            read(tmp_path, source, "target")


@pytest.mark.parametrize("last", ["C-999,,", "#999,,", "Order 7,,", "999,,"])
def test_a_last_row_with_only_an_id_is_kept_among_numbered_rows(tmp_path, last):
    assert len(read(tmp_path, "id,x,y\n" + "".join(f"{n},{n}.5,a\n" for n in range(20)) + last)) == 21


def test_a_later_row_with_only_a_name_is_kept_and_a_note_is_not(tmp_path):
    text = "id,x,y\n" + "".join(f"{n},{n}.5,a\n" for n in range(20))
    columns = saved(read(tmp_path, text))
    assert len(later(tmp_path, text + "Mary Ann Lee,,\nSource: our books,,\n", columns)) == 21


def test_a_later_row_of_missing_cells_keeps_its_place_unlike_a_blank_line_or_padding(tmp_path):
    columns = saved(read(tmp_path, "a,b\n1,2\n3,4\n"))
    assert later(tmp_path, "a,b\n1,2\n,\n\n3,4\n,\n,\n", columns).values.rows() == [(1, 2), (None, None), (3, 4)]


def test_the_row_that_has_the_target_gives_the_names(tmp_path):
    table = read(tmp_path, "Size of the item,Age of the buyer,Colour,Bought\n" + shop_file(), "target")
    assert_frame_equal(table.values, read(tmp_path, shop_file()).values)


def test_names_are_joined_only_as_far_as_tells_them_apart(tmp_path):
    body = "".join(f"p{n},{n}.5,{n},7{n},8{n},{'ab'[n % 2]}\n" for n in range(30))
    table = read(tmp_path, "id,Before,,After,,y\n,sys,dia,sys,dia,\n,mmHg,mmHg,mmHg,mmHg,\n" + body, "y")
    assert table.values.columns == ["id", "Before sys", "Before dia", "After sys", "After dia", "y"]
    assert len(read(tmp_path, "id,2023,,,,y\n,Before,,After,,\n,sys,dia,sys,dia,\n" + body, "y")) == 30


def test_a_subject_written_once_in_a_late_column_of_a_file_that_quotes_its_blanks(tmp_path):
    rows = "".join(f'"{n}","1","2","{"" if n % 4 else f"P{n}"}"\n' for n in range(80))
    for text in ("a,b,c,patient\n" + rows, "a,b,c,patient\n" + rows.replace('"', "")):
        assert read(tmp_path, text).values["patient"].to_list() == [f"P{n - n % 4}" for n in range(80)]


def test_a_transposed_frame_is_named():
    with pytest.raises(InputError, match="transposed"):
        read_table(pd.DataFrame({"x": [1, 2], "y": [3, 4]}).T, ReadOptions(), target="y")
