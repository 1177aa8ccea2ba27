import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression

from foldwise import InputError
from foldwise.ensemble.calibration import calibrated, fit_calibrations
from foldwise.ensemble.conformal import fit_bands
from foldwise.metrics.registry import METRICS, RMSE
from foldwise.resources import cores_allowed, memory_allowed, seconds_allowed
from foldwise.search.blend import BlendLoss, blend_weights
from foldwise.search.space import search_space
from foldwise.target import Target


@pytest.mark.parametrize("seed", range(4))
def test_two_class_calibration_is_logistic_regression(seed):
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-3, 4)
    margins, weights = rng.normal(1, 1, 5000) * scale, rng.uniform(0.5, 2, 5000)
    y = (rng.random(5000) < expit(2 * margins / scale - 3)).astype(int)
    prior = np.zeros(2)
    fitted = fit_calibrations(margins[None], Target("y", y, ("a", "b"), 1, weights), prior)
    reference = LogisticRegression(C=1e9).fit(margins[:, None] / scale, y, sample_weight=weights)
    expected = reference.predict_proba(margins[:, None] / scale)
    np.testing.assert_allclose(calibrated(margins[None], fitted, prior)[0], expected, atol=0.003)


@pytest.mark.parametrize("temperature", [0.1, 1.0, 6.0])
def test_the_temperature_minimises_log_loss(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 4))
    y = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    given = logits * temperature
    best = minimize_scalar(lambda t: -log_softmax(t * given, axis=1)[np.arange(4000), y].mean(), bounds=(0.01, 50))
    assert fit_calibrations(given[None], Target("y", y, tuple("abcd")), np.zeros(4))[0, 0] == pytest.approx(
        best.x, 0.02
    )


def test_calibration_never_reverses_a_ranking():
    y = np.arange(100) % 2
    assert fit_calibrations(-1.0 * y[None], Target("y", y, ("a", "b"), 1), np.zeros(2))[0, 0] > 0


def test_blend_weights_approach_inverse_variance():
    rng = np.random.default_rng(0)
    predictions = [rng.normal(0, spread, 20_000) for spread in (1, 3**0.5, 50)]
    weights = blend_weights(BlendLoss.of(predictions, Target("y", np.zeros(20_000)), RMSE))
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=0.06)
    assert blend_weights(BlendLoss.of(predictions[::2], Target("y", np.zeros(20_000)), RMSE)).tolist() == [1, 0]


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "rmsle", "log_loss"])
def test_blend_weights_reach_the_least_loss_that_scipy_finds(metric):
    rng, metric = np.random.default_rng(0), METRICS[metric]
    if metric.name == "log_loss":
        logits = rng.normal(0, 2, (6_000, 3))
        target = Target("y", (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), tuple("abc"))
        values = [softmax(logits + rng.normal(0, spread, logits.shape), axis=1) for spread in (1, 1.5, 2, 9)]
    else:
        target = Target("y", rng.lognormal(2, 0.5, 6_000))
        values = [target.values * rng.lognormal(0, spread, 6_000) for spread in (0.2, 0.3, 0.4, 1.5)]

    def loss(weights):
        blend = np.tensordot(weights, np.log(values) if target.classes else values, 1)
        return metric.score_many(target, (softmax(blend, axis=1) if target.classes else blend)[None])[0]

    least = minimize(lambda free: loss(softmax(free)), np.zeros(4), method="Nelder-Mead").fun
    assert loss(blend_weights(BlendLoss.of(values, target, metric))) == pytest.approx(least, rel=0.005)


def test_on_few_rows_blend_weights_stay_nearer_equal():
    errors = np.array([[1.0, 1, -1, -1], [2, -2, 2, -2]])
    few, many = (
        blend_weights(BlendLoss.of(list(np.tile(errors, times)), Target("y", np.zeros(4 * times)), RMSE))[0]
        for times in (1, 1_000)
    )
    assert 0.5 < few < 0.7 and many == pytest.approx(0.8, abs=0.001)


def test_an_exact_candidate_is_blended_with_no_other():
    actual = np.arange(30.0)
    assert blend_weights(BlendLoss.of([actual + 1, actual + 1e-9], Target("y", actual), RMSE)).tolist() == [0, 1]


def test_a_band_reaches_halfway_to_that_of_the_hardest_period():
    actual = np.random.default_rng(0).uniform(-1, 1, 8000) * np.repeat([1, 3], 4000)
    low, high = fit_bands(np.zeros(8000), actual, np.split(np.arange(8000), 2)).around(np.zeros(1))
    assert -low == high == pytest.approx((2.4 + 2.7) / 2, abs=0.05)


def test_a_grid_reads_alike_as_text_and_as_a_mapping():
    typed = search_space("svm, knn", ["svm.C=1, 10,1e2", "select=2,none"])
    mapped = search_space(["knn", "svm"], {"svm": {"C": [1, 10, 100.0]}, "select": (2, None)})
    assert (typed.axes, typed.preparation, list(typed.families)) == (mapped.axes, mapped.preparation, ["knn", "svm"])


@pytest.mark.parametrize(
    ("models", "grid", "message"),
    [
        ("svn", None, "Did you mean 'svm'"),
        ("svm", "svm.gama=1", "Did you mean 'gamma'"),
        ("svm", "knn.k=1", "not among --models"),
        ("svm", "C=1", "names no family"),
        ("svm", "svm.C=", "has no values"),
        ("svm", {"svm.C": range(1, 1000), "svm.gamma": range(1, 1000)}, "the limit is"),
    ],
)
def test_bad_grids_are_refused(models, grid, message):
    with pytest.raises(InputError, match=message):
        search_space(models, grid)


def test_resources_are_read_with_their_units():
    assert [seconds_allowed(each) for each in ("90s", "1.5 m", 90)] == [90, 90, 90]
    assert memory_allowed("1.5GB") == 1.5 * 2**30
    assert cores_allowed(10_000) == cores_allowed(None)
    for read, value in ((seconds_allowed, "soon"), (seconds_allowed, 0), (memory_allowed, "1MB"), (cores_allowed, 0)):
        with pytest.raises(InputError):
            read(value)
