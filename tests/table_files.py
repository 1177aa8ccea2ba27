"""Small tables and files for the tests of reading."""

import json
from dataclasses import asdict

import numpy as np

from foldwise.options import ReadOptions
from foldwise.tables.conform import conform
from foldwise.tables.read import read_cells, read_table
from foldwise.tables.table import Column


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, target=None, **options):
    return read_table(save(folder, content), ReadOptions(**options), target=target)


def column_file(cells, separator=",", name="x"):
    """A file with these cells in its second column."""
    rows = (f'r{place}{separator}"{cell}"' for place, cell in enumerate(cells))
    return "\n".join([f"key{separator}{name}", *rows]) + "\n"


def read_column(folder, cells, separator=",", name="x", target=None, **options):
    return read(folder, column_file(cells, separator, name), target, **options)


def shop_rows(count=40, seed=0):
    random = np.random.default_rng(seed)
    return [
        [f"{random.normal(20, 5):.2f}", str(random.integers(1, 90)), str(random.choice(["red", "blue"])), label]
        for label in random.choice(["yes", "no"], count).tolist()
    ]


def shop_file(count=40, seed=0, header="size,age,colour,target"):
    return "\n".join([*([header] if header else []), *map(",".join, shop_rows(count, seed))]) + "\n"


def saved(table, *names):
    """The table's columns as a model file gives them back."""
    return {name: Column(**json.loads(json.dumps(asdict(table.columns[name])))) for name in names or table.columns}


def later(folder, source, columns, target=None, **options):
    """A later file's text, or any other source, read by saved columns."""
    source = save(folder, source, "later.csv") if isinstance(source, str) else source
    return conform(read_cells(source, ReadOptions(**options), expected=columns), columns, target=target)


def later_column(folder, trained, cells, **options):
    """The values that a model trained on a column of some cells reads in other cells."""
    columns = saved(read_column(folder, trained, **options), "x")
    return later(folder, column_file(cells), columns).values["x"].to_list()


def said(table):
    return " ".join(finding.message for finding in table.findings)
