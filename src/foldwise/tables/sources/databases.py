"""Reading from SQLite, DuckDB and, through SQLAlchemy, other databases. Nothing is ever written to them."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from foldwise.errors import InputError, some, unknown
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, column_names
from foldwise.tables.sources.drivers import allow_infinity, with_driver
from foldwise.tables.sources.frames import column_of
from foldwise.tables.sources.location import describe
from foldwise.tables.sources.queries import checked_query

_BATCH_ROWS = 20_000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_READ_ONLY_DIALECTS = ("postgresql", "mysql", "mariadb", "oracle")


def only_read(connection: sqlite3.Connection, *also: int, tables_declared: bool = False) -> None:
    def judge(action: int, subject: str | None, *_: object) -> int:
        declares = tables_declared and (action, subject) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
        return sqlite3.SQLITE_OK if action in _READING or action in also or declares else sqlite3.SQLITE_DENY

    connection.set_authorizer(judge)


def quote(name: str) -> str:
    """The name quoted for SQLite. In double quotes, one that does not exist would be taken for text."""
    return "`" + name.replace("`", "``") + "`"


def read_sqlite(path: str, options: ReadOptions) -> Iterator[Part]:
    format = FileFormat("sqlite", Path(path).suffix or ".sqlite")
    try:
        with closing(sqlite3.connect(f"{Path(path).expanduser().resolve().as_uri()}?mode=ro", uri=True)) as connection:
            if (query := checked_query(options, "sqlite")) is None:
                listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
                table = _table(path, options.table, [name for (name,) in connection.execute(listing)])
                key = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
                query = _select_all([table], [name for (name,) in key], quote)
            # SQLite declares a function that gives a table, such as json_each, by an update of its schema in memory.
            only_read(connection, sqlite3.SQLITE_RECURSIVE, tables_declared=True)
            cursor = connection.execute(query)
            yield from _parts([column[0] for column in cursor.description], cursor, format)
    except (sqlite3.Error, UnicodeDecodeError) as error:  # a damaged file can garble the error itself
        raise _failure(path, str(error)) from None


def read_duckdb(path: str, options: ReadOptions) -> Iterator[Part]:
    duckdb = imported("duckdb", path)
    try:
        with duckdb.connect(str(Path(path).expanduser()), read_only=path != ":memory:") as connection:
            if (query := checked_query(options, "postgresql")) is None:
                listing = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
                tables = {".".join(parts).removeprefix("main."): parts for parts in connection.sql(listing).fetchall()}
                table = tables[_table(path, options.table and options.table.removeprefix("main."), list(tables))]
                keys = "FROM duckdb_constraints() WHERE constraint_type = 'PRIMARY KEY' AND (schema_name, table_name)"
                key = connection.execute(f"SELECT unnest(constraint_column_names) {keys} = (?, ?)", table).fetchall()
                query = _select_all(table, [name for (name,) in key], lambda name: '"' + name.replace('"', '""') + '"')
            elif connection.extract_statements(query)[0].type != duckdb.StatementType.SELECT:
                raise _failure(path, "the query is no SELECT")
            cursor = connection.execute(query)
            yield from _parts([column[0] for column in cursor.description], cursor, FileFormat("database"))
    except duckdb.Error as error:
        raise _failure(path, str(error)) from None


def read_database(url: str, options: ReadOptions) -> Iterator[Part]:
    name = describe(url)
    query = checked_query(options, re.split(r"[+:]", url)[0])
    with server_connection(url, partial(_failure, name)) as connection:  # never committed, so closing rolls back
        if connection.dialect.name in _READ_ONLY_DIALECTS:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        query = query or _select_table(imported("sqlalchemy", name).inspect(connection), name, options.table)
        result = connection.exec_driver_sql(query, execution_options={"stream_results": True, "no_parameters": True})
        yield from _parts(list(result.keys()), result, FileFormat("database"))


@contextmanager
def server_connection(url: str, failure: Callable[[str], InputError]) -> Iterator[Any]:
    """An SQLAlchemy connection. `failure` makes the error from the database's reason, which holds no password."""
    name = describe(url)
    sqlalchemy = imported("sqlalchemy", name)
    try:
        if re.match(r"[^@/]*//[^@/:]*:[^@]*@[^?]*@", url):  # the rest of the password would be taken for the host
            raise ValueError
        address = with_driver(sqlalchemy.make_url(url))
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
    except ImportError as error:
        raise InputError(f"{name} needs the driver {error.name!r}. Install it with pip.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(
            f"{name} is not the URL of a known kind of database. Write it as postgresql://user:password@host/database, "
            "with %40 for any @ in the password."
        ) from None
    try:
        with _connected(engine, name) as connection:
            yield connection
    except (sqlalchemy.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        reason = str(getattr(error, "orig", None) or error)
        # Where a part of the URL is not in its name, that part may belong to a password.
        hidden = [part for part in (address.host, address.database) if part and part not in unquote(name)]
        for secret in filter(None, (address.password, address.query.get("password"), *hidden)):
            reason = reason.replace(str(secret), "***")
        raise failure(reason.strip().partition("\n")[0].rstrip(".")) from None


def imported(module: str, database: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"{database} needs the sql extra. Run: pip install 'foldwise[sql]'") from None


def _connected(engine: Any, name: str) -> Any:
    try:
        connection = engine.connect()
    except (TypeError, ValueError, AttributeError, OSError) as error:  # the driver was given the URL's options
        option = re.search(r"keyword argument '(\w[\w.-]*)'", str(error))
        which = f"the option {option[1]!r}" if option else "the value of an option"
        raise InputError(
            f"The driver for {name} does not take {which} in the URL. Correct it or leave it out."
        ) from None
    if engine.dialect.driver == "psycopg":
        allow_infinity(connection.connection.driver_connection)
    return connection


def _failure(name: str, reason: str) -> InputError:
    reason = reason.strip().partition("\n")[0].rstrip(".")
    return InputError(
        f"Cannot read from {name}: {reason}. Check the database and --table or --query, which may only read."
    )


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


def _select_all(table: Sequence[str], key: Sequence[str], quoted: Callable[[str], str]) -> str:
    """The query for a whole table. Without an order, its rows, and so its folds, could differ each time."""
    order = f" ORDER BY {', '.join(map(quoted, key))}" if key else ""
    return f"SELECT * FROM {'.'.join(quoted(part) for part in table if part)}{order}"


def _select_table(inspector: Any, database: str, wanted: str | None) -> str:
    schema, _, table = (wanted or "").partition(".")
    if not table or schema not in inspector.get_schema_names():
        schema, table = "", wanted or ""
    names = inspector.get_table_names(schema or None) + inspector.get_view_names(schema or None)
    if inspector.dialect.name == "postgresql":
        names += inspector.get_materialized_view_names(schema or None)
    table = _table(database, table or None, names)
    key = inspector.get_pk_constraint(table, schema or None)["constrained_columns"]
    preparer = inspector.dialect.identifier_preparer
    return _select_all([schema, table], key, lambda name: preparer.quote_identifier(name).replace("%%", "%"))


def _parts(written: list[str], cursor: Any, format: FileFormat) -> Iterator[Part]:
    names = column_names(written)
    yield Part(pl.DataFrame(schema=dict.fromkeys(names, pl.Null)), format)
    while rows := cursor.fetchmany(_BATCH_ROWS):
        columns = zip(names, zip(*rows, strict=True), strict=True)
        yield Part(pl.DataFrame([column_of(name, values) for name, values in columns]), format)
