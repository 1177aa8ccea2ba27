"""Public tables, where their folder is present, are read with no option."""

import os
from datetime import datetime
from pathlib import Path

import pytest

from foldwise.options import ReadOptions
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import make_target

DATA = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[3] / "shared" / "data"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="FOLDWISE_DATA names no folder of public tables")


@pytest.mark.parametrize(
    ("name", "rows", "target", "classes"),
    [
        ("advertising.csv", 1000, "Clicked on Ad", 2),
        ("Telco-Customer-Churn.csv", 7043, "Churn", 2),
        ("titanic3.csv", 1309, "survived", 2),
        ("bank.csv", 4521, "y", 2),
        ("adult.data", 32561, "column_15", 2),
        ("credit-g.arff", 1000, "class", 2),
        ("spambase.data", 4601, "column_58", 2),
        ("magic04.data", 19020, "column_11", 2),
        ("colon.csv", 62, "column_2001", 2),
        ("svmguide1.t", 4000, "label", 2),
        ("svmguide2", 391, "label", 3),
        ("svmguide3", 1243, "label", 2),
        ("vowel-context.data", 990, "column_14", 11),
        ("parkinsons.data", 195, "status", 2),
        ("parkinsons_updrs.data", 5875, "total_UPDRS", 0),
        ("winequality-white.csv", 4898, "quality", 0),
        ("abalone.data", 4177, "column_9", 0),
        ("ENB2012_data.xlsx", 768, "Y1", 0),
        ("hour.csv", 17379, "cnt", 0),
        ("AirQualityUCI.csv", 9357, "CO(GT)", 0),
        ("sp500-2000.csv", 5105, "close", 0),
    ],
)
def test_rows_and_task(name, rows, target, classes):
    table = read_table(DATA / name, ReadOptions(), target=target)
    assert (table.rows_read, make_target(table, target).n_classes) == (rows, classes)


def test_baskets():
    assert len(read_table(DATA / "groceries.csv", ReadOptions())) == 9835


def test_air_quality():
    table = read_table(DATA / "AirQualityUCI.csv", ReadOptions())
    assert [column.kind for column in table.columns.values()] == ["date"] + ["number"] * 14
    assert table.values.row(0)[:3] == (datetime(2004, 3, 10, 18), 18, 2.6)
    assert table.values.drop("Date").min().min_horizontal().item() == -1.9
