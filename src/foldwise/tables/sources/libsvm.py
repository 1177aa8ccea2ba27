"""Reading and writing the sparse format of LIBSVM: a label, then index:value for each feature that is not zero."""

import re
from collections.abc import Collection, Iterator
from typing import IO

import numpy as np
import polars as pl

from foldwise.errors import InputError, some
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, check_size
from foldwise.tables.changes import brief
from foldwise.tables.sources.files import File
from foldwise.tables.typing.columns import as_text

_LINE = re.compile(r"([-+]?[\d.][-+\d.eE,]*(\s+|$))?(qid:\d+\s+)?(\d+:[-+\w.]+\s*)*+")
_FEATURE = re.compile(r"column_(\d{1,9})")
_BATCH_CELLS = 4_000_000


def is_libsvm(start: str) -> bool:
    whole = start if len(start) < 2**16 else start[: start.rfind(" ")]  # the last pair may be cut short
    lines = [text for line in whole.splitlines()[:50] if (text := line.partition("#")[0].strip())]
    fitting = [line for line in lines if _LINE.fullmatch(line)]
    has_pairs = any(re.search(r"\s\d+:", line) for line in fitting)
    return has_pairs and len(fitting) >= 0.8 * len(lines) and fitting[0] == lines[0]


def read_libsvm(file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    """The rows as dense parts. The width is known only at the end of the file, so a first pass finds it."""
    indices = [int(match[1]) for name in expected if (match := _FEATURE.fullmatch(name))]
    low, high, rows = min([*indices, 1]), max(indices, default=0), 0
    for labels, pairs in _parse(file, options):
        low, high = int(pairs["index"].to_numpy().min(initial=low)), int(pairs["index"].to_numpy().max(initial=high))
        rows += len(labels)
        check_size(0, high)
    names = [f"column_{index}" for index in range(low, high + 1)]
    format = FileFormat("libsvm", file.suffix + file.packing, header=False)
    step = max(_BATCH_CELLS // max(len(names), 1), 500)
    for labels, pairs in _parse(file, options):
        row, index, value = (pairs[name].to_numpy() for name in ("row", "index", "value"))
        for start in range(0, len(labels), step):
            part = slice(*np.searchsorted(row, [start, start + step]))
            dense = np.zeros((min(step, len(labels) - start), len(names)), order="F")
            dense[row[part] - start, index[part] - low] = value[part]
            features = [pl.Series(name, dense[:, place]) for place, name in enumerate(names)]
            yield Part(pl.DataFrame([labels.slice(start, step), *features]), format, rows=rows)


def _parse(file: File, options: ReadOptions) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
    """For each block, the labels and the row, index and value of every pair."""
    before = 0
    for block in file.blocks(options.encoding):
        text = pl.Series("text", block.decode().split("\n")[:-1], pl.String)
        lines = text.str.replace(r"#.*|\bqid:\d+", "").str.strip_chars().to_frame().with_row_index("line", before + 1)
        before += len(text)
        lines = lines.filter(pl.col("text") != "")
        labels = lines["text"].str.extract(r"^([^\s:]+)(?:\s|$)").alias("label")
        pair = pl.col("text").str.replace(r"^[^\s:]+(\s|$)", "").str.extract_all(r"\S+")
        pairs = lines.with_row_index("row").with_columns(pair).explode("text").drop_nulls()
        halves = pl.col("text").str.splitn(":", 2).struct
        pairs = pairs.with_columns(
            index=halves[0].cast(pl.UInt32, strict=False).cast(pl.Int64), value=halves[1].cast(pl.Float64, strict=False)
        )
        if len(bad := pairs.filter(pl.col("index").is_null() | pl.col("value").is_null())):
            raise InputError(
                f"Line {bad['line'][0]:,} of {file.name} has {brief(bad['text'][0])!r} where LIBSVM format has "
                "index:value. Correct it."
            )
        yield labels, pairs


def write_libsvm(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    features = [column for column in frame if column.name != "label"]
    unfit = [column.name for column in features if not (_FEATURE.fullmatch(column.name) and column.dtype.is_numeric())]
    if unfit or "label" not in frame.columns:
        raise InputError(f"LIBSVM format cannot hold the columns {some(unfit or frame.columns)}. Write a .csv file.")
    indices = np.array([column.name.removeprefix("column_") for column in features])
    for label, row in zip(as_text(frame["label"]), frame.drop("label").to_numpy(), strict=True):
        # The last feature is written even if it is zero, so that every part of a split has the same width.
        kept = np.flatnonzero((row != 0) | (np.arange(len(row)) == len(row) - 1))
        pairs = (
            f"{index}:{value!r}".removesuffix(".0")
            for index, value in zip(indices[kept], row[kept].tolist(), strict=True)
        )
        stream.write(" ".join([label or "", *pairs]).lstrip().encode() + b"\n")
