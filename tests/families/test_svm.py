"""The SVM family against LIBSVM, as scikit-learn wraps it."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR

from foldwise.errors import InputError
from foldwise.families.base import TrainingSet
from foldwise.families.svm import exact as svm_exact
from foldwise.families.svm import landmarks as svm_landmarks
from foldwise.families.svm.family import FAMILY

DATA = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[3] / "shared" / "data"))
KERNELS = [
    {"gamma": 0.002},
    {"gamma": 0.3},
    {"gamma": 8.0},
    {"gamma": "scale"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
]


def problem(n_classes, rows=300, columns=4, seed=0):
    """A training set, further rows, and their targets."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows + 200, columns))
    signal = x[:, 0] + 0.7 * x[:, 1] * x[:, 2] + 0.3 * rng.normal(size=len(x))
    y = np.digitize(signal, np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1] ** 1.5)) if n_classes else signal
    return TrainingSet(x[:rows], y[:rows], n_classes), x[rows:], y[rows:]


def outputs(train, x, candidates):
    found = dict(FAMILY.predict_grid(train, x, candidates))
    return np.stack([found[position] for position in range(len(candidates))])


def libsvm(train, x, params):
    if not train.n_classes:
        return SVR(**params).fit(train.x, train.y, train.weights).predict(x)
    return SVC(decision_function_shape="ovo", **params).fit(train.x, train.y, train.weights).decision_function(x)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_a_path_and_a_single_fit_give_libsvms_values(kernel, n_classes):
    train, x, _ = problem(n_classes)
    train = replace(train, weights=np.random.default_rng(1).uniform(0.2, 2, len(train.y)))
    candidates = [kernel | {"C": cost, "tol": 1e-6} for cost in (3.0, 0.01, 0.3, 3.0)]
    for params, raw in zip(candidates, outputs(train, x, candidates), strict=True):
        expected = libsvm(train, x, params)
        np.testing.assert_allclose(raw, expected, atol=1e-3)
        np.testing.assert_allclose(FAMILY.predict(FAMILY.fit(train, params), x), expected, atol=1e-3)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_ill_conditioned_corner_gives_libsvms_values(n_classes):
    train, x, _ = problem(n_classes, rows=450)
    candidates = [{"C": cost, "gamma": 0.1} for cost in (1, 30, 1000)]
    error = outputs(train, x, candidates)[-1] - libsvm(train, x, candidates[-1])
    assert np.quantile(np.abs(error), 0.9) < 0.03


def test_balanced_class_weights_give_libsvms_values():
    train, x, _ = problem(3)
    params = {"class_weight": "balanced", "tol": 1e-6}
    np.testing.assert_allclose(outputs(train, x, [params])[0], libsvm(train, x, params), atol=1e-3)


def test_rows_of_no_weight_count_for_nothing():
    train, x, _ = problem(2)
    kept, params = np.arange(300) % 3 > 0, [{"gamma": 0.2, "tol": 1e-6}]
    without = TrainingSet(train.x[kept], train.y[kept], 2)
    np.testing.assert_allclose(
        outputs(replace(train, weights=1.0 * kept), x, params), outputs(without, x, params), atol=1e-4
    )


@pytest.mark.parametrize("winner", [0, 1])
def test_a_class_of_no_weight_always_loses(winner):
    train, x, _ = problem(2)
    raw = outputs(replace(train, weights=1.0 * (train.y == winner)), x, [{}])
    assert np.all(raw == 2 * winner - 1)


@pytest.mark.parametrize(("scale", "offset"), [(1.0, 1e8), (1e30, 0.0), (1e-30, 0.0)])
def test_the_origin_and_the_unit_do_not_matter(scale, offset):
    train, x, _ = problem(2)
    moved = replace(train, x=train.x * scale + offset)
    raw = outputs(moved, x * scale + offset, [{"gamma": 0.3 / scale**2, "tol": 1e-6}])
    np.testing.assert_allclose(raw, outputs(train, x, [{"gamma": 0.3, "tol": 1e-6}]), atol=1e-4)


@pytest.mark.parametrize("landmarks", [None, 20])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_constant_columns_and_targets_give_constant_answers(kernel, landmarks):
    train, x, _ = problem(0, rows=40)
    params = {"kernel": kernel, "landmarks": landmarks}
    assert np.ptp(outputs(replace(train, x=np.ones_like(train.x)), x, [params])) < 1e-6
    np.testing.assert_allclose(FAMILY.predict(FAMILY.fit(replace(train, y=np.full(40, 7.0)), params), x), 7.0)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_too_little_memory_for_the_kernel_changes_no_bit(n_classes):
    train, x, _ = problem(n_classes, rows=1500, columns=12)
    candidates = [{"C": cost, "gamma": gamma, "epsilon": 0.5} for gamma in (0.002, 0.004) for cost in (0.5, 8)]
    np.testing.assert_array_equal(outputs(replace(train, memory=2**21), x, candidates), outputs(train, x, candidates))


def test_more_free_coefficients_than_a_block_holds_still_converge():
    train, x, _ = problem(0, rows=800)
    params = {"C": 3.0, "gamma": 1.0}
    tight = replace(train, memory=2**20, warn=pytest.fail)
    np.testing.assert_allclose(outputs(tight, x, [params])[0], libsvm(train, x, params), atol=0.02)


@pytest.mark.parametrize(
    ("name", "params", "right"),
    [("svmguide1", {"C": 2, "gamma": 2}, 3875), ("svmguide3", {"C": 128, "gamma": 0.125}, 36)],
)
def test_the_libsvm_guides_figures(name, params, right):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in FOLDWISE_DATA")
    x, y, later, labels = datasets.load_svmlight_files([DATA / name, DATA / f"{name}.t"])
    scaler = MinMaxScaler((-1, 1)).fit(x.toarray())
    train, later = (
        TrainingSet(scaler.transform(x.toarray()), (y > 0).astype(np.intp), 2),
        scaler.transform(later.toarray()),
    )
    for raw in (
        FAMILY.predict(FAMILY.fit(train, params), later),
        outputs(train, later, [{**params, "C": 0.1}, params])[1],
    ):
        assert np.sum((raw > 0) == (labels > 0)) == right


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("kernel", [{"gamma": 0.1}, {"kernel": "linear"}], ids=str)
def test_the_approximation_is_close_to_the_exact_model_and_announced(kernel, n_classes):
    train, x, _ = problem(n_classes, rows=1200)
    train = replace(train, weights=1.0 + (train.x[:, 0] > 0), warn=pytest.fail)
    exact = [kernel | {"C": cost} for cost in (0.25, 1.0)]
    rough = [params | {"landmarks": 150} for params in exact]
    expected = outputs(train, x, exact)
    assert np.abs(outputs(train, x, rough) - expected).mean() < 0.05
    assert np.abs(FAMILY.predict(FAMILY.fit(train, rough[1]), x) - expected[1]).mean() < 0.05
    assert "approximation" in FAMILY.notice(rough[0])
    assert FAMILY.notice(exact[0]) is None


def test_a_sample_keeps_rare_classes_and_their_share():
    y = np.repeat([0, 1, 2], [9000, 995, 5])
    rows, weights = svm_landmarks._sample(TrainingSet(np.zeros((10_000, 1)), y, 3), 500, np.random.default_rng(0))
    assert len(set(rows)) == len(rows) < 510
    assert np.sum(y[rows] == 2) == 5
    np.testing.assert_allclose(np.bincount(y[rows], weights) / weights.sum(), [0.9, 0.0995, 0.0005])


def test_the_approximation_learns_from_a_sample():
    train, x, y = problem(2, rows=4000)
    raw = outputs(replace(train, memory=2**18), x, [{"landmarks": 60, "C": 4}])[0]
    assert np.mean((raw > 0) == y) > 0.85


def test_an_iteration_cap_warns_and_still_answers(monkeypatch):
    monkeypatch.setattr(svm_exact, "most_work", lambda rows: 1.0)
    monkeypatch.setattr(svm_landmarks, "_MOST_PASSES", 0)
    train, x, _ = problem(2, rows=600)
    warnings = []
    raw = outputs(replace(train, warn=warnings.append), x, [{"C": 50}, {"C": 7, "landmarks": 30}])
    assert np.isfinite(raw).all()
    assert ["C=50 stopped" in warnings[0], "C=7 stopped" in warnings[1]] == [True, True]


def test_a_long_fit_can_be_cancelled_part_way():
    calls = []

    def checkpoint():
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt

    train, _, _ = problem(0, rows=2000)
    with pytest.raises(KeyboardInterrupt):
        FAMILY.fit(replace(train, checkpoint=checkpoint), {"C": 1000, "gamma": 1.0})


def test_an_indefinite_kernel_converges():
    train, x, _ = problem(2)
    assert np.isfinite(outputs(replace(train, warn=pytest.fail), x, [{"kernel": "poly", "coef0": -1.0, "C": 10}])).all()


def test_a_kernel_that_overflows_is_refused():
    train, _, _ = problem(2)
    with pytest.raises(InputError, match="poly kernel overflows"):
        FAMILY.fit(replace(train, x=train.x * 1e6), {"kernel": "poly", "gamma": 1.0})


def test_coupled_probabilities_agree_with_the_votes_and_are_good():
    x, y = datasets.load_digits(return_X_y=True)
    train = TrainingSet(x[::3] / 16, y[::3], 10)
    probabilities = softmax(FAMILY.logits(outputs(train, x[1::3] / 16, [{"C": 8}])[0], 10), axis=1)
    votes = SVC(C=8).fit(train.x, train.y).predict(x[1::3] / 16)
    assert np.mean(probabilities.argmax(axis=1) == votes) > 0.99
    assert log_loss(y[1::3], probabilities) < 0.3


def test_prediction_needs_neither_numba_nor_scikit_learn():
    script = """
import sys, numpy as np
from foldwise.families.svm.family import FAMILY
state = {"kernel": {"name": "rbf", "gamma": 1.0, "degree": 1, "coef0": 0.0}, "n_classes": 0, "centre": np.zeros(1),
         "intercepts": np.ones(1), "vectors": np.zeros((1, 1)), "weights": np.ones((1, 1))}
print(FAMILY.predict(state, np.zeros((1, 1))), {"numba", "sklearn", "scipy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[2.] set()"


def test_one_huge_column_does_not_drown_the_others_in_a_linear_kernel():
    train, x, _ = problem(2)
    params, stretch = [{"kernel": "linear", "C": 100}], np.array([1, 1, 1, 1e4])
    raw = outputs(replace(train, x=train.x * stretch, warn=pytest.fail), x * stretch, params)
    np.testing.assert_allclose(raw, outputs(train, x, params), atol=0.02)


def test_one_wild_cell_does_not_blur_the_distances_between_other_rows():
    train, x, _ = problem(2)
    train.x[0, 0], params = 1e13, {"gamma": 0.3, "tol": 1e-6}
    np.testing.assert_allclose(outputs(train, x, [params])[0], libsvm(train, x, params), atol=1e-3)
