"""Generated tables with and without structure, and a short way to ask what Foldwise finds in them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.options import TrainOptions
from foldwise.tables.table import Column, Table
from foldwise.target import Target
from foldwise.training.structure import examine

START = np.datetime64("2020-01-06", "us")
WORDS = [
    a + b + c for a in ("Ka", "Lo", "Mi", "Ne", "Su", "Tor") for b in ("ra", "ven", "li", "do") for c in "nstmkxzlr"
]


def days(numbers):
    return START + (np.asarray(numbers) * 86_400).astype("timedelta64[s]")


def coded(numbers, prefix="K"):
    return [f"{prefix}{number:03}" for number in numbers]


def worded(numbers):
    return [WORDS[number] for number in numbers]


def typed(columns):
    series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    frame = pl.DataFrame([column.cast(pl.Float64) if column.dtype.is_numeric() else column for column in series])
    kinds = {
        name: "number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "category"
        for name, dtype in frame.schema.items()
    }
    return Table(
        frame,
        {name: Column(kind) for name, kind in kinds.items()},
        np.arange(1, frame.height + 1),
        frame.height,
        "made up",
    )


def target_of(table, name="y"):
    values = table.values[name].to_numpy()
    if table.columns[name].kind == "number":
        return Target(name, values)
    classes, codes = np.unique(values, return_inverse=True)
    return Target(name, codes, tuple(classes), 1 if len(classes) == 2 else None)


def labels(flags):
    return np.where(flags, "yes", "no")


def reordered(columns, order):
    return {name: np.asarray(values)[order] for name, values in columns.items()}


def plain(rng, rows=400, columns=4, classes=False):
    """Independent rows whose target follows the first two columns."""
    x = rng.normal(size=(columns, rows))
    y = x[0] + 0.7 * x[1] + rng.normal(size=rows)
    return {f"x{at}": values for at, values in enumerate(x)} | {"y": labels(y > 0) if classes else y}


def with_levels(rng, level, likeness=1.0, effect=1.0, attributes=0, target="quantity", columns=5):
    """Rows whose columns share an offset of size `likeness` with the other rows of their level."""
    count, rows = level.max() + 1, len(level)
    x = likeness * rng.normal(size=(columns, count))[:, level] + rng.normal(size=(columns, rows))
    own = rng.normal(size=count)[level]
    y = 0.5 * x[0] + effect * own + 0.7 * rng.normal(size=rows)
    made = {f"x{at}": values for at, values in enumerate(x)}
    made |= {f"a{at}": rng.integers(20, 80, count)[level] for at in range(attributes)}
    return made | {
        "y": {"quantity": y, "class": labels(y > 0), "own class": labels(own > 0), "own quantity": own}[target]
    }


@dataclass
class Seen:
    dependence: object
    doubtful: str | None
    unused: dict
    suspicious: list
    findings: list

    @property
    def split(self):
        return self.dependence.group, self.dependence.time

    def said(self, code):
        return [finding for finding in self.findings if finding.code == code and finding.level != "passed"]


def look(columns, target="y", keep=(), drop=(), **options):
    table = typed(columns)
    aim = None if target is None else target_of(table, target)
    inputs = [name for name in table.columns if name != target and name not in drop]
    structure = examine(table, aim, inputs, TrainOptions(keep=list(keep), **options))
    found = structure.found
    doubtful = found.dependence.group if found.doubt == "groups" else None
    return Seen(found.dependence, doubtful, structure.unused, structure.screening.suspicious, structure.findings)
