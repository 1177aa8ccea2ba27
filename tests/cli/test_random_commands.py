"""Random small tables and option mixes, through every command. FOLDWISE_SEEDS=0:1000 runs a longer sweep."""

import io
import json
import os
import random
import shlex
import warnings

import numpy as np
import polars as pl
import pytest

from foldwise.cli.main import run

SEEDS = range(*map(int, os.environ.get("FOLDWISE_SEEDS", "0:24").split(":")))
NAMES = [
    *("age", "id", "date", "price", "site", "notes", "year", "prediction", "row", "fold", "subset", "literal", "len"),
    *("^GSPC US$", "*", "a b", "größe", "<b>", "x (1)", "count", "value", "index"),
]
QUANTITY_METRICS = ["mae", "r2", "rmse", "mape", "rmsle", "poisson_deviance"]
WORDS = ["late", "parcel", "broken", "great", "refund", "the", "not", "again", "thanks", "slow"]


def column(rng, rows, kind, signal):
    days, level = np.datetime64("2021-01-01") + np.arange(rows), rng.integers(rng.integers(2, 9), size=rows)
    match kind:
        case "number":
            return (signal * rng.integers(2) + rng.normal(size=rows)).round(3)
        case "extreme":
            return rng.normal(size=rows) * 10.0 ** rng.choice([-300, -30, 12, 30, 150, 300])
        case "skewed":
            return np.exp(rng.integers(1, 8) * signal).round(2)
        case "count":
            return rng.poisson(np.exp(signal - rng.integers(3)))
        case "constant":
            return np.full(rows, rng.choice(["7", "same", ""]))
        case "serial":
            return np.arange(rows) + 1001
        case "two":
            return np.where(signal + rng.normal(size=rows) * rng.integers(2) > rng.choice([0, 1.5]), "yes", "no")
        case "ordered":
            return np.array(["low", "middle", "high", "top"])[np.digitize(signal, [-0.5, 0.5, 2])]
        case "category":
            return np.char.add("level ", level.astype(str))
        case "subject":
            return np.char.add("P", (np.arange(rows) // rng.integers(1, 9)).astype(str))
        case "date":
            return rng.choice([days, days[level % rows], days[np.arange(rows) // 3], rng.permutation(days)]).astype(str)
        case "text":
            return np.array([" ".join(rng.choice(WORDS, rng.integers(1, 9))) for _ in range(rows)])
    return rng.choice(["1", "2.5", "n/a", "inf", "-", "1e999", "word", "2021-02-30", "5%"], rows)


TARGETS = ["number", "number", "two", "two", "two", "ordered", "category", "count", "skewed", "extreme"]
KINDS = [*TARGETS, "number", "number", "constant", "serial", "subject", "date", "date", "text", "mixed"]


def weights(rng, rows):
    usual, few = rng.uniform(0.5, 2, rows), rng.random(rows) < rng.choice([0.1, 0.3, 0.7])
    odd = [usual * few, np.where(few, usual, 1e-300), np.where(few, 1e12, usual), usual * 1e-310, usual * 1e300]
    return [usual, usual * (np.arange(rows) < rng.integers(2, 8)), *odd][rng.integers(7)]


def random_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 5, 9, 12, 20, 24, 31, 45, 45, 70, 70, 130]))
    signal = rng.normal(size=rows)
    kinds = {name: rng.choice(KINDS) for name in rng.choice(NAMES, rng.integers(1, 7), replace=False)}
    kinds["target"] = rng.choice(TARGETS)
    cells = {}
    for name, kind in kinds.items():
        blank = rng.random(rows) < rng.choice([0, 0, 0, 0, 0, 0.1, 0.1, 0.2 if name == "target" else 0.9])
        cells[str(name)] = np.where(blank, "", column(rng, rows, kind, signal).astype(str))
    table = pl.DataFrame(cells).with_columns(pl.all().replace("", None), w=weights(rng, rows))
    return table[rng.integers(rows, size=rows)] if rng.random() < 0.1 else table, kinds


def random_commands(seed, kinds):
    """The commands for one table. A run's later commands follow its `train`."""
    draw = random.Random(seed)

    def some(chance, **choices):
        picked = {name: draw.choice(values) for name, values in choices.items() if values and draw.random() < chance}
        flags = {f"--{name.replace('_', '-')}": value for name, value in picked.items()}
        return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]

    def named(*wanted):
        return [name for name, kind in kinds.items() if name != "target" and (not wanted or kind in wanted)]

    def splitting():
        layouts = some(0.15, folds=[2, 3, 10], ratios=["60/20/20"], test=[0.2, "new.csv"], repeats=[2])[:2]
        dependence = some(0.2, group=[*named("subject", "category"), "none"], time=named("date", "serial"))
        return [*layouts, *dependence, *some(0.35, weight=["w"]), *some(0.04, gap=[1], inner_folds=[2], folds=["loo"])]

    is_class = kinds["target"] in ("two", "ordered", "category")
    two = ["specificity", "mcc", "average_precision"] if kinds["target"] == "two" else []
    metrics = ["accuracy", "f1", "log_loss", "roc_auc", "balanced_accuracy", *two] if is_class else QUANTITY_METRICS
    preparing = {"scale": ["standard", "minmax", "robust", "none"], "pca": [1, 3]}
    models = draw.choice([*["linear"] * 5, "knn", "svm", "forest", "boost", "linear,knn", "linear,mlp"])
    train = [
        *("--target=target", f"--models={models}", "--effort=quick", "--jobs=1", *splitting()),
        *some(0.3, metric=metrics),
        *some(0.2, threshold=[0.3, "recall=0.8", "precision=0.9"], miss_cost=[5])[: bool(two)],
        *some(0.05, kind=[f"{name}={kind}" for name in named() for kind in ("number", "category", "text")]),
        *some(0.1, select=[1, 4], cluster_features=[2], one_se=[True], by=named("two", "ordered"), **preparing),
        *some(0.5, horizon=[1, 3, "1-4"] if named("date") and not is_class else []),
        *some(0.05, task=["classification", "regression"], drop=named(), keep=named(), search=["grid", "random"]),
        *some(0.05, time_limit=["1h"], memory=["4GB"]),
    ]
    if any(word.startswith("--horizon") for word in train):
        train += some(0.25, known=named("number", "two"), sum_by=["day", "week"])
    later = [
        ["predict", "run", "table.csv", *some(0.3, explain=[True])],
        ["test", "run", draw.choice(["new.csv", "new.csv", "unlabelled.csv"])],
        ["compare", "run", "run"],
        *draw.choice(
            [[], [["retrain", "run", "new.csv", *some(0.5, append=[True], force=[True])], ["rollback", "run"]]]
        ),
    ]
    others = [
        ["explore", "table.csv", "--out=profile", *some(0.6, target=["target"])],
        ["split", "table.csv", "--out=parts", *some(0.7, target=["target"]), *splitting()],
        ["cluster", "table.csv", "--out=clusters", *some(0.25, k=[2, 5], label=["target"], **preparing)],
        ["rules", "table.csv", "--out=rules", *some(0.25, min_support=[0.2], then=["target"], layout=["table"])],
    ]
    return [["train", "table.csv", "--out=run", *train], *later, *draw.sample(others, 2)]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_command_answers_or_refuses_in_words(seed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, kinds = random_table(seed)
    table.write_csv("table.csv")
    table.sample(fraction=0.6, seed=seed).with_columns(pl.col("target").reverse()).write_csv("new.csv")
    table.drop("target").write_csv("unlabelled.csv")
    commands = random_commands(seed, kinds)
    for words in commands:
        if words[1] == "run" and not (tmp_path / "run/model.foldwise").exists():
            continue
        as_json = words[0] not in ("predict", "rollback") and seed % 2
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always", RuntimeWarning)
            status = run([*words, *(["--json"] if as_json else [])])
        out, error = capsys.readouterr()
        command = shlex.join(words)
        for warning in heard:
            assert warning.category is not RuntimeWarning, f"{warning.filename}:{warning.lineno} {warning.message}"
        assert status in ((0, 1, 2) if words[0] == "retrain" else (0, 2)), command
        assert error.strip() or status != 2, command
        if as_json and status == 0:
            json.loads(out, parse_constant=pytest.fail)
        if words[0] == "predict" and not any(word.startswith("--horizon") for word in commands[0]):
            assert status == 0, error
            assert len(pl.read_csv(io.StringIO(out), infer_schema=False)) == len(table)
