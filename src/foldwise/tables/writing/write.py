"""Writing tables. A file appears only once it is complete."""

import bz2
import gzip
import io
import lzma
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from foldwise.errors import InputError, without_controls
from foldwise.tables.cells import FileFormat, FileKind
from foldwise.tables.formulas import guard
from foldwise.tables.sources.arff import write_arff
from foldwise.tables.sources.excel import write_excel
from foldwise.tables.sources.files import open_file
from foldwise.tables.sources.libsvm import write_libsvm
from foldwise.tables.sources.location import describe, is_url, location, path_in
from foldwise.tables.sources.readers import file_kind
from foldwise.tables.typing.columns import as_text
from foldwise.tables.writing.databases import TableRequest, write_duckdb, write_server, write_sqlite
from foldwise.tables.writing.drafts import replacing, scratch_folder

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
    ".sqlite3": "sqlite",
    ".db": "sqlite",
    ".duckdb": "duckdb",
}
DATABASES: tuple[FileKind, ...] = ("sqlite", "duckdb", "database")
_NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".sav", ".dta", ".sas7bdat", ".foldwise", ".toml", ".html")
_CELLS_AT_ONCE = 400_000  # of a text file
_PACKERS: dict[str, Any] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}


def write_table(frame: pl.DataFrame, path: str | Path, like: FileFormat | None = None) -> None:
    """Write in the format that the suffix names, with the dialect of `like` if that has the same suffix."""
    write_batches([frame], path, like)


def write_batches(
    frames: Iterable[pl.DataFrame],
    path: Any = None,
    like: FileFormat | None = None,
    request: TableRequest = TableRequest(),  # noqa: B008 - frozen
) -> None:
    """Write frames with the same columns as one table: to a path or URL, or as CSV to a stream or standard output.

    A file is replaced whole. Of a database, only the table of the `request` is.
    """
    if path is None or path == "-" or hasattr(path, "write"):
        return _print(frames, path if hasattr(path, "write") else sys.stdout)
    format, packing = format_of(path, like)
    try:
        if format.kind in DATABASES:
            return _write_database(frames, location(path) or "", format, request)
        if is_device(path := Path(path)):
            with scratch_folder() as scratch:
                return _write(frames, path, format, packing, scratch)
        with replacing(path) as draft:
            _write(frames, draft, format, packing, draft.parent)
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"Cannot write {describe(path)}: {reason}. Nothing there has changed.") from None


def format_of(out: str | Path, like: FileFormat | None = None) -> tuple[FileFormat, str]:
    """The format that a name or URL asks for, and any suffix for compression. A database is known by its content."""
    text = location(out) or ""
    if is_url(text):
        return FileFormat("database" if not path_in(text) else "duckdb" if text.startswith("duckdb") else "sqlite"), ""
    path = Path(text)
    if path.is_file() and (kind := kind_by_content(path)) and kind in DATABASES:
        return FileFormat(kind), ""
    packing = path.suffix.lower() if path.suffix.lower() in _PACKERS else ""
    suffix = Path(path.name.lower().removesuffix(packing)).suffix
    if like is not None and like.suffix.lower() == suffix + packing and like.kind not in ("frame", "database"):
        format = like
    else:
        format = FileFormat(_KINDS.get(suffix, "csv"), separator="\t" if suffix == ".tsv" else ",")
    unwritten = suffix in _NOT_WRITTEN and format is not like
    if unwritten or (packing and format.kind in ("excel", "parquet", *DATABASES)):
        raise InputError(f"Foldwise does not write {suffix + packing} tables. Name a .csv, .xlsx or .parquet file.")
    return replace(format, suffix=suffix), packing


def kind_by_content(path: Path) -> FileKind | None:
    with suppress(InputError, OSError), open_file(str(path)) as file:
        return file_kind(file)
    return None


def is_device(path: Path) -> bool:
    """True for a pipe or a terminal, which is written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _print(frames: Iterable[pl.DataFrame], stream: Any) -> None:
    stream.flush()
    for chunk in _for_stream(_csv(frames, FileFormat()), stream):
        if hasattr(stream, "buffer"):
            stream.buffer.write(chunk.encode())
        else:
            stream.write(chunk if isinstance(stream, io.TextIOBase) else chunk.encode())
    stream.flush()


def _for_stream(chunks: Iterable[str], stream: Any) -> Iterable[str]:
    """A terminal would obey the escape codes in cells, so it is shown them. A file or pipe gets cells unchanged."""
    return (without_controls(chunk, keep="\n\t") for chunk in chunks) if stream.isatty() else chunks


def _write_database(frames: Iterable[pl.DataFrame], out: str, format: FileFormat, request: TableRequest) -> None:
    path = None if format.kind == "database" else Path(path_in(out) or out).expanduser()
    with ExitStack() as stack:
        if path is not None and not (path.exists() and path.stat().st_size):
            path = stack.enter_context(replacing(path))  # so that a failure leaves no empty database
        scratch = stack.enter_context(scratch_folder(path and path.parent))
        rows = partial(_spooled, frames, scratch)
        if path is None:
            write_server(rows, out, request)
        elif format.kind == "duckdb":
            write_duckdb(rows, path, request, scratch)
        else:
            write_sqlite(rows, path, request)


def _write(frames: Iterable[pl.DataFrame], path: Path, format: FileFormat, packing: str, scratch: Path) -> None:
    if format.kind == "parquet":
        rows = _spooled(frames, scratch)
        with path.open("wb") as file, disk_errors():
            return rows.sink_parquet(file)
    if format.kind == "excel":
        return write_excel(_concat(frames), path, format, scratch)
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
            stream.writelines(chunk.encode() for chunk in _for_stream(chunks, stream))


def _concat(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")


def _spooled(frames: Iterable[pl.DataFrame], scratch: Path) -> pl.LazyFrame:
    """All the batches, which wait on disk, since a column's type is settled only by the last of them."""
    scans = []
    for place, frame in enumerate(frames):
        with disk_errors():
            frame.write_ipc(part := scratch / f"batch-{place}", compression="lz4")
        scans.append(pl.scan_ipc(part, glob=False))
    return pl.concat(scans, how="vertical_relaxed")


@contextmanager
def disk_errors() -> Iterator[None]:
    """Raises a full disk as OSError, which polars does not always."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).partition("\n")[0]) from None


def _csv(frames: Iterable[pl.DataFrame], format: FileFormat) -> Iterator[str]:
    for place, frame in enumerate(frames):
        numbered = all(name == f"column_{at}" for at, name in enumerate(frame.columns, 1))
        flat = pl.DataFrame([column if _fits_csv(column.dtype) else as_text(column) for column in frame])
        spaced = format.separator == " "
        step = 1 + _CELLS_AT_ONCE // max(flat.width, 1)
        for start in range(0, max(flat.height, 1), step):
            yield guard(flat.slice(start, step)).write_csv(
                include_header=not place and not start and (format.header or not numbered),
                separator=format.separator,
                decimal_comma=format.decimal == "," and format.separator != ",",
                null_value='""' if spaced or flat.width == 1 else "",
            )


def _fits_csv(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)
