"""Paired differences between runs, and drift in rows with no labels."""

import json

import numpy as np
import polars as pl
import pytest
from made import labelled
from scipy import stats

import foldwise
from foldwise.cli.main import run as command

LINEAR = {"models": "linear", "effort": "quick", "jobs": 1}


def markers(rows, seed=0, effect=0.0):
    rng = np.random.default_rng(seed)
    risk, marker = rng.normal(size=(2, rows))
    return pl.DataFrame({"risk": risk, "marker": marker, "y": risk + effect * marker + rng.logistic(size=rows) > 0})


def test_a_gain_that_separate_intervals_hide_is_found(tmp_path, capsys):
    table, folders = markers(5000, effect=0.3), [str(tmp_path / name) for name in ("without", "with")]
    runs = [
        foldwise.train(table, "y", drop=drop, out=out, **LINEAR)
        for drop, out in zip((["marker"], []), folders, strict=True)
    ]
    without, with_it = (run.result["estimate"]["roc_auc"] for run in runs)
    assert with_it["low"] < without["high"]
    assert command(["compare", *folders, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    gain = result["differences"][0]["roc_auc"]
    assert 0 < gain["low"] < gain["value"] == pytest.approx(with_it["value"] - without["value"])
    assert result["differences"][0]["log_loss"]["low"] > 0
    assert gain == pytest.approx(foldwise.compare(*runs)["differences"][0]["roc_auc"])
    assert command(["compare", *folders[::-1]]) == 0
    assert "is worse than" in capsys.readouterr().out


def test_a_useless_column_is_seldom_called_a_gain():
    def gains(seed):
        runs = [foldwise.train(markers(200, seed), "y", drop=drop, folds=3, **LINEAR) for drop in (["marker"], [])]
        return foldwise.compare(*runs)["differences"][0]["roc_auc"]["low"] > 0

    assert sum(map(gains, range(20))) <= 1


def test_the_interval_is_by_group_and_weight(tmp_path):
    rng, shop = np.random.default_rng(0), np.arange(600) // 15
    table = labelled(600, kind="regression").with_columns(shop=shop, x3=rng.normal(size=40)[shop], w=2.0)
    table = table.with_columns(target=pl.col("target") + 8 * pl.col("x3") + 8 * rng.normal(size=40)[shop])
    runs = [
        foldwise.train(table, "target", group="shop", weight="w", drop=drop, out=tmp_path / str(drop), **LINEAR)
        for drop in (["x3"], [])
    ]
    errors = [
        (run.validation["actual"] - run.validation["prediction"]).abs().to_numpy().reshape(40, 15).mean(axis=1)
        for run in runs
    ]
    low, high = stats.ttest_rel(*errors).confidence_interval()
    found = foldwise.compare(*(run.folder for run in runs))["differences"][0]["mae"]
    assert found["value"] == pytest.approx((low + high) / 2)
    assert found["high"] - found["low"] == pytest.approx(2**0.5 * (high - low))  # folds count as half as sure


@pytest.mark.parametrize(
    ("other", "options", "words"),
    [
        (markers(150), {}, "same rows"),
        (markers(200, seed=1), {}, "same rows"),
        (markers(200).with_columns(g=pl.int_range(200) // 5), {"group": "g"}, "different questions"),
        (markers(200).with_columns(y=pl.col("risk") * pl.col("marker")), {}, "different things"),
    ],
)
def test_runs_on_other_rows_are_refused(other, options, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.compare(foldwise.train(markers(200), "y", **LINEAR), foldwise.train(other, "y", **options, **LINEAR))


@pytest.mark.parametrize("by", [None, "colour"])
def test_rows_with_no_labels_are_checked_for_drift(by):
    def sales(rows, seed):
        return labelled(rows, seed).with_columns(price=np.random.default_rng(seed + 9).lognormal(4, 1, rows))

    run = foldwise.train(sales(3000, 0), "target", by=by, **LINEAR)
    for unlabelled in (sales(900, 1).drop("target"), sales(900, 1).with_columns(target=pl.lit(None, pl.String))):
        assert run.test(unlabelled)["findings"] == []
        result = run.test(unlabelled.with_columns(pl.col("price") * 1.4))
        assert {(each["code"], *each["columns"]) for each in result["findings"]} == {("drift", "price")}
        assert "'price'" in result["verdict"]


def test_a_few_new_subjects_are_no_drift():
    def visits(patients, seed):
        patient = np.arange(patients * 60) // 60
        weight = np.random.default_rng(seed).normal(75, 12, patients)[patient]
        return labelled(len(patient), seed).with_columns(
            patient=patient + 100 * seed, weight=pl.Series(weight) + pl.col("x2")
        )

    run, new = foldwise.train(visits(30, 0), "target", group="patient", **LINEAR), visits(3, 1).drop("target")
    assert run.test(new)["drifted"] == []
    assert run.test(new.drop("patient"))["drifted"] == ["weight"]
