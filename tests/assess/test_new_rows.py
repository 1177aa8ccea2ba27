"""What `test` says of ordinary batches, and of rows that repeat training rows."""

import numpy as np
import polars as pl
import pytest
from made import codes, labelled

import foldwise

QUICK = {"models": "linear", "effort": "quick", "jobs": 1}


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_ordinary_batches_are_inside_and_spoilt_ones_are_not(kind):
    run = foldwise.train(labelled(5000, kind=kind), "target", **QUICK)
    batches = [labelled(250, seed, kind) for seed in range(1, 21)]
    results = [run.test(batch) for batch in batches]
    assert sum(result["inside_interval"] for result in results) >= 18
    assert any("scatter of 250 rows" in result["verdict"] for result in results)
    assert all(result["inside_interval"] == ("clearly" not in result["verdict"]) for result in results)
    for batch in batches[:3]:
        spoilt = run.test(batch.with_columns(pl.col("x2").reverse()))
        assert not spoilt["inside_interval"]
        assert "clearly worse" in spoilt["verdict"]
        assert "drifted" not in spoilt["verdict"]


def coarse(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 5, (rows, 5))
    return pl.DataFrame(x).with_columns(target=x[:, 0] + rng.normal(size=rows) > 2)


def test_ordinary_repeats_are_scored_without_a_warning():
    run = foldwise.train(coarse(1500, 0), "target", **QUICK)
    result = run.test(coarse(250, 1))
    assert result["rows"]["seen_in_training"] > 30
    assert result["rows"]["used"] == 250
    assert "shared_rows" not in codes(result)
    copied = run.test(pl.concat([coarse(1500, 0)[:150], coarse(100, 2)]))
    assert [each["level"] for each in copied["findings"] if each["code"] == "shared_rows"] == ["warning"]
    assert copied["rows"]["used"] <= 100
