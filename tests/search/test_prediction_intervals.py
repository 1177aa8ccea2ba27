"""Prediction intervals, around predictions whose errors are known and through `train`."""

import numpy as np
import polars as pl
import pytest
from made import FAST, labelled, priced
from polars.testing import assert_frame_equal
from scipy import stats

import foldwise
from foldwise.ensemble.error_scale import Predicted
from foldwise.ensemble.prediction_intervals import PredictionIntervals, Residuals, fit_intervals
from foldwise.ensemble.target_range import TargetRange
from foldwise.options import ReadOptions
from foldwise.recipe.features import Features
from foldwise.splits.layout import Dependence
from foldwise.tables.read import read_table

NEW = 20_000


def predicted_as(values, **columns):
    table = read_table(pl.DataFrame(columns), ReadOptions())
    return Predicted(Features.from_table(table, list(columns)), np.asarray(values, float), np.zeros(len(values)))


def fitted(predicted, actual, dependence=Dependence()):  # noqa: B008
    split = np.arange(len(actual)) * 5 // len(actual)
    held_out = Residuals(predicted, actual, split, dependence)
    return fit_intervals(held_out, predicted.features, actual, TargetRange.of(actual))


def on_new_rows(predicted, actual):
    """The bounds of the last NEW rows from the others, and which of them hold."""
    known, new = np.split(np.arange(len(actual)), [-NEW])
    bounds = fitted(predicted.take(known), actual[known]).around(predicted.take(new))
    return bounds, (bounds.low <= actual[new]) & (actual[new] <= bounds.high)


def by_fifth(inside, values):
    return np.array([part.mean() for part in np.array_split(inside[np.argsort(values[-NEW:])], 5)])


DRAWS = {
    "prices": lambda rng, mean: mean * rng.lognormal(-0.08, 0.4, len(mean)),
    "counts": lambda rng, mean: rng.poisson(mean).astype(float),
    "claims": lambda rng, mean: rng.gamma(rng.poisson(mean / 4), 4),
    "losses": lambda rng, mean: -mean * rng.gamma(4, 0.25, len(mean)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", DRAWS)
def test_intervals_hold_in_every_fifth_and_keep_the_sign(kind, seed):
    rng, sign = np.random.default_rng(seed), -1 if kind == "losses" else 1
    x = rng.normal(size=2000 + NEW)
    mean = np.exp(0.7 + 0.8 * x)
    bounds, inside = on_new_rows(predicted_as(sign * mean, x=x), DRAWS[kind](rng, mean))
    assert 0.88 < inside.mean() < 0.935
    assert by_fifth(inside, mean).min() > 0.85
    assert min((sign * bounds.low).min(), (sign * bounds.high).min()) >= 0


def test_bounds_are_near_the_true_quantiles_of_a_skewed_error():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=5000 + NEW)
    mean = np.exp(3 * x)
    bounds, _ = on_new_rows(predicted_as(mean, x=x), mean * rng.gamma(3, 1 / 3, len(x)))
    for found, share in ((bounds.low, 0.05), (bounds.high, 0.95)):
        assert np.median(found / mean[-NEW:]) == pytest.approx(stats.gamma(3, scale=1 / 3).ppf(share), rel=0.1)


def test_the_width_follows_inputs_that_leave_the_prediction_alone():
    rng = np.random.default_rng(0)
    x, wind = rng.normal(size=(2, 1500 + NEW))
    scale = rng.choice(["good", "worn"], len(x))
    actual = x + rng.normal(size=len(x)) * np.exp(0.5 * wind) * np.where(scale == "worn", 3, 1)
    bounds, inside = on_new_rows(predicted_as(x, x=x, wind=wind, scale=scale), actual)
    worn, widths = scale[-NEW:] == "worn", bounds.high - bounds.low
    assert widths[worn].mean() / widths[~worn].mean() == pytest.approx(3, rel=0.25)
    assert min(inside[worn].mean(), by_fifth(inside, wind).min()) > 0.85


@pytest.mark.parametrize(("rows", "columns"), [(12, 1), (40, 3), (80, 60)])
def test_few_rows_and_columns_of_noise_do_not_narrow_the_intervals(rows, columns):
    rng, shares = np.random.default_rng(0), []
    x = rng.normal(size=(columns, 4000))
    predicted = predicted_as(x[0], **{f"x{at}": column for at, column in enumerate(x)})
    for _ in range(20):
        actual, known = x[0] + rng.normal(size=4000), rng.choice(3000, rows, replace=False)
        bounds = fitted(predicted.take(known), actual[known]).around(predicted.take(np.arange(3000, 4000)))
        shares.append(np.mean((bounds.low <= actual[3000:]) & (actual[3000:] <= bounds.high)))
    assert 0.88 < np.mean(shares) < 0.985


@pytest.mark.parametrize("between", [0, 1])
def test_intervals_hold_for_new_groups_whether_or_not_groups_differ(between):
    rng, groups, shares = np.random.default_rng(0), np.arange(3300) // 20, []
    x = rng.normal(size=3300)
    predicted, known, new = predicted_as(x, x=x), np.arange(300), np.arange(300, 3300)
    for _ in range(40):
        actual = x + between * rng.normal(size=165)[groups] + rng.normal(size=3300)
        intervals = fitted(predicted.take(known), actual[known], Dependence(groups[known], group="clinic"))
        bounds = intervals.around(predicted.take(new))
        shares.append(np.mean((bounds.low <= actual[new]) & (actual[new] <= bounds.high)))
    assert 0.88 < np.mean(shares) < 0.93


def test_intervals_forward_in_time_allow_for_a_level_that_wanders():
    rng, day, shares = np.random.default_rng(0), np.arange(500.0), []
    predicted = predicted_as(np.zeros(500), day=day, x=rng.normal(size=500))
    for _ in range(30):
        # Each period's errors are those of a model that knew the level when the period began.
        steps = np.split(rng.normal(0, 0.2, 500), [80, 160, 240, 320, 400])
        actual = np.concatenate([part.cumsum() for part in steps]) + rng.normal(size=500)
        intervals = fitted(predicted.take(np.arange(400)), actual[:400], Dependence(times=day[:400], time="day"))
        bounds = intervals.around(predicted.take(np.arange(400, 500)))
        shares.append(np.mean((bounds.low <= actual[400:]) & (actual[400:] <= bounds.high)))
    assert 0.87 < np.mean(shares) < 0.98
    assert np.all(np.diff(intervals.drift.factors(predicted.features)[400:]) > 0)


@pytest.mark.parametrize("size", [0.0, 1e-200, 1e200])
def test_flawless_predictions_and_extreme_sizes_give_finite_bounds(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    predicted = predicted_as(size * x, x=x)
    bounds = fitted(predicted, size * (x + rng.normal(size=100))).around(predicted)
    assert np.all((bounds.low <= predicted.values) & (predicted.values <= bounds.high))
    assert np.all(bounds.high - bounds.low <= 10 * size + 1e-290)


@pytest.mark.parametrize("curve", [lambda x: x**2, lambda x: (x - 50) ** 2, lambda x: np.exp(x / 25), np.sqrt])
def test_an_interval_past_the_training_range_holds_a_curve_that_the_model_leaves(curve):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 300)
    intervals = fitted(predicted_as(curve(x), x=x), curve(x) * rng.normal(1, 0.05, 300))
    bounds = intervals.around(predicted_as(curve(np.array([100.0, 100.0])), x=[130.0, 190.0]))
    assert np.all((bounds.low <= curve(np.array([130, 190]))) & (curve(np.array([130, 190])) <= bounds.high))
    assert [(finding.code, finding.columns) for finding in bounds.findings] == [("extrapolation", ("x",))]


def test_saved_intervals_of_the_wrong_shape_are_refused():
    x = np.random.default_rng(0).normal(size=100)
    saved = fitted(predicted_as(x, x=x), x + x[::-1]).to_state()
    with pytest.raises(ValueError, match="wrong shape"):
        PredictionIntervals.from_state(saved | {"reaches": saved["reaches"][:, 1:]})


@pytest.mark.parametrize("models", ["linear", "knn", "svm", "boost"])
def test_a_row_past_the_training_range_is_flagged_and_its_interval_holds_the_trend(models):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 100, 300), rng.normal(size=300)
    table = pl.DataFrame({"x": x, "z": z, "y": 20 + 2 * x + 3 * z + rng.normal(0, 3, 300)})
    run = foldwise.train(table, "y", models=models, effort="quick", jobs=1)
    with pytest.warns(UserWarning, match=r"'x' is outside its training range .* in 1 of 2 rows, such as 190\."):
        inside, outside = run.predict(pl.DataFrame({"x": [50, 190], "z": [1, 1]})).rows(named=True)
    assert outside["low"] < 403 < outside["high"]
    assert inside["low"] < 123 < inside["high"] < inside["low"] + 25


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    ("shaped", "least", "most"),
    [
        (lambda price: price // 15_000, 0, np.inf),
        (lambda price: price / (price + 8_000), 0, 1),
        (lambda price: (price.log() - 6).round().clip(1, 5), 1, 5),
    ],
)
def test_no_prediction_or_bound_is_impossible(shaped, least, most):
    table = priced().with_columns(shaped(pl.col("target")))
    run = foldwise.train(table, "target", task="regression", jobs=1, **FAST)
    new = run.predict(priced(500, seed=1).with_columns(pl.col("x1") * 3))
    assert ((least <= new["low"]) & (new["low"] <= new["prediction"])).all()
    assert ((new["prediction"] <= new["high"]) & (new["high"] <= most)).all()
    assert run.validation["prediction"].is_between(least, most).all()


@pytest.mark.filterwarnings("ignore:Column")
def test_a_reloaded_model_gives_a_row_the_same_bounds_alone_and_in_a_batch(tmp_path):
    run, new = foldwise.train(priced(), "target", jobs=1, **FAST), priced(40, seed=1).with_columns(pl.col("x1") * 3)
    run.save(tmp_path / "run")
    loaded = foldwise.load(tmp_path / "run")
    assert_frame_equal(pl.concat([loaded.predict(row) for row in new.iter_slices(1)]), run.predict(new), rel_tol=1e-9)


@pytest.mark.parametrize("options", [{"repeats": 2}, {"folds": "loo"}, {"ratios": "60/20/20"}, {"weight": "weight"}])
def test_every_kind_of_split_gives_intervals(options):
    table = labelled(60, kind="regression").with_columns(weight=pl.int_range(60) % 3)
    run = foldwise.train(table, "target", models="linear", effort="quick", jobs=1, **options)
    inside = run.predict(table).select(
        pl.col("target").is_between("low", "high").mean(), pl.col("high") - pl.col("low")
    )
    assert inside["target"][0] > 0.8 and inside["high"].median() < 60
