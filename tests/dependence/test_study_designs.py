"""Shapes that real studies and surveys have, which are easy to take for each other."""

import numpy as np
import pandas as pd
import pytest
from structured_tables import labels, look, plain, reordered, with_levels, worded


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("name", ["chick", "id"])
@pytest.mark.parametrize("count", [16, 60])
def test_growth_does_not_hide_the_animals_that_grow(rng, name, count):
    animal, day = np.divmod(np.arange(count * 10), 10)
    diet = animal * 3 // count
    weight = 10 * day + 4 * diet + 3 * rng.normal(size=count)[animal] + rng.normal(size=len(day))
    assert look({name: animal + 1, "Time": 2 * day, "diet": diet, "y": weight}).split == (name, None)


def test_a_few_subjects_that_settle_a_quantity_are_not_its_bands(rng):
    rat, day = np.divmod(np.arange(120), 10)
    weight = 100 * rng.normal(size=12)[rat] + day + rng.normal(size=120)
    assert look({"rat": rat + 1, "Time": day, "y": weight}).split == ("rat", None)


def test_ids_handed_out_by_outcome_are_still_subjects(rng):
    child = np.arange(1_200) // 4
    seen = look({"id": child, "x": rng.normal(size=1_200), "y": labels(rng.random(1_200) < (child / 300) ** 3)})
    assert seen.split == ("id", None)


def test_a_rate_that_each_town_has_is_kept_as_an_input(rng):
    town = np.repeat(np.arange(60), rng.geometric(0.12, 60))
    rate = rng.choice(np.arange(180, 720), 60, replace=False)
    seen = look({"levy": rate[town]} | with_levels(rng, town))
    assert seen.unused == {} and seen.doubtful is not None


@pytest.mark.parametrize("name", ["family", "opinion_of_household"])
def test_a_small_count_named_like_a_subject_is_no_subject(rng, name):
    columns = plain(rng, 2_000)
    size = 1 + rng.poisson(np.exp(0.4 * columns["x0"])).clip(0, 10)
    seen = look(columns | {name: size})
    assert (seen.split, seen.unused) == ((None, None), {})


def test_the_states_of_a_panel_continue_into_the_future(rng):
    state, year = np.divmod(np.arange(40 * 12), 12)
    columns = with_levels(rng, state, likeness=3, target="own quantity")
    seen = look(columns | {"state": worded(state), "year": 1990 + year, "y": columns["y"] + 0.03 * year})
    assert (seen.split, seen.unused) == ((None, "year"), {})


def test_the_year_in_a_quarter_is_no_subject(rng):
    quarters = [f"{1970 + at // 4} Q{at % 4 + 1}" for at in range(200)]
    walks = rng.normal(size=(4, 200)).cumsum(axis=1)
    assert look(dict(zip("abcy", walks, strict=True)) | {"Quarter": quarters}).split == (None, "Quarter")


def test_follow_up_time_is_no_calendar_but_a_machines_log_is(rng):
    lasted = np.sort(rng.integers(4, 2_000, 300))
    died = labels(rng.random(300) < np.linspace(0.8, 0.1, 300))
    inputs = {"x": rng.normal(size=300), "status": died}
    assert look(inputs | {"time": lasted}, target="status").split == (None, None)
    assert look(inputs | {"time": np.arange(300) * 5}, target="status").split == (None, "time")


@pytest.mark.parametrize("step", [1, -1])
def test_of_last_price_plus_change_only_the_change_leaks(rng, step):
    price = (100 + rng.normal(size=301).cumsum()).round(2)
    columns = {"t": np.arange(300), "last": price[:-1], "change": np.diff(price), "x": rng.normal(size=300)}
    seen = look({name: values[::step] for name, values in (columns | {"y": price[1:]}).items()})
    assert seen.unused == {"change": "leak"}


def test_ages_whose_heights_never_overlap_are_a_cause_and_not_bands(rng):
    age = np.tile([3, 5, 10, 15, 20, 25], 14)
    height = 2.4 * age + rng.uniform(-1, 1, len(age)) * (0.5 + 0.15 * age)
    assert look({"age": age, "x": rng.normal(size=len(age)), "y": height}).unused == {}


def test_month_and_day_order_the_rows_of_one_year(rng):
    month, day = np.divmod(np.arange(140), 28)
    columns = {"Month": month + 5, "Day": day + 1, "x": rng.normal(size=140), "y": rng.normal(size=140).cumsum()}
    assert len(np.unique(look(columns).dependence.times)) == 140
    mixed = reordered(columns, rng.permutation(140))
    assert look(mixed).split == (None, None)
    times = look(mixed | {"year": np.full(140, 2013)}).dependence.times
    assert times.min().astype("datetime64[s]") == np.datetime64("2013-05-01")


def test_a_strong_column_does_not_hide_behind_its_own_logarithm(rng):
    columns = plain(rng)
    near = columns["y"] + rng.normal(0, 0.35, 400)
    assert look(columns | {"near": np.exp(near), "log_near": near}).suspicious == ["near", "log_near"]


def test_two_running_totals_do_not_restate_each_other(rng):
    cases, tests = rng.gamma(4, 5, (2, 200)).cumsum(axis=1)
    assert look({"t": np.arange(200), "tests": tests, "log": np.log(cases), "y": cases}).unused == {"log": "leak"}


def test_a_fractional_measurement_named_like_a_subject_is_no_subject(rng):
    level = rng.integers(0, 27, 700)
    assert look({"child": 52.5 + level} | with_levels(rng, level)).split == (None, None)


@pytest.mark.parametrize(
    ("unit", "spelling"),
    [*(("Q", text) for text in ("%Y Q%q", "Q%q %Y", "%qQ%Y", "%Y:Q%q")), *(("M", text) for text in ("%Y %b", "%b-%y"))],
)
@pytest.mark.parametrize("start", ["1975", "2005"])
def test_periods_are_read_under_any_name(rng, unit, spelling, start):
    periods = pd.period_range(start, periods=100, freq=unit)
    seen = look({"obs": list(periods.strftime(spelling)), "x": rng.normal(size=100), "y": np.arange(100.0) % 30})
    assert seen.split == (None, "obs")
    assert (seen.dependence.times.astype("datetime64[s]") == periods.start_time.to_numpy()).all()


def test_days_of_a_month_are_not_years(rng):
    days = list(pd.date_range("2020-01-01", periods=100).strftime("%b-%d"))
    assert look({"obs": days, "x": rng.normal(size=100), "y": rng.normal(size=100).cumsum()}).split[1] != "obs"


def test_seasons_and_years_under_a_foreign_heading_order_the_rows(rng):
    year, rest = 1940 + np.arange(80), {"x": rng.normal(size=80), "y": np.arange(80) + rng.normal(0, 9, 80)}
    assert look({"Jahr": year} | rest).split == (None, "Jahr")
    assert look({"id": year} | rest).split[1] != "id"
    seasons = look({"Season": [f"{each}/{(each + 1) % 100:02}" for each in year]} | rest)
    assert (np.diff(seasons.dependence.times) > 0).all()
