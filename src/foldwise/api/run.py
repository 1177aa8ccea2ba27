"""`foldwise.Run` and `foldwise.load`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from foldwise.api.signatures import Call, method_of
from foldwise.errors import InputError, InputWarning
from foldwise.families.base import Family
from foldwise.keywords import part_of
from foldwise.options import OutputOptions, ReadOptions
from foldwise.records import Json, to_json
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.stream import Stream, predict_whole
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.serve.threshold import with_threshold
from foldwise.store.output import claimed, replace_output, require_free
from foldwise.store.record import RUN
from foldwise.store.versions import replace_version
from foldwise.tables.sources.location import describe, is_url
from foldwise.training.contents import RunContents, open_run

RunLike: TypeAlias = "Run | str | Path"


@dataclass(kw_only=True)
class PredictOptions(Call, ReadOptions, OutputOptions):
    out_table: str | None = None
    """The table to write, if `out` is a database's file or URL."""
    explain: bool = False
    """Add the columns that most moved each prediction."""
    threshold: float | str | None = None
    """Another cut-off on the positive label's probability, for these rows."""


@dataclass
class PredictMethodCall(PredictOptions):
    data: Any


@dataclass
class TestMethodCall(Call, ReadOptions):
    data: Any


class Run:
    """A trained model with its results, in memory or opened from its folder. It shows its report in a notebook."""

    def __init__(self, contents: RunContents) -> None:
        self.contents = contents

    @cached_property
    def result(self) -> Json:
        """The dictionary in result.json."""
        result: Json = to_json(self.contents.result)
        return result

    @property
    def model(self) -> AnyModel:
        return self.contents.model

    @property
    def validation(self) -> pl.DataFrame | None:
        """The out-of-fold predictions; None after `load`."""
        return self.contents.validation

    @property
    def trials(self) -> pl.DataFrame | None:
        """Every candidate's scores; None after `load`."""
        return self.contents.trials

    @property
    def folder(self) -> Path | None:
        return self.contents.folder

    @cached_property
    def subsets(self) -> dict[str, "Run"]:
        """With `by`, each subset's run by its value."""
        return {value: Run(contents) for value, contents in self.contents.subsets.items()}

    @method_of(PredictMethodCall)
    def predict(self, call: PredictMethodCall) -> Any:
        """The rows with their predictions, as the kind of frame that was given; with `out`, the path written."""
        return predictions(self.model, call.data, call)

    @method_of(TestMethodCall)
    def test(self, call: TestMethodCall) -> Json:
        """The model's scores on new labelled rows, beside what its validation promised."""
        from foldwise.lifecycle.evaluation import evaluate_run

        result: Json = to_json(evaluate_run(self.contents, call.data, part_of(call, ReadOptions)))
        return result

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator that takes the same columns."""
        if not isinstance(self.model, Model):
            raise InputError("Only a single model can be an estimator. With `by`, use run.subsets[value].to_sklearn().")
        return self.model.to_sklearn()

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write the run folder, and return its path."""
        require_free(path, overwrite)
        with claimed(Path(path)) as folder:
            if self.folder is not None and self.folder.resolve() == folder.resolve():  # its history stays
                replace_version(folder, self.contents.files())
            else:
                replace_output(folder, self.contents.files(), (), RUN)
        self.contents = replace(self.contents, folder=folder)
        return folder

    def report(self) -> str:
        """The report's HTML."""
        return self.contents.report()

    def __repr__(self) -> str:
        about = self.contents.result.headline if isinstance(self.model, Model | SubsetModels) else "clusters"
        return f"<foldwise.Run: {about}>"

    def _repr_html_(self) -> str | None:
        from foldwise.report.page import notebook_html

        try:
            return notebook_html(self.report())
        except InputError:  # with no report, a notebook shows the plain form
            return None


def load(path: str | Path, families: Sequence[Family] = ()) -> Run:
    """The run in a folder or model file. `families` are any of your own that the model was trained with."""
    return Run(open_run(path, families))


def as_run(run: RunLike) -> Run:
    return run if isinstance(run, Run) else load(run)


def run_folder(run: RunLike) -> Path:
    if isinstance(run, Run) and run.folder is None:
        raise InputError(
            "This run has not been saved, so it is not a run folder. Give the folder that `train` or `save` wrote."
        )
    given = run.folder if isinstance(run, Run) else run
    if given is None or not Path(given).is_dir():
        raise InputError(f"{describe(given)!r} is not a run folder. Give the folder that `train` or `save` wrote.")
    return Path(given)


def families_in(run: RunLike) -> list[Family]:
    """The families of a run that is in memory, so that its folder can be opened again."""
    models = models_of(run.contents.supervised).values() if isinstance(run, Run) else ()
    return [member.family for model in models for member in model.ensemble.members]


def predictions(model: AnyModel, data: Any, options: PredictOptions) -> Any:
    """What `predict` returns. Anything unusual in the rows becomes a warning."""
    model, reading = with_threshold(model, options.threshold), part_of(options, ReadOptions)
    if options.out is None:
        if options.out_table is not None:
            raise InputError("`out_table` needs a database to write to. Name its file or URL as `out`.")
        result, findings = predict_whole(model, data, reading, options.explain)
    else:
        stream = Stream(model, data, reading, options.explain)
        stream.write(options.out, options.overwrite, options.out_table)
        result, findings = describe(options.out) if is_url(str(options.out)) else Path(options.out), stream.findings
    for finding in findings:
        warnings.warn(finding.message, InputWarning, stacklevel=4)
    return result
