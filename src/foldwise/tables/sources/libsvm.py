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
_LABEL, _QUERY = r"^([^\s:]+)(?:\s|$)", r"\bqid:(\d+)"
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
    has_queries = "qid" in expected
    blocks: list[tuple[pl.DataFrame, pl.DataFrame]] = []
    for labels, pairs in _parse(file, options):
        blocks = [] if rows else [(labels, pairs)]  # a file of one block need not be parsed again
        low, high = int(pairs["index"].to_numpy().min(initial=low)), int(pairs["index"].to_numpy().max(initial=high))
        rows += len(labels)
        has_queries = has_queries or labels["qid"].count() > 0
        check_size(0, high)
    names = [f"column_{index}" for index in range(low, high + 1)]
    format = FileFormat("libsvm", file.suffix + file.packing, header=False, stated={"qid": {"kind": "category"}})
    first = ["label", "qid"] if has_queries else ["label"]
    schema = dict.fromkeys(first, pl.String) | dict.fromkeys(names, pl.Float64)
    yield Part(pl.DataFrame(schema=schema), format, rows=rows)  # a table too large to hold is refused here
    step = max(_BATCH_CELLS // max(len(names), 1), 500)
    for labels, pairs in blocks or _parse(file, options):
        row, index, value = (pairs[name].to_numpy() for name in ("row", "index", "value"))
        for start in range(0, len(labels), step):
            part = slice(*np.searchsorted(row, [start, start + step]))
            dense = np.zeros((min(step, len(labels) - start), len(names)), order="F")
            dense[row[part] - start, index[part] - low] = value[part]
            features = [pl.Series(name, dense[:, place]) for place, name in enumerate(names)]
            yield Part(pl.DataFrame([*labels[first].slice(start, step), *features]), format)


def _parse(file: File, options: ReadOptions) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """For each block, each row's label and query, and the row, index and value of every pair."""
    before = 0
    for block in file.blocks(options.encoding):
        every = pl.Series("text", block.decode().split("\n")[:-1], pl.String)
        lines = every.str.replace(r"#.*", "").str.strip_chars().to_frame().with_row_index("line", before + 1)
        before += len(every)
        lines = lines.filter(pl.col("text") != "")
        text, query = pl.col("text"), pl.lit(None, pl.String)
        if b"qid:" in block:
            text, query = text.str.replace(_QUERY, ""), text.str.extract(_QUERY)
        labels = lines.select(label=text.str.extract(_LABEL), qid=query)
        if b"," in block and len(several := lines.filter(labels["label"].str.contains(",", literal=True))):
            raise InputError(
                f"Line {several['line'][0]:,} of {file.name} has several labels, {several['text'][0].split()[0]!r}, "
                "and Foldwise predicts one label for each row. Write a file for each label, with 1 or 0 in its place."
            )
        pair = text.str.replace(_LABEL, "").str.extract_all(r"\S+")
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
    features = [column for column in frame if column.name not in ("label", "qid")]
    unfit = [column.name for column in features if not (_FEATURE.fullmatch(column.name) and column.dtype.is_numeric())]
    if unfit or "label" not in frame.columns:
        raise InputError(f"LIBSVM format cannot hold the columns {some(unfit or frame.columns)}. Write a .csv file.")
    indices = np.array([column.name.removeprefix("column_") for column in features])
    labels = as_text(frame["label"]).fill_null("")
    if "qid" in frame.columns:
        labels += (" qid:" + as_text(frame["qid"])).fill_null("")
    for label, row in zip(labels, pl.DataFrame(features).to_numpy(), strict=True):
        # The last feature is written even if it is zero, so that every part of a split has the same width.
        kept = np.flatnonzero((row != 0) | (np.arange(len(row)) == len(row) - 1))
        pairs = (
            f"{index}:{value!r}".removesuffix(".0")
            for index, value in zip(indices[kept], row[kept].tolist(), strict=True)
        )
        stream.write(" ".join([label, *pairs]).lstrip().encode() + b"\n")
