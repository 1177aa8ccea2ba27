"""Reading from SQLite and, through SQLAlchemy, other databases. Nothing is ever written to them."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from foldwise.errors import InputError, some, unknown
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, column_names
from foldwise.tables.sources.frames import column_of
from foldwise.tables.sources.location import describe
from foldwise.tables.typing.columns import as_text

_BATCH_ROWS = 20_000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_NOT_CODE = re.compile(r"""'[^'\\]*'|"[^"\\]*"|--[^\r\n'"]*|/\*[^*'"]*\*/""")
_READ_ONLY_DIALECTS = ("postgresql", "mysql", "mariadb", "oracle")


def only_read(connection: sqlite3.Connection, *also: int) -> None:
    allowed = _READING.union(also)
    connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in allowed else sqlite3.SQLITE_DENY)


def quote(name: str) -> str:
    """The name quoted for SQLite. In double quotes, one that does not exist would be taken for text."""
    return "`" + name.replace("`", "``") + "`"


def read_sqlite(path: str, options: ReadOptions) -> Iterator[Part]:
    format = FileFormat("sqlite", Path(path).suffix or ".sqlite")
    try:
        with closing(sqlite3.connect(f"{Path(path).expanduser().resolve().as_uri()}?mode=ro", uri=True)) as connection:
            only_read(connection, sqlite3.SQLITE_RECURSIVE)
            listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            names = [name for (name,) in connection.execute(listing)]
            cursor = connection.execute(_query(options) or f"SELECT * FROM {quote(_table(path, options.table, names))}")
            yield from _parts([column[0] for column in cursor.description], cursor, format)
    except sqlite3.Error as error:
        raise _failure(path, str(error)) from None


def read_database(url: str, options: ReadOptions) -> Iterator[Part]:
    name = describe(url)
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(f"Reading {name} needs the sql extra. Run: pip install 'foldwise[sql]'") from None
    query = _query(options)
    try:
        address = sqlalchemy.make_url(re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url))
        if "@" in (address.host or ""):
            raise ValueError
        patience = {"connect_timeout": 15} if "psycopg" in address.drivername else {}
        address = address.update_query_dict({key: str(value) for key, value in (patience | address.query).items()})
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        raise InputError(f"Reading {name} needs the driver {error.name!r}. Install it with pip.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(
            f"{name} is not the URL of a known kind of database. Write it as postgresql://user:password@host/database, "
            "with %40 for any @ in the password."
        ) from None
    try:
        with engine.connect() as connection:  # never committed, so closing rolls back
            if engine.dialect.name in _READ_ONLY_DIALECTS:
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            query = query or _select_all(sqlalchemy.inspect(connection), name, options.table)
            result = connection.exec_driver_sql(
                query, execution_options={"stream_results": True, "no_parameters": True}
            )
            yield from _parts(list(result.keys()), result, FileFormat("database"))
    except sqlalchemy.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", None) or error)
        for secret in (address.password, address.query.get("password")):
            reason = reason.replace(str(secret), "***") if secret else reason
        raise _failure(name, reason) from None


def sqlite_path(url: str) -> str | None:
    match = re.match(r"sqlite(?:\+\w+)?:///([^?]*)", url)
    return unquote(match[1]) if match else None


def _failure(name: str, reason: str) -> InputError:
    reason = reason.strip().partition("\n")[0].rstrip(".")
    return InputError(
        f"Cannot read from {name}: {reason}. Check the database and --table or --query, which may only read."
    )


def _query(options: ReadOptions) -> str | None:
    if options.query is None:
        return None
    if options.table is not None:
        raise InputError("--table and --query both say what to read. Pass only one of them.")
    query = options.query.strip().rstrip("; \t\r\n")
    code = _NOT_CODE.sub(" ", query)
    if not re.match(r"[\s(]*(select|with|values|table)\b", code, re.I) or re.search(r";|\binto\b", code, re.I):
        raise InputError("Databases are only read, so --query must be one SELECT statement, without INTO.")
    return query


def _table(database: str, wanted: str | None, names: Sequence[str]) -> str:
    if not names:
        raise InputError(f"{database} has no tables. Check its name, or pass --query.")
    if wanted is None and len(names) > 1:
        raise InputError(f"{database} has the tables {some(names, 12)}. Choose one with --table, or pass --query.")
    if wanted is None or wanted in names:
        return wanted or names[0]
    if len(alike := [name for name in names if name.casefold() == wanted.casefold()]) == 1:
        return alike[0]
    raise unknown("table", wanted, names)


def _select_all(inspector: Any, database: str, wanted: str | None) -> str:
    schema, _, table = (wanted or "").partition(".")
    if not table or schema not in inspector.get_schema_names():
        schema, table = "", wanted or ""
    names = inspector.get_table_names(schema or None) + inspector.get_view_names(schema or None)
    if inspector.dialect.name == "postgresql":
        names += inspector.get_materialized_view_names(schema or None)
    table = _table(database, table or None, names)
    preparer = inspector.dialect.identifier_preparer

    def quoted(parts: Sequence[str], between: str) -> str:
        return between.join(preparer.quote_identifier(part).replace("%%", "%") for part in parts if part)

    # Without an order, the same table could give its rows, and so its folds, differently each time.
    key = inspector.get_pk_constraint(table, schema or None)["constrained_columns"]
    return f"SELECT * FROM {quoted([schema, table], '.')}" + (f" ORDER BY {quoted(key, ', ')}" if key else "")


def _parts(written: list[str], cursor: Any, format: FileFormat) -> Iterator[Part]:
    names = column_names(written)
    yield Part(pl.DataFrame(schema=dict.fromkeys(names, pl.Null)), format)
    while rows := cursor.fetchmany(_BATCH_ROWS):
        columns = zip(names, zip(*rows, strict=True), strict=True)
        yield Part(pl.DataFrame([column_of(name, values) for name, values in columns]), format)


def write_sqlite(frame: pl.DataFrame, path: Path) -> None:
    """A new file with one table, named data."""
    columns = [column if column.dtype.is_integer() or column.dtype.is_float() else as_text(column) for column in frame]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE data ({', '.join(map(quote, frame.columns))})")
        connection.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * frame.width)})", pl.DataFrame(columns).iter_rows()
        )
