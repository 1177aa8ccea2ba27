"""Cut-offs, lift, net benefit and the sealed test's calibration."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from held_out import simulated
from made import FAST, labelled
from scipy.special import expit, logit
from sklearn import metrics

import foldwise
from foldwise.cli.main import run as command
from foldwise.metrics.cutoff import cutoff_of
from foldwise.metrics.registry import METRICS

LINEAR = {"models": "linear", "effort": "quick"}


def loans(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    bad = rng.random(rows) < expit(x @ [1.0, -0.6, 0] - 2.2)
    return pl.DataFrame(x, ["a", "b", "c"]).with_columns(outcome=np.where(bad, "bad", "good"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("goal", "other"), [("recall", "specificity"), ("specificity", "recall"), ("precision", "recall")]
)
def test_no_threshold_that_meets_the_goal_does_better_otherwise(goal, other, seed):
    held_out = simulated(np.random.default_rng(seed), 200, 2, weighted=True, signal=1)
    target, probabilities = held_out.target, held_out.probabilities.round(9)

    def scores(threshold):
        return [METRICS[name].score_many(target, probabilities[None], threshold)[0] for name in (goal, other)]

    reached, gained = scores(cutoff_of(f"{goal}=0.85", None, target).threshold(target, probabilities))
    assert reached >= 0.85
    assert gained == pytest.approx(max(second for first, second in map(scores, probabilities[:, 0]) if first >= 0.85))


def test_a_goal_is_met_on_new_rows_and_judged_on_outer_folds():
    run, new = foldwise.train(loans(), "outcome", threshold="recall=0.8", **LINEAR), loans(5000, seed=1)
    assert metrics.recall_score(new["outcome"], run.predict(new)["prediction"], pos_label="bad") == pytest.approx(
        0.8, abs=0.06
    )
    held_out = metrics.recall_score(run.validation["actual"], run.validation["prediction"], pos_label="bad")
    assert run.result["estimate"]["recall"]["value"] == pytest.approx(held_out)
    assert [each["level"] for each in run.result["findings"] if each["code"] == "threshold"] == ["info"]


def test_a_goal_out_of_reach_is_said_to_be():
    result = foldwise.train(loans(), "outcome", threshold="precision=0.99", **LINEAR).result
    assert [each["level"] for each in result["findings"] if each["code"] == "threshold"] == ["warning"]


def test_a_miss_cost_lowers_the_cost(tmp_path):
    def cost(rows):
        bad, flagged = rows["actual"] == "bad", rows["prediction"] == "bad"
        return (5 * (bad & ~flagged).sum() + (flagged & ~bad).sum()) / len(rows)

    plain, costed = (foldwise.train(loans(), "outcome", miss_cost=each, **LINEAR) for each in (None, 5))
    assert costed.result["threshold"] == pytest.approx(1 / 6)
    assert costed.result["decision"]["cost"]["value"] == pytest.approx(cost(costed.validation))
    assert cost(costed.validation) < 0.85 * cost(plain.validation)


@pytest.mark.parametrize("by", [None, "colour"])
@pytest.mark.parametrize("threshold", [0, 0.3])
def test_a_fixed_threshold_is_saved_and_predict_can_take_another(threshold, by, tmp_path):
    labelled().write_csv(data := tmp_path / "rows.csv")
    options = ["--target", "target", "--models", "linear", "--effort", "quick", *(["--by", by] if by else [])]
    assert command(["train", str(data), *options, "--threshold", str(threshold), "--out", str(tmp_path / "run")]) == 0
    assert (
        command(["predict", str(tmp_path / "run"), str(data), "--threshold", "0.9", "--out", str(tmp_path / "p.csv")])
        == 0
    )
    for rows, level in ((foldwise.predict(tmp_path / "run", data), threshold), (pl.read_csv(tmp_path / "p.csv"), 0.9)):
        assert ((rows["prediction"] == "yes") == (rows["probability_yes"] >= level)).all()


@pytest.mark.parametrize(
    ("kind", "options", "words"),
    [
        ("binary", {"threshold": 30}, "from 0 to 1"),
        ("binary", {"threshold": "f1=0.5"}, "no goal 'f1'"),
        ("binary", {"threshold": 0.3, "miss_cost": 2}, "one of the two"),
        ("binary", {"miss_cost": 0}, "above 0"),
        ("multiclass", {"threshold": 0.3}, "two classes"),
        ("regression", {"miss_cost": 5}, "is a quantity"),
    ],
)
def test_a_cut_off_that_makes_no_sense_is_refused(kind, options, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.train(labelled(kind=kind), "target", **options, **FAST)


def test_one_fixed_candidate_keeps_its_own_boundary_whatever_the_metric():
    options = {"models": "svm", "grid": {"svm.C": [1], "svm.gamma": [0.3]}}
    runs = [foldwise.train(loans(400), "outcome", metric=metric, **options) for metric in ("roc_auc", "accuracy", "f1")]
    assert len({tuple(run.predict(loans(seed=1))["prediction"]) for run in runs}) == 1
    assert "own decision boundary" in runs[1].report()


def test_lift_net_benefit_and_the_tests_calibration_agree_with_the_predictions():
    test = loans(800, seed=1)
    run = foldwise.train(loans(), "outcome", test=test, **LINEAR)
    rows = run.validation.sort("probability_bad", descending=True).with_columns(bad=pl.col("actual") == "bad")
    tenths = [rows[start : start + 150]["bad"].sum() for start in range(0, 1500, 150)]
    assert [(each["rows"], each["positives"]) for each in run.result["lift"]] == [(150, count) for count in tenths]
    assert [each["lift"] for each in run.result["lift"]] == pytest.approx(np.array(tenths) / np.mean(tenths))
    for point in run.result["net_benefit"][::7]:
        flagged, odds = (
            rows.filter(pl.col("probability_bad") >= point["threshold"])["bad"],
            point["threshold"] / (1 - point["threshold"]),
        )
        assert point["model"] == pytest.approx((flagged.sum() - odds * (~flagged).sum()) / 1500)
    bad, log_odds = (test["outcome"] == "bad").to_numpy(), logit(run.predict(test)["probability_bad"].to_numpy())
    slope = sm.Logit(bad, sm.add_constant(log_odds)).fit(disp=False).params[1]
    intercept = sm.GLM(bad, np.ones(800), sm.families.Binomial(), offset=log_odds).fit().params[0]
    assert run.result["test_calibration"] == pytest.approx({"slope": slope, "intercept": intercept}, abs=1e-5)
    for title in ("Lift by tenths", "Net benefit", "Calibration on the test rows", "ROC curve on the test rows"):
        assert title in run.report()


def test_folds_that_are_whole_sites_are_named_but_small_groups_are_not():
    table = labelled(300).with_columns(site=pl.format("site {}", pl.int_range(300) % 6), person=pl.int_range(300) // 10)
    run = foldwise.train(table.drop("person"), "target", group="site", folds="loo", **LINEAR)
    sites = run.validation.group_by("fold").agg(pl.col("row").first()).sort("fold")["row"]
    assert run.result["fold_names"] == [table["site"][row - 1] for row in sites]
    assert "site 5" in run.report()
    people = table.select(pl.exclude("person")).rename({"site": "patient"})
    assert foldwise.train(people, "target", group="patient", **LINEAR).result["fold_names"] is None
    assert (
        foldwise.train(table.drop("site"), "target", group="person", folds="loo", **LINEAR).result["fold_names"] is None
    )
