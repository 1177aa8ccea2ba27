import json

import numpy as np
import polars as pl
import pytest

import foldwise
from foldwise.families.base import Shape
from foldwise.families.registry import family_named
from foldwise.search.portfolio import ALLOWANCES, Entry, portfolio_for, worth_their_time

RIDGE, NET, FOREST = Entry("linear", "ridge", 1.0, True), Entry("mlp", "narrow", 0.03), Entry("forest", "extra", 0.02)


@pytest.mark.parametrize("effort", ALLOWANCES)
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (699, 10), (700, 10), (3_000, 10), (10**7, 10), (50, 5_000)])
def test_every_entry_is_in_its_familys_pool(effort, rows, columns):
    entries = portfolio_for(effort, shape := Shape(rows, columns, 2))
    assert entries[0] == RIDGE and len(entries) > 1
    for entry in entries:
        assert entry.path in family_named(entry.family).pool(shape)


def test_a_path_that_is_too_dear_for_its_gain_is_skipped_unless_guaranteed():
    assert worth_their_time({RIDGE: 0.1, NET: 10**6, FOREST: 1.0}, "normal", 500) == [RIDGE, FOREST]
    sure = NET._replace(guaranteed=True)
    assert sure in worth_their_time({RIDGE: 0.1, sure: 10**6, FOREST: 1.0}, "normal", 500)


def test_a_quick_run_has_one_further_path_and_more_only_as_its_rows_allow():
    seconds = {RIDGE: 0.1, NET: 1.2, FOREST: 1.0}
    assert worth_their_time(seconds, "quick", 500) == [RIDGE, NET]
    assert worth_their_time(seconds, "quick", 5_000) == [RIDGE, NET, FOREST]


def test_a_net_that_is_still_learning_is_lengthened_and_saved_as_several():
    x = np.random.default_rng(0).uniform(-2, 2, (300, 3))
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(target=pl.col("a") * pl.col("b") + pl.col("c").abs())
    run = foldwise.train(table, "target", folds=3)
    nets = [member for member in run.model.ensemble.members if member.name == "mlp"]
    net = nets[0]
    planned = family_named("mlp").pool(Shape(200, 3, 0))["narrow"][-1]["epochs"]
    assert net.params["epochs"] > planned
    assert len(net.state["weights_0"]) == net.params["nets"] == 4
    reported = [each["params"] for each in run.result["model"]["members"] if each["family"] == "mlp"]
    assert reported == [each.params for each in nets]


def test_a_family_with_a_grid_gets_its_own_full_paths():
    x = np.random.default_rng(0).normal(size=(80, 2))
    table = pl.DataFrame(x, ["a", "b"]).with_columns(target=pl.col("a") * pl.col("b"))
    trials = foldwise.train(table, "target", grid="forest.depth=3", effort="quick", folds=3).trials
    [tried] = map(json.loads, trials.filter(family="forest")["params"].unique())
    assert tried["depth"] == 3 and tried["trees"] > 100


def test_a_wide_table_with_one_telling_column_is_learned():
    x = np.random.default_rng(0).normal(size=(80, 600))
    run = foldwise.train(pl.DataFrame(x).with_columns(target=x[:, 7] + x[:, 8] / 2), "target", effort="quick", folds=3)
    assert run.result["estimate"]["r2"]["value"] > 0.8
