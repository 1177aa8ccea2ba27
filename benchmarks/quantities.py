"""Prediction intervals and errors on prices, counts and shares, beside split conformal intervals and MAPIE.

    python benchmarks/quantities.py run foldwise mapie --results FOLDER [--half tuning|aside] [--effort quick]
    PYTHONPATH=RELEASE/src python benchmarks/quantities.py run release --results FOLDER
    python benchmarks/quantities.py show --results FOLDER [--half aside]

Each contestant's predictions are kept in the folder, and are not made again. RELEASE is a checkout of 0.1.0.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from quantity_tables import CASES

LEVEL = 0.9
SKEWED = 1.0


def ours(case, effort):
    import foldwise

    start = time.process_time()
    run = foldwise.train(
        case.train, target="y", task="regression", group=case.group, time=case.time, effort=effort, jobs=1
    )
    seconds = time.process_time() - start
    predicted = run.predict(case.test.drop(columns="y"))
    return {name: np.asarray(predicted[name]) for name in ("prediction", "low", "high")} | {
        "residuals": np.asarray(run.validation["actual"]) - np.asarray(run.validation["prediction"]),
        "reported": run.result["prediction_interval"]["coverage"],
        "seconds": seconds,
    }


def mapie(case, effort):
    """Conformalised quantile regression, calibrated on a quarter of the rows: random ones, whole groups or the last."""
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    x = pd.concat([case.train, case.test]).drop(columns=["y", case.group], errors="ignore")
    if case.time in x:
        dates = x.pop(case.time).dt
        x = x.assign(day=dates.year * 366 + dates.dayofyear, of_year=dates.dayofyear, of_week=dates.dayofweek)
    x, y = pd.get_dummies(x).to_numpy(float), case.train.y.to_numpy(float)
    known, new = x[: len(y)], x[len(y) :]
    held = np.arange(len(y)) >= 0.75 * len(y)  # independent rows are shuffled already
    if case.group in case.train:
        held = pd.factorize(case.train[case.group])[0] % 4 == 0
    trees = LGBMRegressor(objective="quantile", alpha=0.5, n_jobs=1, verbose=-1, random_state=0)
    model = ConformalizedQuantileRegressor(trees, confidence_level=LEVEL)
    middle, bounds = model.fit(known[~held], y[~held]).conformalize(known[held], y[held]).predict_interval(new)
    return {"prediction": middle, "low": bounds[:, :, 0].min(axis=1), "high": bounds[:, :, 0].max(axis=1)}


CONTESTANTS = {"foldwise": ours, "release": ours, "mapie": mapie}


def winkler(y, low, high):
    return np.mean(high - low + 2 / (1 - LEVEL) * (np.maximum(low - y, 0) + np.maximum(y - high, 0)))


def figures(case, found, peer, release):
    y, (least, most) = case.test.y.to_numpy(float), case.limits
    predicted, low, high = found["prediction"], found["low"], found["high"]
    inside, score = (low <= y) & (y <= high), winkler(y, low, high)
    reach = np.quantile(np.abs(found["residuals"]), min(1, LEVEL * (1 + 1 / len(found["residuals"]))), method="higher")
    fifths = np.array_split(np.argsort(predicted, kind="stable"), 5)
    row = {
        "impossible": np.mean((np.minimum(low, predicted) < least) | (np.maximum(high, predicted) > most)),
        "coverage": inside.mean(),
        "reported": float(found["reported"]),
        **{f"fifth {number}": inside[rows].mean() for number, rows in enumerate(fifths, 1)},
        "/conformal": score / winkler(y, predicted - reach, predicted + reach),
        "/mapie": score / winkler(y, peer["low"], peer["high"]) if peer else np.nan,
    }
    if release:
        errors, before = predicted - y, release["prediction"] - y
        row["/seconds"] = found["seconds"] / release["seconds"]
        if case.train.y.skew() > SKEWED:
            row["/rmse"] = np.linalg.norm(errors) / np.linalg.norm(before)
            row["/mae"] = np.abs(errors).sum() / np.abs(before).sum()
    return row


def summary(table):
    """Means of shares, and geometric means of ratios."""
    ratios = [name for name in table if name.startswith("/")]
    return pd.concat([table.drop(columns=ratios).mean(), np.exp(np.log(table[ratios]).mean())])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["run", "show"])
    parser.add_argument("contestants", nargs="*", default=["foldwise"])
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--half", choices=["tuning", "aside"])
    parser.add_argument("--only", nargs="+", choices=list(CASES), metavar="TABLE")
    parser.add_argument("--effort", default="normal")
    options = parser.parse_args()
    names = [name for name in options.only or CASES if options.half in (None, ("tuning", "aside")[CASES[name][1]])]
    options.results.mkdir(parents=True, exist_ok=True)

    def file(contestant, name):
        return options.results / f"{contestant}-{name.replace('/', '-')}.npz"

    def kept(contestant, name):
        return dict(np.load(file(contestant, name))) if file(contestant, name).exists() else None

    if options.action == "run":
        warnings.simplefilter("ignore")
        for contestant in options.contestants:
            for name in names:
                if not file(contestant, name).exists():
                    np.savez(file(contestant, name), **CONTESTANTS[contestant](CASES[name][2](), options.effort))
        return
    rows = {
        (CASES[name][0], name): figures(CASES[name][2](), found, kept("mapie", name), kept("release", name))
        for name in names
        if (found := kept(options.contestants[0], name))
    }
    table = pd.DataFrame(rows).T
    means = {kind: summary(part) for kind, part in table.groupby(level=0)}
    means |= {"real": summary(table[table.index.get_level_values(0) != "generated"]), "all": summary(table)}
    print(table.round(3).to_string(), pd.DataFrame(means).T.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
