import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made import codes, labelled
from scipy import stats

import foldwise
from foldwise.assess.chart_data.relations import shared_ranks
from foldwise.cli.main import run


@pytest.mark.parametrize("seed", range(4))
def test_statistics_match_pandas(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.lognormal(0, 2, 101), "b": rng.integers(0, 9, 101) + 1e9, "c": rng.normal(size=101)})
    frame = frame.mask(rng.random(frame.shape) < [0.2, 0.1, 0])
    for name, column in foldwise.explore(frame).result["columns"].items():
        cells = frame[name]
        low, high = cells.quantile([0.25, 0.75])
        found = [column[key] for key in ("mean", "std", "min", "q1", "median", "q3", "max")]
        assert found == pytest.approx(cells.describe().tolist()[1:], rel=1e-7)
        assert (column["missing"], column["distinct"]) == (cells.isna().sum(), cells.nunique())
        assert column["outliers"] == ((cells < low - 3 * (high - low)) | (cells > high + 3 * (high - low))).sum()


def test_ranks_match_scipy():
    values = np.random.default_rng(0).integers(0, 9, (5, 40)).astype(float)
    values[1, ::3] = np.nan
    expected = (stats.rankdata(values, axis=1, nan_policy="omit") - 0.5) / np.isfinite(values).sum(axis=1)[:, None]
    np.testing.assert_allclose(shared_ranks(values), expected)


def test_associations_match_scipy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y, first, second = (x + rng.normal(size=3000) for _ in range(3))
    frame = pd.DataFrame(
        {"x": x, "y": -np.exp(y), "p": np.where(first > 0, "a", "b"), "q": np.where(second > 1, "c", "d")}
    )
    pairs = {"".join(pair["columns"]): pair["value"] for pair in foldwise.explore(frame).result["associations"]}
    assert pairs["xy"] == pytest.approx(stats.spearmanr(x, -y).statistic, abs=1e-3)
    assert pairs["pq"] == pytest.approx(stats.contingency.association(pd.crosstab(frame.p, frame.q)), abs=2e-3)
    assert pairs["xp"] == pytest.approx(stats.pearsonr(stats.rankdata(x), first > 0).statistic, abs=2e-3)


def test_correlations_use_the_rows_that_both_columns_have():
    x = np.random.default_rng(0).normal(size=200)
    frame = pl.DataFrame({"x": x, "copy": np.where(np.arange(200) % 2, x, np.nan)})
    assert foldwise.explore(frame).result["associations"][0]["value"] > 0.99


def test_relations_find_curves_and_leaks_but_not_chance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    target = x**2 + rng.normal(0, 0.5, 600)
    levels = rng.choice([f"level {n}" for n in range(20)], 600)
    result = foldwise.explore(pl.DataFrame({"levels": levels, "x": x, "leak": 2 * target, "y": target}), "y").result
    strengths = {each["column"]: each["strength"] for each in result["relations"]}
    assert list(strengths) == ["leak", "x", "levels"]
    assert strengths["x"] > 0.6
    assert strengths["levels"] < 0.15
    assert [each["columns"] for each in result["findings"] if each["code"] == "leak"] == [["leak"]]


def test_missing_patterns_and_repeated_rows():
    frame = pl.DataFrame(
        {"a": [1, None, None, None, 5, 1], "b": ["x", None, None, "y", "z", "x"], "c": [1, 2, 3, 4, 5, 1]}
    )
    result = foldwise.explore(frame).result
    assert result["missing_patterns"] == [{"columns": ["a", "b"], "rows": 2}, {"columns": ["a"], "rows": 1}]
    assert (result["missing_cells"], result["duplicate_rows"]) == (5, 1)
    assert "duplicates" in codes(result)


def test_a_clean_table_has_no_findings_and_shows_itself():
    profile = foldwise.explore(labelled(), "target")
    assert profile.result["findings"] == []
    assert profile._repr_html_().startswith("<iframe")
    assert profile.report() == foldwise.explore(labelled(), "target").report()


DAYS = np.datetime64("1960-01-01") + np.arange(40)
AWKWARD = {
    "one cell": {"a": [1.5]},
    "only text": {"a": [f"note {n} of many" for n in range(40)]},
    "constant and empty": {"a": [1] * 40, "b": [None] * 40, "c": ["x"] * 40, "d": range(40)},
    "huge": {
        "a": np.linspace(-1, 1, 40) * 1.7e308,
        "b": np.arange(40) * 1e-300,
        "c": 1e17 + 16.0 * (np.arange(40) % 2),
    },
    "dates": {"a": DAYS, "b": DAYS[::-1].astype("datetime64[ms]") + 5000, "c": range(40)},
    "only categories": {"a": ["x", "y"] * 20, "b": ["p", "q", "r", "s"] * 10, "c": ["k"] * 39 + [None]},
    "names like patterns": {"^.*$": ["x", "y"] * 20, "*": range(40), "rows": ["p", "q"] * 20, "level": [1, None] * 20},
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_get_a_profile(name):
    frame = pd.DataFrame(AWKWARD[name])
    profiles = [foldwise.explore(frame)]
    if len(frame) > 1:
        profiles += [foldwise.explore(frame.assign(y=y), "y") for y in (["u", "v", "w", "w"] * 10, np.arange(40) / 7)]
    for profile in profiles:
        assert set(json.loads(json.dumps(profile.result, allow_nan=False))["columns"]) >= set(frame)
        assert "What the table holds" in profile.report()


def test_a_wide_table_gives_a_small_page():
    profile = foldwise.explore(pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2000))), "column_0")
    assert len(profile.result["columns"]) == 2000
    assert len(profile.report().encode()) < 6e6


def test_the_command_writes_a_folder_and_overwrites_nothing(tmp_path, capsys):
    labelled().rename({"x1": "[red]x\x1b[2J"}).write_csv(tmp_path / "table.csv")
    command = ["explore", str(tmp_path / "table.csv"), "--target", "target", "--out", str(tmp_path / "out")]
    assert run(command) == 0
    printed = capsys.readouterr().out
    assert "240 rows and 4 columns" in printed
    assert "[red]x" in printed
    assert "\x1b[2J" not in printed
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["report.html", "result.json"]
    assert run(command) == 2
    assert run([*command, "--overwrite", "--json", "--where", "x2 > 0"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((tmp_path / "out" / "result.json").read_text())


def test_a_mistyped_target_gets_a_suggestion():
    with pytest.raises(foldwise.InputError, match="Did you mean 'target'"):
        foldwise.explore(labelled(), "targt")


def test_outliers_are_counted_where_the_quartiles_are_equal():
    table = pl.DataFrame(
        {
            "spike": [5.0] * 199 + [900.0],
            "claims": [0.0] * 170 + [1.0, 2.0, 3.0] * 9 + [2.0, 80.0, 90.0],
            "flag": [0] * 180 + [1] * 20,
        }
    )
    assert [each["outliers"] for each in foldwise.explore(table).result["columns"].values()] == [1, 2, 0]
