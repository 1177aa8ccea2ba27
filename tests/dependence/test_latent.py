"""Structures that no column names, and their honest look-alikes."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import adjusted_rand_score
from structured_tables import labels, look, plain, reordered, typed, with_levels

from foldwise.dependence.blocks import ward_merges
from foldwise.dependence.oversampling import interpolated_rows
from foldwise.splits.layout import CLUSTER, NEAR_COPIES, ROW_ORDER, SHARED_ATTRIBUTES, STRETCH


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def kept_together(seen, level):
    """The share of rows that are in their level's commonest group."""
    groups = seen.dependence.groups
    return sum(np.bincount(groups[level == each]).max() for each in np.unique(level)) / len(level)


def series(rng, rows=400):
    values = np.array([np.convolve(each, np.ones(20), "valid") for each in rng.normal(size=(5, rows + 19))])
    return dict(zip("abcdy", values, strict=True))


def test_ward_merges_cost_what_scipys_do(rng):
    points = rng.normal(size=(150, 4))
    assert ward_merges(points)[1] == pytest.approx(linkage(points, "ward")[:, 2] ** 2 / 2, rel=0.01, abs=0.001)


@pytest.mark.parametrize("count", [8, 30])
def test_speakers_and_batches_are_found_as_clusters(rng, count):
    level = rng.permutation(np.arange(480) % count)
    seen = look(with_levels(rng, level, likeness=2, effect=2, columns=10))
    assert (seen.split, seen.doubtful, seen.unused) == ((CLUSTER, None), CLUSTER, {})
    assert adjusted_rand_score(level, seen.dependence.groups) > 0.8


def test_batches_that_touch_are_found_too(rng):
    level = rng.permutation(np.arange(640) % 16)
    assert (
        look(with_levels(rng, level, likeness=2.2, effect=2, columns=6) | {"z": rng.normal(size=640)}).split[0]
        == CLUSTER
    )


def test_clusters_that_are_the_classes_are_left_alone(rng):
    level = rng.integers(0, 10, 500)
    columns = with_levels(rng, level, likeness=2, columns=8) | {"y": [f"kind {each}" for each in level]}
    assert look(columns).split == (None, None)


def test_samples_clustered_in_space_stay_together(rng):
    site = rng.integers(0, 25, 500)
    east, north = rng.uniform(0, 10, (2, 25))[:, site] + rng.normal(0, 0.04, (2, 500))
    seen = look({"c1": east, "c2": north} | with_levels(rng, site, likeness=0, effect=2))
    assert seen.split == (CLUSTER, None) and kept_together(seen, site) > 0.95
    assert seen.said("groups")[0].columns == ("c1", "c2")


def test_a_smooth_surface_sampled_everywhere_is_left_alone(rng):
    east, north = rng.uniform(0, 10, (2, 500))
    assert look({"c1": east, "c2": north, "y": np.sin(east) * north + rng.normal(size=500)}).split == (None, None)


def test_jittered_copies_stay_together(rng):
    source = rng.permutation(np.arange(450) // 3)
    columns = reordered(plain(rng, 150, 6, classes=True), source)
    seen = look({name: each if name == "y" else each + rng.normal(0, 0.02, 450) for name, each in columns.items()})
    assert seen.split[0] in (NEAR_COPIES, CLUSTER) and kept_together(seen, source) > 0.97


def test_people_are_found_by_their_attributes(rng):
    person = rng.permutation(np.arange(500) // 5)
    seen = look(with_levels(rng, person, likeness=0, effect=2, attributes=3, columns=2))
    assert (seen.split, seen.unused) == ((SHARED_ATTRIBUTES, None), {})
    assert kept_together(seen, person) == 1


def test_a_panel_with_no_id_is_split_into_runs(rng):
    person = np.arange(700) // 7
    seen = look(with_levels(rng, person, likeness=2, effect=2, columns=4))
    assert seen.split[0] in (STRETCH, CLUSTER, NEAR_COPIES) and kept_together(seen, person) > 0.95


def test_a_series_with_no_date_goes_forward_unless_overridden(rng):
    columns = series(rng)
    seen = look(columns)
    assert seen.split == (None, ROW_ORDER) and (np.diff(seen.dependence.times) > 0).all()
    assert look(columns, time="none").split == (None, None)
    assert look(plain(rng), time="row").split == (None, ROW_ORDER)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_period_under_another_name_is_time(rng, shuffle):
    period = 1 + np.arange(900) // 30
    columns = plain(rng, 900) | {"c1": period, "adverts": rng.integers(50, 400, 31)[period]}
    columns["y"] = columns["y"] - period / 4
    assert look(reordered(columns, rng.permutation(900)) if shuffle else columns).split == (None, "c1")


@pytest.mark.parametrize("key", ["y", "x0", "age"])
@pytest.mark.parametrize("classes", [False, True])
def test_sorting_a_plain_table_changes_nothing(rng, key, classes):
    columns = plain(rng, 500) | {"age": rng.integers(18, 80, 500)}
    y = columns["y"] + np.sin(columns["age"] / 15) + columns["x0"] ** 2
    columns["y"] = labels(y > 1) if classes else y
    seen = look(reordered(columns, np.argsort(columns[key], kind="stable")))
    assert (seen.split, seen.unused) == ((None, None), {})


def test_interpolated_rows_are_told_from_their_sources(rng):
    real = rng.normal(size=(300, 6))
    near = np.argsort(((real[:50, None] - real[:50]) ** 2).sum(axis=2), axis=1)[:, 1:5]
    start = rng.integers(0, 50, 200)
    made = real[start] + rng.random((200, 1)) * (real[near[start, rng.integers(0, 4, 200)]] - real[start])
    table = typed(dict(zip("abcdef", np.vstack([real, made]).round(4).T, strict=True)))
    found = interpolated_rows(table, list("abcdef"), np.arange(500))
    assert (found < 300).sum() <= 3 and (found >= 300).sum() >= 196
    assert not len(interpolated_rows(table, list("abcdef"), np.arange(300)))
