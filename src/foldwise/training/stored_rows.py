"""The rows that a run keeps for `retrain --append`: the columns that it uses, and hashes of its identifiers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.assess.rowhash import copy_numbers, text_hashes
from foldwise.dependence.identifiers import IDENTIFIER, ROW_NUMBER, find_identifiers
from foldwise.dependence.keys import SEPARATORS
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.tables.privacy import withheld
from foldwise.tables.table import Column, Table
from foldwise.tables.typing.columns import as_text
from foldwise.training.withheld import withheld_columns

_NAMING = (IDENTIFIER, ROW_NUMBER, "subject")
_TYPES = {"number": pl.Float64(), "date": pl.Datetime("us")}


@dataclass(frozen=True)
class StoredRows:
    values: pl.DataFrame  # a withheld column is here as hashes, or not at all
    columns: dict[str, Column]  # every column of the source, and how to read it
    in_pieces: list[str]  # hashed piece by piece, since a part of them names the subject
    batches: Array  # for each row, the sending that it came with, counted from 0
    latest: int  # the last sending
    models: dict[str, int]  # for each model that learned from these rows, by fingerprint: the last sending it had

    @classmethod
    def of(cls, table: Table, model: Model | SubsetModels) -> "StoredRows":
        """What is kept of the table that the model was trained on."""
        whole = cls(table.values, table.columns, [], np.zeros(len(table), np.int32), 0, {})
        return whole.narrowed(model, withheld_columns(model)).learned_by(model)

    def __len__(self) -> int:
        return len(self.batches)

    @property
    def plain(self) -> list[str]:
        return [name for name in self.values.columns if not self.columns[name].withheld]

    @property
    def hashed(self) -> list[str]:
        return [name for name in self.values.columns if self.columns[name].withheld]

    def take(self, rows: Rows) -> "StoredRows":
        return replace(self, values=self.values[rows], batches=self.batches[rows])

    def learned_by(self, model: Model | SubsetModels) -> "StoredRows":
        return replace(self, models=self.models | {model.result.reproduce.fingerprint: self.latest})

    def narrowed(self, model: Model | SubsetModels, reasons: dict[str, str]) -> "StoredRows":
        """The rows without the columns that the model withholds for these reasons, except as hashes of identifiers."""
        if not (reasons := {name: reasons[name] for name in self.plain if name in reasons}):
            return self
        groups = {each.result.split.group for each in models_of(model).values()}
        naming = {name for name, reason in reasons.items() if reason in _NAMING or name in groups}
        if unjudged := [name for name in reasons if name not in naming]:  # a dropped column may be the id
            naming.update(find_identifiers(self.table(""), None, unjudged, np.arange(len(self))))
        in_pieces = [  # a group that hardly repeats was split by a part of it
            name
            for name in sorted(naming.intersection(groups))
            if reasons[name] == IDENTIFIER or self.values[name].n_unique() > 0.9 * len(self)
        ]
        kept = [
            pseudonyms(cells, self.columns[cells.name], cells.name in in_pieces) if cells.name in naming else cells
            for cells in self.values.get_columns()
            if cells.name in naming or cells.name not in reasons
        ]
        columns = self.columns | {name: withheld(self.columns[name], reason) for name, reason in reasons.items()}
        return replace(self, values=pl.DataFrame(kept), columns=columns, in_pieces=[*self.in_pieces, *in_pieces])

    def table(self, name: str) -> Table:
        """Every column in its place: hashes as categories, and those that were not kept as blanks."""
        present, columns, values = set(self.values.columns), {}, []
        for key, column in self.columns.items():
            if key in present:
                values.append(self.values[key])
                columns[key] = Column("category", withheld=column.withheld) if column.withheld else column
            else:
                values.append(blanks(key, column, len(self)))
                columns[key] = replace(column, unusable="empty")
        return Table(pl.DataFrame(values), columns, np.arange(1, len(self) + 1), len(self), name)

    def keys(self, names: Iterable[str]) -> Array:
        """A number for each row that is the same for rows that agree in these columns. It is never saved."""
        columns = [self.values[name] for name in names]
        return pl.DataFrame(columns).hash_rows().to_numpy() if columns else np.zeros(len(self), np.uint64)

    def places_in(self, other: "StoredRows", names: list[str]) -> Rows:
        """For each row, the place of its own equal among the other's rows, or -1."""
        ours, theirs = (
            pl.DataFrame({"key": (keys := rows.keys(names)), "copy": copy_numbers(keys)}) for rows in (self, other)
        )
        found = ours.join(theirs.with_row_index("place"), ["key", "copy"], "left", maintain_order="left")
        return found["place"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def blanks(name: str, column: Column, rows: int) -> pl.Series:
    return pl.Series(name, dtype=_TYPES.get(column.kind, pl.String())).extend_constant(None, rows)


def pseudonyms(cells: pl.Series, column: Column, in_pieces: bool = False) -> pl.Series:
    """A hash of each cell, which is the same for 7, 7.0 and 007 and, where case does not matter, for p1 and P1."""
    text = as_text(cells).alias("cell").str.strip_chars().str.replace(r"^0*(\d+?)(\.0+)?$", "${1}")
    text = text if column.format.get("keep_case") else text.str.to_lowercase()
    if not in_pieces:
        return _hashed(text).alias(cells.name)
    cell = pl.col("cell")
    split = pl.when(cell.str.contains(f"[{SEPARATORS}]")).then(cell.str.extract_all(f"[^{SEPARATORS}]+"))
    pieces = text.to_frame().select(split.otherwise(cell.str.extract_all(r"\D*\d+|\D+$"))).to_series()
    distinct = pieces.explode().drop_nulls().unique()
    return pieces.list.eval(pl.element().replace(distinct, _hashed(distinct))).list.join("_").alias(cells.name)


def _hashed(text: pl.Series) -> pl.Series:
    return ("h" + pl.Series(text_hashes(text)).cast(pl.String)).set(text.is_null(), None)
