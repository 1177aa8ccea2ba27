"""What holds for every form and option, on seeded tables with every kind of column."""

import copy
import io
import pickle

import numpy as np
import polars as pl
import pytest
from typed_tables import typed_table

from foldwise.errors import InputError
from foldwise.options import PrepareOptions
from foldwise.recipe import levels
from foldwise.recipe.features import Features
from foldwise.recipe.fit import fit_recipe
from foldwise.recipe.memo import Memo
from foldwise.recipe.recipe import Recipe
from foldwise.store.archive import read_archive, write_archive
from foldwise.target import Target

OPTIONS = [{}, {"scale": "robust"}, {"select": 3}, {"pca": 4}, {"cluster_features": 3}]
cases = pytest.mark.parametrize(
    ("form", "options"), [(form, options) for form in ("scaled", "native", "ordinal") for options in OPTIONS]
)


def mixed(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows)
    columns = {
        "plain": rng.normal(size=rows) + y,
        "skewed": rng.lognormal(0, 2, rows),
        "few": rng.choice(["a", "b", "c"], rows),
        "many": [f"m{code}" for code in 3 * rng.integers(30, size=rows) + y],
        "when": (rng.integers(0, 10**8, rows) * 10**6).astype("datetime64[us]"),
        "note": [f"word{label} " + " ".join(map(str, rng.integers(50, size=4))) for label in y],
    }
    gappy = {
        name: pl.Series(cells).scatter(np.flatnonzero(rng.random(rows) < 0.1), None) for name, cells in columns.items()
    }
    return typed_table(["note"], **gappy, empty=np.full(rows, np.nan)), Target("y", y, ("a", "b", "c"))


def of(table):
    return Features.from_table(table, list(table.columns))


@cases
def test_rows_outside_the_training_set_change_nothing(form, options):
    table, target = mixed()
    train = np.arange(0, 300, 2)
    among_others = fit_recipe(of(table).take(train), target.take(train), form, PrepareOptions(**options), 0)
    alone = fit_recipe(of(table.take(train)), target.take(train), form, PrepareOptions(**options), 0)
    np.testing.assert_array_equal(among_others[1], alone[1])
    np.testing.assert_equal(among_others[0].to_state(), alone[0].to_state())


@cases
def test_a_saved_recipe_gives_a_lone_row_what_it_gets_in_a_batch(form, options):
    table, target = mixed()
    recipe, x = fit_recipe(pickle.loads(pickle.dumps(of(table))), target, form, PrepareOptions(**options), 0)
    write_archive(file := io.BytesIO(), "recipe", recipe.to_state())
    reloaded, new = Recipe.from_state(read_archive(file)[1]), mixed(12, seed=1)[0]
    batch = recipe.transform(of(new))
    np.testing.assert_array_equal(np.vstack([reloaded.transform(of(new.take([row]))) for row in range(12)]), batch)
    assert x.shape[1] == batch.shape[1] == len(recipe.output_names) == len(recipe.sources)
    assert x.flags.c_contiguous
    assert x.dtype == batch.dtype == (np.float64 if form == "scaled" else np.float32)
    assert form == "native" or (np.isfinite(x).all() and np.isfinite(batch).all())


@cases
@pytest.mark.parametrize("rows", [1, 2, 7])
def test_tiny_training_sets_work(form, options, rows):
    table, target = mixed()
    features, train = of(table), np.arange(rows)
    recipe, x = fit_recipe(features.take(train), target.take(train), form, PrepareOptions(**options), 0)
    assert recipe.transform(features).shape == (300, x.shape[1])
    assert recipe.transform(features.take(train[:0])).shape == (0, x.shape[1])
    assert not np.isinf(x).any()


@pytest.mark.parametrize("name", ["plain", "many", "when", "note"])
def test_with_column_changes_that_column_alone(name):
    table, target = mixed()
    recipe, _ = fit_recipe(of(table), target, "scaled", PrepareOptions(), 0)
    part, order = of(table).take(np.arange(50, 100)), np.arange(50)[::-1]
    before, own = recipe.transform(part), np.array(recipe.sources) == name
    np.testing.assert_array_equal(recipe.transform(part.with_column(name, order)), np.where(own, before[order], before))
    np.testing.assert_array_equal(recipe.transform(part), before)


def test_what_earlier_fits_left_behind_changes_nothing():
    table, target = mixed()
    used, options = of(table), PrepareOptions()
    for rows in (np.arange(200), np.arange(100, 300)):
        for form in ("scaled", "native", "ordinal"):
            recipe, x = fit_recipe(used.take(rows), target.take(rows), form, options, 0)
            np.testing.assert_array_equal(x, fit_recipe(of(table).take(rows), target.take(rows), form, options, 0)[1])
            np.testing.assert_array_equal(recipe.transform(used), recipe.transform(of(table)))
    changed = used.with_column("plain", np.zeros(300, np.intp)).take(rows)
    assert fit_recipe(changed, None, "ordinal", options, 0)[0].encoding.encoders[0].fills[0] == used.values[0, 0]


def test_a_memo_forgets_its_oldest_results_and_is_not_pickled():
    memo = Memo(200)
    first, _, third = (memo.get(key, lambda: np.zeros(10)) for key in "abc")
    assert memo.get("c", list) is third
    assert memo.get("a", list) is not first
    assert pickle.loads(pickle.dumps(memo)).get("c", list) == []


def arrays_in(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        if isinstance(value, np.ndarray) and value.size:
            yield state, key
        elif isinstance(value, dict | list):
            yield from arrays_in(value)


def test_any_damaged_array_is_refused():
    table, target = mixed()
    state = fit_recipe(of(table), target, "ordinal", PrepareOptions(cluster_features=2), 0)[0].to_state()
    count = len(list(arrays_in(state)))
    assert count > 30
    for position in range(count):
        damaged = copy.deepcopy(state)
        holder, key = list(arrays_in(damaged))[position]
        holder[key] = holder[key] + 10**6 if holder[key].dtype.kind == "i" else holder[key][..., 1:]
        with pytest.raises(InputError, match="damaged"):
            Recipe.from_state(damaged)


def test_few_cells_are_numbered_as_many_are(monkeypatch):
    cells = pl.Series(["b", None, "é", "", "Z", "b", "😀", "\uff5e", "a b"])
    few = levels.factorise(cells)
    monkeypatch.setattr(levels, "_FEW_CELLS", 0)
    assert [part.tolist() for part in few] == [part.tolist() for part in levels.factorise(cells)]
