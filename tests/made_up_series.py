"""Made-up series for the tests of forecasts."""

import numpy as np
import polars as pl
from structured_tables import coded, days

import foldwise

QUICK = {"models": "linear", "effort": "quick", "jobs": 1}


def train(table, horizon, **options):
    return foldwise.train(table, "y", horizon=horizon, **QUICK | options)


def shops(sizes=(1, 30, 1000), length=150, seed=0):
    """Daily sales with a weekly pattern, a wandering level, planned promotions and a column that is not planned."""
    rng, count = np.random.default_rng(seed), len(sizes)
    day, shop = np.divmod(np.arange(count * length), count)
    promo = rng.random(len(day)) < 0.2
    level = 10 + 0.1 * rng.normal(size=(length, count)).cumsum(axis=0).ravel()
    y = np.array(sizes)[shop] * (level + 3 * (day % 7 == 5) + 5 * promo + rng.normal(0, 0.5, len(day)))
    columns = {"when": days(day), "shop": coded(shop), "promo": promo * 1.0, "x": rng.normal(size=len(day)), "y": y}
    return pl.DataFrame(columns).cast({"when": pl.Date})


def sales(length=200, seed=0):
    """Transactions in three shops, each of which sells on about a third of the days, 3 a day on average."""
    rng = np.random.default_rng(seed)
    day, shop = np.divmod(np.flatnonzero(rng.random(3 * length) < 1 / 3).repeat(3), 3)
    when = days(day + rng.uniform(0.4, 0.7, len(day)))
    return pl.DataFrame({"when": when, "shop": coded(shop), "y": rng.integers(1, 6, len(day))}).sort("when")


def blanked(table, rows):
    """The table with no target in its last rows."""
    return table.with_columns(y=pl.when(pl.int_range(pl.len()) < pl.len() - rows).then("y"))
