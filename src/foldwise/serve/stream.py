"""Predicting any source of rows: whole, or a batch at a time into a file."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.findings import Finding
from foldwise.options import ReadOptions
from foldwise.serve.answers import PredictedRows, answer, forecasts, needed_columns
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.tables.read import iter_cells, read_cells
from foldwise.tables.sources.frames import like
from foldwise.tables.table import Column

_BATCH_CELLS = 1_000_000
_MOST_ALIKE = 3


def predict_whole(model: AnyModel, data: Any, reading: ReadOptions, explain: bool) -> tuple[Any, list[Finding]]:
    """The rows with their predictions, as the kind of frame that was given, and what is unusual in them."""
    found = answer(model, read_cells(data, reading, expected=_expected(model)), explain)
    return _as_given(found, data, forecasts(model)), found.findings


@dataclass
class Stream:
    """Predictions for a source of any size, a batch at a time. `rows` and `findings` grow as it is read."""

    model: AnyModel
    data: Any
    reading: ReadOptions
    explain: bool
    rows: int = 0
    batches: int = 0
    noticed: dict[object, list[tuple[str, Finding]]] = field(default_factory=dict)  # with their rows, by kind

    @property
    def findings(self) -> list[Finding]:
        """A finding counts within its batch, so where there were several it says which rows it is about."""
        return [
            replace(finding, message=f"In {rows}: {finding.message}") if self.batches > 1 else finding
            for kind in self.noticed.values()
            for rows, finding in kind
        ]

    def frames(self, as_written: bool) -> Iterator[pl.DataFrame]:
        expected = _expected(self.model)
        if forecasts(self.model):  # it needs each series whole
            batches = iter([read_cells(self.data, self.reading, expected=expected)])
        else:
            batches = iter_cells(self.data, self.reading, max(_BATCH_CELLS // len(expected), 100), expected=expected)
        for cells in batches:
            found = answer(self.model, cells, self.explain, as_written)
            rows = f"rows {cells.row_numbers[0]:,} to {cells.row_numbers[-1]:,}"
            for finding in found.findings:
                alike = self.noticed.setdefault((finding.code, finding.columns), [])
                if not self.batches or len(alike) < _MOST_ALIKE:
                    alike.append((rows, finding))
            self.batches += 1
            self.rows += len(found.predicted)
            yield found.frame()

    def write(self, out: str | Path, overwrite: bool, table: str | None = None) -> None:
        """To a file, to one table of a database, or to standard output for `-`."""
        from foldwise.serve.destination import checked_destination
        from foldwise.tables.writing.write import write_batches

        format, request = checked_destination(out, table, overwrite, self.data, self.reading)
        write_batches(self.frames(as_written=format.kind in ("csv", "libsvm")), out, request=request)


def _expected(model: AnyModel) -> dict[str, Column]:
    return model.columns if isinstance(model, Model | SubsetModels) else needed_columns(model)


def _as_given(found: PredictedRows, data: Any, forecast: bool) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame) and not forecast and len(data) == len(found.predicted):
        # The user's own columns keep their types, which a trip through polars would not promise.
        renames = found.renames()
        added = pandas.DataFrame({column.name: column.to_numpy() for column in found.predicted}, index=data.index)
        return pandas.concat([data.rename(columns=renames) if renames else data, added], axis=1)
    return like(found.frame(), data)
