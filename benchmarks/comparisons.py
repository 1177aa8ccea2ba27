"""How often `compare` claims a gain from a column that is pure noise, and from one that is not."""

import numpy as np
import polars as pl
from processes import print_heading, print_row

import foldwise

RUNS = 100
SETTINGS = [  # rows, target, rows of a group, the new column's effect
    (150, "classes", 1, 0),
    (600, "classes", 1, 0),
    (300, "quantity", 1, 0),
    (400, "quantity", 10, 0),
    (4000, "classes", 1, 0.3),
]


def claims_gain(rows, target, group_rows, effect, seed):
    rng, group = np.random.default_rng(seed), np.arange(rows) // group_rows
    x = (rng.normal(size=(rows, 5)) + rng.normal(size=(rows, 5))[group]) / 2**0.5
    level = x[:, :4] @ [0.8, 0.4, 0.2, effect]
    y = level + rng.logistic(size=rows) > 0 if target == "classes" else level + x[:, 4]
    table = pl.DataFrame(x[:, :4], ["a", "b", "c", "new"]).with_columns(y=y, group=group)
    options = {"models": "linear", "effort": "quick", "jobs": 1, "time": "none"}
    if group_rows == 1:
        table = table.drop("group")
    options["group"] = "group" if group_rows > 1 else "none"
    result = foldwise.compare(*(foldwise.train(table, "y", drop=drop, **options) for drop in (["new"], [])))
    gap = result["differences"][0][result["metric"]]
    return gap["low"] > 0, gap["value"]


def main():
    print_heading("rows", "target", "rows a group", "effect", "mean gain", f"gain claimed in {RUNS} runs")
    for setting in SETTINGS:
        claimed, gains = zip(*(claims_gain(*setting, seed) for seed in range(RUNS)), strict=True)
        print_row(*map(str, setting), f"{np.mean(gains):.4f}", str(sum(claimed)))


if __name__ == "__main__":
    main()
