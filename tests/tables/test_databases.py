"""SQLite and a real PostgreSQL server, which are only ever read."""

import os
import sqlite3
import uuid
from contextlib import closing
from datetime import datetime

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


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no file"):
        rows(f"sqlite:///{tmp_path}/none.db")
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
