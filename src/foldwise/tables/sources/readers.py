"""Choosing the reader for a source. Files are recognised by their content, whatever their names."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from foldwise.errors import InputError, unknown
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, FileKind, Part
from foldwise.tables.overrides import separator_of
from foldwise.tables.sources import arff, libsvm, records, statistics
from foldwise.tables.sources.delimited import read_delimited
from foldwise.tables.sources.files import File, check_encoding, open_file
from foldwise.tables.sources.frames import read_frame
from foldwise.tables.sources.location import describe, is_url, location, path_in

_MAGIC: dict[bytes, FileKind] = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
    b"SQLite format 3\0": "sqlite",
}


def read_parts(
    source: Any, options: ReadOptions, expected: Collection[str], as_text: Collection[str] | None = None
) -> Iterator[Part]:
    """The source's rows in at least one part. See `read_delimited` for `as_text`."""
    path = location(source)
    if path is None:
        _check_options("frame", source, options)
        yield read_frame(source)
    elif is_url(path):
        yield from _read_url(path, options)
    elif path.startswith("sample:") or Path(path).expanduser().is_dir():
        _check_options("frame", source, options)
        yield from _read_collection(path)
    else:
        with open_file(path) as file:
            kind = file_kind(file)
            _check_options(kind, source, options)
            if kind == "csv":
                yield from read_delimited(file, options, expected, as_text)
            else:
                yield from _read_other(kind, file, options, expected)


# The less usual readers are imported where they are needed, so that a CSV file or a frame does not wait for them.
def _read_collection(path: str) -> Iterator[Part]:
    """A sample, or a folder of Parquet files."""
    from foldwise.tables.sources import parquet, samples

    if path.startswith("sample:"):
        return iter([Part(samples.load_sample(path[7:]), FileFormat("frame"))])
    if parts := parquet.parts_in(folder := Path(path).expanduser()):
        return parquet.read_folder(folder, parts)
    raise InputError(f"Cannot read {path}: it is a folder, with no Parquet files. Name a file that holds a table.")


def _read_other(kind: FileKind, file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    from foldwise.tables.sources import databases, excel, parquet

    match kind:
        case "excel":
            return excel.read_excel(file, options, expected)
        case "parquet":
            return parquet.read_parquet(file)
        case "json":
            return records.read_json(file, options)
        case "arff":
            return arff.read_arff(file, options, expected)
        case "libsvm":
            return libsvm.read_libsvm(file, options, expected)
        case "statistics":
            return statistics.read_statistics(file, options, expected)
        case "duckdb":
            return databases.read_duckdb(file.name, options)
    return databases.read_sqlite(file.name, options)


def _read_url(url: str, options: ReadOptions) -> Iterator[Part]:
    from foldwise.tables.sources import databases

    if url.lower().startswith(("http:", "https:", "ftp:", "s3:", "gs:", "file:")):
        raise InputError(f"Foldwise does not fetch {describe(url)}. Save the file, and pass its path.")
    _check_options("database", url, options)
    if (path := path_in(url)) is None:
        return databases.read_database(url, options)
    if path == ":memory:" and url.startswith("duckdb"):
        return databases.read_duckdb(path, options)
    return read_parts(path, options, ())


def file_kind(file: File) -> FileKind:
    start = file.start(2**18)
    if kind := next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), None):
        return kind
    if start[8:12] == b"DUCK" and b"\0" in start[:20]:
        return "duckdb"
    if statistics.package_of(start):
        return "statistics"
    # These formats announce themselves in ASCII, which this finds in any of the encodings.
    text = start.replace(b"\0", b"").decode("ascii", "ignore")
    if arff.is_arff(text) or file.suffix == ".arff":
        return "arff"
    if records.is_json(text) or file.suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    if text.lstrip().lower().startswith(("<!doctype", "<html", "<?xml")):
        raise InputError(f"{file.name} is a web page or XML, not a table that Foldwise reads. Save the table as CSV.")
    return "libsvm" if libsvm.is_libsvm(text) else "csv"


def _check_options(kind: FileKind, source: Any, options: ReadOptions) -> None:
    if options.sheet is not None and kind != "excel":
        raise InputError(f"--sheet is for workbooks, and {describe(source)} is not one. Leave it out.")
    if (options.table is not None or options.query is not None) and kind not in ("sqlite", "duckdb", "database"):
        raise InputError(f"--table and --query are for databases, and {describe(source)} is not one. Use --where.")
    if options.date_order not in (None, "dmy", "mdy", "ymd"):
        raise unknown("date order", str(options.date_order), ("dmy", "mdy", "ymd"))
    if options.decimal not in (None, ".", ","):
        raise unknown("decimal mark", str(options.decimal), ".,")
    separator_of(options)
    if options.encoding:
        check_encoding(options.encoding)
