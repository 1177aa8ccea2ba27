"""A run folder's stored rows: those that go with a model, and what becomes of them when the model changes."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.store.names import HISTORY, ROWS
from foldwise.store.output import Content
from foldwise.store.record import written_files
from foldwise.tables.table import Table
from foldwise.training.contents import open_run
from foldwise.training.provenance import fingerprint
from foldwise.training.rows_file import MOST_TABLES, read_rows, write_rows
from foldwise.training.stored_rows import StoredRows


@dataclass(frozen=True)
class RowStore:
    tables: list[StoredRows]  # the one last learned from comes first
    copies: list[str] = field(default_factory=list)  # files of release 0.1.0 whose rows are among these

    def rows_of(self, model: Model | SubsetModels) -> StoredRows | None:
        """The rows that the model learned from, with any that were added to them since."""
        return next((table for table in self.tables if model.result.reproduce.fingerprint in table.models), None)

    def with_rows(self, rows: StoredRows, instead_of: StoredRows | None) -> "RowStore":
        return replace(self, tables=[rows, *(table for table in self.tables if table is not instead_of)])

    def with_table(self, rows: StoredRows, before: StoredRows | None) -> "RowStore":
        """The store after training on a whole table. One that only adds rows to those `before` takes their place."""
        grown = None if before is None else _grown(before, rows)
        return self.with_rows(rows, None) if grown is None else self.with_rows(grown, before)

    def files(self) -> dict[str, Content]:
        return {ROWS: partial(write_rows, self.tables)} if self.tables else {}

    @property
    def outdated(self) -> list[str]:
        return [name for name in self.copies if name != ROWS]


def open_store(folder: Path, model: Model | SubsetModels, wanted: int | None = None) -> RowStore:
    """The sound rows of the folder where `model` serves, with release 0.1.0's copies: version `wanted`'s first."""
    content = _content(folder / ROWS)
    if (tables := read_rows(content)) is not None:
        store = RowStore(tables)
    else:
        store = RowStore([own], [ROWS]) if (own := _released_rows(content, model)) else RowStore([])
    copies = {
        int(name.split("/")[1]): name for name in written_files(folder) if Path(name).match(f"{HISTORY}/*/{ROWS}")
    }
    for version in sorted(copies, key=lambda version: (version != wanted, -version)):
        if len(store.tables) >= MOST_TABLES - 1 and version != wanted:  # any others stay where they are
            break
        with suppress(InputError):
            earlier = open_run((folder / copies[version]).parent).supervised
            if rows := _released_rows(_content(folder / copies[version]), earlier):
                store = RowStore(_taken_in(store.tables, rows), [*store.copies, copies[version]])
    return store


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return b""
    except PermissionError:
        raise InputError(f"Only its owner may read {str(path)!r}. Run this command as that user.") from None


def _released_rows(content: bytes, model: Model | SubsetModels) -> StoredRows | None:
    """The rows in a file of release 0.1.0, which held the whole table, if they are those that the model had."""
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, AttributeError):
        values = pl.read_parquet(content)
        columns = {name: replace(column, withheld=None) for name, column in model.columns.items()}
        table = Table(values, columns, np.arange(1, len(values) + 1), len(values), "")
        if values.columns == list(columns) and fingerprint(table) == model.result.reproduce.fingerprint:
            return StoredRows.of(table, model)
    return None


def _taken_in(tables: list[StoredRows], earlier: StoredRows) -> list[StoredRows]:
    """The tables with an earlier version's rows: as the beginning of one of them, or else as a table of its own."""
    for at, table in enumerate(tables):
        if earlier.models.keys() <= table.models.keys():
            return tables
        if _same_columns(table, earlier) and table.values[: len(earlier)].equals(earlier.values):
            sending = len(earlier) - len(table)  # below all others, and lower for an older version
            batches = np.where(np.arange(len(table)) < len(earlier), np.minimum(table.batches, sending), table.batches)
            models = table.models | dict.fromkeys(earlier.models, sending)
            return [*tables[:at], replace(table, batches=batches, models=models), *tables[at + 1 :]]
    return [*tables, earlier]


def _grown(before: StoredRows, after: StoredRows) -> StoredRows | None:
    """`after` as a further sending on top of `before`, or None if it lacks any of those rows."""
    if not _same_columns(before, after) or ((places := before.places_in(after, before.values.columns)) < 0).any():
        return None
    latest = before.latest + 1
    batches = np.full(len(after), latest, np.int32)
    batches[places] = before.batches
    return replace(after, batches=batches, latest=latest, models=before.models | dict.fromkeys(after.models, latest))


def _same_columns(one: StoredRows, other: StoredRows) -> bool:
    return dict(one.values.schema) == dict(other.values.schema) and set(one.hashed) == set(other.hashed)
