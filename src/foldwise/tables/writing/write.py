"""Writing tables. A file appears only once it is complete."""

import bz2
import gzip
import io
import lzma
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from foldwise.errors import InputError
from foldwise.tables.cells import FileFormat, FileKind
from foldwise.tables.formulas import guard
from foldwise.tables.sources.arff import write_arff
from foldwise.tables.sources.databases import write_sqlite
from foldwise.tables.sources.excel import write_excel
from foldwise.tables.sources.libsvm import write_libsvm
from foldwise.tables.typing.columns import as_text

_KINDS: dict[str, FileKind] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "excel",
    ".parquet": "parquet",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".sqlite": "sqlite",
    ".db": "sqlite",
}
_PACKERS: dict[str, Any] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}


def write_table(frame: pl.DataFrame, path: str | Path, like: FileFormat | None = None) -> None:
    """Write in the format that the suffix names, with the dialect of `like` if that has the same suffix."""
    write_batches([frame], path, like)


def write_batches(frames: Iterable[pl.DataFrame], path: Any = None, like: FileFormat | None = None) -> None:
    """Write frames with the same columns as one table: to a path, or as CSV to a stream or standard output."""
    if path is None or path == "-" or hasattr(path, "write"):
        stream: Any = path if hasattr(path, "write") else sys.stdout
        stream.flush()
        for chunk in _csv(frames, FileFormat()):
            if hasattr(stream, "buffer"):
                stream.buffer.write(chunk.encode())
            else:
                stream.write(chunk if isinstance(stream, io.TextIOBase) else chunk.encode())
        stream.flush()
        return
    path = Path(path)
    packing = path.suffix.lower() if path.suffix.lower() in _PACKERS else ""
    suffix = Path(path.name.lower().removesuffix(packing)).suffix
    if like is not None and like.suffix.lower() == suffix + packing and like.kind not in ("frame", "database"):
        format = like
    else:
        format = FileFormat(_KINDS.get(suffix, "csv"), separator="\t" if suffix == ".tsv" else ",")
    if suffix in (".xls", ".ods") or (packing and format.kind in ("excel", "parquet", "sqlite")):
        raise InputError(f"Foldwise does not write {suffix + packing} files. Name a .csv, .xlsx or .parquet file.")
    with _replacing(path) as draft:
        _write(frames, draft, replace(format, suffix=suffix), packing)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or a device
        yield path
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".foldwise-") as folder:
            yield Path(folder) / "table"
            (Path(folder) / "table").replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _write(frames: Iterable[pl.DataFrame], path: Path, format: FileFormat, packing: str) -> None:
    if format.kind == "parquet":
        return _write_parquet(frames, path)
    if format.kind == "excel":
        return write_excel(_concat(frames), path, format)
    if format.kind == "sqlite":
        return write_sqlite(_concat(frames), path)
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(path.open("wb"))
        if packing:
            stream = stack.enter_context(_PACKERS[packing](stream))
        if format.kind == "arff":
            write_arff(_concat(frames), stream, format.declared)
        elif format.kind == "libsvm":
            write_libsvm(_concat(frames), stream)
        elif format.suffix == ".json":
            stream.write(_concat(frames).write_json().encode())
        else:
            chunks = _csv(frames, format) if format.kind == "csv" else (frame.write_ndjson() for frame in frames)
            stream.writelines(chunk.encode() for chunk in chunks)


def _concat(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Batches wait on disk, since a column's type is settled only by the last of them."""
    with tempfile.TemporaryDirectory() as folder:
        scans = []
        for place, frame in enumerate(frames):
            frame.write_ipc(part := Path(folder) / str(place), compression="lz4")
            scans.append(pl.scan_ipc(part, glob=False))
        with path.open("wb") as stream:
            pl.concat(scans, how="vertical_relaxed").sink_parquet(stream)


def _csv(frames: Iterable[pl.DataFrame], format: FileFormat) -> Iterator[str]:
    for place, frame in enumerate(frames):
        numbered = all(name == f"column_{at}" for at, name in enumerate(frame.columns, 1))
        flat = pl.DataFrame([column if _fits_csv(column.dtype) else as_text(column) for column in frame])
        spaced = format.separator == " "
        for start in range(0, max(flat.height, 1), 100_000):
            yield guard(flat.slice(start, 100_000)).write_csv(
                include_header=not place and not start and (format.header or not numbered),
                separator=format.separator,
                decimal_comma=format.decimal == "," and format.separator != ",",
                null_value='""' if spaced or flat.width == 1 else "",
            )


def _fits_csv(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)
