from dataclasses import replace

import numpy as np
import pytest
from by_name import applicable, best_threshold, choose_metric, estimate, score, score_many
from held_out import held_out_of, simulated
from sklearn import metrics as reference

from foldwise.errors import InputError
from foldwise.metrics.decisions import decide
from foldwise.metrics.registry import METRICS
from foldwise.splits.layout import Dependence
from foldwise.target import Target

CASES = [(name, classes) for name in METRICS if name not in ("mase", "rmsse") for classes in (0, 2, 4)]
CASES = [(name, classes) for name, classes in CASES if (METRICS[name].response == "quantities") == (classes == 0)]


def suitable(metric, *arguments, **options):
    """Simulated predictions, all positive for a metric that needs them so."""
    held_out = simulated(*arguments, **options)
    if not METRICS[metric].needs:
        return held_out
    return held_out_of(replace(held_out.target, values=np.exp(held_out.target.values)), np.exp(held_out.predicted))


def two_classes(codes, chances):
    chances = np.array(chances, float)
    return Target("y", np.array(codes), ("no", "yes"), 1), np.column_stack([1 - chances, chances])


def scikit_learn(metric, held_out):
    target, probabilities = held_out.target, held_out.probabilities
    weighted = {"sample_weight": target.weights}
    if metric == "specificity":
        matrices = reference.multilabel_confusion_matrix(target.values, held_out.predicted, **weighted)
        by_class = matrices[:, 0, 0] / matrices[:, 0].sum(axis=1)
        return by_class[target.positive] if target.n_classes == 2 else by_class.mean()
    if metric in ("precision", "recall", "f1"):
        weighted |= {"pos_label": target.positive} if target.n_classes == 2 else {"average": "macro"}
    if METRICS[metric].response == "ranking":
        columns = target.positive if target.n_classes == 2 else slice(None)
        actual = np.eye(target.n_classes)[target.values]
        return getattr(reference, f"{metric}_score")(actual[:, columns], probabilities[:, columns], **weighted)
    names = {"log_loss": "log_loss", "brier": "brier_score_loss", "mcc": "matthews_corrcoef"}
    names |= {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}
    names |= {"mape": "mean_absolute_percentage_error", "rmsle": "root_mean_squared_log_error"}
    names |= {"poisson_deviance": "mean_poisson_deviance"}
    given = probabilities if METRICS[metric].response == "probabilities" else held_out.predicted
    return getattr(reference, names.get(metric, f"{metric}_score"))(target.values, given, **weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("metric", "n_classes"), CASES)
def test_scores_match_scikit_learn_alone_and_in_a_grid(metric, n_classes, weighted):
    rng = np.random.default_rng(0)
    first = suitable(metric, rng, 150, n_classes, weighted=weighted)
    grid = np.array([first.outputs, rng.permutation(first.outputs), first.outputs[::-1]])
    expected = [scikit_learn(metric, held_out_of(first.target, values)) for values in grid]
    together = score_many(metric, first.target, grid)
    assert together == pytest.approx(expected, rel=1e-9)
    assert list(together) == [score_many(metric, first.target, values[None])[0] for values in grid]
    assert score(metric, first) == pytest.approx(expected[0], rel=1e-9)


@pytest.mark.parametrize(("metric", "n_classes"), CASES)
def test_influence_is_the_effect_of_a_rows_weight(metric, n_classes):
    held_out = suitable(metric, np.random.default_rng(1), 60, n_classes, weighted=True)
    value, step = score(metric, held_out), 1e-6
    influence = METRICS[metric].influence(held_out, value)

    def nudged(row):
        weights = held_out.target.weights * (1 + step * (np.arange(60) == row))
        return score(metric, replace(held_out, target=replace(held_out.target, weights=weights)))

    assert influence == pytest.approx([(nudged(row) - value) / step for row in range(60)], rel=1e-5, abs=1e-6)


def test_undefined_scores_are_not_numbers():
    target, probabilities = two_classes([0, 0, 0], [0.1, 0.2, 0.3])
    undefined = {name for name in applicable(target) if np.isnan(score_many(name, target, probabilities[None])[0])}
    assert undefined == {"roc_auc", "average_precision", "precision", "recall", "f1", "balanced_accuracy", "mcc"}
    assert np.isnan(score_many("r2", Target("y", np.full(3, 0.1)), np.zeros((1, 3)))).all()


@pytest.mark.parametrize(("metric", "n_classes"), CASES)
def test_a_failed_candidate_scores_nothing_and_spoils_no_other(metric, n_classes):
    held_out = suitable(metric, np.random.default_rng(2), 40, n_classes)
    grid = np.array([held_out.outputs] * 2)
    grid[0, 5] = np.nan
    assert list(np.isnan(score_many(metric, held_out.target, grid))) == [True, False]


def test_huge_quantities_do_not_overflow():
    target = Target("y", np.array([1e200, 3e200]))
    assert score_many("rmse", target, np.full((1, 2), 2e200))[0] == pytest.approx(1e200)


def test_auc_compares_rows_only_within_a_fold():
    target, probabilities = two_classes([0, 1, 0, 1], [0.1, 0.2, 0.7, 0.8])
    assert score("roc_auc", held_out_of(target, probabilities, folds=2)) == 1


def test_auc_is_pooled_when_folds_have_one_row():
    target, probabilities = two_classes([0, 1, 0, 1], [0.1, 0.2, 0.7, 0.8])
    assert score("roc_auc", held_out_of(target, probabilities, folds=4)) == 0.75


def test_decisions_follow_the_positive_class_and_the_threshold():
    probabilities = np.array([[0.3, 0.7], [0.29, 0.71]])
    assert list(decide(probabilities, 0, 0.3)) == [0, 1]
    assert list(decide(probabilities, 1, 0.71)) == [0, 1]


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "f1", "mcc"])
@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_beats_the_best(metric, seed):
    held_out = simulated(np.random.default_rng(seed), 80, 2, weighted=True, signal=0.7)
    target, probabilities = held_out.target, held_out.probabilities
    tried = [score_many(metric, target, probabilities[None], level)[0] for level in [*probabilities[:, 0], 1]]
    best = best_threshold(metric, target, probabilities)
    assert score_many(metric, target, probabilities[None], best)[0] == pytest.approx(np.nanmax(tried))


def test_the_threshold_stays_at_a_half_when_nothing_is_better():
    assert best_threshold("f1", *two_classes([0, 1], [0.45, 0.9])) == 0.5
    assert best_threshold("f1", *two_classes([0, 0], [0.45, 0.9])) == 0.5


def test_recall_and_precision_lean_their_way_without_flagging_all_or_nothing():
    held_out = simulated(np.random.default_rng(0), 2_000, 2)
    chances = held_out.probabilities[:, 0]
    flagged = [
        (chances >= best_threshold(metric, held_out.target, held_out.probabilities)).mean()
        for metric in ("precision", "f1", "recall")
    ]
    assert 0.2 < flagged[0] < flagged[1] < flagged[2] < 0.8


@pytest.mark.parametrize("metric", ["rmse", "mae", "mape", "rmsle", "poisson_deviance"])
def test_no_constant_beats_the_best(metric):
    target = suitable("mape", np.random.default_rng(3), 101, 0, weighted=True).target
    constants = np.append(METRICS[metric].best_constant(target), np.geomspace(0.001, 100, 2000))
    assert score_many(metric, target, np.repeat(constants[:, None], 101, axis=1)).argmin() == 0


@pytest.mark.parametrize("metric", ["mae", "mape", "poisson_deviance"])
def test_no_factor_beats_the_best(metric):
    held_out = suitable("mape", np.random.default_rng(3), 101, 0, weighted=True)
    factors = np.append(METRICS[metric].best_factor(held_out.target, held_out.predicted), np.geomspace(0.1, 10, 2000))
    assert score_many(metric, held_out.target, factors[:, None] * held_out.predicted).argmin() == 0


@pytest.mark.parametrize(("metric", "value"), [("mape", 0), ("mape", -1), ("rmsle", -0.5), ("poisson_deviance", -1)])
def test_a_metric_is_refused_where_a_value_leaves_it_undefined(metric, value):
    target = Target("y", np.array([1.0, 2.0, value]))
    assert metric not in applicable(target)
    with pytest.raises(InputError, match=r"needs values .* some rows of 'y'"):
        choose_metric(metric, target)


@pytest.mark.parametrize("metric", ["mape", "rmsle", "poisson_deviance"])
def test_intervals_of_relative_errors_hold_the_truth(metric):
    rng = np.random.default_rng(0)

    def prices(rows):
        expected = rng.lognormal(2, 0.7, rows)
        return held_out_of(Target("y", expected * rng.lognormal(0, 0.4, rows)), expected)

    truth = score(metric, prices(400_000))
    found = [estimate(prices(300), Dependence(), [metric], sealed=True)[metric] for _ in range(200)]
    assert 0.9 <= np.mean([each["low"] <= truth <= each["high"] for each in found]) < 1


def test_choosing_a_metric():
    rng = np.random.default_rng(0)
    targets = [simulated(rng, 10, n_classes).target for n_classes in (0, 2, 3)]
    assert [choose_metric(None, target) for target in targets] == ["rmse", "roc_auc", "log_loss"]
    with pytest.raises(InputError, match="does not apply to regression"):
        choose_metric("f1", targets[0])
    with pytest.raises(InputError, match="Did you mean 'accuracy'"):
        choose_metric("acuracy", targets[1])
