"""Keeping the rows that meet an SQL condition.

The condition runs in an SQLite database in memory, which holds only the columns named in it and may only be read.
It never reaches the source, and cannot open a file.
"""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import polars as pl

from foldwise.errors import InputError, unknown
from foldwise.tables.cells import Cells
from foldwise.tables.sources.databases import only_read, quote
from foldwise.tables.texts import fold
from foldwise.tables.typing import dates
from foldwise.tables.typing.infer import infer_table

_TOKEN = re.compile(
    r"""(?:(?:date|timestamp)\s*)?'(?P<text>(?:[^']|'')*)'|"(?P<quoted>(?:[^"]|"")*)"|"""
    r"`(?P<ticked>[^`]*)`|\[(?P<bracketed>[^\]]*)\]|(?P<word>\w+)",
    re.IGNORECASE,
)
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d)?)?")


def rows_where(cells: Cells, condition: str) -> Cells:
    """The rows whose cleaned values meet the condition: numbers and dates compare as such, however written."""
    by_folded = {name.casefold(): name for name in cells.frame.columns} | {name: name for name in cells.frame.columns}
    named = (_name(token) for token in _TOKEN.finditer(condition) if token["text"] is None)
    used = list(dict.fromkeys(filter(None, (by_folded.get(name) or by_folded.get(name.casefold()) for name in named))))
    typed = infer_table(
        replace(cells, frame=pl.DataFrame([cells.frame[name] for name in used or cells.frame.columns[:1]]))
    )
    columns = [_comparable(column).alias(f"c{place}") for place, column in enumerate(typed.values)]
    aliases = {name: column.name for name, column in zip(used, columns, strict=False)}
    has_dates = pl.Datetime in typed.values.dtypes
    has_flags = pl.Boolean in [column.dtype for column in columns]

    def rewrite(token: re.Match[str]) -> str:
        if token["text"] is not None:
            return _literal(token["text"], has_dates=has_dates, has_flags=has_flags)
        name = by_folded.get(_name(token)) or by_folded.get(_name(token).casefold())
        if token["word"] is None:
            return aliases[name] if name else quote(_name(token))
        if name and not token[0][0].isdigit() and not _is_syntax(token, condition):
            return aliases[name]
        return "LIKE" if token[0].upper() == "ILIKE" else token[0]

    values = pl.DataFrame(columns)
    distinct = values.unique()
    try:
        met = _evaluate(distinct, _TOKEN.sub(rewrite, condition))
    except (sqlite3.Error, ValueError) as error:
        raise _explain(str(error), condition, cells.frame.columns) from None
    kept = values.with_row_index().join(distinct[met], values.columns, "semi", nulls_equal=True)["index"].sort()
    format = replace(cells.format, date_order=cells.format.date_order or dates.order_in(cells.frame))
    return replace(cells, frame=cells.frame[kept], row_numbers=cells.row_numbers[kept.to_numpy()], format=format)


def _name(token: re.Match[str]) -> str:
    return (token["quoted"] or "").replace('""', '"') or token["ticked"] or token["bracketed"] or token["word"] or ""


def _is_syntax(token: re.Match[str], condition: str) -> bool:
    """True if the word is an SQL keyword or function here, although a column has that name."""
    keyword = token[0].lower() in ("and", "or", "not", "in", "is", "null", "like", "between", "true", "false")
    return keyword or condition[token.end() :].lstrip().startswith("(")


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if column.dtype == pl.String and column.str.to_lowercase().is_in(["true", "false"]).all():
        return column.str.to_lowercase() == "true"
    return column


def _literal(text: str, *, has_dates: bool, has_flags: bool) -> str:
    if has_flags and fold(text) in ("true", "false"):
        return fold(text)
    if has_dates and (moment := _ISO.fullmatch(text)):
        text = f"{moment[1]} {moment[2] or '00:00'}{moment[3] or ':00'}".removesuffix(" 00:00:00")
    elif has_dates and dates.is_date(text) and not re.fullmatch(r"\d{4}-\d\d", text):
        raise InputError(f"Write the date {text!r} in --where with the year first, as in '2024-01-31'.")
    return f"'{text}'"


def _evaluate(rows: pl.DataFrame, condition: str) -> list[int]:
    columns = (f"{column.name} {'TEXT COLLATE NOCASE' if column.dtype == pl.String else 'REAL'}" for column in rows)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(columns)})")
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * rows.width)})", rows.iter_rows())
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2**24)
        only_read(connection)
        answers = connection.execute(f"SELECT CASE WHEN (\n{condition}\n) THEN 1 END FROM t ORDER BY rowid").fetchall()
    if len(answers) != rows.height:
        raise ValueError("it is not a condition on one row")
    return [place for place, answer in enumerate(answers) if answer[0] == 1]


def _explain(reason: str, condition: str, names: list[str]) -> InputError:
    if reason.startswith("no such column: "):
        error = unknown("column", reason.removeprefix("no such column: "), names)
        return InputError(
            f"{error} In --where, text goes in 'single quotes' and names with spaces in \"double quotes\"."
        )
    return InputError(
        f"Cannot use --where {condition!r}: {reason}. Write one SQL condition on the table's own columns, such as "
        "age >= 18 AND \"home town\" = 'Leeds'."
    )
