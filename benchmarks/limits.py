"""Whether --time-limit and --memory hold, on one core and on tables of awkward shapes.

A refused run is repeated with the amount that its message asks for. Name cases to run only those.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from processes import FOLDWISE, generated, print_heading, print_row


def one_hot(rows, columns, levels, quantity=False):
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(columns, rows))
    effects = (rng.normal(size=levels)[own] / (1 + rank) ** 0.5 for rank, own in enumerate(codes[: 1 + columns // 3]))
    signal = sum(effects) + rng.normal(size=rows)
    names = pl.Series([f"v{level}" for level in range(levels)])
    target = signal.round(3) if quantity else np.where(signal > np.median(signal), "yes", "no")
    return pl.DataFrame({f"c{rank}": names.gather(own) for rank, own in enumerate(codes)} | {"target": target})


def classes(rows, columns, count):
    rng = np.random.default_rng(0)
    codes = rng.integers(count, size=rows)
    x = 1.5 * rng.normal(size=(count, columns))[codes] + rng.normal(size=(rows, columns))
    return pl.DataFrame(x.round(3)).with_columns(target=pl.Series([f"k{code}" for code in codes]))


def subsets(rows, count):
    return generated(rows, 8).with_columns(shop=pl.format("s{}", pl.int_range(rows) % count))


def texts(rows):
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, (rows, 40)) % 30_000
    target = np.where((words % 7 == 3).sum(axis=1) + rng.normal(size=rows) > 5, "yes", "no")
    spelled = np.array(["".join(letters) for letters in rng.choice(list("abdeiklmnorstu"), (30_000, 6))])
    return pl.DataFrame({"text": [" ".join(own) for own in spelled[words]], "target": target})


def libsvm(rows, columns):
    rng = np.random.default_rng(0)
    cells = (np.unique(rng.integers(1, columns + 1, 70)) for _ in range(rows))
    return "".join(f"{row % 2} {' '.join(f'{at}:0.5' for at in own)}\n" for row, own in enumerate(cells))


CASES = {
    "linear": ("3,000 rows, 60 categories of 30 levels", lambda: one_hot(3000, 60, 30), "--models linear"),
    "lasso": ("the same, for a quantity", lambda: one_hot(3000, 60, 30, True), "--models linear"),
    "one_hot": ("30,000 rows, 60 categories of 30 levels", lambda: one_hot(30_000, 60, 30), "--time-limit 10s"),
    "classes": ("20,000 x 8, 400 classes", lambda: classes(20_000, 8, 400), "--time-limit 10s --memory 500MB"),
    "subsets": ("5,000 x 8, 100 subsets", lambda: subsets(5000, 100), "--by shop --effort quick --memory 400MB"),
    "libsvm": ("LIBSVM, 20,000 x 47,000", lambda: libsvm(20_000, 47_000), "--memory 1GB"),
    "small": ("2,000 x 10", lambda: generated(2000, 6, 4), "--time-limit 5s --memory 300MB"),
    "tall": ("500,000 x 20", lambda: generated(500_000, 16, 4), "--time-limit 10s --memory 700MB"),
    "million": ("1,000,000 x 50", lambda: generated(10**6, 50), "--time-limit 30s --memory 2GB"),
    "cramped": ("500,000 x 20", lambda: generated(500_000, 16, 4), "--time-limit 3s --memory 300MB"),
    "wide": ("500 x 5,000", lambda: generated(500, 5000), "--time-limit 10s --memory 500MB"),
    "square": ("4,000 x 1,500", lambda: generated(4000, 1500), "--time-limit 10s --memory 600MB"),
    "levels": ("50,000 rows, 5 categories of 5,000 levels", lambda: one_hot(50_000, 5, 5000, True), "--time-limit 8s"),
    "text": ("20,000 texts", lambda: texts(20_000), "--time-limit 10s --memory 600MB"),
    "svm": ("30,000 x 20", lambda: generated(30_000, 20), "--models svm --folds 5 --time-limit 8s --memory 400MB"),
    "repeats": ("5,000 x 20, 30 classes", lambda: classes(5000, 20, 30), "--folds 10 --repeats 2 --time-limit 15s"),
    "turns": ("20,000 x 8, 20 subsets", lambda: subsets(20_000, 20), "--by shop --time-limit 15s --memory 500MB"),
}


def written(table, folder):
    """The arguments that name the table and its target."""
    if isinstance(table, str):
        (path := folder / "table.libsvm").write_text(table)
        return [path, "--target", "label"]
    table.write_csv(path := folder / "table.csv")
    return [path, "--target", "target"]


def measured(words):
    """Seconds, peak resident megabytes, and the complaint if the command was refused."""
    with tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in words], stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        errors.seek(0)
        if process.returncode not in (0, 2):
            raise RuntimeError(f"{words} failed:\n{errors.read()}")
        return time.perf_counter() - start, peak / 2**20, " ".join(errors.read().split()) * bool(process.returncode)


def outcome(run):
    result = json.loads((run / "result.json").read_text())
    size = sum(path.stat().st_size for path in run.rglob("*")) / 2**20
    messages = " ".join(each["message"] for each in result["findings"] if each["code"].endswith("_limit"))
    cuts = ["one split"] * ("took the place of folds" in messages) + ["fewer models"] * ("limit cut" in messages)
    cuts += [f"fitted on {rows} rows" for rows in re.findall(r"a random ([\d,]+)", messages)[:1]]
    return "; ".join([*cuts, f"{size:.0f} MB on disk"])


def run_case(label, make, options, folder):
    data = written(make(), folder)
    while options:
        words = [*FOLDWISE, "train", *data, "--jobs", 1, "--out", folder / "run", "--overwrite", *options.split()]
        seconds, peak, complaint = measured(words)
        asked = re.search(r"Give (--[a-z-]+) (\w+)", complaint)
        said = f"refused; asks for {asked[2]}" if asked else "refused" if complaint else outcome(folder / "run")
        print_row(label, f"`{options}`", f"{seconds:.1f}", f"{peak:.0f}", said)
        options = re.sub(rf"{asked[1]} \w+", f"{asked[1]} {asked[2]}", options) if asked else ""


if __name__ == "__main__":
    print_heading("table", "options", "seconds", "peak MB", "outcome")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            run_case(*CASES[name], Path(folder))
