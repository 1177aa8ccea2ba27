"""A linear model's coefficients, and the reasons for a prediction."""

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from made import labelled
from scipy.special import expit, logit

import foldwise

TERMS = {
    "(intercept)": "Intercept",
    "age": "age",
    "income": "income",
    "ward = b (against a)": "ward[T.b]",
    "ward = c (against a)": "ward[T.c]",
}
UNPENALISED = {"regression": {"linear.alpha": [0]}, "binary": {"linear.C": [1e6]}, "multiclass": {"linear.C": [1e6]}}


def patients(kind, rows=900, seed=0):
    rng = np.random.default_rng(seed)
    age, income, ward = rng.normal(55, 9, rows), rng.lognormal(10, 0.9, rows), rng.choice(list("abc"), rows)
    level = 0.08 * (age - 55) - 1e-5 * income + 0.7 * (ward == "c")
    y = {
        "regression": level + rng.normal(size=rows),
        "binary": (rng.random(rows) < expit(level)).astype(int),
        "multiclass": np.digitize(level + rng.logistic(size=rows), [-1, 1]),
    }[kind]
    return pl.DataFrame({"age": age, "income": income, "ward": ward, "y": y})


def coefficients(table, **options):
    result = foldwise.train(table, "y", models="linear", effort="quick", **options).result
    return result["coefficients"], result["coefficients_note"]


@pytest.mark.parametrize("kind", UNPENALISED)
def test_unpenalised_they_match_statsmodels(kind):
    table = patients(kind)
    found, note = coefficients(table, grid=UNPENALISED[kind], positive=1 if kind == "binary" else None)
    model = {"regression": smf.ols, "binary": smf.logit, "multiclass": smf.mnlogit}[kind]
    fit = model("y ~ age + income + ward", table.to_pandas()).fit(**{} if kind == "regression" else {"disp": False})
    assert {each["term"] for each in found} == set(TERMS)
    for each in found:
        name = TERMS[each["term"]]
        value = fit.params.loc[name, each["label"] - 1] if kind == "multiclass" else fit.params[name]
        bounds = fit.conf_int().loc[(str(each["label"]), name) if kind == "multiclass" else name]
        assert [each["value"], each["low"], each["high"]] == pytest.approx([value, *bounds], rel=1e-5)
        assert kind == "regression" or each["odds_ratio"] == pytest.approx(np.exp(value))
    assert "penalised to" not in note


@pytest.mark.parametrize("kind", ["regression", "binary"])
def test_penalised_they_are_those_that_the_saved_model_predicts_by(kind):
    table = patients(kind, 300).with_columns(age=pl.when(pl.int_range(300) % 9 > 0).then("age"))
    grid = {"linear.alpha": [300]} if kind == "regression" else {"linear.C": [0.001, 0.01]}
    run = foldwise.train(
        table,
        "y",
        models="linear",
        effort="quick",
        scale="standard",
        grid=grid,
        positive=1 if kind == "binary" else None,
    )
    value = {each["term"]: each["value"] for each in run.result["coefficients"]}
    rows = run.predict(table.drop_nulls())
    by_hand = value["(intercept)"] + value["age"] * rows["age"] + value["income"] * rows["income"]
    by_hand += sum(value[f"ward = {ward} (against a)"] * (rows["ward"] == ward) for ward in "bc")
    predicted = rows["prediction"] if kind == "regression" else logit(rows["probability_1"].to_numpy())
    np.testing.assert_allclose(by_hand, predicted, atol=1e-4)
    assert "age is missing" in value
    assert "shrinks" in run.result["coefficients_note"]
    assert all(each["low"] <= each["value"] <= each["high"] for each in run.result["coefficients"])
    assert "income" in run.report()


def test_intervals_allow_for_groups():
    rng, clinic = np.random.default_rng(0), np.arange(900) // 15
    table = patients("regression").with_columns(clinic=clinic, age=rng.normal(55, 9, 60)[clinic] + rng.normal(size=900))
    table = table.with_columns(y=pl.col("y") + 2 * rng.normal(size=60)[clinic])
    found, note = coefficients(table, group="clinic", grid=UNPENALISED["regression"])
    model = smf.ols("y ~ age + income + ward", table.to_pandas())
    robust = model.fit(cov_type="cluster", cov_kwds={"groups": clinic}, use_t=True).conf_int().loc["age"]
    (age,) = (each for each in found if each["term"] == "age")
    assert [age["low"], age["high"]] == pytest.approx(list(robust), rel=1e-3)
    assert age["high"] - age["low"] > 2 * np.ptp(model.fit().conf_int().loc["age"].to_numpy())
    assert "'clinic'" in note


def test_what_the_data_do_not_determine_has_no_interval():
    table = patients("binary").with_columns(months=pl.col("age") * 12)
    table = table.with_columns(
        ward=pl.when((pl.col("y") == 1) & (pl.int_range(900) < 30)).then(pl.lit("d")).otherwise("ward")
    )
    without = {each["term"] for each in coefficients(table)[0] if each["low"] is None}
    assert without == {"age", "months", "ward = d (against a)"}


def test_only_a_linear_model_has_coefficients():
    assert foldwise.train(labelled(), "target", models="knn", effort="quick").result["coefficients"] is None


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_effects_are_signed_towards_the_positive_class(positive):
    rows = foldwise.train(labelled(), "target", positive=positive, models="linear", effort="quick").predict(
        labelled(), explain=True
    )
    rows = rows.filter(pl.col("reason_1") == "x1", pl.col("x1").abs() > 0.5)
    assert set(rows["prediction"]) == {"yes", "no"}
    assert ((rows["effect_1"] > 0) == ((rows["x1"] > 0) == (positive == "yes"))).all()


def test_a_texts_reason_names_its_words():
    rng, filler = (
        np.random.default_rng(0),
        ["the", "a", "parcel", "came", "on", "monday", "box", "was", "blue", "van", "door"],
    )
    angry = rng.random(400) < 0.4
    texts = [" ".join(rng.permutation([*rng.choice(filler, 7), "Broken!" if each else "lovely"])) for each in angry]
    table = pl.DataFrame(
        {"review": texts, "x": rng.normal(size=400), "y": np.where(angry ^ (rng.random(400) < 0.15), "yes", "no")}
    )
    run = foldwise.train(table, "y", models="linear", effort="quick", positive="yes")
    new = pl.DataFrame({"review": ["the box was broken on monday", None], "x": [0.0, 0.0]})
    rows = run.predict(new, explain=True)
    assert rows["reason_1"][0] == "review: broken"
    assert rows["effect_1"][0] > 0
    assert rows.head(1).equals(run.predict(new.head(1), explain=True))
