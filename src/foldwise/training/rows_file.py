"""rows.parquet: one copy of a run's stored rows, with what is left of the few tables that they replaced.

A rollback past a retraining on another table goes back to the rows of the table before. Those that both tables have
are written once, and a pair of columns for each table gives the place and the sending of its own rows.
"""

import io
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.tables.privacy import withheld
from foldwise.tables.table import Column
from foldwise.training.stored_rows import StoredRows

MOST_TABLES = 5
_KEY = "foldwise"
# The checksum is of the whole file, with zeros in its own place.
_CHECKSUM, _ZEROS = "foldwise-crc32:", "00000000"


def write_rows(tables: Sequence[StoredRows], path: Path) -> None:
    """Write the present table and those before it, which lose any column that the present one does not have."""
    present, *earlier = tables[:MOST_TABLES]
    union, marks, described = present, [(np.arange(len(present)), present.batches)], [_described(present)]
    for table in (_like(each, present) for each in earlier):
        places = table.places_in(union, table.values.columns)
        own = np.flatnonzero(places < 0)
        places[own] = len(union) + np.arange(len(own))
        values = pl.concat([union.values, table.values[own]], how="diagonal")
        union = replace(union, values=values, batches=np.zeros(len(values), np.int32))
        marks.append((places, table.batches))
        described.append(_described(table))
    columns = [cells.alias(_name_in_file(cells.name, present.columns)) for cells in union.values.get_columns()]
    for number, (places, batches) in enumerate(marks):
        for what, numbers in (("place", np.arange(len(places))), ("sending", batches)):
            spread = np.full(len(union), -1, np.int32)
            spread[places] = numbers
            columns.append(pl.Series(f"{_KEY} {what} {number}", spread))
    metadata = {_KEY: json.dumps(described), f"{_KEY} checksum": _CHECKSUM + _ZEROS}
    pl.DataFrame(columns).write_parquet(file := io.BytesIO(), compression="lz4", statistics=False, metadata=metadata)
    at = file.getvalue().rindex(_CHECKSUM.encode()) + len(_CHECKSUM)
    content = file.getbuffer()
    content[at : at + len(_ZEROS)] = _checksum(content, at)
    path.write_bytes(content)


def read_rows(content: bytes) -> list[StoredRows] | None:
    """The tables in a file, the last written first. None if it is damaged, or from release 0.1.0."""
    at = content.rfind(_CHECKSUM.encode()) + len(_CHECKSUM)
    if content[at : at + len(_ZEROS)] != _checksum(memoryview(content), at):
        return None
    frame, tables = pl.read_parquet(io.BytesIO(content)), []
    for number, about in enumerate(json.loads(pl.read_parquet_metadata(io.BytesIO(content))[_KEY])):
        places, batches = (frame[f"{_KEY} {what} {number}"].to_numpy() for what in ("place", "sending"))
        rows = np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :]
        columns = {name: Column(**column) for name, column in about["columns"].items()}
        values = pl.DataFrame([frame[_name_in_file(name, columns)].alias(name) for name in about["stored"]])[rows]
        tables.append(StoredRows(values, columns, about["in_pieces"], batches[rows], about["latest"], about["models"]))
    return tables


def _checksum(content: memoryview, at: int) -> bytes:
    crc = zlib.crc32(content[at + len(_ZEROS) :], zlib.crc32(_ZEROS.encode(), zlib.crc32(content[:at])))
    return f"{crc:08x}".encode()


def _name_in_file(name: str, columns: dict[str, Column]) -> str:
    return f"{_KEY} hash of {name}" if columns[name].withheld else name


def _described(table: StoredRows) -> dict[str, object]:
    columns = {name: asdict(column) for name, column in table.columns.items()}
    about = {"in_pieces": table.in_pieces, "latest": table.latest, "models": table.models}
    return {"columns": columns, "stored": table.values.columns, **about}


def _like(table: StoredRows, present: StoredRows) -> StoredRows:
    """The table with only the columns that the present one stores in the same form."""
    types = present.values.schema
    shared = [
        cells
        for cells in table.values.get_columns()
        if types.get(cells.name) == cells.dtype
        and bool(table.columns[cells.name].withheld) == bool(present.columns[cells.name].withheld)
    ]
    lost = set(table.plain).difference(cells.name for cells in shared)
    columns = table.columns | {name: withheld(table.columns[name], "not stored") for name in lost}
    return replace(table, values=pl.DataFrame(shared), columns=columns)
