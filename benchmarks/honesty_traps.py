"""Generated tables whose true score is known: traps that flatter a shuffled split, and honest controls.

Each maker returns the table to train on, and the rows that the model will really meet. The target is `y`.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

FRESH = 4_000


@dataclass(frozen=True)
class Case:
    make: object
    structure: str = "independent"  # as in honesty_labels.csv
    leaks: str = ""
    ordered: bool = False  # the file's order carries something, so it may not be shuffled


def frame(x, y, **more):
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(**more, y=y if y.dtype.kind != "f" else y.round(4))


def yes(flags):
    return np.where(flags, "yes", "no")


def mixed(rng, table):
    return table.iloc[rng.permutation(len(table))].reset_index(drop=True)


def plain(rng, rows, columns=5, classes=False):
    x = rng.normal(size=(rows, columns))
    y = x[:, 0] + 0.7 * x[:, 1] + rng.normal(size=rows)
    return frame(x, yes(y > 0) if classes else y)


def drawn(make, rows=600, **options):
    """A case whose new rows are made as its old ones were."""
    return lambda rng: (make(rng, rows, **options), make(rng, FRESH, **options))


def subjects(rng, rows, each=8, noise=0.5, columns=6, label=None, classes=False, shuffle=True, uneven=False):
    count = rows // each
    level = np.sort(rng.integers(0, count, rows)) if uneven else np.arange(rows) // each
    x = rng.normal(size=(count + 1, columns))[level] + noise * rng.normal(size=(rows, columns))
    x[:, 0] = rng.normal(size=rows)
    y = 0.6 * x[:, 0] + rng.normal(size=count + 1)[level] + 0.3 * rng.normal(size=rows)
    level = level + 10_000 * (rows == FRESH)
    names = {
        None: {},
        "number": {"nr": level + 1},
        "code": {"code": [f"K{each:05}" for each in level]},
        "part": {"file": [f"rec_{each:05}_{row}.wav" for row, each in enumerate(level)]},
    }
    table = frame(x, yes(y > 0) if classes else y, **names[label])
    return mixed(rng, table) if shuffle else table


def batches(rng, count, **options):
    return subjects(rng, 800, 800 // count, **options), subjects(rng, FRESH, 4, **options)


def attributes(rng, rows, classes=False):
    person = rng.permutation(np.arange(rows) // 5)
    fixed = {"a": (20, 80), "b": (150, 200), "c": (50, 110), "d": (0, 2)}
    x = rng.normal(size=(rows, 3))
    y = 0.6 * x[:, 0] + rng.normal(size=rows)[person] + 0.3 * rng.normal(size=rows)
    more = {name: rng.integers(*span, rows)[person] for name, span in fixed.items()}
    return frame(x, yes(y > 0) if classes else y, **more)


def copies(rng, jitter=0.0, edits=0, times=3, classes=True, rows=250):
    table = plain(rng, rows, 8, classes).iloc[np.repeat(np.arange(rows), times)].reset_index(drop=True)
    x = table.iloc[:, :8].to_numpy() + jitter * rng.normal(size=(len(table), 8))
    for _ in range(edits):
        x[np.arange(len(x)), rng.integers(2, 8, len(x))] = rng.normal(size=len(x))
    return mixed(rng, frame(x, table["y"].to_numpy())), plain(rng, FRESH, 8, classes)


def oversampled(rng, signal, columns=8):
    def make(rows):
        y = rng.random(rows) < 0.15
        return rng.normal(size=(rows, columns)) + signal * y[:, None] * (np.arange(columns) < 2), y

    x, y = make(500)
    rare, extra = x[y], (~y).sum() - y.sum()
    near = np.argsort(((rare[:, None] - rare) ** 2).sum(axis=2), axis=1)[:, 1:6]
    start = rng.integers(0, len(rare), extra)
    made = rare[start] + rng.random((extra, 1)) * (rare[near[start, rng.integers(0, 5, extra)]] - rare[start])
    new_x, new_y = make(FRESH)
    return mixed(rng, frame(np.vstack([x, made]), yes(np.append(y, [True] * extra)))), frame(new_x, yes(new_y))


def sites(rng, rows, each=20, classes=False):
    site = np.arange(rows) // each
    place = rng.uniform(0, 10, (rows, 2))[site] + 0.05 * rng.normal(size=(rows, 2))
    x = rng.normal(size=(rows, 4))
    y = 0.6 * x[:, 0] + rng.normal(size=rows)[site] + 0.3 * rng.normal(size=rows)
    return mixed(rng, frame(x, yes(y > 0) if classes else y, u=place[:, 0].round(4), v=place[:, 1].round(4)))


def wandering(rng, rows, columns, memory):
    values = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


def series(rng, clock=None, memory=0.95, classes=False, shuffle=False):
    values = wandering(rng, 800 + FRESH, 7, memory)
    y = 0.7 * values[:, 0] + values[:, 6]
    step = np.arange(len(y))
    clocks = {None: {}, "date": {"d": pd.Timestamp("2001-01-01") + pd.to_timedelta(step, "D")}, "step": {"k": step}}
    table = frame(values[:, :6], yes(y > 0) if classes else y, **clocks[clock])
    return mixed(rng, table[:800]) if shuffle else table[:800], table[800:]


def windows(rng, width=30, classes=False):
    signals = rng.normal(size=(6, 800 + FRESH + width - 1))
    means = np.array([np.convolve(each, np.ones(width), "valid") for each in signals]).T / np.sqrt(width)
    y = 0.5 * means[:, 0] + means[:, 5]
    table = frame(means[:, :5], yes(y > 0) if classes else y)
    return table[:800], table[800:]


def periods(rng, first, count=24):
    """Each period has a shock of its own, which its `level` lets a model look up."""

    def make(period):
        shock, level = rng.normal(size=(2, period.max() + 1))
        x = rng.normal(size=(len(period), 3))
        return frame(
            x, x[:, 0] + shock[period] + 0.4 * rng.normal(size=len(x)), p=first + period, level=level[period].round(2)
        )

    return make(np.arange(count * 35) // 35), make(count + np.arange(FRESH) // 10)


def leaky(leak, classes=True):
    """New rows get the leaking columns of other rows, since the true values are not known in time."""

    def make(rng):
        tables = []
        for rows in (600, FRESH):
            table = plain(rng, rows)
            hidden = table["y"].to_numpy()
            columns = {"y": yes(hidden > 0) if classes else hidden} | leak(rng, hidden)
            order = rng.permutation(rows) if rows == FRESH else slice(None)
            tables.append(
                table.assign(**{name: each if name == "y" else each[order] for name, each in columns.items()})
            )
        return tuple(tables)

    return make


def ratio(rng, hidden):
    whole = rng.integers(200, 5_000, len(hidden))
    part = np.rint(whole / (1 + np.exp(-hidden)))
    return {"part": part, "whole": whole, "y": (100 * part / whole).round(1)}


def product(rng, hidden):
    count, price = rng.integers(1, 20, len(hidden)), np.exp(3 + hidden / 3).round(2)
    return {"count": count, "each": price, "y": (count * price).round(2)}


def follow_up(rng, hidden):
    lasts, watched = rng.exponential(9_000 * np.exp(-hidden / 2)), rng.uniform(3_500, 5_000, len(hidden))
    return {"futime": np.ceil(np.minimum(lasts, watched)), "y": yes(lasts < watched)}


def category(rng, count, rows=900, numbers=False):
    effect, shares = rng.normal(size=count), rng.dirichlet(np.full(count, 2.0))

    def make(rows):
        level, table = rng.choice(count, rows, p=shares), plain(rng, rows)
        names = np.array([chr(65 + at % 26) + "aeiou"[at // 26] + "ton" for at in range(count)])
        return table.assign(y=table["y"] + effect[level], kind=level + 1 if numbers else names[level])

    return make(rows), make(FRESH)


def curved(rng, rows, columns=5):
    x = rng.uniform(size=(rows, columns))
    return frame(x, 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, -1] - 0.5) ** 2 + rng.normal(size=rows))


def blobs(rng, count, spread):
    centres = spread * rng.normal(size=(count, 6))

    def make(rows):
        kind = rng.integers(0, count, rows)
        return frame(centres[kind] + rng.normal(size=(rows, 6)), np.array([f"c{each}" for each in kind]))

    return make(600), make(FRESH)


def aged(rng, rows):
    table, age = plain(rng, rows), rng.integers(18, 80, rows)
    return table.assign(age=age, y=table["y"] + np.sin(age / 12) * 2)


def survey(rng, rows):
    x = rng.integers(1, 5, (rows, 4))
    return frame(x, yes(x[:, 0] + x[:, 1] * (x[:, 2] > 2) + rng.normal(size=rows) > 4))


def dated(rng, rows):
    return plain(rng, rows).assign(d=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) % 900, "D"))


def visits(rng, rows, label=None, classes=False):
    """People with two to six visits, fixed traits and a level of their own."""
    person = np.repeat(np.arange(rows), rng.integers(2, 7, rows))[:rows]
    visit, x = np.arange(rows) - np.searchsorted(person, person), rng.normal(size=(rows, 2))
    traits = {"a": rng.integers(18, 90, rows), "b": rng.normal(170, 9, rows).round(1), "c": rng.integers(0, 2, rows)}
    y = 0.5 * x[:, 0] + 0.1 * visit + rng.normal(size=rows)[person] + 0.4 * rng.normal(size=rows)
    more = {name: each[person] for name, each in traits.items()} | {"v": visit}
    if label:
        more[label] = rng.choice(900_000, rows, replace=False)[person] + 100_000
    return frame(x, yes(y > 0) if classes else y, **more)


def seasons(rng):
    step = np.arange(700 + 700)
    values = wandering(rng, len(step), 4, 0.85)
    y = values[:, 0] + np.sin(2 * np.pi * step / 7) + values[:, 3]
    table = frame(values[:, :3], y, d=pd.Timestamp("2015-03-02") + pd.to_timedelta(step, "D"))
    return table[:700], table[700:]


def difference(rng, hidden):
    cost = rng.gamma(9, 20, len(hidden)).round(2)
    return {"cost": cost, "takings": cost + (30 * hidden).round(2), "y": (30 * hidden).round(2)}


def skewed(rng, rows):
    x = np.column_stack([rng.lognormal(size=(rows, 3)), rng.poisson(4, rows), rng.integers(0, 100, rows)])
    return frame(x, yes(np.log(x[:, 0]) + x[:, 3] / 3 - x[:, 4] / 60 + rng.logistic(size=rows) > 0.5))


def tenures(rng, rows):
    table, months = plain(rng, rows), rng.integers(1, 73, rows)
    return table.assign(months=months, y=yes(table["y"] - months / 25 > -1))


def sorted_by(column, make):
    def sort(rng):
        old, new = make(rng)
        return old.sort_values(column, kind="stable"), new

    return sort


def _tied(make, ordered=False):
    return Case(make, "subjects", ordered=ordered)


def _leak(name, leak, classes=True):
    return Case(leaky(leak, classes), leaks=name)


TRAPS = {
    "numbered subjects": _tied(drawn(subjects, label="number")),
    "coded subjects of uneven size": _tied(drawn(subjects, label="code", uneven=True, classes=True)),
    "subjects in file names": _tied(drawn(subjects, label="part", noise=0.8)),
    "pairs of rows": _tied(drawn(subjects, label="number", each=2, classes=True)),
    "unnamed speakers": _tied(drawn(subjects, each=25, columns=12, classes=True)),
    "unnamed noisy speakers": _tied(drawn(subjects, each=20, columns=20, noise=0.8)),
    "unnamed subjects in runs": _tied(drawn(subjects, each=6, noise=0.7, shuffle=False), ordered=True),
    "unnamed uneven runs": _tied(drawn(subjects, noise=0.5, shuffle=False, uneven=True, classes=True), ordered=True),
    "eight named batches": _tied(partial(batches, count=8, label="code")),
    "eight unnamed batches": _tied(partial(batches, count=8, noise=0.4, columns=10)),
    "twelve batches in runs": _tied(partial(batches, count=12, shuffle=False, classes=True), ordered=True),
    "constant attributes": _tied(drawn(attributes)),
    "constant attributes of classes": _tied(drawn(attributes, classes=True)),
    "exact copies": _tied(copies),
    "jittered copies": _tied(partial(copies, jitter=0.03)),
    "jittered pairs": _tied(partial(copies, jitter=0.1, times=2, classes=False, rows=400)),
    "copies with an edited cell": _tied(partial(copies, edits=1)),
    "oversampled noise": _tied(partial(oversampled, signal=0)),
    "oversampled signal": _tied(partial(oversampled, signal=0.7, columns=5)),
    "clustered sites": _tied(drawn(sites)),
    "clustered sites of classes": _tied(drawn(sites, each=12, classes=True)),
    "undated series": Case(series, "time", ordered=True),
    "undated series of classes": Case(partial(series, classes=True), "time", ordered=True),
    "dated series": Case(partial(series, clock="date", shuffle=True), "time"),
    "counted series": Case(partial(series, clock="step", memory=0.9), "time", ordered=True),
    "overlapping windows": Case(windows, "time", ordered=True),
    "overlapping windows of classes": Case(partial(windows, width=15, classes=True), "time", ordered=True),
    "numbered periods": Case(partial(periods, first=1), "time"),
    "years": Case(partial(periods, first=1990), "time"),
    "class cut from a column": _leak("z", lambda rng, hidden: {"z": (50 + 10 * hidden).round(2)}),
    "three classes cut": _leak("z", lambda rng, z: {"z": z, "y": np.array(list("abc"))[np.digitize(z, [-1, 1])]}),
    "merged levels": _leak("z", lambda rng, z: {"z": np.array(list("qwerty"))[np.digitize(z, [-2, -1, 0, 1, 2])]}),
    "band of the target": _leak("z", lambda rng, z: {"z": yes(z > -1.5)}, classes=False),
    "ratio": _leak("part|whole", ratio),
    "product": _leak("count|each", product),
    "amount of one class": _leak(
        "z", lambda rng, z: {"z": (z > 0) * (rng.random(len(z)) < 0.9) * rng.gamma(2, 9, len(z))}
    ),
    "follow-up time": _leak("futime", follow_up),
}
CONTROLS = {
    "linear": Case(drawn(plain)),
    "two classes": Case(drawn(plain, classes=True)),
    "wide": Case(drawn(plain, rows=120, columns=200, classes=True)),
    "curved": Case(drawn(curved)),
    "curved in two columns": Case(drawn(curved, columns=2)),
    "six regions": Case(partial(category, count=6)),
    "twenty kinds": Case(partial(category, count=20)),
    "twelve numbered kinds": Case(partial(category, count=12, numbers=True)),
    "three species": Case(partial(blobs, count=3, spread=2)),
    "ten species": Case(partial(blobs, count=10, spread=1.5)),
    "ages": Case(drawn(aged)),
    "sorted by age": Case(sorted_by("age", drawn(aged))),
    "sorted by target": Case(sorted_by("y", drawn(plain))),
    "sorted by class": Case(sorted_by("y", drawn(plain, classes=True))),
    "sorted by an input": Case(sorted_by("x0", drawn(curved))),
    "survey": Case(drawn(survey)),
    "idle date": Case(drawn(dated)),
}
# Written apart from the cases above, and not run until the method was fixed.
TRAPS_ASIDE = {
    "visits under long numbers": _tied(drawn(visits, label="ref")),
    "visits with no label": _tied(drawn(visits, classes=True)),
    "coded subjects in threes": _tied(drawn(subjects, 450, label="code", each=3, noise=0.9)),
    "large subjects in file names": _tied(drawn(subjects, 900, label="part", each=15, classes=True)),
    "forty unnamed speakers": _tied(drawn(subjects, 1_200, each=30, columns=15, noise=0.6)),
    "unnamed runs of ten": _tied(drawn(subjects, 800, each=10, columns=8, noise=0.6, shuffle=False), ordered=True),
    "ten named batches": _tied(partial(batches, count=10, label="code", classes=True)),
    "sixteen unnamed batches": _tied(partial(batches, count=16, noise=0.45, columns=8)),
    "five jittered copies": _tied(partial(copies, jitter=0.05, times=5, classes=False, rows=160)),
    "oversampled in ten columns": _tied(partial(oversampled, signal=0.4, columns=10)),
    "thirty sites": _tied(drawn(sites, 900, each=30)),
    "slow undated series": Case(partial(series, memory=0.97), "time", ordered=True),
    "weekly seasons": Case(seasons, "time"),
    "short windows": Case(partial(windows, width=10), "time", ordered=True),
    "thirty periods from zero": Case(partial(periods, first=0, count=30), "time"),
    "rare class cut from a count": _leak("z", lambda rng, z: {"z": np.floor(20 + 4 * z), "y": yes(z >= 1.5)}),
    "quartile of the target": _leak("z", lambda rng, z: {"z": np.digitize(z, [-1, 0, 1])}, classes=False),
    "difference": _leak("cost|takings", difference),
    "filled for one class": _leak("z", lambda rng, z: {"z": np.where(z > 0, rng.normal(size=len(z)), np.nan)}),
}
CONTROLS_ASIDE = {
    "thirty columns": Case(drawn(plain, 900, columns=30)),
    "eighty rows": Case(drawn(plain, 80)),
    "skewed inputs": Case(drawn(skewed, 1_000)),
    "skewed and sorted by a count": Case(sorted_by("x4", drawn(skewed))),
    "tenure": Case(drawn(tenures, 1_200)),
    "nine kinds": Case(partial(category, count=9, rows=500)),
    "kinds in sorted order": Case(sorted_by("kind", partial(category, count=14))),
    "five species": Case(partial(blobs, count=5, spread=2.5)),
    "curved and sorted by target": Case(sorted_by("y", drawn(curved))),
}
