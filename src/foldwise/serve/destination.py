"""Where predictions may be written: never over an input, a run's files or more than the one table."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from foldwise.errors import InputError, some
from foldwise.options import ReadOptions
from foldwise.store.archive import is_archive
from foldwise.store.names import MODEL
from foldwise.store.record import written_files
from foldwise.tables.cells import FileFormat
from foldwise.tables.sources.excel import sheet_names
from foldwise.tables.sources.location import describe, file_of, is_among, is_url, location, path_in
from foldwise.tables.sources.parquet import parts_in
from foldwise.tables.writing.databases import TableRequest
from foldwise.tables.writing.write import DATABASES, format_of, kind_by_content


def checked_destination(
    out: str | Path, table: str | None, overwrite: bool, data: Any, reading: ReadOptions
) -> tuple[FileFormat, TableRequest]:
    """The format to write `out` in and, for a database, the table. `data` is the source that is being read."""
    text, source = location(out) or "", location(data) or ""
    format = FileFormat() if text == "-" else format_of(out)[0]
    if format.kind not in DATABASES:
        if table is not None:
            raise InputError("--out-table is for a database. Give --out a database's URL, or a .sqlite file.")
        if text != "-":
            _require_replaceable(Path(text), source, overwrite)
        return format, TableRequest()
    if format.kind == "database":
        _require_server(text, table)
        # A server has many names, so a database of the same name counts as the same.
        same = is_url(source) and _database_name(source) == _database_name(text)
    else:
        path = Path(path_in(text) or text).expanduser()
        if path.is_dir() or (path.is_file() and path.stat().st_size and kind_by_content(path) != format.kind):
            raise InputError(f"{str(path)!r} exists and is no such database. Choose another --out.")
        same = is_among(path, [file_of(data)])
    return format, TableRequest(table, overwrite, (reading.query or reading.table or "") if same else None)


def _require_server(url: str, table: str | None) -> None:
    if url.lower().startswith(("http:", "https:", "ftp:", "s3:", "gs:", "file:", "sqlite", "duckdb")):
        raise InputError(f"--out must name a file or a database, and {describe(url)} is neither.")
    if table is None:
        raise InputError(f"Name the table of {describe(url)} to write with --out-table.")


def _database_name(url: str) -> str:
    return urlsplit("//" + url.partition("://")[2].rpartition("@")[2]).path


def _require_replaceable(path: Path, source: str, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"--out must name a file, such as predictions.csv, and {str(path)!r} is a folder.")
    if not path.is_file():
        return
    folder = Path(source).expanduser()
    sources = parts_in(folder) if source and folder.is_dir() else [source]
    if is_among(path, [file_of(each) for each in sources]):
        problem = "is the file being read"
    elif is_archive(path) or _belongs_to_a_run(path.resolve()):
        problem = "is part of a saved model"
    elif kind_by_content(path) == "excel" and len(sheets := sheet_names(path)) > 1:
        problem = f"is a workbook with the sheets {some(sheets)}"
    elif overwrite:
        return
    else:
        raise InputError(f"{str(path)!r} already exists. Choose another --out, or add --overwrite.")
    raise InputError(f"{str(path)!r} {problem}, and would be lost. Choose another --out.")


def _belongs_to_a_run(path: Path) -> bool:
    runs = [folder for folder in path.parents[:4] if (folder / MODEL).exists()]  # history/1/2-subset/ is the deepest
    return any(path.relative_to(folder).as_posix() in written_files(folder) for folder in runs)
