"""A metric, a scorer and a family from outside the package."""

import numpy as np
import pytest
from by_name import estimate as built_in_estimate
from held_out import simulated
from made import FAST, labelled
from sklearn import metrics

import foldwise
from foldwise.metrics.intervals import estimate
from foldwise.metrics.registry import choose_metric
from foldwise.splits.layout import Dependence


class MedianError(foldwise.Metric):
    name, response, higher_is_better, typical = "median_error", "quantities", False, "median"

    def score_outputs(self, target, outputs):
        return np.median(np.abs(outputs - target.values), axis=1)


class Components(foldwise.Family):
    """Principal component regression: one decomposition serves every number of components."""

    name, form, defaults = "pcr", "scaled", {"components": 1}
    decompositions = 0

    def grid(self, shape, effort):
        return [{"components": count} for count in range(1, shape.columns + 1)]

    def path(self, params):
        return {}

    def coefficients(self, train):
        self.decompositions += 1
        left, sizes, right = np.linalg.svd(train.x - train.x.mean(axis=0), full_matrices=False)
        return np.cumsum(right * (left.T @ train.y / np.maximum(sizes, 1e-3))[:, None], axis=0)

    def predict_grid(self, train, x, candidates):
        coefficients = self.coefficients(train)
        for position, params in enumerate(candidates):
            yield position, (x - train.x.mean(axis=0)) @ coefficients[params["components"] - 1]

    def fit(self, train, params):
        return {"mean": train.x.mean(axis=0), "coefficients": self.coefficients(train)[params["components"] - 1]}

    def predict(self, state, x):
        return (x - state["mean"]) @ state["coefficients"]


def test_a_family_and_a_metric_of_ones_own_work_from_training_to_retraining(tmp_path):
    family, rows, new = Components(), labelled(kind="regression"), labelled(60, seed=1, kind="regression")
    run = foldwise.train(rows, "target", models=[family], metric=MedianError(), out=tmp_path, jobs=1)
    found, held_out = run.result["estimate"]["median_error"], run.validation
    assert found["low"] < found["value"] == (held_out["actual"] - held_out["prediction"]).abs().median() < found["high"]
    assert run.result["baseline"]["beaten"]
    assert run.result["model"]["family"] == "pcr"
    assert family.decompositions < run.trials.select("level", "split", "params").n_unique() / 3
    assert "median error" in run.report()
    assert "median_error" in run.test(new)["test"]

    with pytest.raises(foldwise.InputError, match="needs the family 'pcr'"):
        foldwise.load(tmp_path)
    loaded = foldwise.load(tmp_path, families=[family])
    assert loaded.predict(new).equals(run.predict(new))
    assert loaded.test(new)["metric"] == "rmse"
    with pytest.raises(foldwise.InputError, match="pass it again as `metric`"):
        foldwise.retrain(tmp_path, new, append=True, models=[family])
    retrained = foldwise.retrain(tmp_path, new, append=True, models=[family], metric=MedianError())
    assert retrained.result["retrain"]["comparison"]["rows"] == 60


@pytest.mark.parametrize(
    ("kind", "scorer", "reference"),
    [
        (
            "binary",
            metrics.make_scorer(metrics.fbeta_score, beta=2),
            lambda a, p: metrics.fbeta_score(a == "yes", p == "yes", beta=2),
        ),
        ("multiclass", "f1_weighted", lambda a, p: metrics.f1_score(a, p, average="weighted")),
        ("regression", "neg_median_absolute_error", metrics.median_absolute_error),
    ],
)
def test_a_scorer_is_tuned_for_and_reported_with_an_interval(kind, scorer, reference):
    positive = "yes" if kind == "binary" else None
    run = foldwise.train(
        labelled(150, kind=kind), "target", metric=scorer, positive=positive, models="linear", effort="quick", folds=3
    )
    found = run.result["estimate"][run.result["metric"]]
    assert found["value"] == pytest.approx(
        reference(*(run.validation[name].to_numpy() for name in ("actual", "prediction")))
    )
    assert found["low"] < found["value"] < found["high"]
    assert kind != "binary" or run.result["threshold"] < 0.5  # F2 favours recall


def test_a_scorer_given_by_name_scores_the_positive_label_also_once_loaded(tmp_path):
    def numbered(table):
        return table.with_columns(target=(table["target"] == "yes").cast(int) + 1)

    options = {"metric": "jaccard", "positive": 2, "models": "linear", "effort": "quick", "folds": 3}
    run, new = (
        foldwise.train(numbered(labelled(120)), "target", out=tmp_path, **options),
        numbered(labelled(60, seed=1)),
    )
    expected = metrics.jaccard_score(new["target"], run.predict(new)["prediction"], pos_label=2)
    assert foldwise.test(tmp_path, new)["test"]["jaccard"]["value"] == pytest.approx(expected)
    assert foldwise.compare(tmp_path, run)["metric"] == "jaccard"


def test_a_scorer_of_noise_does_not_beat_its_baseline():
    scorer = metrics.make_scorer(metrics.jaccard_score)
    assert not foldwise.train(labelled(kind="noise"), "target", metric=scorer, folds=3, **FAST).result["baseline"][
        "beaten"
    ]


@pytest.mark.parametrize(
    "dependence", [Dependence(), Dependence(np.arange(400) // 10), Dependence(times=np.arange(400.0))]
)
@pytest.mark.parametrize(
    ("n_classes", "scorer", "name"), [(0, "neg_mean_absolute_error", "mae"), (3, "accuracy", "accuracy")]
)
def test_bootstrap_intervals_are_about_as_wide_as_those_from_influence(n_classes, scorer, name, dependence):
    blocks = simulated(np.random.default_rng(0), 40, n_classes, signal=1)
    held_out = simulated(np.random.default_rng(0), 400, n_classes, signal=1)
    if dependence.groups is not None:  # the rows of a group are copies
        held_out = type(blocks)(**vars(blocks.take(dependence.groups)) | {"rows": held_out.rows})
    metric = choose_metric(metrics.get_scorer(scorer), held_out.target)
    found, expected = (
        estimate(held_out, dependence, [metric])[metric.name],
        built_in_estimate(held_out, dependence, [name])[name],
    )
    assert found.value == pytest.approx(expected["value"])
    assert found.high - found.low == pytest.approx(expected["high"] - expected["low"], rel=0.2)


@pytest.mark.parametrize("scorer", [metrics.accuracy_score, lambda model, x, y: (x[:, 0] > 0).mean()])
def test_what_is_no_scorer_of_predictions_is_refused(scorer):
    with pytest.raises(foldwise.InputError, match="make_scorer"):
        foldwise.train(labelled(), "target", metric=scorer)
