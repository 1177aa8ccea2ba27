"""Numbers with decoration, percentages, durations and several answers in a cell."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from table_files import later, later_column, read, read_column, said, saved

from foldwise.options import ReadOptions, TrainOptions
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import make_target

MEASURES = [f"{value / 10}" for value in range(11, 41)]
FORMS = {
    "bounds": (["<0.05", "< 1", ">1.0", "≤3", ">=7", "<-2"], [0.045, 0.5, 1.05, 3, 7, -2.5]),
    "bounds in words": (["under 18", "Over 90", "65 or more", "10,000+", "about 7"], [17.5, 90.5, 65, 1e4, 7]),
    "ranges in words": (["between 1 and 5", "from 5 to 10", "[10-20)", "25-34 years old"], [3, 7.5, 15, 29.5]),
    "footnotes": (["8¹", "2.5²"], [8, 2.5]),
    "errors": (["12.3 ± 0.4", "5+/-1", "~8"], [12.3, 5, 8]),
    "ranges": (["735-739", "10 – 20", "1.5 to 2.5", "-5 to -1", "1,000-2,000"], [737, 15, 2, -3, 1500]),
    "intervals": (["(0, 18]", "[1.5, 2.5)", "(-inf, 3]", "(65.0, inf]"], [9, 2, 3, 65]),
    "multiples": (["807.1K", "1.2M", "3B", "2.5 million", "4k", "1M+"], [807100, 1.2e6, 3e9, 2.5e6, 4000, 1e6]),
    "money": (["$53K-$91K", "$10-20K", "$1.2bn", "-$5m", "$200,000+"], [72000, 15000, 1.2e9, -5e6, 2e5]),
    "flags": (["12.3 E", "4.5p", "7.1*", "6.5 (p)", "0.5 J", "2[1]", "<0.5 U"], [12.3, 4.5, 7.1, 6.5, 0.5, 2, 0.45]),
    "ends of a scale": (["0 - Not likely", "10 (Very)"], [0, 10]),
    "units": (["2 kg", "3 kg", "500 g", "1-2 kg"], [2, 3, 0.5, 1.5]),
    "years": (["2 years", "3 years", "1 year", "< 1 year", "10+ years", "6 months"], [2, 3, 1, 0.5, 10, 0.5]),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("target", [None, "x"])
def test_decorated_cells_among_numbers_are_read_and_named(tmp_path, name, copies, target):
    cells, values = FORMS[name]
    table = read_column(tmp_path, (cells + MEASURES) * copies, target=target)
    assert table.values["x"].to_list()[: len(cells)] == values
    assert any(repr(cell) in said(table) for cell in cells)
    assert later_column(tmp_path, cells + MEASURES, cells[-1:]) == values[-1:]


def test_decoration_with_decimal_commas(tmp_path):
    table = read_column(tmp_path, ["<0,05", "1,5-2,5", "1,2 Mio", "3,5", "7,25"], ";")
    assert table.values["x"].to_list() == [0.045, 2, 1.2e6, 3.5, 7.25]


def test_a_bound_that_every_value_meets_is_a_stray(tmp_path):
    assert read_column(tmp_path, ["<5", ">0.5", *MEASURES]).values["x"].null_count() == 2
    assert later_column(tmp_path, MEASURES, ["<5", "<2"]) == [None, 1.5]


def test_later_decoration_that_training_never_had(tmp_path):
    assert later_column(tmp_path, MEASURES, ["<0.05", ">4.0", "1.2K", "2-4", "3 H"]) == [0.045, 4.05, 1200, 3, 3]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ([f"{low}-{low + 4}" for low in range(660, 850, 5)], 662),
        (["18-24", "25-34", "35-44", "45-54", "65+", "Prefer not to say", *["25-34"] * 60], 21),
        ([f"{low:02}-{low + 4:02}" for low in range(0, 90, 5)], 2),
        ([f"{low}-{low + more}" for low in range(1, 12) for more in (2, 5)], 2),
        ([f"{value}K" for value in range(30, 90)], 30_000),
        ([f"{value} K" for value in range(270, 330)], 270),
        ([f"{value}m" for value in range(1, 60)], 1),
        ([f"{value / 10}/5" for value in range(11, 50)], 1.1),
        ([f"{value} {'ABE'[value % 3]}" for value in range(700, 760)], 700),
        ([f"{value}th" for value in range(4, 21)], 4),
    ],
)
def test_columns_in_which_every_number_is_decorated(tmp_path, cells, first):
    assert read_column(tmp_path, cells).values["x"][0] == first


@pytest.mark.parametrize(
    "cells",
    [
        [f"555-{number}" for number in range(1200, 9000, 97)],
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCK"],
        [f"{number:05}" for number in range(900, 30_000, 700)],
        [*(str(number) for number in range(100, 170)), *(f"PC {number}" for number in range(30))],
    ],
)
def test_codes_stay_words_and_a_finding_says_how_to_change_that(tmp_path, cells):
    table = read_column(tmp_path, cells)
    assert table.values["x"].to_list() == cells
    assert "--kind" in said(table)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{home}-{away}" for home in range(6) for away in range(6)],
        [f"{year}-{year + 1}" for year in range(1990, 2020)],
    ],
)
def test_scores_and_seasons_are_no_ranges(tmp_path, cells):
    assert read_column(tmp_path, cells * 3).values["x"].to_list() == cells * 3


def test_a_target_of_many_bands_is_a_quantity_and_one_of_few_is_classes(tmp_path):
    bands = [f"{low}-{low + 4}" for low in range(660, 850, 5)] * 4
    assert make_target(read_column(tmp_path, bands, target="x"), "x").values[0] == 662
    assert make_target(read_column(tmp_path, ["<=50K", ">50K"] * 9, target="x"), "x").classes == ("<=50K", ">50K")
    few = read_table({"x": bands[:5] * 9}, TrainOptions(task="regression"), target="x")
    assert few.values["x"][0] == 662


@pytest.mark.parametrize("stray", ["see note {}", "1.2.{}", "0{}"])
@pytest.mark.parametrize("rows", [150, 20_000])
def test_a_few_strays_do_not_overturn_a_column(tmp_path, stray, rows):
    cells = [*map(str, range(1000, 1000 + rows)), *(stray.format(place) for place in range(rows // 50))]
    assert read_column(tmp_path, cells).columns["x"].kind == "number"


def test_recurring_words_do_not_overturn_dates(tmp_path):
    table = read_column(tmp_path, [f"2024-01-{day:02}" for day in range(1, 31)] + ["pending"] * 20 + ["45322"])
    assert (table.columns["x"].kind, table.values["x"].null_count()) == ("date", 20)
    assert "'pending'" in said(table)


POINTS = [f"{value}%" for value in range(1, 41)]


@pytest.mark.parametrize(
    ("trained", "cells", "values"),
    [
        (POINTS, ["0.31", "0.07"], [31, 7]),
        (POINTS, ["0.31"], [31]),
        (POINTS, ["31", "0.5", "7%"], [31, 0.5, 7]),
        (POINTS, ["1"], [1]),
        ([f"{value / 20}%" for value in range(1, 41)], ["0.5"], [0.5]),
        ([f"{value / 100}" for value in range(1, 41)], ["31%", "0.2", "1%"], [0.31, 0.2, 0.01]),
        ([f"{value}" for value in range(1, 41)], ["31%"], [31]),
    ],
)
def test_percentages_and_fractions_meet_on_the_training_scale(tmp_path, trained, cells, values):
    assert later_column(tmp_path, trained, cells) == values


def test_percentages_and_fractions_in_one_column(tmp_path):
    assert read_column(tmp_path, ["0.31", "0.12", *POINTS]).values["x"][0] == 31
    assert read_column(tmp_path, ["31%", *(f"0.{value}" for value in range(10, 50))]).values["x"][0] == 0.31


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["35:24", "1:22:04", "52:31"], [2124, 4924, 3151]),
        (["3:45", "4:10", "12:00", "1:10:00"], [225, 250, 720, 4200]),
        (["18:30", "09:15:30", "7:05"], [66600, 33330, 25500]),
        (["35:24", "7:30", "1234:00"], [127440, 27000, 4442400]),
        (["35:24", "40:10:30"], [127440, 144630]),
        (["1:23.45", "59.8", "2:01.0"], [83.45, 59.8, 121]),
        (["1 day, 2:03:04", "0 days 01:22:04", "1.02:03:04", "-0:15:00"], [93784, 4924, 93784, -900]),
        (["PT1H22M4S", "PT45M", "P1DT2H"], [4924, 2700, 93600]),
        (["1h 22m", "45m", "2h30", "1 hr 5 min", "2m 3s"], [4920, 2700, 9000, 3900, 123]),
        (["6 pm", "6:15 a.m.", "12:30\u202fAM"], [64800, 22500, 1800]),
    ],
)
def test_times_and_durations_together_and_one_by_one(tmp_path, cells, seconds):
    hours = pytest.approx([value / 3600 for value in seconds])
    assert read_column(tmp_path, cells).values["x"].to_list() == hours
    assert [later_column(tmp_path, cells, [cell])[0] for cell in cells] == hours


def test_a_later_shape_of_time_takes_the_training_scale(tmp_path):
    assert later_column(tmp_path, ["0:35:24", "1:22:04"], ["45:00"]) == [0.75]
    assert later_column(tmp_path, ["35:24", "58:00"], ["1:02:00"]) == pytest.approx([62])
    assert later_column(tmp_path, ["00:05", "23:00"], ["00:30:00"]) == [0.5]


def test_a_typed_duration_and_its_text_are_the_same(tmp_path):
    typed = pl.DataFrame({"x": [timedelta(minutes=90), timedelta(hours=26)]})
    columns = saved(read_table(typed, ReadOptions()))
    assert later(tmp_path, "k,x\na,0 days 01:30:00\nb,93600\n", columns).values["x"].to_list() == [5400, 93600]
    assert later(tmp_path, typed, saved(read_column(tmp_path, ["1:30:00"]), "x")).values["x"].to_list() == [1.5, 26]


def ticked(rows=200):
    random = np.random.default_rng(0)
    return [
        random.permutation(["R", "C", "C#", "C++", "Visual Basic"])[: random.integers(1, 5)].tolist()
        for _ in range(rows)
    ]


@pytest.mark.parametrize("join", [";".join, ", ".join, "|".join, " / ".join, str])
def test_several_answers_in_a_cell(tmp_path, join):
    table = read_column(tmp_path, map(join, ticked()))
    assert table.columns["x"].has_answers
    assert table.values["x"].to_list() == ["; ".join(sorted(answers)) for answers in ticked()]
    new = later(tmp_path, 'k,x\na,"c#,r"\nb,Go\n', saved(table, "x"))
    assert new.values["x"][0] == "C#; R"
    assert "'Go'" in said(new)


def test_answers_with_semicolons_do_not_change_the_separator(tmp_path):
    rows = (f"2024/03/01 1:49:00 AM GMT+1,{';'.join(answers).replace(' ', '')},2" for answers in ticked())
    assert read(tmp_path, "Timestamp,Which do you use?,Years\n" + "\n".join(rows)).values.shape == (200, 3)
    assert read(tmp_path, "tools,y\n" + "".join(f"{';'.join(answers)},a\n" for answers in ticked())).values.width == 2


def test_places_and_names_are_no_lists_of_answers(tmp_path):
    cells = [f"Town{town}, Land{land}" for town in range(10) for land in range(5)] * 3
    assert read_column(tmp_path, cells).values["x"].to_list() == cells
