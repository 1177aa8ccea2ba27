import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made import labelled, walk
from report_runs import subset_pages, trained, words

import foldwise
from foldwise import Run
from foldwise.assess.wording import between, interval_texts
from foldwise.findings import Finding
from foldwise.metrics.registry import ROC_AUC
from foldwise.report import charts
from foldwise.report.compare_page import render_comparison
from foldwise.report.run_page import render_run
from foldwise.report.sections.drivers import more_data
from foldwise.report.sections.first_screen import key_findings
from foldwise.report.sections.tuning import idle_parameters
from foldwise.report.wording import amount, distinct_labels, listed, number, percent, shorten
from foldwise.results import Interval


def test_the_first_screen_states_the_conclusion():
    run = trained("binary")
    first, found = words(run.report(), "header"), run.result["estimate"]["roc_auc"]
    assert "Predicting target" in first
    assert "192 rows" in first
    assert f"{found['value']:.0%} of the time (95% interval {found['low']:.0%} to {found['high']:.0%})" in first
    assert "against 50%" in first
    assert "Beats the baseline" in first
    assert "Relies most on x1" in first


def test_noise_is_not_dressed_up():
    page = words(trained("noise").report())
    assert "Beats the baseline" not in page
    assert "relies most on" not in page.lower()


def test_every_check_and_the_command_are_on_the_page():
    result, page = trained("grouped").result, words(trained("grouped").report())
    for finding in result["findings"] + result["passed"]:
        assert finding["message"] in page
    assert result["reproduce"]["command"] in page
    assert result["reproduce"]["fingerprint"] in page


def test_sections_cope_with_any_absent_part():
    run = trained("binary")
    result, chart_data = run.contents.result, run.contents.chart_data
    assert "Predicting target" in render_run(result, {})
    for key in chart_data.keys() - {"curves", "refitted"}:
        assert "ROC curve" in render_run(result, {k: v for k, v in chart_data.items() if k != key})
    assert "Predicting target" in render_run(replace(result, estimate={}), chart_data)


def test_the_page_says_what_a_deadline_left_out():
    skipped = {"skipped": {"parts": ["the learning curve"], "why": "the time limit left no room"}}
    page = words(render_run(trained("binary").contents.result, skipped))
    assert "Left out because the time limit left no room: the learning curve." in page


def test_no_page_holds_a_row():
    rows = labelled(300).with_columns(
        customer=pl.format("Person {} Surname", pl.int_range(300)),
        town=pl.Series(["Tinyville"] + ["A", "B"] * 149 + ["A"]),
    )
    run = foldwise.train(rows, "target", models="linear", effort="quick")
    for page in (run.report(), foldwise.explore(rows, "target").report()):
        own = page[: page.index("<script>")]
        assert "Surname" not in own
        assert "Tinyville" not in own
        numbers = set(re.findall(r"-?\d+\.\d+", own))
        assert sum(str(x1) in numbers for x1 in rows["x1"]) < 30  # the ends of bands, and the effects' grid


def test_a_wide_run_gives_a_small_page():
    x = np.random.default_rng(0).normal(size=(60, 2000))
    frame = pl.DataFrame(x).with_columns(target=x[:, 1500] > 0)
    run = foldwise.train(frame, "target", models="linear", grid={"linear.C": [1]}, folds=3, keep=["column_1500"])
    assert run.contents.chart_data["importance"]["columns"][0]["name"] == "column_1500"
    assert len(json.dumps(run.contents.chart_data)) < 50_000
    assert len(run.report().encode()) < 6e6


def test_rendering_imports_no_plotly():
    code = (
        "import sys; from foldwise.report.page import render_page; render_page(title='t', kind='k');"
        "sys.exit('plotly' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_subsets_share_one_page(tmp_path):
    folder = tmp_path / "run"
    Run(trained("by").contents).save(folder)
    assert list(folder.rglob("*.html")) == [folder / "report.html"]
    pages = subset_pages((folder / "report.html").read_text(encoding="utf-8"))
    assert len(pages) == 3
    for page, (value, run) in zip(pages, trained("by").subsets.items(), strict=True):
        assert f"where colour is {value}" in words(page, "header")
        assert run.result["verdict"] in words(page, "header")
    assert '<body data-start="subset-3">' in foldwise.load(folder).subsets["green"].report()


@pytest.mark.parametrize(
    ("low", "value", "high", "answer"),
    [
        (0.01, 0.03, 0.05, "Probably"),
        (-0.002, 0, 0.002, "Hardly"),
        (-0.02, 0.03, 0.08, "Perhaps"),
        (-0.05, 0, 0.05, "No sign"),
    ],
)
def test_whether_more_data_would_help(low, value, high, answer):
    curve = {"rows": [100, 200], "held_out": [0.8 - value, 0.8], "gain": {"value": value, "low": low, "high": high}}
    assert more_data(curve, ROC_AUC).startswith(answer)


def test_a_parameter_is_idle_only_within_the_noise():
    result = replace(trained("regression").contents.result, estimate={"rmse": Interval(10, 9, 11)})
    view = {"parameters": [{"name": "a", "spread": 0.1}, {"name": "b", "spread": 1}, {"name": "c", "spread": None}]}
    assert idle_parameters(view, result) == ["a"]


def test_warnings_that_do_not_fit_the_first_screen_are_counted():
    findings = [Finding("leak", "warning", str(n)) for n in range(5)]
    assert key_findings(replace(trained("binary").contents.result, findings=findings))[-1].message.startswith(
        "And 2 more"
    )


def test_numbers_read_as_people_write_them():
    assert [number(value) for value in (0.84912, 12345.6, 3.0, None)] == ["0.849", "12,346", "3", "–"]
    assert [amount(value) for value in (0.17, 2001, 512.3292, 1234567)] == ["0.17", "2001", "512.3", "1,234,567"]
    assert [percent(share) for share in (0.0002, 0.052, 0.9996, 1)] == ["<0.1%", "5.2%", ">99.9%", "100%"]
    assert listed(["a", "b", "c"], 2) == "a, b and 1 more"
    assert shorten("sensor_reading_at_the_inlet_1") != shorten("sensor_reading_at_the_inlet_2")


@pytest.mark.parametrize("seed", range(20))
def test_long_names_stay_distinct(seed):
    rng = np.random.default_rng(seed)
    stem, names = "".join(rng.choice(list("abc_ "), 90)), set()
    for at in rng.integers(0, 90, 12):
        names.add(" ".join(f"{stem[:at]}{rng.integers(3)}{stem[at:]}".split()))
    for most in (14, 24, 60):
        labels = distinct_labels(sorted(names), most)
        assert len(set(labels)) == len(names)
        assert max(map(len, labels)) <= most + 5
    first, second = distinct_labels([f"mean_reading_at_the_{end}_of_the_second_pump" for end in ("inlet", "outlet")])
    assert ("inlet" in first, "outlet" in second) == (True, True)


def test_narrow_ranges_keep_their_ends_apart():
    assert between(51.5012, 51.5049, amount) == "51.501 to 51.505"
    assert interval_texts(Interval(51.52, 51.51, 51.53)) == ("51.52", "51.51 to 51.53")
    assert interval_texts(Interval(0.851, 0.849, 0.853), percent) == ("85.1%", "84.9% to 85.3%")
    tips = charts.histogram(list(51.5 + np.arange(4) / 1000), [1, 2, 3])["data"][0]["hovertext"]
    assert tips[1].startswith("51.501 to 51.502")


def test_a_hundred_large_subsets_stay_under_15_mb():
    run = foldwise.train(walk(6000), "close", horizon=1, test=0.2, models="linear", effort="quick", jobs=1).contents
    whole = trained("by").contents.result
    subsets = [replace(whole.subsets[0], value=str(at)) for at in range(100)]
    runs = {each.value: (run.result, run.chart_data) for each in subsets}
    assert len(render_comparison(replace(whole, subsets=subsets, metric=run.result.metric), runs).encode()) < 15e6


def test_a_profile_says_what_it_filtered_and_left_undrawn():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"lat": 51.5 + rng.random(400) / 500, "town": rng.integers(0, 20, 400), "y": np.arange(400) % 9}
    )
    rows = rows.with_columns(pl.format("t{}", "town"), y=pl.format("c{}", "y"))
    page = foldwise.explore(rows, "y", where="town <> 't0'").report()
    assert "rows where town <> 't0'" in words(page, "header")
    assert "The rarer values of “town” are not drawn. These are the 6 commonest of 9 classes." in words(page)
    assert "51.5 to 51.5" not in page.replace("51.5 to 51.50", "")
