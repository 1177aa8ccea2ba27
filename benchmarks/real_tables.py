"""Public tables for the benchmarks, read with pandas so that every contestant gets the same frame.

The files are not part of the project. FOLDWISE_DATA names their folder; docs/benchmarks.md lists them.
"""

import io
import os
from pathlib import Path

import pandas as pd
from sklearn import datasets

DATA = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))


def _csv(name, target, drop=(), **options):
    frame = pd.read_csv(DATA / name, **options).drop(columns=list(drop))
    label = frame.pop(frame.columns[-1] if target is None else target)
    return frame.rename(columns=lambda column: f"c{column}" if isinstance(column, int) else column), label


def _libsvm(name):
    x, y = datasets.load_svmlight_file(str(DATA / name))
    return pd.DataFrame(x.toarray()).add_prefix("c"), pd.Series(y.astype(int))


def _arff(name):
    rows = (DATA / name).read_text().partition("@data")[2]
    frame = pd.read_csv(io.StringIO(rows.strip()), header=None, quotechar="'").add_prefix("c")
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def _energy():
    frame = pd.read_excel(DATA / "ENB2012_data.xlsx", engine="openpyxl").dropna(how="all").dropna(axis=1, how="all")
    return frame.drop(columns=["Y1", "Y2"]), frame["Y1"]


TABLES = {
    "telco": ("binary", lambda: _csv("Telco-Customer-Churn.csv", "Churn", ["customerID"], na_values=" ")),
    "credit": ("binary", lambda: _arff("credit-g.arff")),
    "spambase": ("binary", lambda: _csv("spambase.data", None, header=None)),
    "bank": ("binary", lambda: _csv("bank.csv", "y", sep=";")),
    "adult": ("binary", lambda: _csv("adult.data", None, header=None, skipinitialspace=True, nrows=30_000)),
    "magic": ("binary", lambda: _csv("magic04.data", None, header=None)),
    "titanic": ("binary", lambda: _csv("titanic3.csv", "survived", ["boat", "body"])),
    "svmguide1": ("binary", lambda: _libsvm("svmguide1")),
    "svmguide3": ("binary", lambda: _libsvm("svmguide3")),
    "cancer": ("binary", lambda: datasets.load_breast_cancer(return_X_y=True, as_frame=True)),
    "vowel": ("multiclass", lambda: _csv("vowel-context.data", None, [0, 1, 2], header=None)),
    "digits": ("multiclass", lambda: datasets.load_digits(return_X_y=True, as_frame=True)),
    "abalone": ("regression", lambda: _csv("abalone.data", None, header=None)),
    "wine": ("regression", lambda: _csv("winequality-white.csv", "quality", sep=";")),
    "energy": ("regression", _energy),
    "bikes": ("regression", lambda: _csv("hour.csv", "cnt", ["instant", "dteday", "casual", "registered"])),
    "bike_days": ("regression", lambda: _csv("day.csv", "cnt", ["instant", "dteday", "casual", "registered"])),
}


def load(name):
    """Return (features, target, task), where task is binary, multiclass or regression."""
    task, read = TABLES[name]
    return *read(), task
