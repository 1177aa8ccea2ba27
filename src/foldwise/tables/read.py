"""One reader for every source."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.options import ReadOptions
from foldwise.tables.cells import Cells, FileFormat
from foldwise.tables.conform import conform
from foldwise.tables.samples import load_sample
from foldwise.tables.sources import describe
from foldwise.tables.table import Column, Table


def read_cells(source: Any, options: ReadOptions, *, expected: Sequence[str] = ()) -> Cells:
    if isinstance(source, str) and source.startswith("sample:"):
        frame = load_sample(source[7:])
    elif isinstance(source, str | Path):
        with Path(source).open() as file:
            line = file.readline()
        sep = max(",;\t", key=line.count)
        header = any(c.strip('" ')[:1].isalpha() for c in line.split(sep)[:3:2])
        frame = pl.read_csv(source, separator=sep, infer_schema=False, has_header=header)
        if not header:
            frame.columns = [f"column_{i + 1}" for i in range(frame.width)]
    else:
        frame = pl.DataFrame(source)
    return Cells(frame, np.arange(1, frame.height + 1), describe(source), FileFormat())


def iter_cells(
    source: Any, options: ReadOptions, batch_rows: int = 100_000, *, expected: Sequence[str] = ()
) -> Iterator[Cells]:
    yield read_cells(source, options, expected=expected)


def type_cells(cells: Cells, options: ReadOptions, target: str | None = None) -> Table:
    columns = {}
    for series in cells.frame:
        text = series.cast(pl.String).str.strip_chars().str.replace_all("[$,]", "").replace("", None).drop_nulls()
        numeric = text.cast(pl.Float64, strict=False).null_count() <= 0.1 * len(text)
        kind: Any = "number" if numeric else "category" if text.n_unique() < 0.5 * len(text) else "text"
        columns[series.name] = Column(kind, {}, {0: "empty", 1: "constant"}.get(text.n_unique()))
    return conform(cells, columns, target=target)


def read_table(source: Any, options: ReadOptions, *, target: str | None = None) -> Table:
    return type_cells(read_cells(source, options), options, target)
