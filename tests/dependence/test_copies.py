import numpy as np
import pytest
from structured_tables import coded, days, labels, look, plain, reordered, with_levels


def tied(seen, source):
    groups = seen.dependence.groups
    return groups is not None and len(set(zip(groups, source, strict=True))) == len(set(source)) == len(set(groups))


@pytest.mark.parametrize("labelled", ["not", "before copying", "after copying"])
def test_copies_stay_together_whatever_their_ids_and_dates(labelled):
    rng = np.random.default_rng(0)
    source = rng.integers(0, 100, 300)
    columns = reordered(plain(rng, 100, classes=True), source)
    if labelled != "not":
        number = source if labelled == "before copying" else np.arange(300)
        columns |= {"c1": coded(number), "saved": days(rng.uniform(0, 99, 300)[number])}
    seen = look(columns)
    assert tied(seen, source)
    assert seen.split == (None, None)
    assert seen.unused == ({} if labelled == "not" else {"c1": "identifier"})
    assert f"{300 - len(set(source))} rows repeat" in seen.said("duplicates")[0].message


def test_copies_with_conflicting_labels_stay_together_too():
    rng = np.random.default_rng(1)
    source = np.arange(200) % 100
    assert tied(look(reordered(plain(rng, 100), source) | {"y": labels(rng.random(200) < 0.5)}), source)


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("rows", [60, 2_000])
def test_repeats_are_natural_where_few_rows_are_possible(one_hot, rows):
    rng = np.random.default_rng(2)
    x = rng.integers(0, 4, (3, rows))
    flags = {f"x{at}_{level}": 1 * (values == level) for at, values in enumerate(x) for level in range(4)}
    columns = flags if one_hot else {f"x{at}": values for at, values in enumerate(x)}
    seen = look(columns | {"y": labels(x[0] + rng.normal(size=rows) > 1)})
    assert seen.dependence.groups is None
    assert not seen.said("duplicates")


def test_a_repeated_quantity_shows_copies_among_few_possible_inputs():
    rng = np.random.default_rng(3)
    source = np.arange(400) % 200
    assert tied(
        look(
            reordered({"a": rng.integers(0, 3, 200), "b": rng.integers(0, 3, 200), "y": rng.normal(size=200)}, source)
        ),
        source,
    )


def test_subjects_that_share_a_copied_row_are_joined():
    level = np.arange(300) // 6
    columns = with_levels(np.random.default_rng(4), level)
    for values in columns.values():
        values[-1] = values[0]
    groups = look(columns | {"patient": level}, drop=["patient"]).dependence.groups
    assert groups[0] == groups[-2] and len(set(groups)) == 49


def test_group_none_lets_copies_part():
    columns = reordered(plain(np.random.default_rng(5), 100), np.arange(200) % 100)
    assert look(columns, group="none").dependence.groups is None
