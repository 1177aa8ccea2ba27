"""Fit the coefficients from which the families guess their seconds, and show how far off the guesses are.

    python benchmarks/timings.py [FAMILY ...] [--write]

Each default path is timed on generated tables of many shapes. Every third shape is left out of the fit, to check it.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from foldwise.families import timings
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.parameters import by_path
from foldwise.families.registry import NAMES, family_named
from foldwise.threads import single_threaded_libraries

ROWS, COLUMNS, CLASSES = (150, 800, 4_000, 25_000, 150_000), (6, 40, 300, 2_500), (0, 2, 8)
MOST_CELLS, MOST_SECONDS, PATHS_PER_SHAPE = 8_000_000, 1.5, 2
LEVELS = 20  # of each category, in the one-hot tables
PULL = 0.3  # towards the present coefficients, which keeps those that these shapes hardly use


def generated(rows, columns, classes, one_hot, rng):
    """A training set, rows to predict, and its shape."""
    total = rows + rows // 2
    x = rng.standard_normal((total, columns))
    if one_hot:
        x = (rng.integers(LEVELS, size=(total, columns // LEVELS, 1)) == np.arange(LEVELS)).reshape(total, -1) * 1.0
    effects = x @ (rng.standard_normal(columns) / np.arange(1, columns + 1))
    y = effects / effects.std() + x[:, 1] * x[:, 2] / 2 + rng.normal(0, 0.6, total)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else (y - y.mean()) / y.std()
    shape = Shape(rows, columns, classes, float(x[:2_000].var(axis=0).sum()), np.count_nonzero(x) / x.size)
    return TrainingSet(x[:rows], y[:rows], classes), x[rows:], shape


def measured(family):
    """(whether it is left out, shape, candidates, seconds) for a few paths on each shape."""
    rng = np.random.default_rng(0)
    shapes = [each for each in product(ROWS, COLUMNS, CLASSES, (False, True)) if each[0] * each[1] <= MOST_CELLS]
    shapes = [each for each in shapes if not each[3] or (family.name == "linear" and each[1] > 100)]
    for number in rng.permutation(len(shapes)):
        train, x, shape = generated(*shapes[number], rng)
        grid = family.grid(shape, "normal")
        paths = [*family.pool(shape).values(), *([grid[at] for at in path] for path in by_path(family, grid))]
        paths = [path for path in paths if path and family.seconds(shape, path) <= MOST_SECONDS]
        for at in rng.permutation(len(paths))[:PATHS_PER_SHAPE]:
            seconds = np.inf
            for _ in range(3):  # the first may load kernels
                start = time.thread_time()
                list(family.predict_grid(train, x, paths[at]))
                seconds = min(seconds, time.thread_time() - start)
                if 0.05 < seconds < 3 * family.seconds(shape, paths[at]):
                    break
            yield (number + number // 3) % 3 == 0, shape, paths[at], seconds


def refit(family):
    runs, coefficients = list(measured(family)), timings.TIMINGS[family.name]
    before, left_out = dict(coefficients), np.array([run[0] for run in runs])

    def errors(changes):
        coefficients.update(zip(before, np.exp(changes) * list(before.values()), strict=True))
        return np.log([family.seconds(shape, path) / seconds for _, shape, path, seconds in runs])

    unchanged = np.zeros(len(before))
    changes = least_squares(lambda each: [*errors(each)[~left_out], *(PULL * each)], unchanged, loss="soft_l1").x
    for label, each in (("before", unchanged), ("after", changes)):
        median, high = np.exp(np.quantile(np.abs(errors(each)[left_out]), [0.5, 0.9]))
        print(f"{family.name}, {label}: off by {median:.2f}x, and in 9 of 10 paths at most {high:.2f}x", flush=True)
    coefficients.update({name: float(f"{value:.2g}") for name, value in coefficients.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=NAMES)
    parser.add_argument("--write", action="store_true", help="replace the package's coefficients")
    arguments = parser.parse_args()
    with single_threaded_libraries():
        for name in arguments.families:
            refit(family_named(name))
    if arguments.write:
        Path(timings.__file__).with_suffix(".json").write_text(json.dumps(timings.TIMINGS, indent=1) + "\n")


if __name__ == "__main__":
    main()
