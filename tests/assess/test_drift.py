import json

import numpy as np
import pytest
from typed_tables import typed_table

from foldwise.assess.drift import drifted, summarise


def columns(rows, seed):
    rng = np.random.default_rng(seed)
    return {
        "size": rng.lognormal(size=rows),
        "flag": rng.random(rows).round(),
        "sparse": np.where(rng.random(rows) < 0.97, np.nan, rng.normal(size=rows)),
        "colour": rng.choice(["red", "green", "blue"], rows),
        "town": rng.integers(0, 300, rows).astype(str),
    }


SUMMARY = json.loads(json.dumps(summarise(typed_table(**columns(2_000, 0)), list(columns(1, 0))), allow_nan=False))


@pytest.mark.parametrize("rows", [0, 1, 20, 200, 5_000])
def test_like_rows_raise_no_alarm(rows):
    assert [drifted(SUMMARY, typed_table(**columns(rows, seed))) for seed in range(1, 11)] == [[]] * 10


@pytest.mark.parametrize(
    ("name", "change", "told"),
    [
        ("size", lambda values: values * 1_000, "'size' is above"),
        ("flag", lambda values: values - 5, "'flag' is below 0 in 100% of rows, against 0%"),
        ("size", lambda values: values * np.nan, "'size' is blank in 100%"),
        ("colour", lambda values: np.where(values == "red", "blue", values), "'colour' is '"),
        ("colour", np.char.upper, "a rare or new value in 100%"),
    ],
)
def test_a_changed_column_is_named(name, change, told):
    new = columns(200, 1)
    (finding,) = drifted(SUMMARY, typed_table(**new | {name: change(new[name])}))
    assert (finding.code, finding.columns) == ("drift", (name,))
    assert told in finding.message


def test_the_summary_keeps_no_rare_value_and_no_text():
    table = typed_table(["note"], name=["common"] * 50 + ["Ada Rare"], note=["private words"] * 51)
    saved = json.dumps(summarise(table, ["name", "note"]))
    assert "common" in saved
    assert "Ada" not in saved
    assert "private" not in saved
