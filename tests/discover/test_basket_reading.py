import gzip
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from foldwise.discover.rules.baskets.reading import read_baskets
from foldwise.discover.rules.options import RuleOptions
from foldwise.errors import InputError

ITEMS = ["whole milk", "café", "eggs", "rye bread", "tea", "jam", "rice", "oil", "salt", "soap", "figs", "nuts"]
_rng = np.random.default_rng(0)
BASKETS = [_rng.choice(ITEMS, size, replace=False).tolist() for size in [2, *_rng.integers(1, 6, 79)]]
EXPECTED = sorted(map(sorted, BASKETS))
PAIRS = [(number, item) for number, basket in enumerate(BASKETS, 500) for item in basket]


def read(source, **options):
    found = read_baskets(source, RuleOptions(**options))
    return sorted(sorted(found.names[item] for item in found.items[found.holders == at]) for at in range(found.count))


def padded(baskets, pad=None):
    return [basket + [pad] * (5 - len(basket)) for basket in baskets]


def lines(separator=",", pad=None, cell=str):
    rows = BASKETS if pad is None else padded(BASKETS, pad)
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


FILES = {
    "plain": lines().encode(),
    "semicolons in Windows text": lines(";").replace("\n", "\r\n").encode("cp1252"),
    "tabs in UTF-16": lines("\t").encode("utf-16"),
    "packed": gzip.compress(lines().encode()),
    "padded by a spreadsheet": ("sep=,\n" + lines(pad="")).encode("utf-8-sig"),
    "padded by R": ("V1,V2,V3,V4,V5\n" + lines(pad="NA")).encode(),
    "numbered headings": ("0,1,2,3,4\n" + lines(pad="")).encode(),
    "quoted and spaced": lines(", ", cell='"{}"'.format).encode(),
    "each line quoted": "".join(f'"{line}"\n' for line in lines().splitlines()).encode(),
    "title, footer and blank lines": ("Sales, May\n\n" + lines().replace("\n", "\n\n", 3) + "End of report").encode(),
    "a repeat in other letters": lines().replace("tea", "tea, TEA ", 1).encode(),
    "a list in a cell": ("id,items\n" + "".join(f'{n},"{basket}"\n' for n, basket in enumerate(BASKETS))).encode(),
    "pairs": ("Order ID,Product,Price\n" + "".join(f"{number},{item},1.5\n" for number, item in PAIRS)).encode(),
    "pairs with no header": "".join(f"{number},{item}\n" for number, item in PAIRS).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them_give_the_same_baskets(name, tmp_path):
    (path := tmp_path / "baskets.csv").write_bytes(FILES[name])
    assert read(path) == EXPECTED


FRAMES = {
    "lists": BASKETS,
    "sets": [set(basket) for basket in BASKETS],
    "a series of lists": pd.Series(BASKETS),
    "a padded frame": pd.DataFrame(padded(BASKETS)),
    "a polars column of lists": pl.DataFrame({"bought": BASKETS}),
    "a pandas column of lists": pd.DataFrame({"bought": BASKETS}),
    "pairs, item first": pd.DataFrame([pair[::-1] for pair in PAIRS], columns=["what", "who"]),
    "a column for each item": pd.DataFrame({item: [item in basket for basket in BASKETS] for item in ITEMS}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames_give_the_same_baskets(name):
    assert read(FRAMES[name]) == EXPECTED


@pytest.mark.parametrize("layout", [None, "baskets"])
def test_standard_input(layout, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES["plain"])))
    assert read("-", layout=layout) == EXPECTED


def test_a_workbook_keeps_its_first_basket(tmp_path):
    longest_first = sorted(BASKETS, key=len, reverse=True)
    pl.from_pandas(pd.DataFrame(padded(longest_first)).add_prefix("c")).write_excel(
        tmp_path / "b.xlsx", include_header=False
    )
    assert read(tmp_path / "b.xlsx") == EXPECTED


def test_item_numbers_between_spaces(tmp_path):
    numbered = [[str(ITEMS.index(item) + 10) for item in basket] for basket in BASKETS]
    (path := tmp_path / "retail.dat").write_text("\n".join(map(" ".join, numbered)))
    assert read(path) == sorted(map(sorted, numbered))


def test_named_columns_make_the_baskets():
    rows = {"who": ["a", "a", "a", "b", None], "day": [1, 1, 2, 1, 1], "what": ["x", "y", "x", "z", "x"]}
    assert read(rows, transaction=["who", "day"], item="what") == [["x"], ["x", "y"], ["z"]]
    with pytest.raises(InputError, match="--item"):
        read(rows, transaction=["who"])


def test_a_table_has_its_numbers_cut_into_ranges_that_say_what_they_hold(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"age": rng.integers(18, 90, 200), "town": rng.choice(["Ash", "Oak", ""], 200)})
    table.write_csv(path := tmp_path / "people.csv")
    found = read_baskets(path, RuleOptions())
    counts = dict(zip(found.names, found.item_counts, strict=True))
    assert (found.layout, len(counts), counts["town = Ash"]) == ("table", 6, (table["town"] == "Ash").sum())
    for name in found.names[:4]:
        low, high = map(int, name.removeprefix("age = ").split(" to "))
        assert 40 < counts[name] == table["age"].is_between(low, high).sum() < 60


def test_a_survey_is_a_table_although_its_columns_share_their_answers():
    answers = np.random.default_rng(0).choice(["agree", "neutral", "disagree"], (100, 4))
    assert read_baskets(pd.DataFrame(answers, columns=list("wxyz")), RuleOptions()).layout == "table"
