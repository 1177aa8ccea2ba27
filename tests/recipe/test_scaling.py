import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.linear_model import LinearRegression
from typed_tables import features_of

from foldwise.errors import InputError
from foldwise.options import PrepareOptions
from foldwise.recipe import fit
from foldwise.target import Target


def matrix_features(x):
    return features_of(**{f"x{at}": column for at, column in enumerate(np.asarray(x, float).reshape(len(x), -1).T)})


def fitted(x, y=None, form="scaled", **options):
    target = None if y is None else Target("y", np.asarray(y, float))
    return fit.fit_recipe(matrix_features(x), target, form, PrepareOptions(**options), 0)


SCALERS = {
    "standard": preprocessing.StandardScaler(),
    "minmax": preprocessing.MinMaxScaler((-1, 1)),
    "unit": preprocessing.MinMaxScaler(),
    "max": preprocessing.MaxAbsScaler(),
    "robust": preprocessing.RobustScaler(),
    "none": preprocessing.FunctionTransformer(),
}


@pytest.mark.parametrize("scale", SCALERS)
def test_a_chosen_scaling_is_exactly_that(scale):
    rng = np.random.default_rng(0)
    x, new = rng.lognormal(0, 2, (101, 4)) - 3, rng.normal(0, 1e4, (20, 4))
    recipe, scaled = fitted(x, scale=scale)
    np.testing.assert_allclose(scaled, SCALERS[scale].fit_transform(x), atol=1e-12)
    np.testing.assert_allclose(recipe.transform(matrix_features(new)), SCALERS[scale].transform(new))


@pytest.mark.parametrize("scale", [None, "minmax"])
def test_a_column_that_was_constant_has_no_say(scale):
    recipe, scaled = fitted(np.full(30, 0.1), scale=scale)
    assert not scaled.any()
    assert not recipe.transform(matrix_features([-5, 80])).any()


def test_a_well_behaved_column_is_standardised_and_extrapolates():
    x = np.random.default_rng(0).uniform(0, 10, (200, 1))
    recipe, _ = fitted(x)
    new = np.array([[-30.0], [5.0], [100.0]])
    np.testing.assert_allclose(recipe.transform(matrix_features(new)), (new - x.mean()) / x.std())


def test_an_absurd_new_value_is_held_at_the_edge_of_the_training_range():
    recipe, scaled = fitted(np.arange(100))
    np.testing.assert_allclose(recipe.transform(matrix_features([-1e9, 1e300])), scaled[[0, -1]])


@pytest.mark.parametrize("sign", [1, -1])
def test_skew_is_tamed_and_order_kept(sign):
    x = np.sort(sign * np.random.default_rng(0).lognormal(0, 1.5, 1000))
    scaled = fitted(x)[1][:, 0]
    assert abs((scaled**3).mean()) < 0.7
    assert (np.diff(scaled) > 0).all()


@pytest.mark.parametrize("outlier", [500, -1e9, 1e300])
def test_outliers_leave_the_other_rows_spread_out_and_linear(outlier):
    x = np.random.default_rng(0).normal(size=300)
    scaled = fitted(np.append(x, [outlier] * 2))[1][:300, 0]
    assert scaled.std() > 0.7
    assert np.corrcoef(x, scaled)[0, 1] == pytest.approx(1)


def test_a_straight_line_through_skewed_columns_stays_straight_but_a_logarithm_is_followed():
    x = np.random.default_rng(0).lognormal(0, 1.5, (400, 3))
    line, curve = x @ [3, -2, 0.01], np.log(x[:, 0])
    assert LinearRegression().fit(scaled := fitted(x, line)[1], line).score(scaled, line) == pytest.approx(1)
    assert LinearRegression().fit(scaled := fitted(x, curve)[1], curve).score(scaled, curve) > 0.95


@pytest.mark.parametrize("form", ["scaled", "native", "ordinal"])
@pytest.mark.parametrize("scale", [None, "standard", "minmax", "robust", "max"])
def test_extreme_magnitudes_keep_their_resolution(form, scale):
    steps = np.linspace(-1, 1, 200)
    x = np.column_stack([steps * 1e300, steps * 1e-300, 1e12 + steps, steps * 4e307])
    with np.errstate(over="raise", invalid="raise"):
        scaled = fitted(x, form=form, scale=scale)[1]
    assert np.isfinite(scaled).all()
    assert (np.diff(scaled, axis=0) > 0).all()


def test_huge_numbers_cannot_go_unscaled():
    with pytest.raises(InputError, match=r"'x0'.*--scale none"):
        fitted([1e300, 2e300], scale="none")


def test_a_large_matrix_is_float32_with_the_same_numbers(monkeypatch):
    x = 1e9 + np.random.default_rng(0).normal(size=(100, 3))
    exact = fitted(x)[1]
    monkeypatch.setattr(fit, "FLOAT64_CELLS", 10)
    small = fitted(x)[1]
    assert small.dtype == np.float32
    np.testing.assert_allclose(small, exact, atol=1e-6)


def test_gaps_are_filled_with_the_median_and_flagged_except_for_boosting():
    x = [1, 2, 9, np.nan]
    recipe, filled = fitted(x, scale="none")
    assert filled.tolist() == [[1, 0], [2, 0], [9, 0], [2, 1]]
    assert recipe.output_names == ["x0", "x0 is missing"]
    assert np.isnan(fitted(x, form="native")[1]).tolist() == [[False], [False], [False], [True]]


def test_columns_are_scaled_alike_whatever_block_they_fall_in():
    x = np.random.default_rng(0).lognormal(size=(1100, 300))
    np.testing.assert_array_equal(fitted(x)[1][:, [0, 299]], fitted(x[:, [0, 299]])[1])
