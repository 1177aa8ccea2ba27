"""The manual's examples run, and its links and lists are true."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made import labelled, walk
from serving import served
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import foldwise
from foldwise.cli.main import run
from foldwise.options import TrainOptions

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("foldwise ")]


@pytest.fixture
def readers_data(tmp_path, monkeypatch):
    """The files and variables that the examples leave to the reader."""
    monkeypatch.chdir(tmp_path)
    walk(1700).with_columns(pl.col("date").dt.offset_by("-3836d")).write_csv("sp500-2000.csv")
    sales = walk(207).rename({"close": "units"}).with_columns(promo=pl.int_range(207) % 5 == 0)
    sales[:200].write_csv("sales.csv")
    sales[200:].drop("units").write_csv("planned.csv")
    patients = np.arange(240) // 4
    table = labelled().rename({"target": "outcome", "colour": "species"}).with_columns(patient=patients)
    return {
        "foldwise": foldwise,
        "table": table,
        "new_rows": table[:5],
        "frame": table.rename({"outcome": "churned"}),
        "list_of_baskets": [["tea", "milk"], ["bread", "jam"], ["tea", "milk", "jam"]] * 100,
        "cross_val_score": cross_val_score,
        "model": LogisticRegression(),
        "X": table["x1", "x2"].to_numpy(),
        "y": table["outcome"].to_numpy(),
        "patients": patients,
        "dates": walk(240)["date"].to_numpy(),
    }


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") or commands(page)])
def test_the_examples_run(page, readers_data):
    for block in blocks(page, "python"):
        exec(block, readers_data)
    assert [line for line in commands(page) if run(shlex.split(line, comments=True)[1:])] == []
    if lasting := blocks(page, "shell"):  # a server, and a request to it
        server, (_, address, _, body) = map(shlex.split, lasting)
        with served(*server[2:]) as ask:
            assert "prediction" in ask(address.removeprefix("localhost:8000"), body)[1][0]


def test_the_config_example_is_accepted(tmp_path):
    (tmp_path / "run.toml").write_text(blocks("commands.md", "toml")[0])
    result = foldwise.train("sample:churn", config=tmp_path / "run.toml", effort="quick", folds=2).result
    assert result["columns"]["region"]["reason"] == "dropped"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text(page)):
        linked = PAGES[page].parent / target
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_every_option_and_finding_is_listed():
    options = {field.name.replace("_", "-") for field in fields(TrainOptions)}
    assert options <= set(re.findall(r"--(?:no-)?([\w-]+)", text("commands.md")))
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) <= set(re.findall(r"`(\w+)`", text("findings.md")))
