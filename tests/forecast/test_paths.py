"""Forecasts through `train`, `predict`, `test` and `retrain`."""

from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up_series import blanked, sales, shops, train
from polars.testing import assert_frame_equal
from structured_tables import coded, days

import foldwise
from foldwise.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:The values of 'x' in")


def codes(run):
    return {each["code"]: each["message"] for each in run.result["findings"]}


def validation(run):
    return pl.DataFrame(run.validation)


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return train(shops(length=300)[:-90], "1-7", known="promo", out=tmp_path_factory.mktemp("run") / "run")


def test_a_path_follows_the_plan_on_each_series_own_scale(planned):
    table = shops(length=300)[: -90 + 21]
    path = foldwise.load(planned.folder).predict(blanked(table, 21))
    assert path.columns == ["shop", "when", "step", "prediction", "low", "high"]
    assert path["step"].to_list() == list(range(1, 8)) * 3
    both = path.join(table, ["shop", "when"])
    assert len(both) == 21
    assert (both["prediction"] / both["y"] - 1).abs().max() < 0.2
    assert ((both["high"] - both["low"]) / both["y"]).is_between(0.05, 0.5).all()
    assert_frame_equal(planned.predict(blanked(table, 21)[-21:]), path)  # the plan alone is enough
    assert_frame_equal(planned.predict(table[-21:].select("shop", "when", "promo")), path)
    with pytest.raises(InputError, match="lacks a column that the model needs: 'y'"):
        planned.predict(table[-21:].rename({"y": "sold"}))


def test_each_step_and_series_has_a_score_and_honest_intervals(planned):
    scores, rows = planned.result["forecast"], validation(planned)
    assert planned.result["metric"] == "mase"
    assert planned.result["headline"].startswith("Forecasting 1 to 7 steps ahead")
    assert [each["step"] for each in scores["steps"]] == list(range(1, 8))
    assert all(0.82 < each["coverage"] < 0.98 and each["score"] < each["baseline"] / 2 for each in scores["series"])
    inside = rows.group_by("step").agg(pl.col("actual").is_between("low", "high").mean()).sort("step")
    assert inside["actual"].to_list() == pytest.approx([each["coverage"] for each in scores["steps"]])
    assert "History and forecast" in (planned.folder / "report.html").read_text(encoding="utf-8")


def test_mase_is_the_error_over_that_of_the_seasonal_naive_forecast_up_to_the_origin(planned):
    y, errors, squares = shops(length=300)["y"].to_numpy().reshape(-1, 3), [], []
    for row, step, prediction in validation(planned).select("row", "step", "prediction").rows():
        day, shop = divmod(row - 1, 3)
        past = y[: day - step + 1, shop]
        errors.append(abs(prediction - y[day, shop]) / np.abs(past[7:] - past[:-7]).mean())
        squares.append((prediction - y[day, shop]) ** 2 / np.square(past[7:] - past[:-7]).mean())
    assert planned.result["estimate"]["mase"]["value"] == pytest.approx(np.mean(errors))
    assert planned.result["estimate"]["rmsse"]["value"] == pytest.approx(np.sqrt(np.mean(squares)))


def test_a_promotion_is_the_first_reason_for_its_forecast(planned):
    table = shops(length=300)[: -90 + 21]
    path = planned.predict(blanked(table, 21), explain=True).join(table, ["shop", "when"]).filter(promo=1)
    assert set(path["reason_1"]) == {"promo (planned)"}
    assert (path["effect_1"] / path["y"]).is_between(0.15, 0.4).all()


def test_a_missing_plan_is_named(planned):
    table = shops(length=300)
    with pytest.raises(InputError, match="planned 'promo' in rows with a blank 'y'"):
        planned.predict(table[:-90])
    with pytest.warns(UserWarning, match="12 of the 21 forecasts are left out"):
        assert len(planned.predict(blanked(table[:-81], 9))) == 9


def test_future_rows_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="train with --known"):
        train(shops()[:-9], 3).predict(blanked(shops(), 9))


def test_test_scores_the_forecasts_that_predict_makes(planned):
    table = shops(length=300)
    result, errors = planned.test(table[-90:-81]), []
    for origin in range(-90 - 18, -81, 3):
        ahead = table[: origin + 21]
        both = planned.predict(blanked(ahead, 21)).join(table[-90:-81], ["shop", "when"])
        errors += (both["prediction"] - both["y"]).abs().to_list()
    assert (result["rows"]["used"], len(errors)) == (9, 63)
    assert result["test"]["mae"]["value"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize(
    ("table", "options"), [(shops(), {"known": "promo"}), (sales(), {"sum_by": "day", "group": "shop"})]
)
def test_retraining_compares_paths(table, options, tmp_path):
    cut = len(table) * 4 // 5
    train(table[:cut], "1-5", out=tmp_path / "run", **options)
    decision = foldwise.retrain(tmp_path / "run", table[cut:], append=True).result["retrain"]
    assert decision["promoted"]
    assert decision["comparison"]["rows"] > 40
    assert decision["comparison"]["new"] == pytest.approx(decision["comparison"]["old"], rel=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_no_value_after_the_origin_changes_a_forecast(seed):
    rng = np.random.default_rng(seed)
    horizon, options = [("1-6", {"known": "promo"}), (4, {}), ("2-3", {"models": "boost"}), ("1-4", {})][seed]
    one, other = shops(seed=seed), shops((500, -2, 0), seed=seed + 10)
    if seed == 3:  # with gaps
        kept = rng.random(len(one)) < 0.85
        one, other = one.filter(kept), other.filter(kept)
    origin = one["when"][0] + timedelta(int(rng.integers(90, 135)))
    other = other.with_columns(x=pl.when(pl.col("x") < 1).then(pl.col("x") * 50))
    if "known" in options:
        other = other.with_columns(one["promo"])
    changed = pl.concat([one.filter(pl.col("when") <= origin), other.filter(pl.col("when") > origin)])
    first, second = (validation(train(each, horizon, **options)) for each in (one, changed))
    steps = first["step"].to_numpy() if "step" in first.columns else horizon
    made = one["when"].to_numpy()[first["row"].to_numpy() - 1] - steps * np.timedelta64(1, "D") <= np.datetime64(origin)
    assert (first.filter(made)["actual"] != second.filter(made)["actual"]).any()
    assert_frame_equal(first.filter(made).drop("actual"), second.filter(made).drop("actual"), check_exact=True)
    assert (first.filter(~made)["prediction"] != second.filter(~made)["prediction"]).any()


def test_rescaling_one_series_changes_no_score():
    one, other = (train(shops(sizes), "1-3").result["estimate"]["mase"] for sizes in ((1, 1, 1), (1e-3, 1, 1e6)))
    assert one == pytest.approx(other, rel=1e-3)


def test_the_saved_forecast_is_never_the_known_loser():
    pattern = np.random.default_rng(0).uniform(0, 100, (20, 7))
    y = np.concatenate([np.tile(week, 5) for week in pattern])  # each week repeats exactly, until it changes
    run = train(pl.DataFrame({"when": days(range(700)), "y": y}), 7)
    final = pl.DataFrame(run.trials).filter(level="final").group_by("params").agg(pl.col("score", "weight").mean())
    naive = final.filter(pl.col("params").str.contains("naive"))["score"].item()
    assert final.filter(pl.col("weight") > 0)["score"].min() <= naive
    assert run.result["estimate"]["mase"]["value"] < 1.05 * run.result["baseline"]["scores"]["mase"]


def test_a_random_walk_has_no_skill():
    y = 100 + np.random.default_rng(1).normal(size=600).cumsum()
    assert "no_skill" in codes(train(pl.DataFrame({"when": days(range(600)), "y": y}), "1-5"))


def test_a_series_that_breaks_is_named():
    table = shops((1,) * 6)
    noise = pl.Series(np.random.default_rng(2).normal(0, 40, len(table))).abs()
    late = (pl.col("shop") == "K004") & (pl.col("when") > date(2020, 5, 20))
    run = train(table.with_columns(y=pl.col("y") + late * noise), 1)
    assert [each["name"] for each in run.result["forecast"]["series"] if each["weak"]] == ["K004"]
    assert "'K004'" in codes(run)["weak_series"]


def test_counts_are_not_forecast_below_zero():
    y = np.random.default_rng(3).poisson(np.linspace(60, 0.5, 120))
    path = train(pl.DataFrame({"when": days(range(120)), "y": y}), "1-20").predict(
        pl.DataFrame({"when": days(range(120)), "y": y})
    )
    assert path["low"].min() == 0
    assert (path["low"] <= path["prediction"]).all()


def test_periods_that_one_series_lacks_count_as_steps():
    table = shops().filter((pl.col("shop") != "K001") | (pl.col("when").dt.day() % 3 > 0))
    assert "1 of the 3 series lack 47 periods" in codes(train(table[:-2], 2))["gaps"]
    assert "1 of the 3 series end before" in codes(train(shops()[:-1], 2))["gaps"]
    assert "gaps" not in codes(train(shops().filter(pl.col("when").dt.weekday() < 6), 2))


@pytest.mark.parametrize("options", [{"group": "shop"}, {"by": "shop"}])
def test_transactions_are_summed_with_zeros_and_forecast_for_the_same_days(options):
    table = sales().filter((pl.col("shop") != "K002") | (pl.col("when") < datetime(2020, 7, 19)))
    run = train(table[:-60], "1-14", sum_by="day", **options)
    path = run.predict(table)
    assert path["when"].to_list() == [table["when"].max().date() + timedelta(step) for step in range(1, 15)] * 3
    assert path["prediction"].mean() == pytest.approx(3, rel=0.25)
    assert path["low"].min() == 0
    assert_frame_equal(run.predict(table[-60:]), path)
    assert run.test(table[-60:])["rows"]["used"] > 40


def test_a_month_that_is_not_over_has_no_total():
    table = pl.DataFrame({"when": days(range(-5, 1100)), "y": 1 + np.random.default_rng(4).random(1105)})
    run = train(table, 1, sum_by="month")
    assert "month from 2023-01-01" in codes(run)["partial_period"]
    with pytest.warns(UserWarning, match="only part of the month"):
        assert run.predict(table).row(0)[:2] == (date(2023, 1, 1), pytest.approx(46, rel=0.1))


@pytest.mark.parametrize(("every", "zone"), [("1h", "Europe/Berlin"), ("1d", "America/New_York"), ("1h", "UTC")])
def test_times_keep_their_zone_across_a_change_of_clocks(every, zone):
    when = pl.datetime_range(datetime(2023, 6, 1), datetime(2023, 11, 10), every, time_zone=zone, eager=True)
    end = int((when.dt.dst_offset().diff() != timedelta(0)).arg_true().max() or 100) - 2
    table = pl.DataFrame({"when": when, "y": np.random.default_rng(5).normal(size=len(when))})[max(end - 150, 0) :]
    known = table.filter(pl.col("when") < when[end])
    assert train(known, "1-6").predict(known)["when"].equals(when[end : end + 6], check_dtypes=True)


def test_classes_have_paths_too():
    table = shops().with_columns(y=pl.when(pl.col("promo") > 0).then(pl.lit("busy")).otherwise(pl.lit("calm")))
    path = train(table[:-9], "1-3", known="promo").predict(blanked(table, 9)).join(table, ["shop", "when"])
    assert path["prediction"].to_list() == path["y"].to_list()
    assert len(path) == 9


def test_series_with_times_of_their_own_and_constant_ones_are_forecast():
    rng = np.random.default_rng(6)
    when = days(rng.exponential(9, (8, 40)).cumsum(axis=1).ravel())
    y = np.append(np.zeros(40), 5 + rng.normal(size=280))
    table = pl.DataFrame({"when": when, "patient": coded(np.arange(320) // 40), "y": y})
    path = train(table, "1-2", group="patient").predict(table)
    assert path["prediction"].to_list() == pytest.approx([0] * 2 + [5] * 14, abs=1.5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": "7-1"}, "a range such as 1-12"),
        ({"horizon": None, "known": "promo"}, "Add --horizon"),
        ({"horizon": None, "metric": "mase"}, "and --horizon"),
        ({"horizon": None, "models": "classical"}, "and --horizon"),
        ({"known": "y"}, "names the target"),
        ({"known": "prom"}, "promo"),
        ({"known": "when"}, "already"),
        ({"known": "promo", "drop": "promo"}, "both dropped and known"),
        ({"sum_by": "hour"}, "needs times of day"),
        ({"sum_by": "day", "weight": "promo"}, "--weight"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        train(shops(), **{"horizon": 1} | options)


def test_a_long_history_gives_the_same_forecast_from_the_rows_that_the_model_kept():
    table = shops((1, 50), length=1_200).with_columns(y=pl.col("y") * (1 + pl.col("x").shift(2).fill_null(0) / 20))
    run = train(table[:-4], 1)
    assert_frame_equal(run.predict(table[-4:]), run.predict(table))


def test_a_forecast_of_format_1_is_tested_as_before():
    folder = Path(__file__).parents[1] / "store" / "released" / "1"
    rows, run = pl.read_csv(folder / "series.csv"), foldwise.load(folder / "forecast.foldwise")
    error = run.predict(rows[:1])["prediction"].item() - rows["close"][1]
    first = run.test(rows[:1])["test"]["mae"]["value"]
    assert run.test(rows[:2])["test"]["mae"]["value"] == pytest.approx((first + abs(error)) / 2)


def test_a_short_series_fails_no_fit():
    table = pl.DataFrame({"when": days(range(72)), "y": np.random.default_rng(7).normal(size=72)})
    assert "failed_fit" not in codes(train(table, 12, models="boost"))
