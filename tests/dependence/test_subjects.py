import numpy as np
import pytest
from structured_tables import coded, days, labels, look, plain, reordered, typed, with_levels, worded

from foldwise.dependence.keys import Key
from foldwise.errors import InputError

SPELLINGS = {
    "numbers": lambda level: level + 1,
    "sparse": lambda level: level * 7919 % 10_007,
    "codes": coded,
    "names": worded,
}


def dealt(rng, count, each, how):
    sizes = 1 + rng.geometric(1 / each, count) if how == "uneven" else np.full(count, each)
    level = np.repeat(np.arange(count), sizes)
    return (
        rng.permutation(level) if how == "shuffled" else rng.integers(0, count, len(level)) if how == "drawn" else level
    )


def same_partition(one, other):
    return len(set(zip(one, other, strict=True))) == len(set(one)) == len(set(other))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("how", ["runs", "uneven", "shuffled", "drawn"])
@pytest.mark.parametrize(("count", "each", "target"), [(40, 10, "quantity"), (150, 3, "class"), (24, 15, "own class")])
def test_subjects_are_found_under_a_neutral_name(spelling, how, count, each, target):
    rng = np.random.default_rng([count, len(how), len(spelling)])
    level = dealt(rng, count, each, how)
    seen = look({"c1": SPELLINGS[spelling](level)} | with_levels(rng, level, target=target))
    assert seen.split == ("c1", None)
    assert same_partition(seen.dependence.groups, level)
    # Without a plan, words could be towns and scattered numbers an amount, so they stay an input.
    stays = spelling in ("names", "sparse") and how in ("uneven", "drawn") and seen.doubtful == "c1"
    assert seen.unused == ({} if stays else {"c1": "subject"})
    assert "--group none" in seen.said("groups")[0].message


def test_the_label_is_chosen_over_the_columns_that_describe_it():
    rng = np.random.default_rng(1)
    level = dealt(rng, 30, 10, "runs")
    income = rng.choice(90_000, 30, replace=False)[level]
    seen = look({"c0": income} | with_levels(rng, level, attributes=2) | {"c1": level, "c2": worded(level)})
    assert seen.split[0] in ("c1", "c2")
    assert seen.unused == {"c1": "subject", "c2": "subject"}


def test_a_name_tips_the_balance_but_proves_nothing():
    rng = np.random.default_rng(2)
    level = dealt(rng, 30, 10, "drawn")
    only_effect = with_levels(rng, level, likeness=0)
    assert look({"PatientID": level} | only_effect).split == ("PatientID", None)
    assert look({"store_id": level} | only_effect).split == (None, None)
    assert look({"PatientID": level} | with_levels(rng, level, likeness=0, effect=0)).split == (None, None)


def test_an_unclear_column_governs_the_split_and_stays_an_input():
    rng = np.random.default_rng(3)
    level = dealt(rng, 80, 8, "drawn")
    seen = look({"c1": coded(level)} | with_levels(rng, level, likeness=0))
    assert (seen.split, seen.doubtful, seen.unused) == (("c1", None), "c1", {})
    assert "--group none" in seen.said("groups")[0].message


@pytest.mark.parametrize(
    ("name", "count"), [("region", 6), ("product_type", 15), ("country", 60), ("store", 40), ("c1", 8)]
)
@pytest.mark.parametrize("how", ["uneven", "drawn"])
def test_ordinary_categories_are_not_subjects(name, count, how):
    rng = np.random.default_rng([count, len(how)])
    level = dealt(rng, count, 20, how)
    seen = look({name: worded(level)} | with_levels(rng, level, likeness=0.3, attributes=1))
    assert (seen.split, seen.unused) == ((None, None), {})


@pytest.mark.parametrize("name", ["c1", "household"])
@pytest.mark.parametrize("in_order", [False, True])
def test_whole_number_quantities_are_not_subjects(name, in_order):
    rng = np.random.default_rng(4)
    size = rng.integers(18, 80, 900) if name == "c1" else rng.integers(1, 8, 900)
    size = np.sort(size) if in_order and name == "c1" else size
    columns = plain(rng, 900)
    columns |= {
        name: size,
        "band": size // 10,
        "spend": size * 10 + rng.normal(0, 30, 900),
        "y": columns["y"] + size / 2,
    }
    seen = look(reordered(columns, np.argsort(columns["y"])) if in_order and name != "c1" else columns)
    assert (seen.split, seen.doubtful, seen.unused) == ((None, None), None, {})


def test_leaks_do_not_make_a_category_look_like_a_subject():
    rng = np.random.default_rng(5)
    level = dealt(rng, 30, 20, "drawn")
    columns = with_levels(rng, level, likeness=0, effect=2, columns=2)
    seen = look(columns | {"c1": coded(level), "twice": 2 * columns["y"], "grown": np.exp(columns["y"])})
    assert (seen.split, seen.unused) == ((None, None), {"twice": "leak", "grown": "leak"})


def test_a_relabelled_target_of_many_classes_is_a_leak_not_a_subject():
    rng = np.random.default_rng(6)
    level = dealt(rng, 26, 20, "runs")
    seen = look(with_levels(rng, level) | {"c1": coded(level), "y": worded(level)})
    assert (seen.split, seen.unused) == ((None, None), {"c1": "leak"})


@pytest.mark.parametrize("form", ["rec_R01_S{subject:02}_{take}", "S{subject:02}T{take}", "clip{row}-{subject}.wav"])
@pytest.mark.parametrize("options", [{}, {"group": "file"}])
def test_subjects_hidden_in_an_identifier(form, options):
    level = np.arange(180) // 6
    files = [form.format(subject=subject, take=row % 6, row=row) for row, subject in enumerate(level)]
    seen = look({"file": files} | with_levels(np.random.default_rng(7), level, target="own class"), **options)
    assert same_partition(seen.dependence.groups, level)
    assert seen.unused == {"file": "identifier"}


def test_a_key_that_is_the_only_input_stays_one():
    level = np.arange(400) // 5
    seen = look({"c1": coded(level), "y": np.random.default_rng(8).normal(size=80)[level] + np.arange(400) % 5 / 9})
    assert (seen.doubtful, seen.unused) == ("c1", {})


def test_sessions_nest_in_people():
    rng = np.random.default_rng(8)
    person, session = np.arange(480) // 12, np.arange(480) // 3
    columns = with_levels(rng, person)
    columns["x1"] = columns["x1"] + 2 * rng.normal(size=160)[session]
    assert look(columns | {"c1": coded(session), "c2": coded(person)}).split == ("c2", None)


def test_a_dropped_subject_column_still_splits_and_no_target_is_needed():
    level = np.arange(300) // 6
    columns = {"c1": level} | with_levels(np.random.default_rng(9), level)
    assert look(columns, drop=["c1"]).split == ("c1", None)
    assert look(columns, target=None).split == ("c1", None)


def test_small_subjects_are_found_in_a_table_far_larger_than_the_sample():
    rng = np.random.default_rng(10)
    level = dealt(rng, 30_000, 2, "shuffled")
    assert look({"c1": level} | with_levels(rng, level, columns=3)).split == ("c1", None)


def test_group_option_is_honoured():
    rng = np.random.default_rng(11)
    level = np.arange(300) // 6
    columns = {"c1": level, "site": coded(level % 4), "when": days(level)} | with_levels(rng, level)
    assert look(columns, group="none", time="none").dependence.groups is None
    assert same_partition(look(columns, group="site").dependence.groups, level % 4)


def test_rows_with_no_group_each_stand_alone():
    values = ["a", None, "b", "a", None, "c"]
    assert Key.of(typed({"g": values}), "g").codes.tolist() == [0, 3, 1, 0, 4, 2]
    seen = look({"g": values, "x": np.arange(6.0) / 7, "y": labels(np.arange(6) % 2)}, group="g")
    assert "blank (2)" in seen.said("groups")[0].message


def test_a_group_that_never_repeats_gets_a_warning():
    seen = look(plain(np.random.default_rng(12)), group="x3")
    assert seen.said("groups")[0].level == "warning"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "sites"}, "Did you mean 'site'"),
        ({"group": "y"}, "names the target"),
        ({"group": "site"}, "fewer than two"),
        ({"group": "x0", "time": "x0"}, "both name"),
    ],
)
def test_a_bad_group_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        look(plain(np.random.default_rng(13), 50) | {"site": ["A"] * 50}, **options)


@pytest.mark.parametrize("dated_to_the_hour", [False, True])
def test_the_hours_of_a_day_are_not_subjects(dated_to_the_hour):
    day, hour = np.divmod(np.arange(960), 24)
    when = days(day + (hour + 0.01) / 24 * dated_to_the_hour)
    spelled = coded(hour) if dated_to_the_hour else [f"{at}:00" for at in hour]
    seen = look({"when": when, "c1": spelled} | with_levels(np.random.default_rng(14), hour))
    assert (seen.dependence.group, seen.unused) == (None, {})
