"""The target's range, its log and Poisson forms, and the metrics that are tuned for through them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from made import codes, labelled, priced
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, TweedieRegressor
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.target_transform import transformed
from foldwise.errors import InputError
from foldwise.families.base import TrainingSet
from foldwise.families.registry import family_named
from foldwise.target import Target

LINEAR = {"models": "linear", "effort": "quick", "jobs": 1}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("draw", "low", "high"),
    [
        (lambda rng: rng.normal(size=300), None, None),
        (lambda rng: rng.lognormal(3, 1, 300), 0, None),
        (lambda rng: -rng.lognormal(3, 1, 300), None, 0),
        (lambda rng: rng.poisson(1.5, 300), 0, None),
        (lambda rng: rng.geometric(0.2, 300), 1, None),
        (lambda rng: rng.beta(2, 5, 300), 0, 1),
        (lambda rng: 100 * rng.beta(5, 2, 300), 0, 100),
        (lambda rng: rng.choice([2, 3, 4, 5], 300), 1, 5),
        (lambda rng: rng.integers(0, 11, 300), 0, 10),
        (lambda rng: rng.integers(-3, 4, 300), -3, 3),
        (lambda rng: rng.normal(35, 10, 300).clip(max=50), 0, 50),
        (lambda rng: rng.normal(0, 1, 300).clip(min=-1), -1, None),
        (lambda rng: np.repeat(np.arange(3, 43, 4), 30), 0, None),  # repeats of every value are no heap
    ],
)
def test_the_evident_range(draw, low, high, seed):
    assert TargetRange.of(draw(np.random.default_rng(seed)).astype(float)) == TargetRange(low, high)


def test_a_quantity_that_is_still_rising_is_not_taken_for_a_percentage():
    target, times = Target("y", np.linspace(20, 98, 100)), np.arange(100.0)
    assert TargetRange.of_target(target, times) == TargetRange(0, None)
    assert TargetRange.of_target(target, np.roll(times, -50)) == TargetRange(0, 100)


def test_rows_of_no_weight_do_not_open_the_range():
    target = Target("y", np.array([-5.0, 2, 3]), weights=np.array([0.0, 1, 1]))
    assert TargetRange.of_target(target) == TargetRange(0, None)


@pytest.mark.parametrize("form", [None, "log", "log1p", "poisson", "tweedie"])
def test_a_form_leads_back_to_the_values_and_never_explodes(form):
    values = np.random.default_rng(0).lognormal(3, 1, 50)
    transform, y = transformed(Target("y", values), form)
    raw = np.log(y) if form in ("poisson", "tweedie") else y
    assert transform.decode(None, raw) == pytest.approx(values)
    least, most, failed = transform.decode(None, np.array([-1000, 1000, -np.inf]))
    assert least == 0 and values.max() < most < 2000 * values.max() and np.isnan(failed)


def counted(rows=200):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    y = rng.poisson(np.exp(x[:, 0] - 0.5 * x[:, 1])).astype(float)
    return TrainingSet(x, y / y.mean(), 0, rng.uniform(0.5, 1.5, rows))


@pytest.mark.parametrize("power", [1.0, 1.5])
def test_the_linear_log_link_is_scikit_learns(power):
    train, alphas = replace(counted(), power=power), [0.0, 300.0, 3.0]
    found = dict(family_named("linear").predict_grid(train, train.x, [{"alpha": alpha} for alpha in alphas]))
    for position, alpha in enumerate(alphas):
        reference = TweedieRegressor(power=power, alpha=alpha / train.weights.sum(), link="log", tol=1e-10)
        expected = reference.fit(train.x, train.y, train.weights).predict(train.x)
        assert found[position] == pytest.approx(np.log(expected), abs=1e-4)


def test_the_linear_log_link_takes_more_columns_than_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 50)), rng.poisson(1, 20).astype(float)
    linear = family_named("linear")
    state = linear.fit(TrainingSet(x, y, 0, power=1.0), {"alpha": 20.0})
    assert np.exp(linear.predict(state, x)) == pytest.approx(PoissonRegressor(tol=1e-9).fit(x, y).predict(x), rel=1e-4)


def test_the_boosted_log_link_is_lightgbms():
    train, boost = replace(counted(), weights=None, power=1.5), family_named("boost")
    x = train.x.astype(np.float32)
    reference = LGBMRegressor(
        objective="tweedie", n_estimators=20, learning_rate=0.05, reg_lambda=1, min_data_in_bin=1, n_jobs=1, verbose=-1
    )
    found = boost.predict(boost.fit(train, {"rounds": 20}), x)
    assert np.exp(found) == pytest.approx(reference.fit(x, train.y).predict(x), rel=1e-4)


def forms_of(run):
    return [member.params.get("target_form") for member in run.model.ensemble.members]


@pytest.mark.filterwarnings("ignore:Column")
def test_logarithms_are_chosen_for_prices_without_biasing_the_mean():
    new = priced(20_000, seed=1, noise=0.8)
    run = foldwise.train(priced(1500, noise=0.8), "target", grid={"target_form": ["log"]}, **LINEAR)
    # Without a correction the ratio would be exp(-0.8 ** 2 / 2) = 0.73.
    assert run.predict(new)["prediction"].mean() / new["target"].mean() == pytest.approx(1, abs=0.08)
    assert forms_of(foldwise.train(priced(), "target", **LINEAR))[0] in ("log", "poisson")


def test_an_even_target_is_fitted_by_squared_error_alone():
    run = foldwise.train(labelled(kind="regression"), "target", **LINEAR)
    assert not run.trials["params"].str.contains("target_form").any()


@pytest.mark.parametrize("metric", ["mae", "mape", "rmsle"])
def test_tuning_for_a_metric_beats_tuning_for_rmse_on_it(metric):
    table = priced(500, noise=0.9)
    tuned, usual = (foldwise.train(table, "target", metric=each, **LINEAR) for each in (metric, "rmse"))
    assert tuned.result["estimate"][metric]["value"] < 0.98 * usual.result["estimate"][metric]["value"]
    assert tuned.result["baseline"]["beaten"]


def test_poisson_deviance_is_defined_for_a_family_that_would_predict_zero():
    table = priced().with_columns(pl.col("target") // 20_000)
    run = foldwise.train(table, "target", metric="poisson_deviance", task="regression", models="knn", jobs=1)
    assert run.validation["prediction"].min() > 0
    assert run.result["estimate"]["poisson_deviance"]["value"] < run.result["baseline"]["scores"]["poisson_deviance"]


def test_a_training_set_of_zeros_fails_no_fit():
    table = priced(60).with_columns(target=(pl.int_range(60) == 0) * 3)
    options = {"task": "regression", "models": "boost", "effort": "quick", "jobs": 1}
    run = foldwise.train(table, "target", grid={"target_form": ["poisson"], "boost.rounds": [5]}, **options)
    assert "failed_fit" not in codes(run.result)


def test_refitting_on_negative_values_leaves_the_form_and_the_range_behind():
    table = priced()
    x, y = table.drop("target"), 5 * table["x1"].to_numpy()
    estimator = foldwise.train(table, "target", grid="target_form=log", **LINEAR).to_sklearn()
    assert estimator.fit(x, y).predict(x) == pytest.approx(y, abs=1)


def test_a_form_that_cannot_be_fitted_is_refused():
    table = labelled(60, kind="regression").with_columns(pl.col("target") - 100)
    with pytest.raises(InputError, match="needs values above 0"):
        foldwise.train(table, "target", grid="target_form=log", **LINEAR)
    with pytest.raises(InputError, match="Only ridge and boosting"):
        foldwise.train(priced(60), "target", grid="target_form=poisson", models="knn")
    with pytest.raises(InputError, match="Did you mean 'poisson'"):
        foldwise.train(table, "target", grid="target_form=poison")
    with pytest.raises(InputError, match="is for quantities"):
        foldwise.train(labelled(60), "target", grid="target_form=log")


@pytest.mark.parametrize(
    "regressor",
    [
        PoissonRegressor(solver="newton-cholesky"),
        TransformedTargetRegressor(LinearRegression(), func=np.log1p, inverse_func=np.expm1),
    ],
)
def test_a_users_regressor_gets_the_target_as_it_is(regressor, tmp_path):
    table = priced(100).drop("colour")
    x = StandardScaler().fit_transform(table.drop("target").to_numpy())
    foldwise.train(table, "target", models=[regressor], scale="standard", jobs=1).save(tmp_path / "run")
    expected = regressor.fit(x, table["target"].to_numpy()).predict(x)
    assert foldwise.load(tmp_path / "run").predict(table)["prediction"].to_numpy() == pytest.approx(expected, rel=1e-6)
