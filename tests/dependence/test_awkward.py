import json

import numpy as np
import pytest
from structured_tables import coded, days, look, target_of, typed

from foldwise.errors import InputError
from foldwise.forecast.training_rows import make_forecast
from foldwise.options import TrainOptions
from foldwise.splits.design import make_layout

NAMES = ["id", "patient", "year", "month", "day", "hour", "time", "date", "store", "t", "^.*$", "*", "index", "c1"]


def awkward_column(rng, rows):
    level = rng.integers(0, rng.choice([1, 2, 5, 30, 10_000]), rows)
    level = [level, np.sort(level), np.arange(rows)][rng.integers(3)]
    blank = rng.random(rows) < rng.choice([0, 0, 0, 0.1, 0.9, 1])
    kind = rng.integers(7)
    if kind == 0:
        return np.where(blank, np.datetime64("NaT", "us"), days(level * rng.choice([0.01, 1, 30.4])))
    if kind == 1:
        texts = coded(level, rng.choice(["", "S_1-", "2020-", "a b ", "1:"]))
        return [None if gone and row else text for row, (text, gone) in enumerate(zip(texts, blank, strict=True))]
    numbers = [level, level + 1999, level * 1e300, level * 1e-300, rng.normal(size=rows)][kind - 2]
    return np.where(blank, np.nan, numbers)


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 5, 13, 40, 150]))
    columns = {str(name): awkward_column(rng, rows) for name in rng.choice(NAMES, rng.integers(1, 6), replace=False)}
    y = np.arange(rows) * rng.choice([2, 3, rows]) // rows
    return rng, columns | {"y": coded(y) if y.max() < 3 and seed % 2 else y * rng.choice([1, 1e150, 1e-150])}


@pytest.mark.filterwarnings("error")
def test_any_table_gives_an_answer_or_a_plain_refusal():
    answered = 0
    for seed in range(250):
        rng, columns = awkward_table(seed)
        options = {str(rng.choice(["group", "time"])): next(iter(columns))} if seed % 4 == 0 else {}
        options |= {"test": rng.choice([0.2, 0.5, 0.9])} if seed % 3 == 0 else {}
        try:
            seen = look(columns, target=None if seed % 7 == 0 else "y", **options)
        except InputError:
            assert options
            continue
        answered += 1
        assert set(seen.unused) <= set(columns)
        assert all(
            part is None or len(part) == len(columns["y"]) for part in (seen.dependence.groups, seen.dependence.times)
        )
    assert answered > 200


@pytest.mark.filterwarnings("error")
def test_any_table_gives_a_forecast_or_a_plain_refusal():
    answered = 0
    for seed in range(250):
        rng, columns = awkward_table(seed)
        table, horizon = typed(columns), int(rng.choice([1, 3]))
        target, inputs = target_of(table), list(columns)[:-1]
        try:
            options = TrainOptions(horizon=horizon, time=inputs[0] if seed % 2 else None)
            made = make_forecast(table, target, inputs, options, lambda _, *rows: make_layout(*rows, TrainOptions()))
        except InputError:
            continue
        answered += 1
        json.dumps(made.spec.to_json(), allow_nan=False)
        assert made.spec.next_rows(made.spec.history(table)).inputs.values.columns == made.inputs
    assert answered > 15
