"""Smoothing, totals and sampled steps against independent references."""

import numpy as np
import polars as pl
import pytest
from made_up_series import sales
from structured_tables import days, typed

from foldwise.forecast.horizon import Horizon
from foldwise.forecast.totals import Totals
from foldwise.solvers.smoothing import running_means, smoothed
from foldwise.tables.typing.clock import Clock


def path(y, season, steps, ticks=None):
    ticks = np.arange(len(y)) if ticks is None else ticks
    wanted = np.array([(len(y) - 1, step, ticks[-1] + step) for step in range(1, steps + 1)])
    return smoothed(y, ticks, np.array([len(y)]), season, steps, 20, wanted)


@pytest.mark.parametrize("relative", [False, True])
def test_smoothing_continues_a_trend_and_season_and_theta_half_the_trend(relative):
    time = np.arange(132)
    effect, line = np.random.default_rng(0).uniform(-0.3, 0.3, 12)[time % 12], 100 + 2.0 * time
    y = line * (1 + effect) if relative else line + 100 * effect
    found = path(y[:120], 12, 12)
    assert found[:, 0] == pytest.approx(y[120:], rel=0.01)
    assert y[-1] - found[-1, 1] == pytest.approx(12, rel=0.4)


def test_seasons_follow_the_ticks_across_gaps():
    ticks = np.flatnonzero(np.random.default_rng(1).random(200) < 0.8)
    assert path(10 + 5.0 * (ticks % 7 == 2), 7, 7, ticks)[:, 0] == pytest.approx(
        10 + 5.0 * ((ticks[-1] + np.arange(1, 8)) % 7 == 2), abs=0.5
    )


@pytest.mark.parametrize("season", [1, 4, 7])
def test_sharing_work_across_origins_gives_what_each_origin_gives_alone(season):
    rng = np.random.default_rng(season)
    y = np.concatenate([rng.poisson(0.5, 60), 50 + rng.normal(size=500).cumsum()]).astype(float)
    ticks, origins = np.append(np.arange(60), np.arange(500)), rng.permutation(560)[:40]
    wanted = np.column_stack([origins, np.full(40, 3), ticks[origins] + 3])
    together = smoothed(y, ticks, np.array([60, 560]), season, 3, 20, wanted)
    alone = [path(y[60 * (origin >= 60) : origin + 1], season, 3)[-1] for origin in origins]
    assert np.array_equal(together, alone)


def test_running_means_match_polars():
    values, position = np.random.default_rng(2).normal(size=40), np.arange(40) % 20
    expected = pl.DataFrame({"v": values, "s": np.arange(40) // 20}).select(pl.col("v").ewm_mean(alpha=0.2).over("s"))
    assert running_means(values, position, 5.0)[0] == pytest.approx(expected["v"].to_numpy())


@pytest.mark.parametrize(("period", "every"), [("hour", "1h"), ("day", "1d"), ("week", "1w"), ("quarter", "1q")])
def test_totals_match_polars(period, every):
    rows = sales(900).sample(fraction=1, shuffle=True, seed=0)
    found = Totals(period, Clock({"date": "when"})).of(typed(rows.to_dict()), "y", ("shop",), []).values.drop_nulls()
    expected = rows.group_by(pl.col("when").dt.truncate(every), "shop").agg(expected=pl.col("y").sum())
    both = found.join(expected, ["when", "shop"], "left").fill_null(0)
    assert (both["y"] == both["expected"]).all()
    assert both["y"].sum() > 0.8 * rows["y"].sum()
    for _, series in found.group_by("shop"):
        assert series["when"].equals(pl.datetime_range(series["when"][0], found["when"].max(), every, eager=True))


def test_an_empty_period_takes_a_known_value_that_does_not_give_it_away():
    rows = {"when": days([0, 0, 1, 2, 2]), "shop": list("ababa"), "y": np.ones(5)}
    rows |= {"holiday": [0, 0, 1, 0, 0], "price": [5, 9, 6, 8, 7]}
    found = Totals("day", Clock({"date": "when"})).of(typed(rows), "y", ("shop",), ["holiday", "price"]).values
    assert found.filter(y=0).select("shop", "holiday", "price").rows() == [("b", 1, 9)]


@pytest.mark.parametrize(("most", "each"), [(0, 1.5), (8_400, 3.5), (10**6, 12)])
def test_sampled_steps_are_distinct_and_even_in_every_month(most, each):
    series, position = np.divmod(np.arange(2_400), 240)
    entries, steps = Horizon(1, 12).sample(series, position, most)
    assert len(set(zip(entries, steps, strict=True))) == len(steps) == pytest.approx(each * 2_400, rel=0.02)
    counts = np.bincount(position[entries] % 12 * 12 + steps - 1, minlength=144)
    assert counts.min() > 0.5 * counts.mean()
