"""Writing one table of a database in one transaction. No other table is touched."""

import re
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.tables.sources.databases import imported, quote, server_connection
from foldwise.tables.sources.location import describe
from foldwise.tables.typing.columns import as_text

DEFAULT_TABLE = "data"
_BATCH_ROWS = 20_000
_CATALOGUE = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view')"


@dataclass(frozen=True)
class TableRequest:
    """The table to write, and what settles whether one of that name may be replaced."""

    name: str | None = None
    overwrite: bool = False
    reading: str | None = None  # if the rows come from the same database: the table or query, or "" for its only table

    @property
    def table(self) -> str:
        return self.name or DEFAULT_TABLE

    def require_replaceable(self, database: str, columns: list[str], views: Mapping[str, str]) -> None:
        """Refuse to replace the existing table, which has these columns, unless that was asked for and is safe."""
        if self.reading is not None and _reads(self.reading, self.table, views):
            raise InputError(
                f"The table {self.table!r} of {database} is being read, and would be lost. Choose another --out-table."
            )
        unasked = self.name is None and {"prediction", "cluster"}.isdisjoint(columns)  # nobody named it, and not ours
        if unasked or not self.overwrite:
            remedy = "" if unasked else ", or add --overwrite to replace that table alone"
            raise InputError(f"{database} already has a table {self.table!r}. Name another with --out-table{remedy}.")


def _reads(source: str, table: str, views: Mapping[str, str]) -> bool:
    """True if the table's name stands in the source, or in any view that the source leads to."""

    def names(text: str, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None

    others = {name: text for name, text in views.items() if not names(source, name)}
    through = (_reads(views[name], table, others) for name in views.keys() - others.keys())
    return not source or names(source, table.rpartition(".")[2]) or any(through)


def write_sqlite(rows: Callable[[], pl.LazyFrame], path: Path, request: TableRequest) -> None:
    """`rows` is called once the table is known to be free, and before the database is locked."""
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
        _check_file(connection, str(path), request)
        table, frame = quote(request.table), _storable(rows(), typed=False)
        types: dict[type, str] = {pl.Int64: "INTEGER", pl.Float64: "REAL"}
        columns = [f"{quote(name)} {types.get(type(dtype), 'TEXT')}" for name, dtype in frame.collect_schema().items()]
        connection.execute("BEGIN IMMEDIATE")  # closing without a commit rolls back
        _check_file(connection, str(path), request)
        connection.execute(f"DROP TABLE IF EXISTS {table}")
        connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", _tuples(frame))
        connection.execute("COMMIT")


def write_duckdb(rows: Callable[[], pl.LazyFrame], path: Path, request: TableRequest, scratch: Path) -> None:
    duckdb = imported("duckdb", str(path))
    _with_distinct_names(rows()).sink_parquet(spooled := scratch / "rows")  # first, since a reader holds the file
    try:
        with duckdb.connect(str(path)) as connection:
            _check_file(connection, str(path), request)
            statement = f"CREATE OR REPLACE TABLE {_quoted(request.table)} AS FROM read_parquet(?)"
            connection.execute(statement, [re.sub(r"[*?[]", r"[\g<0>]", str(spooled))])
    except duckdb.Error as error:
        raise OSError(str(error).partition("\n")[0]) from None


def _check_file(connection: Any, database: str, request: TableRequest) -> None:
    catalogue = connection.execute(_CATALOGUE).fetchall()
    if any(name.lower() == request.table.lower() for name, _, _ in catalogue):
        found = connection.execute(f"SELECT * FROM {_quoted(request.table)} LIMIT 0").description
        views = {name: text for name, kind, text in catalogue if kind == "view"}
        request.require_replaceable(database, [column[0] for column in found], views)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def write_server(rows: Callable[[], pl.LazyFrame], url: str, request: TableRequest) -> None:
    """A table with the same columns is refilled, so that its grants, indexes and views stay; any other is replaced."""
    database = describe(url)

    def failure(reason: str) -> InputError:
        return InputError(f"Cannot write the table {request.table!r} of {database}: {reason}.")

    with server_connection(url, failure) as connection:
        _existing(connection, database, request)
    frame = _storable(rows(), typed=True)
    with server_connection(url, failure) as connection:
        schema, name, old = _existing(connection, database, request)
        new = _declared(schema, name, frame.collect_schema())
        if old is not None and _shape(old) == _shape(new):
            connection.execute(old.delete())
            _insert(connection, new, frame)
        elif connection.dialect.name in ("postgresql", "mssql"):
            new.drop(connection, checkfirst=True)
            new.create(connection)
            _insert(connection, new, frame)
        else:
            _swap_in(connection, new, frame)
        connection.commit()


def _existing(connection: Any, database: str, request: TableRequest) -> tuple[str | None, str, Any]:
    """The table's schema and name, and its description if it is there and may be replaced."""
    import sqlalchemy

    inspector = sqlalchemy.inspect(connection)
    prefix, _, name = request.table.partition(".")
    schema, name = (prefix, name) if name and prefix in inspector.get_schema_names() else (None, request.table)
    if not inspector.has_table(name, schema):
        return schema, name, None
    old = sqlalchemy.Table(name, sqlalchemy.MetaData(), schema=schema, autoload_with=connection, resolve_fks=False)
    listed = inspector.get_view_names(schema) if request.reading else []
    views = {view: inspector.get_view_definition(view, schema) or "" for view in listed}
    request.require_replaceable(database, old.columns.keys(), views)
    if name in inspector.get_view_names(schema):  # emptying it would empty the table behind it
        raise InputError(f"{request.table!r} of {database} is a view. Choose another --out-table.")
    return schema, name, old


def _declared(schema: str | None, name: str, dtypes: pl.Schema) -> Any:
    import sqlalchemy as sql

    def type_of(dtype: pl.DataType) -> Any:
        if isinstance(dtype, pl.Datetime):
            return sql.DateTime(timezone=dtype.time_zone is not None)
        types = {pl.Int64: sql.BigInteger, pl.Float64: sql.Double, pl.Boolean: sql.Boolean, pl.Date: sql.Date}
        return types.get(type(dtype), sql.UnicodeText)()

    # Keys of our own, since a column's name may be no name for a bound parameter.
    columns = [sql.Column(column, type_of(dtype), key=f"c{at}") for at, (column, dtype) in enumerate(dtypes.items())]
    return sql.Table(name, sql.MetaData(), *columns, schema=schema)


def _shape(table: Any) -> dict[str, type] | None:
    import sqlalchemy as sql

    try:
        return {
            column.name: float if isinstance(column.type, sql.Float) else column.type.python_type
            for column in table.columns
        }
    except NotImplementedError:
        return None


def _swap_in(connection: Any, table: Any, frame: pl.LazyFrame) -> None:
    """MySQL and Oracle commit at every CREATE and DROP, so the rows go to a draft that is renamed when it is whole."""
    draft = _declared(table.schema, f"foldwise_{secrets.token_hex(6)}", frame.collect_schema())
    names = connection.dialect.identifier_preparer
    draft.create(connection)
    try:
        _insert(connection, draft, frame)
        table.drop(connection, checkfirst=True)
        renamed = names.format_table(table, use_schema=connection.dialect.name in ("mysql", "mariadb"))
        connection.exec_driver_sql(f"ALTER TABLE {names.format_table(draft)} RENAME TO {renamed}")
    except BaseException:
        with suppress(Exception):
            connection.rollback()
            draft.drop(connection)
        raise


def _insert(connection: Any, table: Any, frame: pl.LazyFrame) -> None:
    if connection.dialect.driver != "psycopg":
        for batch in frame.collect_batches(chunk_size=_BATCH_ROWS):
            batch.columns = table.columns.keys()
            connection.execute(table.insert(), batch.to_dicts())
        return
    names = connection.dialect.identifier_preparer
    statement = f"COPY {names.format_table(table)} ({', '.join(map(names.format_column, table.columns))}) FROM STDIN"
    with connection.connection.cursor() as cursor, cursor.copy(statement.replace("%%", "%")) as copy:
        for row in _tuples(frame):
            copy.write_row(row)


def _storable(frame: pl.LazyFrame, typed: bool) -> pl.LazyFrame:
    """The rows in the types that every database has: numbers, text and, if `typed`, truth values and dates."""

    def stored(at: int, dtype: pl.DataType) -> pl.Expr:
        column = pl.nth(at)
        if dtype.is_float():
            return column.cast(pl.Float64).fill_nan(None)
        if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128):
            return column.cast(pl.Int64)
        if dtype == pl.String or (typed and dtype in (pl.Boolean, pl.Date, pl.Datetime)):
            return column
        return column.map_batches(as_text, pl.String, is_elementwise=True)

    dtypes = frame.collect_schema().dtypes()
    return _with_distinct_names(frame.select(stored(at, dtype) for at, dtype in enumerate(dtypes)))


def _with_distinct_names(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Most databases take Prediction and prediction for one name. The earlier gives way, as an input column does."""
    taken, renamed = set(), {}
    for name in reversed(frame.collect_schema().names()):
        renamed[name] = name
        while renamed[name].lower() in taken:
            renamed[name] += "_input"
        taken.add(renamed[name].lower())
    return frame.rename({old: new for old, new in renamed.items() if old != new})


def _tuples(frame: pl.LazyFrame) -> Iterator[tuple[Any, ...]]:
    for batch in frame.collect_batches(chunk_size=_BATCH_ROWS):
        yield from batch.iter_rows()
