"""SQLite, DuckDB, and real PostgreSQL and MariaDB servers, which are only ever read."""

import os
import sqlite3
import uuid
from contextlib import closing
from datetime import datetime

import duckdb
import pytest
import sqlalchemy

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import read_table
from foldwise.tables.sources.location import describe


def rows(source, **options):
    return read_table(source, ReadOptions(**options)).values.rows()


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "my shop #1.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            'create table "odd `sales`" (n, town); create table other (a);'
            "insert into \"odd `sales`\" values (1, 'Leeds'), (2.5, 'York'), ('n/a', null);"
        )
    return path


def test_sqlite_by_table_query_and_url(shop):
    assert rows(shop, table="odd `sales`") == [(1, "Leeds"), (2.5, "York"), (None, None)]
    assert rows(f"sqlite:///{shop}", query="select ';' as a, n from \"odd `sales`\";", where="n > 2") == [(";", 2.5)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Choose one with --table"),
        ({"table": "otter"}, "Did you mean 'other'"),
        ({"table": "other"}, "no data rows"),
        ({"query": "select b from other"}, "no such column: b"),
        ({"query": "delete from other"}, "only read"),
        ({"query": "select 1; drop table other"}, "only read"),
        ({"query": "with a as (select 1) delete from other"}, "only read"),
    ],
)
def test_sqlite_refusals_leave_the_file_as_it_was(shop, options, cause):
    before = shop.read_bytes()
    with pytest.raises(InputError, match=cause):
        rows(shop, **options)
    assert shop.read_bytes() == before


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(tmp_path, scheme):
    with pytest.raises(InputError, match="no file"):
        rows(f"{scheme}:///{tmp_path}/none.db", query="select 1")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:secret@db:5432/shop",
        "postgresql://ann:se@cr/et:secret@db/shop",
        "postgresql://ann:secret?a=b@db/shop",
        "postgresql://ann@db/shop?password=secret@secret",
        "mssql+pyodbc:///?odbc_connect=PWD%3Dsecret",
        "postgresql://ann:secret",
    ],
)
def test_a_description_holds_no_password(url):
    assert "secret" not in describe(url)
    assert describe("postgresql://ann:x@db:5432/shop") == "postgresql://ann@db:5432/shop"


@pytest.fixture(scope="module")
def postgres():
    """The server's URL and a schema of this test run's own."""
    if not (url := os.environ.get("FOLDWISE_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server: set FOLDWISE_TEST_POSTGRES to its URL, or source .ci/postgres")
    schema = f"test_{uuid.uuid4().hex}"
    address = sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")
    with sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).connect() as connection:
        connection.execute(
            sqlalchemy.text(
                f"""create schema {schema}; create sequence {schema}.counter;
                create table {schema}."Sales %"
                    (id int primary key, price numeric, at timestamptz, ok bool, tags jsonb);
                insert into {schema}."Sales %" values
                    (2, null, null, false, null), (1, 1.50, '2024-01-01 01:00+01', true, '["a"]')"""
            )
        )
        connection.commit()
        yield url, schema
        connection.execute(sqlalchemy.text(f"drop schema {schema} cascade"))
        connection.commit()


def test_postgres_tables_and_queries(postgres):
    url, schema = postgres
    assert rows(url, table=f"{schema}.Sales %") == [
        (1, 1.5, datetime(2024, 1, 1), "true", '["a"]'),
        (2, None, None, "false", None),
    ]
    query = "select n, case when n > 25000 then n % 7 end as late, ':a' as b from generate_series(1, 45000) n"
    assert rows(url, query=query, where="n = 45000") == [(45000, 4, ":a")]


@pytest.mark.parametrize(
    "query",
    [
        'with gone as (delete from {schema}."Sales %" returning *) select * from gone',
        "select nextval('{schema}.counter')",
        'select 1; commit; delete from {schema}."Sales %"',
        "select 1 as a into {schema}.copy",
    ],
)
def test_postgres_is_only_read(postgres, query):
    url, schema = postgres
    with pytest.raises(InputError, match="only read"):
        rows(url, query=query.format(schema=schema))
    assert len(rows(url, table=f"{schema}.Sales %")) == 2
    assert rows(url, query=f"select is_called from {schema}.counter") == [("false",)]


def test_postgres_errors_hold_no_password(postgres):
    url = sqlalchemy.make_url(postgres[0]).set(username="nobody", password="hunter2")
    with pytest.raises(InputError, match="Cannot read from") as refusal:
        rows(url.render_as_string(hide_password=False), table="sales")
    assert "hunter2" not in str(refusal.value)


def test_postgres_infinity_is_missing_and_times_are_in_the_session_zone(postgres):
    query = """select d::date as day, d::timestamp as at, d::timestamptz as zoned, $q$it's; into$q$ as word
        from (values ('2024-01-31'), ('infinity'), ('-infinity')) as t(d)"""
    table = read_table(postgres[0] + "?options=-c%20TimeZone%3DAsia/Kolkata", ReadOptions(query=query))
    assert table.values.rows() == [
        (*[datetime(2024, 1, 31)] * 3, "it's; into"),
        *[(None, None, None, "it's; into")] * 2,
    ]
    assert "Infinite" in table.findings[0].message


@pytest.fixture(scope="module")
def mariadb():
    """The URL of a database of this test run's own."""
    if not (url := os.environ.get("FOLDWISE_TEST_MARIADB")):
        pytest.skip("no MariaDB server: set FOLDWISE_TEST_MARIADB to its URL, or source .ci/mariadb")
    name, address = f"test_{uuid.uuid4().hex}", sqlalchemy.make_url(url)
    engine = sqlalchemy.create_engine(address.set(drivername="mysql+pymysql"), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        for statement in (
            f"create database {name}",
            f"use {name}",
            "create table `Sales %` (id char(1) primary key, price decimal(5, 2), at datetime, took time)",
            "insert into `Sales %` values ('b', null, '0000-00-00', null), ('a', 1.5, '2024-01-31 08:00', '26:30:00')",
            "create sequence counter",
        ):
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        connection.commit()
        yield address.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"drop database {name}")


@pytest.mark.parametrize("scheme", ["mysql", "mariadb", "mysql+pymysql", "mariadb+pymysql"])
@pytest.mark.parametrize("options", ["", "?charset=utf8mb4&ssl-mode=DISABLED", "?useSSL=false&serverTimezone=UTC"])
def test_mariadb_under_each_name_and_with_other_clients_options(mariadb, scheme, options):
    url = f"{scheme}://{mariadb.partition('://')[2]}{options}"
    assert rows(url, table="Sales %") == [("a", 1.5, datetime(2024, 1, 31, 8), 95_400), ("b", None, None, None)]


@pytest.mark.parametrize(
    ("options", "cause"), [("?colour=red", "option 'colour'"), ("?ssl-mode=REQUIRED", "SSL"), ("?charset=x", "option")]
)
def test_mariadb_options_that_cannot_be_met_are_refused(mariadb, options, cause):
    with pytest.raises(InputError, match=cause):
        rows(mariadb + options, table="Sales %")


@pytest.mark.parametrize(
    "query", ["select nextval(counter)", "select 1; delete from `Sales %`", "select 1 /*! into @kept */"]
)
def test_mariadb_is_only_read(mariadb, query):
    with pytest.raises(InputError, match="only read"):
        rows(mariadb, query=query)
    assert rows(mariadb, query="select count(*), 'it\\'s;' from `Sales %` # don't") == [(2, "it's;")]


@pytest.fixture
def ducks(tmp_path):
    with duckdb.connect(path := tmp_path / "ducks.data") as connection:
        connection.execute(
            """create table "Sales %" (id text primary key, price decimal(5, 2), tags text[]); create schema old;
            insert into "Sales %" values ('b', null, null), ('a', 1.5, ['x']); create view old.v as select 7 as n"""
        )
    return path


def test_duckdb_by_path_and_url_is_only_read(ducks):
    before = ducks.read_bytes()
    assert rows(ducks, table="sales %") == [("a", 1.5, '["x"]'), ("b", None, None)]
    assert rows(f"duckdb:///{ducks}", table="old.v") == rows("duckdb:///:memory:", query="select 7") == [(7,)]
    with pytest.raises(InputError, match="Choose one with --table"):
        rows(ducks)
    with pytest.raises(InputError, match="only read"):
        rows(ducks, query='with a as (select 1) delete from "Sales %"')
    assert ducks.read_bytes() == before
    assert list(ducks.parent.iterdir()) == [ducks]


@pytest.mark.parametrize("database", ["shop", "ducks", "postgres", "mariadb"])
@pytest.mark.parametrize(
    "query",
    [
        "-- Ann's query; don't edit\nselect 7 as n",
        "/* rows go into \"x\" ** it's new */ select 7 as n; -- that's all",
        "select 7 as n -- seven;\n;\n/* done */\n",
        "with a as (select 7 as n, '--;' as b) /* ; */ select n from a",
    ],
)
def test_comments_around_a_query(request, database, query):
    source = request.getfixturevalue(database)
    assert rows(source[0] if database == "postgres" else source, query=query) == [(7,)]


def test_sqlite_table_functions_and_key_order(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        connection.executescript(
            "create table t (tags, id text primary key); insert into t values ('[3]', 'b'), ('[1, 2]', 'a');"
        )
    assert [row[1] for row in rows(path)] == ["a", "b"]
    assert rows(path, query="select value from t, json_each(tags) order by 1") == [(1,), (2,), (3,)]
    with pytest.raises(InputError, match="only read"):
        rows(path, query="with a as (select 1) update sqlite_master set sql = ''")
