"""What is found in public tables. Those that scikit-learn does not bundle are looked for in FOLDWISE_DATA."""

import os
from pathlib import Path

import pytest

import foldwise
from foldwise.options import TrainOptions
from foldwise.tables.read import read_table
from foldwise.training.task import build_task

DATA = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[3] / "shared" / "data"))


def source(name):
    if name.startswith("sample:"):
        return name
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in FOLDWISE_DATA")
    return DATA / name


BIKES = {"instant", "casual", "registered"}


@pytest.mark.parametrize(
    ("name", "target", "group", "time", "left_out"),
    [
        ("parkinsons_updrs.data", "total_UPDRS", "subject#", None, {"subject#"}),
        ("parkinsons.data", "status", "name", None, {"name"}),
        ("vowel-context.data", "column_14", "column_2", None, {"column_2"}),
        ("titanic3.csv", "survived", "ticket", None, {"ticket", "boat", "body"}),
        ("day.csv", "cnt", None, "dteday", BIKES),
        ("hour.csv", "cnt", None, "dteday", BIKES),
        ("AirQualityUCI.csv", "CO(GT)", None, "Date", set()),
        ("Telco-Customer-Churn.csv", "Churn", None, None, {"customerID"}),
        ("advertising.csv", "Clicked on Ad", None, None, set()),
        ("abalone.data", "column_9", None, None, set()),
        ("credit-g.arff", "class", None, None, set()),
        ("spambase.data", "column_58", None, None, set()),
        ("adult.data", "column_15", None, None, set()),
        ("ENB2012_data.xlsx", "Y1", None, None, set()),
        ("sample:iris", "target", None, None, set()),
        ("sample:digits", "target", None, None, set()),
    ],
)
def test_structure_of_public_tables(name, target, group, time, left_out):
    options = TrainOptions()
    study = build_task(read_table(source(name), options, target=target), target, options)
    dependence = study.layout.dependence
    assert (dependence.group, dependence.time, study.doubt) == (group, time, None)
    assert {column for column, reason in study.unused.items() if reason != "constant"} == left_out


def test_the_index_is_no_better_forecast_than_by_yesterdays_close():
    where = "date >= '2001-01-01' AND date < '2016-01-01'"
    run = foldwise.train(
        source("sp500-2000.csv"), target="close", where=where, horizon=1, test_from="2011-01-01", models="linear"
    )
    assert not run.result["baseline"]["beaten"]
    assert "does not beat the last known value" in run.result["verdict"]
