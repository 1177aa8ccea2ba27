from dataclasses import replace

import numpy as np
import pytest
from structured_tables import coded, days, labels, look, plain, reordered, target_of, typed, worded

from foldwise.leakage.screen import screen_columns
from foldwise.splits.layout import Dependence
from foldwise.tables.table import Column

ROWS = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def blanked(values, where):
    return np.where(where, np.nan, values)


def test_a_clean_table_passes_every_check(rng):
    seen = look(plain(rng, classes=True))
    assert (seen.unused, seen.suspicious) == ({}, [])
    assert {(finding.code, finding.level) for finding in seen.findings} == {
        (code, "passed") for code in ("groups", "time_order", "duplicates", "identifier", "leak")
    }


def test_constant_and_empty_columns_keep_their_reason(rng):
    table = typed(plain(rng) | {"same": np.ones(400), "none": np.full(400, np.nan)})
    marked = {"same": Column("number", unusable="constant"), "none": Column("number", unusable="empty")}
    table = replace(table, columns=table.columns | marked)
    screening = screen_columns(table, target_of(table), ["x0", "same", "none"], [], Dependence())
    assert screening.unused == {"same": "constant", "none": "empty"}


IDENTIFIERS = {
    "counted": ("c1", lambda rng: np.arange(ROWS), "row number"),
    "counted down": ("c1", lambda rng: ROWS - np.arange(ROWS), "row number"),
    "with gaps": ("c1", lambda rng: 1_000 + rng.integers(1, 9, ROWS).cumsum(), "row number"),
    "with wide gaps": ("c1", lambda rng: 500_000 + rng.integers(1, 300, ROWS).cumsum(), "row number"),
    "started again": ("Unnamed: 0", lambda rng: np.arange(ROWS) % 150, "row number"),
    "shuffled": ("c1", lambda rng: rng.permutation(ROWS), "identifier"),
    "drawn": ("order_id", lambda rng: rng.choice(10**6, ROWS, replace=False), "identifier"),
    "hashes": ("c1", lambda rng: [f"{number:08x}" for number in rng.integers(0, 2**32, ROWS)], "identifier"),
    "worded": ("c1", lambda rng: [f"Sample number {row}" for row in range(ROWS)], "identifier"),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_identifiers_are_left_out_of_a_file_sorted_by_class(rng, kind):
    name, make, reason = IDENTIFIERS[kind]
    columns = plain(rng, ROWS, classes=True)
    columns = reordered(columns, np.argsort(columns["y"])) | {name: make(rng)}
    seen = look(columns)
    assert (seen.unused, seen.split) == ({name: reason}, (None, None))
    assert f"--keep {name!r}" in seen.said("identifier")[0].message
    assert look(columns, keep=[name]).unused == {}


def test_unique_measurements_and_prose_stay(rng):
    columns = plain(rng, ROWS)
    large, setting = rng.integers(10**7, 10**8, ROWS), np.arange(ROWS) * 5
    columns |= {
        "c1": rng.choice(np.arange(20_000, 150_000), ROWS, replace=False),
        "c2": np.sort(rng.lognormal(13, 0.7, ROWS)).round(),
        "c3": large,
        "c4": setting,
        "rank": rng.permutation(ROWS),
        "note": [" ".join(worded(rng.integers(0, 200, 5))) for _ in range(ROWS)],
        "y": columns["y"] + large / 3e7 + setting / 500,
    }
    assert look(columns).unused == {}


def test_prose_with_vowel_marks_is_no_identifier(rng):
    words = ["किताब", "पानी", "मेरी", "कहानी", "सितारा", "दुनिया", "बारिश", "रोटी"]
    assert look(plain(rng, ROWS) | {"note": [" ".join(rng.choice(words, 6)) for _ in range(ROWS)]}).unused == {}


RESTATEMENTS = {
    "copy": lambda y: y,
    "copy with slips": lambda y: np.where(np.arange(ROWS) % 50, y, 0),
    "partial copy": lambda y: blanked(y, np.arange(ROWS) % 3),
    "other units": lambda y: 32 + 1.8 * y,
    "falling curve": lambda y: np.exp(-y),
    "rounded logarithm": lambda y: np.log(y + 10).round(2),
    "named bands": lambda y: worded(np.digitize(y, [-1, 0, 1]) * 3 % 4),
    "above average": lambda y: 1 * (y > 0),
    "blank below average": lambda y: blanked(np.sin(np.arange(ROWS)), y < 0),
}


@pytest.mark.parametrize("kind", RESTATEMENTS)
def test_restatements_of_a_quantity_are_left_out(rng, kind):
    columns = plain(rng, ROWS)
    columns["c1"] = RESTATEMENTS[kind](columns["y"])
    seen = look(columns)
    assert seen.unused == {"c1": "leak"}
    assert seen.said("leak")[0].columns == ("c1",)
    kept = look(columns, keep=["c1"])
    assert kept.unused == {} and "as asked" in kept.said("leak")[0].message


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("spell", [coded, lambda codes: codes * 3 % 7])
def test_relabelled_classes_are_left_out(rng, classes, spell):
    codes = rng.integers(0, classes, ROWS)
    assert look(plain(rng, ROWS) | {"c1": spell(codes), "y": worded(codes)}).unused == {"c1": "leak"}


SUMS = {
    "sum": lambda a, b, c: ({"a": a, "b": b}, a + b),
    "rounded": lambda a, b, c: ({"a": a.round(1), "b": b.round(1), "c": c.round(1)}, (a + b + c).round(1)),
    "small difference": lambda a, b, c: ({"a": 500 * a, "b": 500 * a + c}, c),
    "average": lambda a, b, c: ({"a": a, "b": b, "c": c}, ((a + b + c) / 3).round(2)),
    "with blanks": lambda a, b, c: ({"a": blanked(a, c > 150), "b": b}, a + b),
    "with slips": lambda a, b, c: ({"a": a, "b": b}, np.where(np.arange(ROWS) % 70, a + b, c)),
    "with a subtotal": lambda a, b, c: ({"a": a, "b": b, "c": c, "ab": a + b}, a + b + c),
}


@pytest.mark.parametrize("kind", SUMS)
def test_terms_of_an_exact_sum_are_left_out(rng, kind):
    terms, total = SUMS[kind](*rng.gamma(2, 50, (3, ROWS)))
    assert look(plain(rng, ROWS) | terms | {"y": total}).unused == dict.fromkeys(terms, "leak")


def test_a_sum_is_found_among_more_columns_than_rows(rng):
    columns = plain(rng, 100, 1_500)
    seen = look(columns | {"y": columns["x7"] + columns["x900"] - columns["x1200"]})
    assert seen.unused == {"x7": "leak", "x900": "leak", "x1200": "leak"}
    assert "'y' = 'x7' + 'x900' - 'x1200'" in seen.said("leak")[0].message


def test_noise_columns_never_pass_for_leaks_or_structure(rng):
    seen = look(plain(rng, 50, 3_000) | {"y": labels(np.arange(50) % 2)})
    assert (seen.unused, seen.suspicious, seen.split) == ({}, [], (None, None))


LAWS = {
    "product": lambda a, b, c, noise: a * b / c**2,
    "weighted sum": lambda a, b, c, noise: 2 * a + b - 0.5 * c,
    "sum with noise": lambda a, b, c, noise: (a + b + 0.05 * noise).round(3),
    "switch with a large effect": lambda a, b, c, noise: 30 * (c > 3) + a,
}


@pytest.mark.parametrize("kind", LAWS)
def test_laws_are_not_leaks(rng, kind):
    a, b, c = rng.uniform(1, 5, (3, ROWS))
    y = LAWS[kind](a, b, c, rng.normal(size=ROWS))
    assert look({"a": a, "b": b, "c": c, "switch": 1 * (c > 3), "y": y}).unused == {}


def test_a_curve_of_the_only_input_is_kept():
    x = np.arange(1.0, 101)
    assert look({"x": x, "y": x**2}).unused == {}


@pytest.mark.parametrize(
    ("filled_if_yes", "filled_if_no", "leaks"),
    [(1, 0, True), (0.95, 0.01, True), (0.02, 0.98, True), (0, 0.3, True), (0.85, 0.4, False), (1, 0.9, False)],
)
def test_blankness_that_gives_the_class_away(rng, filled_if_yes, filled_if_no, leaks):
    columns = plain(rng, 600, classes=True)
    filled = rng.random(600) < np.where(columns["y"] == "yes", filled_if_yes, filled_if_no)
    assert look(columns | {"x3": blanked(columns["x3"], ~filled)}).unused == ({"x3": "leak"} if leaks else {})


def test_a_leak_of_a_very_rare_class_is_found_in_a_large_table(rng):
    rare = rng.permutation(80_000) < 25
    columns = plain(rng, 80_000, 3) | {"y": labels(rare)}
    assert look(columns | {"x2": blanked(columns["x2"], ~rare), "flag": 1 * rare}).unused == {
        "x2": "leak",
        "flag": "leak",
    }


@pytest.mark.parametrize("classes", [False, True])
def test_a_suspiciously_strong_column_stays_and_is_named(rng, classes):
    columns = plain(rng, ROWS, classes=classes)
    strong = (columns["y"] == "yes") ^ (rng.random(ROWS) < 0.04) if classes else columns["y"] + rng.normal(0, 0.2, ROWS)
    seen = look(columns | {"c1": 1 * strong})
    assert (seen.unused, seen.suspicious) == ({}, ["c1"])
    assert seen.said("suspicious")[0].columns == ("c1",)


def test_a_filler_in_place_of_a_blank_gives_the_class_away(rng):
    columns = plain(rng, ROWS, classes=True)
    left, colour = columns["y"] == "yes", rng.integers(0, 5, ROWS)
    reason = np.where(left, worded(rng.integers(0, 4, ROWS)), "none")
    seen = look(columns | {"reason": reason, "refund": left * rng.gamma(2, 9, ROWS)})
    assert seen.unused == {"reason": "leak", "refund": "leak"}
    assert look(columns | {"colour": worded(colour), "y": labels(colour < 2)}).unused == {"colour": "leak"}


def test_two_dates_whose_difference_is_the_target_are_left_out(rng):
    came, stay = rng.integers(0, 700, ROWS), rng.poisson(6, ROWS)
    seen = look(plain(rng, ROWS) | {"came": days(came), "went": days(came + stay), "y": stay})
    assert seen.unused == {"came": "leak", "went": "leak"}


def test_a_column_that_only_recognises_subjects_is_not_suspicious(rng):
    subject = np.arange(600) // 20
    own, outcome = rng.normal(size=(2, 30))[:, subject] + 0.001 * rng.normal(size=(2, 600))
    assert look(plain(rng, 600) | {"patient": subject, "c1": own, "y": outcome}).suspicious == []


CLASSES_FROM = {
    "cut": lambda z, rng: (z, labels(z > 0.5)),
    "cut and rounded": lambda z, rng: (z.round(1), labels(z > 0.5)),
    "cut from a count": lambda z, rng: (np.floor(np.exp(z)), labels(z >= 0)),
    "cut in three": lambda z, rng: (z, worded(np.digitize(z, [-1, 1]))),
    "an amount for most of one class": lambda z, rng: ((z > 0) * (rng.random(ROWS) < 0.8) * np.exp(z), labels(z > 0)),
}


@pytest.mark.parametrize("kind", CLASSES_FROM)
def test_a_column_that_the_classes_were_made_from_is_left_out(rng, kind):
    columns = plain(rng, ROWS)
    columns["c1"], columns["y"] = CLASSES_FROM[kind](columns["y"], rng)
    assert look(columns).unused == {"c1": "leak"}


@pytest.mark.parametrize("distance", [5, 9])
def test_species_that_merely_separate_well_keep_their_column(rng, distance):
    second = rng.random(ROWS) < 0.4
    seen = look(plain(rng, ROWS) | {"c1": rng.normal(size=ROWS) + distance * second, "y": labels(second)})
    assert (seen.unused, seen.suspicious) == ({}, ["c1"])


@pytest.mark.parametrize("ratio", [False, True])
def test_terms_of_a_product_or_ratio_are_left_out(rng, ratio):
    a, b = rng.integers(20, 900, (2, ROWS))
    seen = look(plain(rng, ROWS) | {"a": a, "b": b, "y": (100 * a / b).round(1) if ratio else a * b})
    assert seen.unused == {"a": "leak", "b": "leak"}
    assert f"'a' {'/' if ratio else '*'} 'b'" in seen.said("leak")[0].message


def test_follow_up_time_is_left_out_under_any_name(rng):
    columns = plain(rng, 900)
    lasts, watched = rng.exponential(9_000 * np.exp(columns["x0"] / 2)), rng.uniform(3_000, 5_000, 900)
    assert look(columns | {"c1": np.ceil(np.minimum(lasts, watched)), "y": labels(lasts < watched)}).unused == {
        "c1": "leak"
    }


def test_a_distance_that_is_short_for_one_class_is_no_follow_up_time(rng):
    near = rng.random(3_000) < 0.1
    metres = np.ceil(np.where(near, 400, 1_000) * rng.triangular(0, 0.05, 1, 3_000))
    assert look(plain(rng, 3_000) | {"c1": metres, "y": labels(near)}).unused == {}


def test_two_blank_rows_of_a_rare_class_prove_no_leak(rng):
    columns = plain(rng, 200, classes=True)
    rare = np.arange(200) < 2
    assert look(columns | {"x0": blanked(columns["x0"], rare), "y": np.where(rare, "left", columns["y"])}).unused == {}
