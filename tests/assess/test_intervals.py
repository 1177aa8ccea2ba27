import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from by_name import applicable, difference, estimate, score
from held_out import held_out_of, simulated
from scipy import stats

from foldwise.metrics.registry import METRICS
from foldwise.metrics.sampling import t_quantile
from foldwise.splits.layout import Dependence
from foldwise.target import Target

FREE = Dependence()


def width(held_out, metric, dependence=FREE, **options):
    found = estimate(held_out, dependence, [metric], **options)[metric]
    return found["high"] - found["low"]


def copied(held_out, times):
    """Every row several times over, as rows of their own."""
    entries = np.repeat(np.arange(len(held_out.rows)), times)
    return replace(held_out.take(entries), rows=np.arange(len(entries))), entries


@pytest.mark.parametrize("freedom", [1, 1.01, 2, 3, 4, 9, 41.5, 5000, 1e6, 2e6, np.inf])
def test_t_quantiles_match_scipy(freedom):
    for probability in (0.5, 0.8, 0.975, 0.999, 0.99999):
        assert t_quantile(probability, freedom) == pytest.approx(stats.t.ppf(probability, freedom), rel=1e-5)


@pytest.mark.parametrize("right", [0, 150, 196, 200])
def test_sealed_accuracy_has_wilsons_interval(right):
    target = Target("y", np.zeros(200, np.intp), ("a", "b"), 1)
    held_out = held_out_of(target, np.eye(2)[(np.arange(200) >= right) * 1])
    found = estimate(held_out, FREE, ["accuracy"], sealed=True)["accuracy"]
    assert (found["low"], found["high"]) == pytest.approx(
        stats.binomtest(right, 200).proportion_ci(0.95, "wilson"), abs=1e-3
    )


@pytest.mark.parametrize(("n_classes", "weighted"), [(0, False), (0, True), (2, False), (2, True), (3, False)])
def test_sealed_intervals_hold_the_truth_about_95_times_in_100(n_classes, weighted):
    rng = np.random.default_rng(0)
    population = simulated(rng, 60_000, n_classes, weighted=weighted, signal=1)
    truth = {metric: score(metric, population) for metric in applicable(population.target)}
    samples = [estimate(population.take(rows), FREE, truth, sealed=True) for rows in np.arange(60_000).reshape(200, -1)]
    for metric, value in truth.items():
        assert 0.9 <= np.mean([each[metric]["low"] <= value <= each[metric]["high"] for each in samples]) < 1, metric


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_intervals_stay_in_range_for_tiny_and_dependent_samples(n_classes):
    rng = np.random.default_rng(0)
    for rows in [1, 2, 3, 5, 8, 30] * 6:
        held_out = simulated(rng, rows, n_classes, weighted=rng.random() < 0.5, folds=int(rng.integers(1, 6)))
        dependence = rng.choice([FREE, Dependence(rng.integers(0, 3, rows)), Dependence(times=rng.random(rows))])
        for metric, found in estimate(held_out, dependence, applicable(held_out.target)).items():
            least = {"r2": -np.inf, "mcc": -1}.get(metric, 0)
            most = 1 if METRICS[metric].higher_is_better else np.inf
            assert least <= found["low"] <= found["value"] <= found["high"] <= most
            assert 0 < found["high"] - found["low"] < np.inf


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_perfect_score_is_still_uncertain_and_less_so_with_more_rows(n_classes):
    def perfect(rows):
        target = simulated(np.random.default_rng(0), rows, n_classes).target
        return held_out_of(target, np.eye(n_classes)[target.values] if n_classes else target.values, folds=5)

    for metric in applicable(perfect(50).target):
        assert width(perfect(50), metric) > 3 * width(perfect(2_000), metric) > 0


@pytest.mark.parametrize(("metric", "n_classes"), [("accuracy", 2), ("roc_auc", 2), ("log_loss", 3), ("r2", 0)])
def test_copies_of_rows_add_no_certainty(metric, n_classes):
    once = simulated(np.random.default_rng(0), 300, n_classes, signal=1, folds=5)
    many, entries = copied(once, 9)
    expected = width(once, metric)
    assert width(many, metric) < 0.4 * expected
    assert width(many, metric, Dependence(groups=entries)) == pytest.approx(expected, rel=0.1)
    assert width(many, metric, Dependence(times=entries * 1.0)) > 0.6 * expected
    repeated = replace(once.take(entries), fold=many.fold + 5 * (np.arange(len(entries)) % 9))
    assert width(repeated, metric) == pytest.approx(expected, rel=0.1)


def test_folds_are_less_certain_than_sealed_rows():
    held_out = simulated(np.random.default_rng(0), 2_000, 0, folds=5)
    assert width(held_out, "mae") == pytest.approx(2**0.5 * width(held_out, "mae", sealed=True), rel=0.01)


def test_recall_allows_for_folds_that_draw_their_lines_apart():
    alike = simulated(np.random.default_rng(0), 2_000, 2, signal=1, folds=5)
    lines = np.linspace(0.2, 0.8, 5)[alike.fold]
    apart = replace(alike, predicted=(alike.probabilities[:, 0] < lines).astype(np.intp))
    assert width(apart, "recall") > 3 * width(alike, "recall")


def test_huge_quantities_have_finite_intervals():
    small = simulated(np.random.default_rng(0), 100, 0)
    huge = held_out_of(Target("y", small.target.values * 1e200), small.predicted * 1e200)
    assert width(huge, "rmse") == pytest.approx(1e200 * width(small, "rmse"))


def test_a_sealed_difference_in_mae_is_the_paired_t_interval():
    rng = np.random.default_rng(0)
    good = simulated(rng, 80, 0)
    poor = replace(good, predicted=good.predicted + rng.normal(0, 0.5, 80))
    errors = [np.abs(each.predicted - good.target.values) for each in (poor, good)]
    found = difference(good, poor, FREE, "mae", sealed=True)
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_rel(*errors).confidence_interval(), rel=1e-4)


def test_a_difference_pairs_entries_by_row():
    held_out = simulated(np.random.default_rng(0), 80, 0, folds=4)
    assert difference(held_out, held_out.take(np.arange(59, -1, -1)), FREE, "rmse") == {"value": 0, "low": 0, "high": 0}


def test_assessing_imports_neither_scikit_learn_nor_scipy_stats():
    code = "import sys, foldwise.assess.verdict, foldwise.splits.design; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy.stats"} & set(loaded)
