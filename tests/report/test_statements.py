"""What the page and the terminal say, against facts worked out from the data, for combinations of options."""

import html
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from made import codes, labelled, walk
from report_runs import subset_pages, trained, words

import foldwise
from foldwise.cli.summary import print_run
from foldwise.report.run_page import render_run
from foldwise.report.sections.methods import methods
from foldwise.splits.layout import CLUSTER, ROW_ORDER

QUICK = {"models": "linear", "effort": "quick", "jobs": 1}
ROWS = labelled(200).with_columns(w=1.0 + np.arange(200) * 7 % 23, site=pl.Series(["a", "b"] * 100))
OPTIONS = {
    "sealed": {"test": 0.2},
    "external": {"test": labelled(30, seed=1).with_columns(w=2.0, site=pl.Series(["a", "b"] * 15))},
    "weight": {"weight": "w"},
    "repeats": {"repeats": 2},
    "by": {"by": "site"},
    "select": {"select": 2},
    "one_se": {"one_se": True},
    "where": {"where": "x2 > -1"},
    "tuned": {"metric": "f1"},
    "svm": {"models": "svm,knn"},
}
# Between them these hold every pair of options that can be given together, and each option given and not.
COMBINATIONS = [
    (),
    ("sealed", "weight", "repeats", "by", "select", "one_se", "where", "tuned", "svm"),
    ("external", "weight", "repeats", "by", "select", "one_se", "where", "tuned", "svm"),
    ("external", "tuned", "svm"),
    ("sealed", "repeats", "where"),
    ("weight", "select", "tuned"),
]


@cache
def described(chosen):
    """The rows that a model was given, its run, and its page. With --by, those of the first subset."""
    options = QUICK | {name: value for each in chosen for name, value in OPTIONS[each].items()}
    run = foldwise.train(ROWS, "target", feature=["x1", "x2", "colour"], **options)
    rows = ROWS.filter(pl.col("x2") > -1) if "where" in chosen else ROWS
    if "by" in chosen:
        return rows.filter(site="a"), run.subsets["a"], f"<body>{subset_pages(run.report())[0]}</body>"
    return rows, run, run.report()


def screen(run, capsys):
    print_run(run.contents.result, None)
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("chosen", COMBINATIONS, ids="+".join)
def test_rows_are_counted_once_and_sealed_ones_apart(chosen, capsys):
    rows, run, page = described(chosen)
    text, learned = words(page), run.validation.unique("row")
    if "sealed" not in chosen:
        assert len(learned) == len(rows)
    assert f"learned from {len(learned)} rows" in text
    assert f"from all {len(learned)} rows" in text
    assert f"Data {len(learned)} rows" in screen(run, capsys)
    assert (f"Tested on another {len(rows) - len(learned)} rows" in text) == ("sealed" in chosen)
    sizes = [(learned["actual"] == label).sum() for label in run.result["classes"]]
    assert (
        [each["support"] for each in run.result["per_class"]] == sizes == [sum(row) for row in run.result["confusion"]]
    )


@pytest.mark.parametrize("chosen", COMBINATIONS, ids="+".join)
def test_the_slider_starts_at_the_confusion_matrix_and_the_scores(chosen):
    _, run, page = described(chosen)
    slider, result = json.loads(html.unescape(re.search("data-counts='(.*?)'", page)[1])), run.result
    at, start, rows = result["classes"].index(result["positive"]), slider["start"], slider["rows"]
    assert slider["thresholds"][start] == pytest.approx(result["threshold"])
    assert [rows["caught"][start], rows["alarms"][start]] == [result["confusion"][each][at] for each in (at, 1 - at)]
    assert f"{rows['caught'][start]} of {rows['positives']} with {rows['alarms'][start]} false" in words(page, "header")
    assert ("By weight:" in page) == ("weight" in chosen)
    if weighted := slider["weighted"]:
        assert weighted["caught"][start] / weighted["positives"] == pytest.approx(result["estimate"]["recall"]["value"])


@pytest.mark.parametrize("chosen", COMBINATIONS, ids="+".join)
def test_the_methods_name_just_the_options_that_were_given(chosen, capsys):
    _, run, page = described(chosen)
    paragraph, result = methods(run.contents.result, run.contents.chart_data), run.result
    assert paragraph in words(page)
    said = {
        "sealed": "had been sealed",
        "external": "A separate table",
        "weight": "weighted by “w”",
        "repeats": "repeated 2 times",
        "by": "site is “a”",
        "select": "selection of the 2 most",
        "one_se": "within one standard error",
        "where": "where x2 > -1",
        "tuned": "a threshold tuned for F1",
    }
    assert {name for name, phrase in said.items() if phrase in paragraph} == set(chosen) - {"svm"}
    families = [member["family"] for member in result["model"]["members"]]
    assert paragraph.count("kernel=") == families.count("svm")
    assert ("a weighted blend" in paragraph) == (len(families) > 1)
    assert f"probability of {result['threshold']:.3g}" in paragraph
    assert "--feature x1" in paragraph
    for place in (words(page, "header"), screen(run, capsys)):
        assert ("where x2 > -1" in place) == ("where" in chosen)


@pytest.mark.parametrize(
    ("kind", "phrases"),
    [
        ("binary", ["5 outer and 4 inner folds", "stratified", "48 rows had been sealed"]),
        ("regression", ["training, validation and test rows (144, 48 and 48)", "RMSE on 48 rows"]),
        ("grouped", ["No “subject” had rows on both sides"]),
        ("forecast", ["forecast 1 step ahead", "followed “date”"]),
        ("loo", ["leave-one-out", "30 outer and 2 inner folds"]),
    ],
)
def test_the_methods_describe_the_split(kind, phrases):
    run = trained(kind).contents
    assert [phrase for phrase in phrases if phrase not in methods(run.result, run.chart_data)] == []


@pytest.mark.parametrize(
    ("option", "phrase"),
    [
        ({"threshold": 0.31}, "probability of 0.31, a threshold fixed in advance"),
        ({"threshold": "recall=0.8"}, "for a recall of 80%"),
        ({"miss_cost": 4}, "probability of 0.2, a threshold set for a miss costing 4 false alarms"),
    ],
)
def test_the_methods_say_how_the_threshold_was_set(option, phrase):
    assert phrase in words(foldwise.train(labelled(100), "target", **option, **QUICK).report())


def test_the_sliders_option_gives_its_counts():
    _, run, _ = described(())
    slider = run.contents.chart_data["slider"]
    stop = slider["thresholds"].index(0.31)
    kept = foldwise.train(ROWS, "target", feature=["x1", "x2", "colour"], threshold=0.31, **QUICK).result
    at = kept["classes"].index(kept["positive"])
    assert [slider["rows"][key][stop] for key in ("caught", "alarms")] == [
        kept["confusion"][row][at] for row in (at, 1 - at)
    ]


def test_series_are_not_said_to_be_kept_whole():
    panel = pl.concat([walk(80, seed).with_columns(shop=pl.lit(f"s{seed}")) for seed in range(3)])
    page = words(foldwise.train(panel, "close", horizon="1-2", group="shop", **QUICK).report())
    assert "one for each “shop”, were all split at the same times" in page
    assert "a row counts once for each of the 2 steps" in page
    assert "both sides" not in page
    assert "both trained on and scored" not in page


def test_splits_that_no_column_names_are_not_quoted_as_columns():
    run = trained("grouped").contents
    split = replace(run.result.split, kind="grouped_time", group=CLUSTER, time=ROW_ORDER)
    page = words(render_run(replace(run.result, split=split), run.chart_data))
    assert "No cluster had rows on both sides" in page
    assert "followed the order of the rows" in page
    assert "“(" not in page


def test_each_baseline_score_is_of_the_rule_that_is_named():
    rows, run, page = described(())
    result, text = run.result, words(page)
    share = (rows["target"] == result["positive"]).mean()
    flagged = (run.validation["prediction"] == result["positive"]).mean()
    expected = {
        "accuracy": ("always predicting the commonest class", max(share, 1 - share)),
        "precision": (f"always predicting {result['positive']!r}", share),
        "recall": ("flagging as many rows at random", flagged),
    }
    for metric, (rule, score) in expected.items():
        assert f"{rule} ({metric}" in text
        assert result["baseline"]["scores"][metric] == pytest.approx(score)


@pytest.mark.parametrize("seed", range(8))
def test_the_badge_verdict_warning_and_screen_agree(seed, capsys):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=90)
    run = foldwise.train(pl.DataFrame({"x": x, "y": seed / 7 * x + rng.normal(size=90)}), "y", test=0.1, **QUICK)
    first, said, skill = words(run.report(), "header"), screen(run, capsys), run.result["skill"]
    assert ("Beats the baseline" in first) == ("is beyond chance" in said) == (skill == "proven")
    assert ("no_skill" in codes(run.result)) == (skill != "proven")
    assert ("but unproven" in first) == ("unproven" in said) == (skill == "unproven")
    assert ("Do not rely" in said) == (skill == "none")
    assert "typical error" not in first


def test_a_model_that_catches_almost_nothing_gets_no_green_badge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    run = foldwise.train(pl.DataFrame({"x": x, "y": x + 1.5 * rng.normal(size=2000) > 3.3}), "y", **QUICK)
    (_, _), (missed, caught) = run.result["confusion"]
    assert run.result["baseline"]["beaten"]
    assert '<span class="badge doubtful">Beats the baseline, but catches few cases' in run.report()
    assert f"catches only {caught} of the {caught + missed} rows" in words(run.report(), "header")
    assert "answers are right" not in run.report()
