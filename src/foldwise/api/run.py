"""A finished run, in memory or opened from its folder."""

import json
import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError
from foldwise.serve.files import AnyModel, open_model, save_model
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.store.output import MODEL, Content, claimed, require_free
from foldwise.store.run_folder import REPORT, RESULT, ROWS, RUN_FILES, TRIALS, VALIDATION, install, subset_folder
from foldwise.tables.table import Table


@dataclass(repr=False)
class Run:
    """`result` is the dictionary in result.json; `validation` and `trials` are polars frames, None once reloaded."""

    model: AnyModel
    evidence: dict[str, Any] | None = None
    validation: pl.DataFrame | None = None
    trials: pl.DataFrame | None = None
    table: Table | None = None  # the rows it was trained on, kept for `retrain --append`
    subsets: dict[str, "Run"] = field(default_factory=dict)
    folder: Path | None = None

    @property
    def result(self) -> dict[str, Any]:
        return self.supervised().result

    def supervised(self) -> Model | SubsetModels:
        if not isinstance(self.model, Model | SubsetModels):
            raise InputError("This is a model of clusters, which has no target. Only `predict` can use it.")
        return self.model

    def predict(self, data: Any, **options: Any) -> Any:
        """The rows with their predictions, as the kind of frame that was given."""
        from foldwise.api.predict import predict_with

        return predict_with(self, data, options)

    def test(self, data: Any, **options: Any) -> dict[str, Any]:
        """Score the model on new labelled rows."""
        from foldwise.api.test import test

        return test(self, data, **options)

    def to_sklearn(self) -> Any:
        if not isinstance(self.model, Model):
            raise InputError("Only a single model can be an estimator. With `by`, use run.subsets[value].to_sklearn().")
        return self.model.to_sklearn()

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        require_free(path, overwrite)
        with claimed(path) as folder:
            same = self.folder is not None and self.folder.resolve() == folder.resolve()
            install(folder, self.files(), keep_history=same)
        self.folder = folder
        return folder

    def report(self) -> str:
        """The report's HTML."""
        if self.evidence is None:
            if self.folder is None or not (self.folder / REPORT).exists():
                raise InputError("A model file holds no report. Load its run folder instead.")
            return (self.folder / REPORT).read_text(encoding="utf-8")
        if self.subsets:
            from foldwise.report.compare_page import render_comparison

            return render_comparison(
                self.result, {name: (run.result, run.evidence or {}) for name, run in self.subsets.items()}
            )
        from foldwise.report.run_page import render_run

        return render_run(self.result, self.evidence)

    def files(self) -> dict[str, Content]:
        """The run folder's contents, by path inside it."""
        files = (
            self._own_files() if self.evidence is not None or self.folder is None else self._saved_files(self.folder)
        )
        for subset in self.result.get("subsets", []) if self.subsets else []:
            if "folder" in subset:
                inner = self.subsets[subset["value"]].files()
                files |= {f"{subset['folder']}/{name}": content for name, content in inner.items()}
        return files

    def _own_files(self) -> dict[str, Content]:
        from foldwise.tables.writing.write import write_table

        files: dict[str, Content] = {
            RESULT: json.dumps(self.result, indent=2),
            MODEL: partial(save_model, self.supervised()),
        }
        if self.evidence is not None:
            files[REPORT] = self.report()
        frames = {VALIDATION: self.validation, TRIALS: self.trials}
        files |= {name: partial(write_table, frame) for name, frame in frames.items() if frame is not None}
        if self.table is not None:
            files[ROWS] = partial(self.table.values.write_parquet, compression="lz4", statistics=False)
        return files

    @staticmethod
    def _saved_files(folder: Path) -> dict[str, Content]:
        return {name: partial(shutil.copyfile, folder / name) for name in RUN_FILES if (folder / name).exists()}

    def __repr__(self) -> str:
        about = self.result["headline"] if isinstance(self.model, Model | SubsetModels) else "clusters"
        return f"<foldwise.Run: {about}>"

    def _repr_html_(self) -> str | None:
        from foldwise.report.page import notebook_html

        try:
            return notebook_html(self.report())
        except InputError:  # with no report, a notebook shows the plain form
            return None


def load(path: str | Path) -> Run:
    """Open a run folder, or just a model file."""
    model = open_model(path)
    folder = Path(path) if Path(path).is_dir() else None
    run = Run(model, folder=folder)
    if isinstance(model, SubsetModels):
        for position, subset in enumerate(model.result["subsets"], 1):
            if subset["value"] in model.models:
                # The name is made again rather than trusted, so that a model file cannot point outside its folder.
                subset["folder"] = subset_folder(position, subset["value"])
                run.subsets[subset["value"]] = Run(
                    model.models[subset["value"]], folder=folder and folder / subset["folder"]
                )
    return run


def as_run(run: Any) -> Run:
    return run if isinstance(run, Run) else load(run)
