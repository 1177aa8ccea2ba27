import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from structured_tables import coded, days, labels, reordered, target_of, typed

from foldwise.errors import InputError
from foldwise.forecast.spec import ForecastSpec
from foldwise.forecast.training_rows import make_forecast
from foldwise.options import TrainOptions
from foldwise.splits.design import make_layout


def forecast(columns, horizon=1, **options):
    table, options = typed(columns), TrainOptions(horizon=horizon, **options)
    inputs = [name for name in table.columns if name != "y"]
    return make_forecast(table, target_of(table), inputs, options, lambda _, *rows: make_layout(*rows, options))


def next_rows(spec, columns):
    return spec.next_rows(spec.history(typed(columns)))


def changes(made):
    return made.target.values - made.baselines["last known value"]


def panel(seed=0, length=160, classes=False):
    rng = np.random.default_rng(seed)
    day, shop = np.divmod(np.arange(3 * length), 3)
    y = 100 * shop + rng.normal(size=(length, 3)).cumsum(axis=0).ravel() + 4 * (day % 7 == 5)
    x = np.where(rng.random(len(y)) < 0.1, np.nan, rng.normal(size=len(y)))
    columns = {
        "when": days(day),
        "c1": coded(shop),
        "size": 10.5 * shop,
        "x": x,
        "sky": coded(rng.integers(0, 3, len(y))),
    }
    return columns | {"y": labels(y % 2 > 1) if classes else y}


def walk(times, seed=0):
    return {"when": times, "y": np.random.default_rng(seed).normal(size=len(times)).cumsum()}


@pytest.mark.parametrize("horizon", [1, 3, 9])
def test_baselines_match_shifts_within_each_series(horizon):
    columns = reordered(panel(), np.random.default_rng(1).permutation(480))
    made = forecast(columns, horizon)
    weeks = 7 * -(-horizon // 7)
    shifts = {"last": horizon, "seasonal": weeks}
    expected = pl.DataFrame(columns).with_columns(
        pl.col("y").shift(by).over("c1", order_by="when").alias(name) for name, by in shifts.items()
    )
    expected = expected[made.table.row_numbers - 1]
    assert made.spec.series == ("c1",)
    assert np.array_equal(made.target.values, expected["y"])
    last, seasonal = made.baselines.values()
    assert np.array_equal(last, expected["last"])
    assert np.array_equal(seasonal, expected["seasonal"].to_numpy(), equal_nan=True)
    assert (made.layout.dependence.horizon, made.layout.dependence.time) == (horizon, "when")


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("classes", [False, True])
def test_inputs_hold_nothing_from_after_the_origin(horizon, classes):
    columns, other = panel(classes=classes), panel(seed=5, classes=classes)
    cut = 3 * 120
    changed = {name: np.concatenate([values[:cut], other[name][cut:]]) for name, values in columns.items()}
    one, two = forecast(columns, horizon), forecast(changed, horizon)
    unaffected = one.table.row_numbers <= cut + 3 * horizon
    assert_frame_equal(one.table.values[one.inputs].filter(unaffected), two.table.values[two.inputs].filter(unaffected))
    assert not one.table.values[one.inputs].equals(two.table.values[two.inputs])


@pytest.mark.parametrize("horizon", [1, 8])
@pytest.mark.parametrize("classes", [False, True])
def test_a_saved_spec_gives_the_next_rows_that_training_would_have_made(horizon, classes):
    columns = panel(classes=classes)
    made = forecast(columns, horizon)
    spec = ForecastSpec.from_json(json.loads(json.dumps(made.spec.to_json(), sort_keys=True)))
    assert spec == made.spec
    rows = next_rows(spec, {name: columns[name][: -3 * horizon] for name in spec.columns})
    assert_frame_equal(rows.inputs.values, made.table.values[made.inputs].tail(3))
    assert rows.when.rows() == [(shop, date(2020, 6, 13)) for shop in coded(range(3))]
    assert rows.units.offset is None if classes else np.array_equal(rows.units.offset, made.target.offset[-3:])
    assert_frame_equal(spec.known_rows(typed(columns), made.table.row_numbers)[0].values, made.table.values)


def test_trending_levels_enter_only_as_changes():
    rng = np.random.default_rng(2)
    growth = 100 * np.exp(np.arange(400) / 150 + rng.normal(0, 0.01, 400).cumsum())
    made = forecast({"when": days(range(400)), "high": growth + 1, "rain": rng.normal(size=400), "y": growth})
    assert "rain (last)" in made.inputs
    numbers = made.table.values[made.inputs].select(pl.selectors.numeric())
    assert np.nanmax(np.abs(numbers.to_numpy())) < 0.3 * growth[-1]


BUSINESS_DAYS = days([day for day in range(75) if day % 7 < 5])
MONTH_ENDS = (np.arange("2018-02", "2021-03", dtype="datetime64[M]").astype("datetime64[D]") - 1).astype(
    "datetime64[us]"
)
SHOP_HOURS = days([day + hour / 24 + 1e-7 for day in range(6) for hour in range(9, 17)])


@pytest.mark.parametrize(
    ("times", "horizon", "expected"),
    [
        (BUSINESS_DAYS, 1, date(2020, 3, 23)),
        (BUSINESS_DAYS, 6, date(2020, 3, 30)),
        (MONTH_ENDS, 2, date(2021, 3, 31)),
        (SHOP_HOURS, 2, datetime(2020, 1, 12, 10)),
        (days(7 * np.arange(30)), 1, date(2020, 8, 3)),
        (np.arange(1980, 2020), 3, 2022),
    ],
)
def test_the_next_time_follows_the_series_rhythm(times, horizon, expected):
    columns = walk(times)
    assert next_rows(forecast(columns, horizon, time="when").spec, columns).when.item() == expected


def test_seasons_stay_aligned_across_gaps():
    day = np.delete(np.arange(100), [20, 21, 50])
    made = forecast({"when": days(day), "y": 1.0 * day})
    expected = np.where(np.isin(made.target.values - 7, day), made.target.values - 7, np.nan)
    assert np.array_equal(made.baselines["value one week earlier"], expected, equal_nan=True)


def test_a_cycle_outside_the_calendar_is_found():
    rng = np.random.default_rng(3)
    y = 5 * rng.normal(size=11)[np.arange(300) % 11] + rng.normal(size=300)
    assert list(forecast({"t": np.arange(300), "y": y}).baselines) == ["last known value", "value 11 steps earlier"]
    assert list(forecast(walk(np.arange(300)), time="when").baselines) == ["last known value"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda hour: hour,
        lambda hour: [f"{at}.00.00" for at in hour],
        lambda hour: [f"{(at - 1) % 12 + 1}:00 {'PM' if at > 11 else 'AM'}" for at in hour],
    ],
)
def test_a_separate_time_of_day_orders_the_rows_of_a_date(spell):
    day, hour = np.divmod(np.arange(240), 24)
    columns = {"when": days(day), "hour": spell(hour), "y": np.arange(240.0)}
    made = forecast(reordered(columns, np.random.default_rng(4).permutation(240)))
    assert made.spec.series == ()
    assert (changes(made) == 1).all()
    assert "value one day earlier" in made.baselines


def test_series_may_need_two_columns():
    row = np.arange(600)
    noise = np.random.default_rng(5).integers(0, 250, 600)
    columns = {"n": noise, "when": days(row // 12), "c1": coded(row % 3), "c2": row // 3 % 4, "y": 1.0 * row}
    for options in ({}, {"group": "c1"}):
        made = forecast(columns, **options)
        assert set(made.spec.series) == {"c1", "c2"}
        assert (changes(made) == 12).all()


def test_irregular_times_count_rows_as_steps():
    made = forecast(walk(days(np.random.default_rng(6).exponential(2, 200).cumsum())), 2)
    assert np.array_equal(made.baselines["last known value"][2:], made.target.values[:-2])
    assert list(made.baselines) == ["last known value"]


def test_rows_with_no_target_yet_are_not_origins():
    columns = walk(days(range(60)))
    spec = forecast(columns).spec
    columns["y"][-2:] = np.nan
    assert next_rows(spec, columns).when.item() == date(2020, 3, 4)


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        (walk(days(np.arange(90) // 3)), {}, "rows 1 and 2.*--group"),
        (walk(days(range(15))), {"horizon": 10}, "leaves 5 values"),
        (walk(days(range(50))), {"horizon": -1}, "1 or more"),
        (walk(days(range(50))), {"time": "none"}, "--time none"),
        (walk(np.random.default_rng(7).normal(size=50)), {}, "Name the column with --time"),
        (walk(np.random.default_rng(7).normal(size=50)), {"time": "row"}, "Add one that numbers the steps"),
    ],
)
def test_what_cannot_be_forecast_is_refused(columns, options, words):
    with pytest.raises(InputError, match=words):
        forecast(columns, **options)
