import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LinearRegression
from typed_tables import features_of

from foldwise.errors import InputError
from foldwise.options import PrepareOptions
from foldwise.recipe import reduction
from foldwise.recipe.fit import fit_recipe
from foldwise.recipe.novelty import describe_inputs, out_of_range
from foldwise.target import Target


def fitted(features, y=None, form="scaled", groups=None, times=None, **options):
    target = y if y is None or isinstance(y, Target) else Target("y", np.asarray(y, float))
    return fit_recipe(features, target, form, PrepareOptions(**options), 0, groups, times)


def texts(codes):
    return [f"level {code}" for code in codes]


def outputs(recipe, x, word):
    return x[:, [word in name for name in recipe.output_names]]


def test_rare_and_unseen_levels_share_an_output():
    recipe, _ = fitted(features_of(c=["a"] * 5 + ["b"] * 5 + [None] * 3 + ["once"]))
    assert recipe.output_names == ["c = a", "c = b", "c is missing", "c is rare"]
    assert recipe.transform(features_of(c=["new", "b", "once", None])).argmax(axis=1).tolist() == [3, 1, 3, 2]


def test_boosting_among_many_classes_gets_codes_with_nan_for_missing_and_unseen():
    features = features_of(x=np.arange(9), c=["b"] * 4 + ["a"] * 3 + [None] * 2)
    recipe, _ = fitted(features, Target("y", np.arange(9) % 3, ("p", "q", "r")), "native")
    assert recipe.categorical == (1,)
    codes = recipe.transform(features_of(c=["a", "b", None, "new"], x=np.zeros(4)))[:, 1]
    np.testing.assert_array_equal(codes, [1, 0, np.nan, np.nan])


@pytest.mark.parametrize("form", ["ordinal", "native"])
def test_trees_get_levels_in_the_order_of_their_targets_with_an_unseen_one_at_the_mean(form):
    recipe, _ = fitted(features_of(c=["a", "b", "c", None] * 10), [6, 9, 1, 2] * 10, form)
    codes = recipe.transform(features_of(c=["c", None, "new", "a", "b"]))[:, 0]
    assert (np.diff(codes) > 0).all() and not recipe.categorical


def test_target_encoding_carries_the_signal_of_many_levels():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(200, size=2000), rng.normal(size=200)
    recipe, x = fitted(features_of(c=texts(codes)), effects[codes] + rng.normal(0, 0.5, 2000))
    assert x.shape[1] <= 42
    assert np.corrcoef(outputs(recipe, x, "effect")[:, 0], effects[codes])[0, 1] > 0.9
    new = outputs(recipe, recipe.transform(features_of(c=texts(range(201)))), "effect")[:, 0]
    assert np.corrcoef(new[:200], effects)[0, 1] > 0.95
    assert new[200] == 0


def test_target_encoding_does_not_show_a_row_its_own_target():
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    recipe, x = fitted(features_of(c=texts(rng.integers(1000, size=2000))), y)
    encoded = outputs(recipe, x, "effect")
    assert LinearRegression().fit(encoded, y).score(encoded, y) < 0.01


def test_target_encoding_keeps_to_other_groups_and_to_earlier_rows():
    codes = np.arange(1000) // 10
    features, y = features_of(c=texts(codes)), np.random.default_rng(0).normal(size=100)[codes]
    assert outputs(*fitted(features, y), "effect").std() > 1
    assert not outputs(*fitted(features, y, groups=codes), "effect").any()
    in_time = outputs(*fitted(features, y, times=np.arange(1000.0) % 10), "effect").reshape(100, 10)
    assert not in_time[:, 0].any()
    assert in_time[:, 1:].all()


def test_date_parts_let_a_line_follow_the_week_the_day_and_the_year():
    hours = np.random.default_rng(0).integers(0, 3 * 8766, 1500)
    moments = (np.datetime64("1968-06-01T00") + hours).astype("datetime64[us]")
    weekend = ~np.is_busday(moments.astype("datetime64[D]"))
    y = weekend + np.sin(hours * np.pi / 12) + np.cos(hours * 2 * np.pi / 8766) + hours / 1e4
    x = fitted(features_of(when=moments))[1]
    assert LinearRegression().fit(x, y).score(x, y) > 0.999
    recipe, parts = fitted(features_of(when=moments), form="native")
    assert ((outputs(recipe, parts, "weekday")[:, 0] >= 5) == weekend).all()


def test_a_cycle_that_the_training_dates_do_not_cover_is_left_out():
    days = (np.datetime64("2024-01-01") + np.arange(30)).astype("datetime64[us]")
    assert fitted(features_of(day=days), form="native")[0].output_names == ["day", "day weekday"]


def matrix_features(x):
    return features_of(**{str(at): column for at, column in enumerate(x.T)})


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_select_agrees_with_the_f_test(classes):
    rng = np.random.default_rng(classes)
    x, y = rng.normal(size=(60, 200)), rng.integers(classes, size=60) if classes else rng.normal(size=60)
    recipe, _ = fitted(matrix_features(x), Target("y", y, tuple(range(classes))), select=7, scale="standard")
    expected = SelectKBest(f_classif if classes else f_regression, k=7).fit(x, y).get_support(indices=True)
    assert recipe.sources == [str(at) for at in expected]


@pytest.mark.parametrize(("shape", "exact_side"), [((80, 9), 1500), ((20, 300), 1500), ((80, 40), 5)])
def test_components_agree_with_scikit_learn(shape, exact_side, monkeypatch):
    monkeypatch.setattr(reduction, "EXACT_SIDE", exact_side)
    x = np.random.default_rng(0).normal(size=shape) * 0.7 ** np.arange(shape[1])
    reduced = fitted(matrix_features(x), pca=3, scale="none")[1]
    np.testing.assert_allclose(reduced, PCA(3, svd_solver="full").fit_transform(x), atol=1e-6)


def test_cluster_features_tell_a_row_its_blob():
    blobs = np.arange(90) % 3
    x = np.random.default_rng(0).normal(0, 0.1, (90, 2)) + np.array([[0, 0], [5, 0], [0, 5]])[blobs]
    nearest = fitted(matrix_features(x), cluster_features=3)[1][:, 2:].argmin(axis=1)
    assert sorted(nearest[:3]) == [0, 1, 2]
    assert (nearest == nearest[blobs]).all()


@pytest.mark.parametrize("options", [{"pca": 0}, {"select": -1}, {"cluster_features": 2.5}, {"scale": "minimax"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=r"whole number|Did you mean 'minmax'"):
        fitted(features_of(x=[1, 2]), [1, 2], **options)


def test_strangers_are_named_and_ordinary_rows_pass():
    rng = np.random.default_rng(0)
    known = describe_inputs(features_of(x=rng.normal(50, 10, 500), z=rng.lognormal(size=500), c=["a", "b"] * 250))
    x, z, c = rng.normal(50, 10, 20), rng.lognormal(size=20), ["a", None] * 10
    assert out_of_range(known, features_of(c=c, x=x, z=z)) == []
    found = out_of_range(known, features_of(c=["purple", *c[1:]], x=x / 100, z=z * 100))
    assert [(each.code, *each.columns) for each in found] == [
        ("unseen_category", "c"),
        ("out_of_range", "x"),
        ("out_of_range", "z"),
    ]
    assert "'purple'" in found[0].message
    assert [each.columns for each in out_of_range(known, features_of(c=["a"], x=[5000], z=[1]))] == [("x",)]
