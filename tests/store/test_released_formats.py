"""Model files of every released format still open, and predict what they did.

Run this file once when a new format is released, to add its models. Never replace those of an earlier one.
"""

import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from made import labelled, walk
from polars.testing import assert_frame_equal

import foldwise
from foldwise.families.registry import NAMES
from foldwise.store.archive import FORMAT

RELEASED = Path(__file__).parent / "released"
MODELS = sorted((int(file.parent.name), file.stem) for file in RELEASED.glob("*/*.foldwise"))


@pytest.mark.parametrize(("version", "kind"), MODELS)
def test_a_released_model_predicts_as_it_did(version, kind):
    folder = RELEASED / str(version)
    rows = pl.read_csv(folder / ("series.csv" if kind == "forecast" else "rows.csv"))
    expected = pl.read_csv(folder / f"{kind}.csv")
    predicted = foldwise.predict(folder / f"{kind}.foldwise", rows)
    assert_frame_equal(predicted[expected.columns], expected, abs_tol=1e-4)


@pytest.mark.parametrize("kind", ["linear", "knn", "svm", "forest", "boost", "mlp", "subsets", "forecast"])
def test_a_format_1_result_opens_whole(kind):
    file = RELEASED / "1" / f"{kind}.foldwise"
    with zipfile.ZipFile(file) as archive:
        saved = json.loads(archive.read("manifest.json"))["state"]["result"]
    opened = foldwise.load(file).result
    assert {key: within(saved[key], opened[key]) for key in saved} == dict.fromkeys(saved, True)


def within(old, new):
    """Whether `new` holds all that `old` does. It may have further keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def release():
    from foldwise.serve.files import save_model

    folder = RELEASED / str(FORMAT)
    folder.mkdir(parents=True)
    rows, series = labelled(5, seed=1).drop("target"), walk(105)
    rows.write_csv(folder / "rows.csv")
    series[100:].write_csv(folder / "series.csv")
    tables = (labelled(60), labelled(60, kind="multiclass"), labelled(60, kind="regression"))
    quick = {"effort": "quick", "blend": False, "folds": 3}
    runs = {name: foldwise.train(tables[at % 3], "target", models=name, **quick) for at, name in enumerate(NAMES)}
    runs["subsets"] = foldwise.train(labelled(120), "target", by="colour", models="linear", **quick)
    runs["forecast"] = foldwise.train(series[:100], "close", horizon=1, models="linear", **quick)
    for kind, run in runs.items():
        save_model(run.model, folder / f"{kind}.foldwise")
        predicted = run.predict(series[100:] if kind == "forecast" else rows)
        predicted.select(pl.nth(-3, -2, -1)).write_csv(folder / f"{kind}.csv")


if __name__ == "__main__":
    release()
