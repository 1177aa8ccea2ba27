"""What is decided, as a user sees it: through train, split, test and retrain."""

import numpy as np
import polars as pl
import pytest
from structured_tables import coded, days, labels, look, plain, reordered, typed, with_levels

import foldwise
from foldwise.errors import InputError
from foldwise.options import TrainOptions
from foldwise.splits import design
from foldwise.splits.assignment import StratifiedAssignment
from foldwise.splits.layout import CLUSTER, ROW_ORDER
from foldwise.training.task import build_task, structure_of

QUICK = {"target": "y", "models": "linear", "effort": "quick", "jobs": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def train(columns, **options):
    return foldwise.train(pl.DataFrame(columns, nan_to_null=True), **QUICK | options)


def folds(run):
    return run.validation.sort("row")["fold"].to_numpy()


def test_a_doubt_about_subjects_gives_both_scores_and_costs_no_input(rng):
    level = rng.integers(0, 70, 560)
    result = train({"c1": coded(level)} | with_levels(rng, level, likeness=0, effect=2)).result
    (side,), estimate = result["side_scores"], result["estimate"]["rmse"]
    assert result["split"]["group"] == "c1" and result["columns"]["c1"]["used"]
    assert side["value"] < estimate["low"]
    first = result["headline"].split(". ")[0]
    assert f"{estimate['value']:.2f}" in first and f"{side['value']:.3g}" in first and "known values of 'c1'" in first


def test_a_very_strong_column_stays_and_the_headline_gives_the_score_without_it(rng):
    columns = plain(rng, 300)
    result = train(columns | {"c1": columns["y"] + rng.normal(0, 0.2, 300)}).result
    assert result["columns"]["c1"]["used"] and result["estimate"]["rmse"]["value"] < 0.3
    assert "if 'c1' is not known in time" in result["headline"]
    assert "leak" not in [finding["code"] for finding in result["passed"]]


def test_an_honest_table_gets_one_score(rng):
    assert ";" not in train(plain(rng, 200)).result["headline"]


def test_subsets_share_what_the_whole_table_shows(rng):
    columns = plain(rng, 600, classes=True) | {"part": coded(np.arange(600) % 3)}
    found = (columns["y"] == "no") & (rng.random(600) < np.array([0.5, 0.06, 0.06])[np.arange(600) % 3])
    run = train(columns | {"body": np.where(found, rng.normal(size=600), np.nan)}, by="part")
    assert [finding["columns"] for finding in run.result["findings"] if finding["code"] == "leak"] == [["body"]]
    assert not any("body" in model.inputs for model in run.model.models.values())


@pytest.mark.parametrize("sealing", [{"test": 0.3, "time": "t"}, {"test_from": "280", "time": "t"}])
def test_the_labels_of_sealed_rows_decide_nothing(rng, sealing):
    level = np.tile(np.arange(80), 5)
    columns = plain(rng, 400) | {"t": np.arange(400), "patient": coded(level)}
    late = columns["y"] + 9 * (np.arange(400) >= 280) * rng.normal(size=80)[level]
    assert look(columns | {"y": late}, time="t").split == ("patient", "t")
    assert look(columns | {"y": late}, **sealing).split == (None, "t")


def sealing_tables(rng):
    level = rng.permutation(np.arange(600) // 6)
    dated = plain(rng, 600) | {"when": days(np.arange(600))}
    return {
        "plain": plain(rng, 600) | {"flag": rng.integers(0, 2, 600)},
        "idle subjects": plain(rng, 600) | {"c1": coded(level)},
        "subjects": with_levels(rng, level) | {"c1": coded(level)},
        "idle date": dated,
        "trend": dated | {"y": dated["y"] + np.arange(600) / 200},
        "series": wandering(rng, 600).to_dict(),
        "batches": batches(rng, 600).to_dict(),
    }


@pytest.mark.parametrize("kind", ["plain", "idle subjects", "subjects", "idle date", "trend", "series", "batches"])
@pytest.mark.parametrize("fraction", [0.2, 0.4])
def test_changing_the_labels_that_a_fraction_seals_changes_no_decision(rng, monkeypatch, kind, fraction):
    columns, options = sealing_tables(rng)[kind], TrainOptions(test=fraction)
    y = np.array(columns["y"])
    # The seal is balanced by the labels. It keeps to the first ones here, so that the same rows stay sealed.
    monkeypatch.setattr(design, "StratifiedAssignment", lambda _, *rest: StratifiedAssignment(y, *rest))
    before = build_task(typed(columns), "y", options)
    sealed, tied = before.layout.sealed, before.layout.dependence
    assert bool(tied.group or tied.time) == (kind != "plain" and "idle" not in kind)
    assert not np.isin(sealed, structure_of(before.table, before.target, options).judged).any()
    for hostile in (
        1e3 * np.arange(600.0),
        1e3 * rng.normal(size=100)[np.unique(columns.get("c1", y > 0), return_inverse=True)[1]],
    ):
        after = build_task(typed(columns | {"y": np.where(np.isin(np.arange(600), sealed), hostile, y)}), "y", options)
        assert (after.findings, after.unused, after.doubt) == (before.findings, before.unused, before.doubt)
        assert np.array_equal(after.layout.sealed, sealed)


def test_times_that_are_cut_short_only_in_sealed_rows_refuse_nothing(rng):
    late = np.arange(300) >= 200
    stopped = late & (rng.random(300) < 0.5)
    columns = {"t": np.arange(300), "x": rng.normal(size=300), "c1": 1 * stopped}
    table = typed(columns | {"y": np.where(stopped, 90, rng.uniform(0, 80, 300))})
    with pytest.raises(InputError, match="censored"):
        build_task(table, "y", TrainOptions(time="t"))
    assert len(build_task(table, "y", TrainOptions(time="t", test_from="200")).layout.sealed) == 100


def test_a_censored_time_in_days_is_refused_under_any_names(rng):
    lasts, watched = rng.exponential(4_000, 500), rng.uniform(1_200, 2_500, 500)
    columns = {"x": rng.normal(size=500), "c1": 1 * (lasts < watched), "y": np.ceil(np.minimum(lasts, watched))}
    with pytest.raises(InputError, match="censored time"):
        build_task(typed(columns), "y", TrainOptions())


def test_the_interval_of_a_later_test_allows_for_unnamed_clusters(rng):
    run, new = foldwise.train(batches(rng, 400), **QUICK), batches(rng, 600)
    found, errors = (
        run.test(new)["test"]["rmse"],
        np.asarray(run.to_sklearn().predict(new.drop("y"))) - new["y"].to_numpy(),
    )
    by_row = 2 * 1.96 * (errors**2).std() / np.sqrt(600) / (2 * found["value"])
    assert found["high"] - found["low"] > 3 * by_row


def test_an_input_that_parts_a_few_copies_moves_only_those_rows(rng):
    source = np.append(np.arange(290), np.arange(10))
    columns = reordered(plain(rng, 290, classes=True), source) | {"noise": rng.normal(size=300)}
    before, after = folds(train(columns)), folds(train(columns, drop=["noise"]))
    assert (before == after)[:290].all() and (after[290:] == after[:10]).all()


def test_oversampled_noise_shows_no_skill(rng):
    real, start = rng.normal(size=(300, 6)), rng.integers(0, 40, 220)
    near = np.argsort(((real[:40, None] - real[:40]) ** 2).sum(axis=2), axis=1)[start, rng.integers(1, 5, 220)]
    x = np.vstack([real, real[start] + rng.random((220, 1)) * (real[near] - real[start])]).round(4)
    columns = dict(zip("abcdef", x.T, strict=True)) | {"y": labels((np.arange(520) < 40) | (np.arange(520) >= 300))}
    result = train(columns, models="knn").result
    assert result["rows"]["used"] <= 310 and not result["baseline"]["beaten"]
    assert train(columns, group="none").result["rows"]["used"] == 520


def test_a_censored_time_is_refused_with_a_way_out(rng):
    x = rng.normal(size=200)
    lasts, watched = rng.exponential(400 * np.exp(x / 2)), rng.uniform(50, 700, 200)
    columns = {"x": x, "status": 1 * (lasts < watched), "time": np.minimum(lasts, watched).round()}
    for options in ({}, {"drop": ["status"]}):
        with pytest.raises(InputError, match=r"censored time.*--keep 'status'"):
            train(columns, target="time", **options)
    assert train(columns, target="time", keep=["status"]).result["task"] == "regression"


def wandering(rng, rows):
    values = [np.convolve(each, np.ones(20), "valid") for each in rng.normal(size=(4, rows + 19))]
    return pl.DataFrame(dict(zip("abcy", values, strict=True)))


def batches(rng, rows):
    return pl.DataFrame(with_levels(rng, rng.integers(0, 12, rows), likeness=3, effect=3, columns=8))


@pytest.mark.parametrize(("make", "key", "name"), [(wandering, "time", ROW_ORDER), (batches, "group", CLUSTER)])
def test_unnamed_structures_serve_every_command(rng, tmp_path, make, key, name):
    table = make(rng, 500)
    old, new = table[:400], table[400:]
    old.write_csv(tmp_path / "old.csv")
    run = foldwise.train(tmp_path / "old.csv", out=tmp_path / "run", **QUICK)
    assert run.result["split"][key] == name
    assert "rmse" in run.test(new)["test"]
    assert foldwise.retrain(tmp_path / "run", new, append=True, jobs=1).result["split"][key] == name
    for test in (0.2, new):
        result = foldwise.train(old, test=test, **QUICK).result
        assert result["split"][key] == name and result["test"]
    halves = old.with_columns(part=pl.Series(coded(np.arange(400) % 2)))
    assert {model.result.split.kind for model in foldwise.train(halves, by="part", **QUICK).model.models.values()} == {
        run.result["split"]["kind"]
    }
    first = foldwise.split(old.with_row_index("id"), target="y", folds=5)[0][1]["id"] + 1
    assert first.to_list() == run.validation.filter(fold=1)["row"].sort().to_list()
