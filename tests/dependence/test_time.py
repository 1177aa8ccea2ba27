import numpy as np
import pytest
from structured_tables import START, coded, days, labels, look, plain, reordered, with_levels

from foldwise.errors import InputError

ROWS = 500
STEP = np.arange(ROWS)
EFFECTS = {
    "trend": lambda rng, columns: 2 * STEP / ROWS,
    "weekly": lambda rng, columns: 1.5 * (STEP % 7 > 4),
    "yearly": lambda rng, columns: np.sin(STEP / 58),
    "autocorrelated": lambda rng, columns: np.convolve(rng.normal(size=ROWS + 9), 0.7 ** np.arange(10), "valid"),
    "drifting slope": lambda rng, columns: -2 * columns["x0"] * (STEP > ROWS / 2),
}


def plus(columns, effect):
    return columns | {"y": columns["y"] + effect}


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("classes", [False, True])
def test_validation_goes_forward_when_time_matters(effect, classes):
    rng = np.random.default_rng(len(effect))
    columns = plain(rng, ROWS)
    columns = plus(columns, EFFECTS[effect](rng, columns))
    columns |= {"c1": days(STEP), "y": labels(columns["y"] > np.median(columns["y"])) if classes else columns["y"]}
    order = rng.permutation(ROWS)
    seen = look(reordered(columns | {"copy": columns["y"]}, order))
    assert seen.split == (None, "c1")
    assert np.array_equal(seen.dependence.times, START.astype("datetime64[s]").astype(int) + 86_400 * order)
    assert "--time none" in seen.said("time_order")[0].message


def test_dates_that_carry_nothing_seldom_change_the_split():
    alarms = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        columns = plain(rng, 300, classes=seed % 3 == 1)
        if seed % 3 == 2:
            columns["y"] = labels(rng.permutation(300) < 6)
        when = days(np.arange(300) if seed % 2 else rng.uniform(0, 700, 300))
        alarms += look(columns | {"when": when}).split != (None, None)
    assert alarms <= 1


def test_an_idle_date_is_listed_as_passed_and_serves_test_from():
    columns = plain(np.random.default_rng(1), ROWS) | {"when": days(STEP)}
    assert [(f.level, f.columns) for f in look(columns).findings if f.code == "time_order"] == [("passed", ("when",))]
    assert look(columns, test_from="2021-01-01").split == (None, "when")


@pytest.mark.parametrize(("name", "years"), [("date_of_birth", 8), ("c1", 60)])
def test_birth_dates_describe_rows_and_do_not_order_them(name, years):
    rng = np.random.default_rng(2)
    age = rng.uniform(0, years, ROWS)
    seen = look(plus(plain(rng, ROWS), 5 * age / years) | {name: days(-np.rint(age * 365))})
    assert (seen.split, seen.unused) == ((None, None), {})


def test_years_are_time_in_a_panel_but_not_as_an_attribute():
    rng = np.random.default_rng(3)
    panel, built = 2000 + STEP % 20, rng.integers(2000, 2020, ROWS)
    assert look(plus(plain(rng, ROWS), panel / 3) | {"year": panel, "country": coded(STEP // 20)}).split == (
        None,
        "year",
    )
    assert look(plus(plain(rng, ROWS), built / 3) | {"year": built}).split == (None, None)
    assert look(plus(plain(rng, ROWS), panel / 3) | {"year_built": panel}).split == (None, None)


@pytest.mark.parametrize(
    "clock",
    [
        {"year": 2020 + STEP // 240, "month": STEP // 20 % 12 + 1},
        {"month": [f"{2020 + step // 240}-{step // 20 % 12 + 1:02}" for step in STEP]},
        {"date": 20200001 + STEP // 240 * 10_000 + (STEP // 20 % 12 + 1) * 100},
    ],
)
def test_months_in_other_spellings(clock):
    seen = look(plus(plain(np.random.default_rng(4), ROWS), STEP / 100) | clock)
    months = np.datetime64("2020-01") + STEP // 20
    assert np.array_equal(seen.dependence.times, months.astype("datetime64[s]").astype(int))


def test_stores_that_continue_are_split_by_time_alone():
    rng = np.random.default_rng(5)
    store, day = STEP % 20, STEP // 20
    own_ways = 30 * rng.normal(size=20)[store] + rng.normal(size=(25, 20)).cumsum(axis=0)[day, store]
    seen = look(plus(plain(rng, ROWS), own_ways) | {"store": coded(store), "date": days(day)})
    assert (seen.split, seen.unused) == ((None, "date"), {})


@pytest.mark.parametrize(("trend", "time"), [(0, None), (1, "date")])
def test_a_subjects_visits_close_in_time_are_no_trend(trend, time):
    rng = np.random.default_rng(6)
    subject = STEP // 5
    day = rng.uniform(0, 900, 100)[subject] + STEP % 5 * 7
    assert look(plus(with_levels(rng, subject), trend * day / 200) | {"c1": subject, "date": days(day)}).split == (
        "c1",
        time,
    )


def test_a_date_that_only_separates_the_classes_is_a_leak():
    columns = plain(np.random.default_rng(7), ROWS) | {"saved": days(STEP), "y": labels(STEP > 250)}
    seen = look(columns)
    assert (seen.split, seen.unused) == ((None, None), {"saved": "leak"})


def test_without_a_target_the_columns_decide():
    columns = plain(np.random.default_rng(8), ROWS) | {"when": days(STEP)}
    assert look(columns, target=None).split == (None, None)
    assert look(plus(columns, STEP / 100), target=None).split == (None, "when")


def test_time_option_is_honoured_and_blanks_are_counted():
    when = days(STEP)
    when[[3, 9]] = np.datetime64("NaT", "us")
    columns = plus(plain(np.random.default_rng(9), ROWS), STEP / 100) | {"when": when}
    assert look(columns, time="none").dependence.times is None
    by_number = look(columns, time="x2").dependence
    assert np.array_equal(by_number.times, columns["x2"]) and not by_number.dated
    for seen in (look(columns), look(columns, time="when")):
        assert np.flatnonzero(np.isnan(seen.dependence.times)).tolist() == [3, 9]
        assert "no time (2)" in seen.said("time_order")[0].message


@pytest.mark.parametrize(
    ("time", "words"), [("word", "text such as 'K000' .row 1."), ("one", "fewer than two"), ("y", "the target")]
)
def test_a_bad_time_is_refused(time, words):
    with pytest.raises(InputError, match=words):
        look(plain(np.random.default_rng(10), ROWS) | {"word": coded(STEP), "one": days(0 * STEP)}, time=time)


@pytest.mark.parametrize(("likeness", "group"), [(0, None), (1, "c1")])
def test_a_panels_unit_is_a_subject_only_if_its_rows_resemble_each_other(likeness, group):
    unit, day = np.divmod(np.arange(900), 30)
    columns = plus(with_levels(np.random.default_rng(11), unit, likeness), day / 10)
    assert look(columns | {"c1": coded(unit), "date": days(day)}).split == (group, "date")


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("own_level", [0, 3])
def test_a_key_that_names_stretches_of_a_series_gives_way_to_its_dates(in_order, own_level):
    rng = np.random.default_rng(12)
    stretch = STEP // 14
    moving = [np.convolve(rng.normal(size=ROWS + 19), 0.7 ** np.arange(20), "valid") for _ in range(5)]
    columns = {
        name: values + own_level * rng.normal(size=36)[stretch] for name, values in zip("abcdy", moving, strict=True)
    }
    columns |= {"c1": coded(stretch), "when": days(STEP)}
    assert look(columns if in_order else reordered(columns, rng.permutation(ROWS))).split == (None, "when")
