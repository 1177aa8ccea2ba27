"""Reading JSON Lines and JSON arrays, whose cells have types already."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, check_size, column_names
from foldwise.tables.sources.files import File
from foldwise.tables.sources.frames import column_of

_PREAMBLE = r"(\s|//.*\n|```.*\n)*+"
_BETWEEN = re.compile(r"(?:[\s,\[\]]|//.*|```.*)*+")


def is_json(start: str) -> bool:
    return re.match(_PREAMBLE + r'(\[\s*)?\{\s*"', start) is not None


def read_json(file: File, options: ReadOptions) -> Iterator[Part]:
    start = file.start(2**16).replace(b"\0", b"").decode("ascii", "ignore")
    if not start.strip():
        raise InputError(f"{file.name} is empty. Name a file that holds a table.")
    array = re.match(_PREAMBLE + r"\[", start) is not None
    format = FileFormat("json", (".json" if array else ".jsonl") + file.packing)
    if array:
        yield Part(flat(_records(file.name, file.text(options.encoding), 0)), format)
        return
    blocks, lines = file.blocks(options.encoding), 0
    for block in blocks:
        try:
            frame = pl.read_ndjson(block, infer_schema_length=None)
        except pl.exceptions.PolarsError:  # mixed types, or records that span lines, or a fault to be named
            one_a_line = all(line.strip()[-1:] in b"}" and line[:1] in b"{" for line in block.splitlines())
            frame = _records(file.name, (block if one_a_line else b"".join([block, *blocks])).decode(), lines)
        if not lines and block.strip().count(b"\n") == 0:  # one record, which may be a wrapper around the table
            frame = _records(file.name, block.decode(), 0)
        lines += block.count(b"\n")
        yield Part(flat(frame), format)


def _records(name: str, text: str, lines_before: int) -> pl.DataFrame:
    records, place, decoder = [], 0, json.JSONDecoder()
    while (place := _BETWEEN.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        try:
            record, end = decoder.raw_decode(text, place)
            if not isinstance(record, dict):
                raise json.JSONDecodeError("Expecting an object", text, place)
        except (ValueError, RecursionError) as error:
            line = lines_before + getattr(error, "lineno", text.count("\n", 0, place) + 1)
            reason = getattr(error, "msg", "too deep or too long")
            raise InputError(f"Line {line:,} of {name} is not a JSON record ({reason}). Correct it.") from None
        records.append(record)
        place = end
    if len(records) == 1 and len(tables := [value for value in records[0].values() if _is_table(value)]) == 1:
        records = tables[0]  # {"data": [...]}
    rows = [dict(_leaves(record)) for record in records]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    check_size(len(rows), len(keys))
    return pl.DataFrame([column_of(key, [row.get(key) for row in rows]) for key in keys])


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1 and all(isinstance(item, dict) for item in value)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with a column for each field of a nested record, named as in customer.age."""
    columns, pending = [], frame.get_columns()[::-1]
    while pending:
        column = pending.pop()
        if column.dtype == pl.Struct:
            pending += [field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest()][::-1]
        else:
            columns.append(column)
    names = column_names([column.name for column in columns])
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
