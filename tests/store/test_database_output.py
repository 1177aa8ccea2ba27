"""`predict --out DATABASE` writes one table in one transaction."""

import os
import secrets
import sqlite3
from contextlib import closing
from datetime import date

import polars as pl
import pytest
import sqlalchemy
from made import labelled

import foldwise
from foldwise import InputError
from foldwise.cli.main import run as command
from foldwise.options import ReadOptions
from foldwise.serve import stream
from foldwise.tables.read import read_cells
from foldwise.tables.sources.drivers import with_driver
from foldwise.tables.writing import databases
from foldwise.tables.writing.write import write_batches

NEW = labelled(250, seed=1, kind="regression").drop("target")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return foldwise.train(labelled(60, kind="regression"), "target", models="linear", effort="quick", out=out)


@pytest.fixture(params=["sqlite", "duckdb", "POSTGRES", "MARIADB"])
def database(request, tmp_path):
    """The URL of a new database that has the table `customers`."""
    if request.param.islower():
        url, server = f"{request.param}:///{tmp_path / 'crm'}", None
    elif address := os.environ.get(f"FOLDWISE_TEST_{request.param}"):
        server, name = with_driver(sqlalchemy.make_url(address)), f"crm_{secrets.token_hex(4)}"
        execute(server, f"CREATE DATABASE {name}")
        url = sqlalchemy.make_url(address).set(database=name).render_as_string(hide_password=False)
    else:
        pytest.skip("needs a server")
    write_batches([NEW], url, request=databases.TableRequest("customers"))
    yield url
    if server is not None:
        execute(server, f"DROP DATABASE {name}")


def execute(url, statement):
    if str(url).startswith("duckdb"):
        with pytest.importorskip("duckdb").connect(url.removeprefix("duckdb:///")) as connection:
            connection.execute(statement)
        return
    address = with_driver(sqlalchemy.make_url(url))
    engine = sqlalchemy.create_engine(address, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(statement)


def table(url, name):
    return read_cells(url, ReadOptions(table=name)).frame


def test_one_table_is_written_and_the_others_stay(run, database, monkeypatch):
    monkeypatch.setattr(stream, "_BATCH_CELLS", 400)
    run.predict(database, table="customers", out=database, out_table="scores")
    assert table(database, "scores").equals(run.predict(NEW))
    with pytest.raises(InputError, match=r"already has a table 'scores'.*--overwrite"):
        run.predict(NEW, out=database, out_table="scores")
    for rows in (NEW[:7], NEW[:9].with_columns(extra=1)):
        run.predict(rows, out=database, out_table="scores", overwrite=True)
        assert table(database, "scores").equals(run.predict(rows))
    assert table(database, "customers").equals(NEW)


@pytest.mark.parametrize("reading", [{}, {"table": "CUSTOMERS"}, {"query": "select * from customers"}, {"table": "v"}])
def test_the_table_being_read_is_never_replaced(run, database, reading):
    if reading:
        execute(database, "CREATE VIEW v AS SELECT * FROM customers")
    with pytest.raises(InputError, match="being read"):
        run.predict(database, out=database, out_table="customers", overwrite=True, **reading)
    assert table(database, "customers").equals(NEW)


def test_a_view_of_the_table_survives_its_renewal(run, database):
    run.predict(NEW, out=database, out_table="scores")
    execute(database, "CREATE VIEW dashboard AS SELECT prediction FROM scores")
    run.predict(NEW[:5], out=database, out_table="scores", overwrite=True)
    assert len(table(database, "dashboard")) == 5
    with pytest.raises(InputError):
        run.predict(NEW, out=database, out_table="dashboard", overwrite=True)
    assert len(table(database, "scores")) == 5


@pytest.mark.parametrize("later", [NEW, NEW.with_columns(extra=1)], ids=["same columns", "other columns"])
def test_a_failure_part_way_leaves_the_old_table(run, database, later, monkeypatch):
    def cut_short(frame, **options):
        yield frame.head(3).collect()
        raise KeyboardInterrupt

    if database.startswith("duckdb"):
        pytest.skip("one statement writes it")
    run.predict(NEW[:5], out=database, out_table="scores")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pl.LazyFrame, "collect_batches", cut_short)
        run.predict(later, out=database, out_table="scores", overwrite=True)
    assert len(table(database, "scores")) == 5
    with pytest.raises(InputError, match=r"has the tables '\w+', '\w+'\."):
        read_cells(database, ReadOptions())


def test_names_and_cells_stay_text(run, database):
    odd = {'a"b`c; --': "'); DROP TABLE customers; --", "50% (x):y": "tab\there\\N", "^x$": "ü"}
    rows = NEW[:3].hstack([pl.Series(name, [cell] * 3) for name, cell in odd.items()])
    rows = rows.with_columns(Prediction=1, day=date(2024, 2, 29))
    run.predict(rows, out=database, out_table='odd "% name')
    written = table(database, 'odd "% name').row(0, named=True)
    assert {name: written[name] for name in odd} == odd
    assert (written["Prediction_input"], str(written["day"])[:10]) == (1, "2024-02-29")


def test_the_command_prints_no_password(run, database, tmp_path, capsys):
    NEW.write_csv(tmp_path / "new.csv")
    words = ["predict", str(run.folder), str(tmp_path / "new.csv"), "--out", database, "--out-table", "scores"]
    assert [command(words), command(words), command([*words, "--overwrite", "--json"])] == [0, 2, 0]
    assert (sqlalchemy.make_url(database).password or "no password") not in "".join(capsys.readouterr())


def test_a_database_file_is_known_by_its_content_and_its_own_table_data_is_kept(run, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "crm.csv")) as connection:
        connection.executescript("CREATE TABLE data (x); INSERT INTO data VALUES (1)")
    with pytest.raises(InputError, match=r"with --out-table\.$"):
        run.predict(NEW, out=path, overwrite=True)
    run.predict(NEW, out=path, out_table="scores")
    assert (len(table(path, "data")), len(table(path, "scores"))) == (1, 250)
    for _ in range(2):
        run.predict(NEW, out=tmp_path / "new.sqlite", overwrite=True)
    assert len(table(tmp_path / "new.sqlite", "data")) == 250


@pytest.mark.parametrize("out", [None, "-", "out.csv"])
def test_a_table_needs_a_database(run, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="database"):
        run.predict(NEW, out=out, out_table="scores")
