"""The verdict and the checks, on made-up outcomes whose right reading is known."""

from dataclasses import replace

import numpy as np
import pytest
from held_out import held_out_of
from typed_tables import typed_table

from foldwise.assess.verdict import assess
from foldwise.ensemble.training_data import Candidate
from foldwise.families.registry import NAMES, family_named
from foldwise.metrics.registry import choose_metric
from foldwise.options import SplitOptions
from foldwise.records import to_json
from foldwise.search.outcome import SearchOutcome, TuningScores
from foldwise.splits.design import make_layout
from foldwise.splits.layout import Dependence
from foldwise.target import Target

ROWS = 1_000
CHECKS = {"overfit", "no_skill", "unstable", "grid_edge", "rare_class", "imbalance"}
CHECKS |= {"conflicting_labels", "shared_rows", "drift", "weak_subgroup"}
IN_ORDER = Dependence(times=np.arange(float(ROWS)), time="day")

rng = np.random.default_rng(0)
X, OTHER, NOISE = rng.normal(size=(3, ROWS))
REGION = rng.choice(["north", "south", "east", "west"], ROWS)


def labels(codes, names=("no", "yes")):
    return Target("y", np.asarray(codes, np.intp), names, 1 if len(names) == 2 else None)


def chances(log_odds):
    return np.column_stack([1 / (1 + np.exp(log_odds)), 1 / (1 + np.exp(-log_odds))])


def assessed(target, values, metric=None, *, columns=None, dependence=None, split=None, sealed=None, **more):
    """`values` are predictions for every row; `fitted` are the final model's, if they differ."""
    layout = make_layout(target, dependence or Dependence(), SplitOptions(**split or {}), sealed)
    rows = np.concatenate([each.test for each in layout.outer])
    fold = np.repeat(np.arange(len(layout.outer)), [len(each.test) for each in layout.outer])

    def scored(predictions):
        return replace(held_out_of(target, predictions).take(rows), fold=fold)

    final = held_out_of(target, more.get("fitted", values))
    choice = TuningScores({0: 1.0}, 0, more.get("grid", np.ones((1, len(layout.final)))), 0.5)
    outcome = SearchOutcome(
        metric=choose_metric(metric, target),
        families={name: family_named(name) for name in NAMES},
        layout=layout,
        candidates=[Candidate(more.get("family", "svm"), {})],
        outer=[choice] * len(layout.outer),
        final=choice,
        held_out=scored(values),
        by_family={name: scored(each) for name, each in more.get("rivals", {"svm": values}).items()},
        training=final.take(layout.development),
        sealed=final.take(layout.sealed) if len(layout.sealed) else None,
        family_seconds={},
        planned_seconds=0,
        on_edge=more.get("on_edge", []),
        saved=None,
    )
    table = typed_table(**columns or {"x": X, "other": OTHER, "region": REGION})
    result, findings = assess(outcome, table, target, list(table.columns), more.get("naive"))
    return to_json(result), {finding.code: finding for finding in findings}


def alarms(findings):
    return {code for code, finding in findings.items() if finding.level != "passed"}


def test_a_sound_model_passes_every_check():
    target = labels(X + NOISE > 0)
    result, findings = assessed(target, chances(1.7 * X), split={"test": 0.2})
    assert (set(findings), alarms(findings)) == (CHECKS, set())
    assert result["baseline"]["beaten"] is result["baseline"]["test"]["beaten"] is True
    assert result["baseline"]["scores"]["roc_auc"] == 0.5
    assert set(result["test"]) == set(result["estimate"]) == set(result["baseline"]["scores"])
    assert np.mean(result["folds"]) == pytest.approx(result["estimate"]["roc_auc"]["value"])
    assert [each["support"] for each in result["per_class"]] == list(np.sum(result["confusion"], axis=1))
    assert result["per_class"][1]["recall"] == result["estimate"]["recall"]["value"]
    assert result["verdict"].startswith("The model beats")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "metric", ["accuracy", "balanced_accuracy", "precision", "recall", "f1", "roc_auc", "average_precision", "log_loss"]
)
def test_noise_beats_the_baseline_on_no_metric(metric, n_classes):
    target = labels(np.digitize(NOISE, [0.5, 1.2][: n_classes - 1]), ("a", "b", "c")[:n_classes])
    guesses = np.random.default_rng(1).dirichlet(np.arange(1.0, n_classes + 1), ROWS)
    result, findings = assessed(target, guesses, metric)
    assert result["baseline"]["beaten"] is False
    assert findings["no_skill"].level == "warning"
    assert result["skill"] != "proven"


def test_leaving_one_out_does_not_weaken_the_baseline():
    columns = {"x": X[:40]}
    result, _ = assessed(
        labels(np.arange(40) % 2), chances(X[:40]), "accuracy", columns=columns, split={"folds": "loo"}
    )
    assert result["baseline"]["scores"]["accuracy"] == result["baseline"]["scores"]["roc_auc"] == 0.5


def test_a_small_lead_is_not_a_win():
    result, _ = assessed(Target("y", 0.15 * X + NOISE), 0.15 * X)
    assert result["baseline"]["difference"]["value"] > 0
    assert result["baseline"]["beaten"] is False
    assert "could be chance" in result["verdict"]


def test_an_undefined_metric_is_said_to_be_so():
    result, _ = assessed(labels(X > 0), chances(np.full(ROWS, -1.0)), "precision")
    assert "precision" not in result["estimate"]
    assert "undefined" in result["headline"]
    assert result["baseline"]["beaten"] is False


def earlier(values, steps):
    return np.concatenate([np.full(steps, np.nan if steps > 1 else values[0]), values[:-steps]])


def test_a_random_walk_does_not_beat_its_last_value():
    walk = NOISE.cumsum()
    naive = {"last known value": earlier(walk, 1), "value a week earlier": earlier(walk, 7)}
    predicted = earlier(walk, 1) + 0.01 * X
    result, _ = assessed(Target("y", walk), predicted, dependence=IN_ORDER, split={"test": 0.2}, naive=naive)
    assert result["estimate"]["r2"]["value"] > 0.9
    assert result["verdict"].startswith("The model does not beat the last known value")
    assert result["verdict"].endswith("On the sealed test rows it does not either.")


def test_the_seasonal_baseline_is_used_where_it_is_better():
    pattern = 10.0 * (np.arange(ROWS) % 7)
    sales = pattern + NOISE
    naive = {"last known value": earlier(sales, 1), "value a week earlier": earlier(sales, 7)}
    result, _ = assessed(Target("y", sales), pattern, dependence=IN_ORDER, naive=naive)
    assert (result["baseline"]["name"], result["baseline"]["beaten"]) == ("value a week earlier", True)


def test_beating_the_last_value_of_pure_noise_is_no_skill():
    naive = {"last known value": earlier(NOISE, 1)}
    result, findings = assessed(Target("y", NOISE), np.zeros(ROWS), dependence=IN_ORDER, naive=naive)
    assert result["verdict"].endswith("But it does not beat always predicting the mean.")
    assert findings["no_skill"].level == "warning"


def test_a_few_series_far_apart_do_not_hide_skill():
    shop, day = np.arange(ROWS) % 4, np.arange(ROWS) // 4
    level = 100 * shop + day / 2
    dependence = Dependence(shop, day * 1.0, "shop", "day", horizon=1)
    naive = {"last known value": np.append(level[:4], (level + NOISE)[:-4])}
    result, findings = assessed(Target("y", level + NOISE), level, dependence=dependence, naive=naive)
    assert (result["baseline"]["beaten"], findings["no_skill"].level) == (True, "passed")


def test_repeating_the_last_label_does_not_beat_it():
    codes = np.cumsum(NOISE > 1.5) % 2
    last = earlier(codes, 1)
    naive = {"last known value": last}
    result, _ = assessed(labels(codes), chances(6.0 * last - 3), dependence=IN_ORDER, naive=naive)
    assert result["baseline"]["scores"]["roc_auc"] > 0.8
    assert result["baseline"]["beaten"] is False


def test_failing_on_the_sealed_rows_is_said():
    result, findings = assessed(Target("y", X + NOISE), X, split={"test": 0.2}, fitted=-X)
    assert "On the sealed test rows it does not beat" in result["verdict"]
    assert findings["no_skill"].level == "warning"


def test_families_differ_only_beyond_chance():
    rivals = {"knn": X + OTHER, "svm": X, "linear": X + 0.02 * OTHER}
    result, _ = assessed(Target("y", X + NOISE), X, rivals=rivals)
    assert [each["worse"] for each in result["families"]] == [False, False, True]
    assert result["families"][2]["family"] == "knn"


def test_the_best_grid_score_ignores_candidates_that_missed_a_split():
    grid = np.array([[0.8] * 5, [0.1] + [np.nan] * 4, [0.9] * 5])
    result, _ = assessed(Target("y", X + NOISE), X, grid=grid)
    assert result["best_grid_score"]["value"] == pytest.approx(0.8)
    assert result["best_grid_score"]["overstated_by"] == pytest.approx(np.mean(result["folds"]) - 0.8)


@pytest.mark.parametrize(
    ("family", "signal", "level"), [("svm", 0.75, "warning"), ("forest", 0.75, "passed"), ("forest", 0.1, "warning")]
)
def test_overfit(family, signal, level):
    target = labels(signal * X + NOISE > 0)
    _, findings = assessed(target, chances(X), fitted=np.eye(2)[target.values], family=family)
    assert findings["overfit"].level == level


def test_unstable_periods():
    _, findings = assessed(
        Target("y", 5 * X + NOISE * np.where(np.arange(ROWS) > 900, 3, 1)), 5 * X, dependence=IN_ORDER
    )
    assert (findings["unstable"].level, findings["unstable"].columns) == ("warning", ("day",))


def test_grid_edge():
    _, findings = assessed(Target("y", X + NOISE), X, on_edge=["svm.C"])
    assert alarms(findings) == {"grid_edge"}
    assert "--grid svm.C=" in findings["grid_edge"].message


def test_a_rare_class_is_named_and_is_not_imbalance():
    codes = np.where(np.arange(ROWS) < 3, 2, X > 0)
    _, findings = assessed(labels(codes, ("no", "yes", "odd")), np.eye(3)[codes], "log_loss")
    assert alarms(findings) == {"rare_class"}
    assert "'odd' has 3 rows" in findings["rare_class"].message


@pytest.mark.parametrize(("metric", "level"), [("accuracy", "warning"), ("roc_auc", "info")])
def test_imbalance(metric, level):
    assert assessed(labels(X > 1.5), chances(X), metric)[1]["imbalance"].level == level


def test_conflicting_labels():
    x = np.concatenate([X[:950], X[:50]])
    codes = (x > 0) ^ (np.arange(ROWS) >= 950)
    finding = assessed(labels(codes), chances(x), columns={"x": x})[1]["conflicting_labels"]
    assert finding.level == "warning"
    assert finding.message.startswith("100 rows")
    assert "95%" in finding.message


def test_repeats_among_few_possible_rows_raise_no_warning():
    x = X.round()
    _, findings = assessed(labels(x + NOISE > 0), chances(x), columns={"x": x}, split={"test": 0.2})
    assert findings["conflicting_labels"].level == findings["shared_rows"].level == "info"


def test_a_test_table_that_repeats_training_rows():
    rows = np.concatenate([np.arange(960), np.arange(40)])
    _, findings = assessed(Target("y", (X + NOISE)[rows]), X[rows], columns={"x": X[rows]}, sealed=np.arange(800, ROWS))
    assert alarms(findings) == {"shared_rows"}
    assert "40 of the 200 test rows" in findings["shared_rows"].message
    assert "Without them" in findings["shared_rows"].message


def test_a_test_table_that_shares_subjects():
    dependence = Dependence(np.arange(ROWS) % 100, group="patient")
    _, findings = assessed(Target("y", X + NOISE), X, dependence=dependence, sealed=np.arange(800, ROWS))
    assert (findings["shared_rows"].level, findings["shared_rows"].columns) == ("warning", ("patient",))


def test_a_test_table_unlike_the_training_rows():
    columns = {"x": X, "other": OTHER + 2 * (np.arange(ROWS) >= 800)}
    _, findings = assessed(Target("y", X + NOISE), X, columns=columns, sealed=np.arange(800, ROWS))
    assert (findings["drift"].level, findings["drift"].columns) == ("warning", ("other",))


def test_a_weak_level_is_named():
    weak = REGION == "east"
    result, findings = assessed(labels(np.where(weak, NOISE, X + 0.2 * NOISE) > 0), chances(4 * X))
    (found,) = result["weak_subgroups"]
    assert (found["column"], found["value"], found["rows"]) == ("region", "'east'", weak.sum())
    assert found["score"] < 0.6 < 0.9 < found["others"]
    assert findings["weak_subgroup"].level == "warning"


def test_weak_blanks_are_named():
    blank = OTHER > 1
    columns = {"x": X, "other": np.where(blank, np.nan, OTHER)}
    result, _ = assessed(Target("y", X + NOISE * np.where(blank, 2, 0.5)), X, columns=columns)
    assert [(each["column"], each["value"]) for each in result["weak_subgroups"]] == [("other", "blank")]


def test_many_idle_columns_raise_few_false_alarms():
    raised = 0
    for seed in range(20):
        draw = np.random.default_rng(seed)
        x, noise, *idle = draw.normal(size=(42, 200))
        columns = {f"c{at}": each if at % 2 else each.round().astype(str) for at, each in enumerate(idle)}
        raised += len(alarms(assessed(labels(x + 0.5 * noise > 0), chances(3.4 * x), columns=columns)[1]))
    assert raised <= 1


def test_easier_held_out_rows_are_not_overfitting():
    wild = np.arange(ROWS) < 150  # only ever trained on
    target = Target("y", np.where(wild, 40 * X + 5 * NOISE, NOISE))
    result, findings = assessed(target, np.where(wild, 40 * X, 0), dependence=IN_ORDER)
    assert result["training_score"] > result["estimate"]["rmse"]["value"]
    assert findings["overfit"].level == "passed"


def test_categories_whose_positives_are_all_missed_are_named():
    log_odds = np.where(np.isin(REGION, ["north", "south"]), -1.2, 1.2)
    target = labels(np.random.default_rng(1).random(ROWS) < chances(log_odds)[:, 1])
    result, findings = assessed(target, chances(log_odds))
    (missed,) = [each for each in result["weak_subgroups"] if each["metric"] == "recall"]
    assert sorted(missed["value"].split(" or ")) == ["'north'", "'south'"]
    assert (missed["rows"], missed["score"], missed["others"]) == (target.values[log_odds < 0].sum(), 0, 1)
    assert f"catches 0% of the {missed['rows']} rows of 'yes'" in findings["weak_subgroup"].message


def test_conflicts_among_coarse_columns_are_only_a_note():
    columns = {f"c{at}": each for at, each in enumerate(np.random.default_rng(1).integers(0, 5, (5, ROWS)) * 1.0)}
    _, findings = assessed(labels(NOISE > 0), chances(X), columns=columns)
    assert findings["conflicting_labels"].level == "info"
