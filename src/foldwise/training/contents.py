"""What a run consists of, in memory or in its folder, and the files that it is saved as."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.records import Json, to_json
from foldwise.results import RunResult, SubsetsResult, TrainedSubset
from foldwise.serve.files import AnyModel, open_model, save_model
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.store.names import (
    MODEL,
    REPORT,
    RESULT,
    ROWS,
    RUN_FILES,
    SUBSET_FOLDER,
    TRIALS,
    VALIDATION,
    subset_folder,
)
from foldwise.store.output import Content
from foldwise.store.record import subset_position
from foldwise.tables.table import Table
from foldwise.training.withheld import without_withheld_values


@dataclass(frozen=True)
class RunContents:
    """A run's model, chart data and tables, from which its files are made.

    Once opened from a folder, it has only its `model`, `subsets` and `folder`; the rest stays in its files.
    """

    model: AnyModel
    chart_data: Json | None = None
    validation: pl.DataFrame | None = None
    trials: pl.DataFrame | None = None
    table: Table | None = None  # the rows it was trained on, some of whose columns are stored for `retrain --append`
    subsets: dict[str, "RunContents"] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def supervised(self) -> Model | SubsetModels:
        if not isinstance(self.model, Model | SubsetModels):
            raise InputError("This is a model of clusters, which has no target. Only `predict` can use it.")
        return self.model

    @property
    def result(self) -> RunResult | SubsetsResult:
        return self.supervised.result

    def with_model(self, **changes: Any) -> "RunContents":
        """The same run, with these fields of its model replaced."""
        return replace(self, model=replace(self.supervised, **changes))

    def without_withheld_values(self, table: Table) -> "RunContents":
        """The run that was trained on this table, less the values of the columns that it does not use."""
        model = without_withheld_values(self.supervised, table)
        subsets = {value: replace(own, model=models_of(model)[value]) for value, own in self.subsets.items()}
        return replace(self, model=model, subsets=subsets)

    def report(self) -> str:
        """The report's HTML."""
        if self.chart_data is None:
            return self._saved_report()
        if isinstance(model := self.supervised, SubsetModels):
            from foldwise.report.compare_page import render_comparison

            parts = {value: (own.result, self.subsets[value].chart_data or {}) for value, own in model.models.items()}
            return render_comparison(model.result, parts)
        from foldwise.report.run_page import render_run

        return render_run(model.result, self.chart_data)

    def _saved_report(self) -> str:
        """A subset's is the whole run's, opened at that subset."""
        from foldwise.report.page import opening_at

        if self.folder is not None and (self.folder / REPORT).exists():
            return (self.folder / REPORT).read_text(encoding="utf-8")
        if self.folder is not None and (position := subset_position(self.folder)):
            return opening_at((self.folder.resolve().parent / REPORT).read_text(encoding="utf-8"), position)
        raise InputError("A model file holds no report. Load its run folder instead.")

    def files(self, with_report: bool = True) -> dict[str, Content]:
        """The run folder's contents, by path inside it. The one report covers any subsets."""
        in_memory = self.chart_data is not None
        files = self._own_files(with_report and in_memory) if in_memory or not self.folder else _copies(self.folder)
        for value, folder in _subset_folders(self.model).items():
            files |= {f"{folder}/{name}": content for name, content in self.subsets[value].files(False).items()}
        return files

    def _own_files(self, with_report: bool) -> dict[str, Content]:
        from foldwise.tables.writing.write import write_table
        from foldwise.training.rows_file import write_rows
        from foldwise.training.stored_rows import StoredRows

        files: dict[str, Content] = {
            RESULT: json.dumps(to_json(self.result), indent=2),
            MODEL: partial(save_model, self.supervised),
        }
        if with_report:
            files[REPORT] = self.report()
        frames = {VALIDATION: self.validation, TRIALS: self.trials}
        files |= {name: partial(write_table, frame) for name, frame in frames.items() if frame is not None}
        if self.table is not None:
            files[ROWS] = partial(write_rows, [StoredRows.of(self.table, self.supervised)])
        elif self.folder is not None:
            files = _copies(self.folder, [ROWS]) | files
        return files


def open_run(path: str | Path, families: Sequence[Family] = ()) -> RunContents:
    """The run in a folder, or in just a model file."""
    model, folder = open_model(path, families), Path(path) if Path(path).is_dir() else None
    if isinstance(model, Model | SubsetModels):
        model = without_withheld_values(model)  # release 0.1.0 saved them
    models = model.models if isinstance(model, SubsetModels) else {}
    subsets = {
        value: RunContents(models[value], folder=folder and folder / name)
        for value, name in _subset_folders(model).items()
    }
    return RunContents(model, subsets=subsets, folder=folder)


def _subset_folders(model: AnyModel) -> dict[str, str]:
    """By subset. A name of another form is made again, so that a model file cannot point outside its folder."""
    if not isinstance(model, SubsetModels):
        return {}
    return {
        each.value: each.folder if SUBSET_FOLDER.fullmatch(each.folder) else subset_folder(position, each.value)
        for position, each in enumerate(model.result.subsets, 1)
        if isinstance(each, TrainedSubset) and each.value in model.models
    }


def _copies(folder: Path, names: Sequence[str] = RUN_FILES) -> dict[str, Content]:
    return {name: partial(shutil.copy, folder / name) for name in names if (folder / name).exists()}
