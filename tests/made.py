"""Small generated tables for the end-to-end tests."""

import numpy as np
import polars as pl

FAST = {"models": "linear,knn", "effort": "quick"}


def labelled(rows=240, seed=0, kind="binary"):
    """`target` can be learned from x1, x2 and colour, unless `kind` is noise."""
    rng = np.random.default_rng(seed)
    x1, x2 = rng.normal(size=(2, rows)).round(5)
    colour = rng.choice(["red", "green", "blue"], rows)
    signal = 1.5 * x1 - x2 + (colour == "red") + rng.normal(0, 0.8, rows)
    target = {
        "binary": np.where(signal > 0.3, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(signal, [-0.6, 1.2])],
        "regression": (100 + 10 * signal).round(3),
        "noise": rng.choice(["yes", "no"], rows),
    }[kind]
    return pl.DataFrame({"x1": x1, "x2": x2, "colour": colour, "target": target})


def priced(rows=240, seed=0, noise=0.3):
    """`target` is a price with a long upper tail, whose errors grow with it."""
    rng = np.random.default_rng(seed)
    x1, x2 = rng.normal(size=(2, rows)).round(5)
    colour = rng.choice(["red", "green", "blue"], rows)
    logs = 9 + 0.7 * x1 - 0.4 * x2 + 0.5 * (colour == "red") + rng.normal(0, noise, rows)
    return pl.DataFrame({"x1": x1, "x2": x2, "colour": colour, "target": np.exp(logs).round(2)})


def walk(days=500, seed=0):
    """A daily random walk."""
    rng = np.random.default_rng(seed)
    dates = np.datetime64("2020-01-01") + np.arange(days)
    return pl.DataFrame({"date": dates, "close": (500 + rng.normal(0, 3, days).cumsum()).round(2)})


def codes(result):
    return {finding["code"] for finding in result["findings"]}


def without_timings(result):
    families = [{**family, "seconds": None} for family in result["families"]]
    return {**result, "seconds": None, "families": families}
