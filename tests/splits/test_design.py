from dataclasses import replace

import numpy as np
import pytest

from foldwise.errors import InputError
from foldwise.options import SplitOptions
from foldwise.splits.design import SplitDesign, make_layout
from foldwise.splits.layout import Dependence, Split
from foldwise.splits.sets import distinct_training_sets
from foldwise.splits.verify import UnsoundSplit, verify_layout
from foldwise.target import Target

DAY = 86_400.0


def classes(*counts):
    return Target("y", np.repeat(np.arange(len(counts)), counts), tuple("abcdef"[: len(counts)]))


def quantities(rows, seed=0):
    return Target("y", np.random.default_rng(seed).lognormal(size=rows))


def grouped(groups):
    return Dependence(groups=np.asarray(groups), group="patient")


def daily(days, **more):
    return Dependence(times=np.asarray(days) * DAY, time="day", dated=True, **more)


def layout_of(target, dependence=None, **options):
    return make_layout(target, dependence or Dependence(), SplitOptions(**options))


def every_split(layout):
    return [*layout.outer, *(split for inner in layout.inner for split in inner), *layout.final]


def training_sets(layout):
    return len(distinct_training_sets(every_split(layout))[0])


def scored(splits):
    return sorted(np.concatenate([split.test for split in splits]))


def test_five_folds_share_fifteen_training_sets_and_each_class_evenly():
    target = classes(71, 23, 9)
    layout = layout_of(target)
    counts = np.array([np.bincount(target.values[split.test]) for split in layout.outer])
    assert layout.kind == "stratified"
    assert scored(layout.outer) == list(range(103))
    assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(axis=1)) == 1
    assert training_sets(layout) == 15
    assert [scored(inner) for inner in layout.inner] == [list(split.train) for split in layout.outer]


def test_a_shared_training_set_predicts_the_rows_of_all_its_splits():
    splits = every_split(layout_of(classes(20, 20)))
    sets, positions = distinct_training_sets(splits)
    for position, shared in enumerate(sets):
        served = [split for split, at in zip(splits, positions, strict=True) if at == position]
        assert all(np.array_equal(split.train, shared.train) for split in served)
        assert list(shared.test) == sorted(set(scored(served)))


def test_training_sets_of_equal_size_and_sum_stay_apart():
    splits = [Split(np.array(train), np.array([9])) for train in ([0, 3], [1, 2], [0, 3])]
    assert distinct_training_sets(splits)[1] == [0, 1, 0]


def test_quantities_are_stratified():
    target = quantities(100)
    ranks = target.values.argsort().argsort()
    for split in layout_of(target).outer:
        assert sorted(ranks[split.test] // 5) == list(range(20))


@pytest.mark.parametrize("rare", [1, 3])
def test_a_rare_class_is_spread_and_never_padded(rare):
    target = classes(50, 50, rare)
    layout = layout_of(target)
    assert scored(layout.outer) == list(range(100 + rare))
    assert max((target.values[split.test] == 2).sum() for split in layout.outer) == 1


def test_a_class_of_one_row_is_never_sealed_away():
    for common in range(20, 30):
        assert common in layout_of(classes(common, 1, 30), test=0.5).development


def test_the_seed_decides_the_folds():
    first, again, other = (layout_of(quantities(60), seed=seed).outer[0].test for seed in (1, 1, 2))
    assert list(first) == list(again) != list(other)


def test_repeats_are_new_partitions():
    layout = layout_of(classes(30, 30), grouped(np.repeat(np.arange(20), 3)), repeats=3)
    assert scored(layout.outer) == sorted(list(range(60)) * 3)
    assert len({tuple(split.test) for split in layout.outer}) == 15


@pytest.mark.parametrize(
    ("options", "outer", "inner"),
    [({"inner_folds": 5}, 5, 5), ({"folds": 2}, 2, 5), ({"folds": 10}, 10, 9), ({"ratios": "80/20"}, 1, 5)],
)
def test_numbers_of_folds(options, outer, inner):
    assert [len(splits) for splits in layout_of(classes(40, 40), **options).inner] == [inner] * outer


def test_leave_one_out_adds_only_fifteen_training_sets():
    layout = layout_of(classes(40, 20), folds="loo")
    assert [list(split.test) for split in layout.outer] == [[row] for row in range(60)]
    assert training_sets(layout) == 75


def test_leave_one_group_out():
    groups = np.arange(70) % 7
    layout = layout_of(quantities(70), grouped(groups), folds="loo")
    assert [set(groups[split.test]) for split in layout.outer] == [{group} for group in range(7)]


@pytest.mark.parametrize("ratios", ["60/20/20", (0.6, 0.2, 0.2), "6:2:2"])
def test_three_way(ratios):
    target = classes(150, 50)
    layout = layout_of(target, ratios=ratios)
    (tuning,), (outer,) = layout.final, layout.outer
    counts = [list(np.bincount(target.values[rows])) for rows in (tuning.train, tuning.test, outer.test)]
    assert counts == [[90, 30], [30, 10], [30, 10]]
    assert (len(outer.train), len(layout.development)) == (160, 200)


@pytest.mark.parametrize("test", [0.25, "0.25", "25%"])
def test_sealed_rows_are_in_no_split(test):
    layout = layout_of(classes(60, 40), test=test)
    assert len(layout.sealed) == 25
    assert not any(np.isin(layout.sealed, [*split.train, *split.test]).any() for split in every_split(layout))


def test_a_test_table_is_taken_as_it_is():
    layout = make_layout(quantities(60), grouped(np.arange(60) % 10), SplitOptions(test="a.csv"), np.arange(50, 60))
    assert list(layout.development) == list(range(50))


@pytest.mark.parametrize("n_groups", [60, 3_000])
def test_grouped_folds_are_balanced_in_size_and_class(n_groups):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), rng.integers(1, 12, n_groups))
    target = Target("y", (rng.random(n_groups) < 0.3).astype(np.intp)[groups], ("a", "b"))
    layout = layout_of(target, grouped(groups))
    assert layout.kind == "grouped"
    for split in layout.outer:
        assert len(split.test) == pytest.approx(len(groups) / 5, rel=0.07)
        assert target.values[split.test].mean() == pytest.approx(target.values.mean(), abs=0.04)


def test_few_groups_give_fewer_folds_unless_more_were_asked_for():
    dependence = grouped(np.arange(40) % 4)
    assert len(layout_of(quantities(40), dependence).outer) == 4
    with pytest.raises(InputError, match=r"5 groups in 'patient', but there are 4.*--group none"):
        layout_of(quantities(40), dependence, folds=5)


def test_tied_copies_do_not_change_the_kind():
    ties = np.arange(60) // 2
    assert layout_of(quantities(60), Dependence(groups=ties)).kind == "stratified"
    assert layout_of(quantities(60), daily(ties, groups=ties)).kind == "time"


def test_forward_folds_score_the_later_half_and_share_their_training_sets():
    days = np.random.default_rng(0).permutation(np.arange(300) // 3)
    layout = layout_of(quantities(300), daily(days))
    assert [(days[split.train].max(), days[split.test].max()) for split in layout.outer] == [
        (last, last + 10) for last in range(49, 99, 10)
    ]
    assert training_sets(layout) == 7


@pytest.mark.parametrize(("gap", "horizon", "apart"), [(3, 0, 4), ("3", 0, 4), ("1w", 0, 8), (None, 5, 5), (0, 1, 1)])
def test_the_gap_holds_at_every_level(gap, horizon, apart):
    layout = layout_of(quantities(200), daily(np.arange(200), horizon=horizon), gap=gap, test=0.1)
    splits = [*every_split(layout), Split(layout.development, layout.sealed)]
    assert {split.test.min() - split.train.max() for split in splits} == {apart}


def test_test_from_seals_from_that_day_on():
    layout = layout_of(quantities(100), daily(np.arange(100)), test_from="1970-03-01")
    assert list(layout.sealed) == list(range(59, 100))


def test_rows_with_no_time_are_in_no_split():
    layout = layout_of(quantities(100), daily(np.where(np.arange(100) == 7, np.nan, np.arange(100))))
    assert not any(7 in split.train or 7 in split.test for split in every_split(layout))


def test_three_distinct_times_are_enough():
    layout = layout_of(quantities(30), daily(np.arange(30) // 10))
    assert (scored(layout.outer), scored(layout.inner[0])) == (list(range(20, 30)), list(range(10, 20)))


def test_groups_that_arrive_over_time_are_all_scored():
    layout = layout_of(quantities(400), daily(np.arange(400), groups=np.arange(400) // 4, group="patient"))
    assert (layout.kind, scored(layout.outer)) == ("grouped_time", list(range(200, 400)))


def test_a_forecast_continues_its_series():
    layout = layout_of(quantities(300), daily(np.arange(300) // 3, groups=np.arange(300) % 3, group="shop", horizon=1))
    assert (layout.kind, scored(layout.outer)) == ("time", list(range(150, 300)))


def random_request(rng):
    rows = int(rng.integers(4, 150))
    target = quantities(rows) if rng.random() < 0.5 else Target("y", rng.permutation(rows) % 3, ("a", "b", "c"))
    dependence, options = Dependence(), dict(rng.choice([{}, {"folds": 2}, {"folds": 12}, {"ratios": "80/10/10"}]))
    if rng.random() < 0.5:
        dependence = grouped(rng.integers(0, rng.integers(2, 60), rows) * 7)
    if rng.random() < 0.5:
        dependence = replace(dependence, times=DAY * rng.integers(0, rng.integers(2, 90), rows), time="t", dated=True)
        options |= rng.choice([{}, {"gap": 2}, {"gap": "3d"}])
    return target, dependence, SplitOptions(**options | rng.choice([{}, {}, {"test": 0.3}, {"inner_folds": 3}]))


def test_any_request_is_met_soundly_or_refused():
    rng, made = np.random.default_rng(0), 0
    for _ in range(400):
        target, dependence, options = random_request(rng)
        try:
            layout = make_layout(target, dependence, options)
        except InputError:
            continue
        made += 1
        units = np.arange(len(target.values)) if dependence.groups is None else dependence.groups
        for split in every_split(layout):
            assert not set(units[split.train]) & set(units[split.test])
            assert dependence.times is None or max(dependence.times[split.train]) < min(dependence.times[split.test])
        if options.ratios is None:
            alone = SplitDesign(target.values, dependence, options).folds(layout.development)
            assert [list(split.test) for split in alone] == [list(split.test) for split in layout.outer]
    assert made > 250


@pytest.mark.parametrize(
    ("dependence", "options", "message"),
    [
        (None, {"folds": 1}, "--folds must be a whole number of 2 or more"),
        (None, {"folds": 51}, "51 folds need at least 51 rows, but there are 50"),
        (None, {"repeats": 0}, "--repeats"),
        (None, {"repeats": 10**6}, "too many"),
        (None, {"seed": -1}, "--seed"),
        (None, {"ratios": "60/20/30"}, "add up to 110"),
        (None, {"ratios": "most/rest"}, "such as 60/20/20"),
        (None, {"ratios": "60/20/20", "folds": 3}, "cannot be combined with --folds"),
        (None, {"test": 20}, "between 0 and 1"),
        (None, {"gap": 3}, "--time"),
        (None, {"test_from": "2020-01-01"}, "--time"),
        (grouped(np.arange(50) % 2), {}, "at least 3 groups in 'patient'"),
        (daily(np.arange(50) % 2), {}, "at least 3 distinct times in 'day', but there are 2"),
        (daily(np.arange(50)), {"gap": "1y"}, "shorter --gap"),
        (daily(np.arange(50)), {"gap": "soon"}, "such as 30min"),
        (daily(np.arange(50)), {"repeats": 2}, "--time none"),
        (daily(np.arange(50)), {"test_from": "01/02/1970"}, "year first"),
        (daily(np.arange(50)), {"test_from": "1971-01-01"}, "runs from 1970-01-01 to 1970-02-19"),
        (Dependence(times=np.arange(50.0), time="step"), {"gap": "7d"}, "'step' holds no dates"),
    ],
)
def test_impossible_requests_name_the_cause(dependence, options, message):
    with pytest.raises(InputError, match=message):
        layout_of(quantities(50), dependence, **options)


def test_sealing_all_of_a_class_in_time_is_refused():
    with pytest.raises(InputError, match="'y' = 'a'"):
        layout_of(classes(45, 5), daily(np.arange(50)), test=0.2)


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda layout: {"dependence": grouped(np.arange(50) % 7)}, "both sides"),
        (lambda layout: {"dependence": daily(np.arange(50))}, "future"),
        (lambda layout: {"inner": layout.inner[::-1]}, "may not see"),
        (lambda layout: {"sealed": np.array([3])}, "both sides"),
        (lambda layout: {"outer": layout.outer * 2, "inner": layout.inner * 2}, "twice"),
    ],
)
def test_verification_catches_a_leaking_layout(spoil, fault):
    layout = layout_of(quantities(50))
    with pytest.raises(UnsoundSplit, match=fault):
        verify_layout(replace(layout, **spoil(layout)), 50)


def test_weightless_rows_are_left_out_only_where_a_fold_would_have_no_weight():
    values, options = np.arange(60.0), SplitOptions()
    most = Target("y", values, weights=1.0 * (values % 10 > 0))
    outside_one_fold = make_layout(most, Dependence(), options).outer[0].train
    few = Target("y", values, weights=1.0 * np.isin(values, outside_one_fold))
    assert len(make_layout(most, Dependence(), options).development) == 60
    layout = make_layout(few, Dependence(), options)
    assert layout.development.tolist() == np.flatnonzero(few.weights).tolist()
    with pytest.raises(InputError, match="Only 2 of the rows have a weight above 0"):
        make_layout(Target("y", values, weights=1.0 * (values < 2)), Dependence(), options)
