"""`foldwise.train`."""

import os
from collections.abc import Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foldwise.api.progress import progress_line
from foldwise.api.run import Run
from foldwise.api.signatures import Call, function_of
from foldwise.errors import InputError
from foldwise.keywords import part_of
from foldwise.lifecycle.test_reuse import with_reuse_counted
from foldwise.options import OutputOptions, TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.records import to_json
from foldwise.search.context import Progress
from foldwise.search.space import search_space
from foldwise.store.names import RESULT, RUN_FILES, WORK
from foldwise.store.output import replace_output, require_free
from foldwise.store.record import RUN, read_json_object
from foldwise.tables.read import read_table
from foldwise.training.enforcement import enforcing_limits
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.table import fit_table
from foldwise.training.test_rows import with_test_rows
from foldwise.training.workspace import workspace


@dataclass
class TrainCall(Call, TrainOptions, OutputOptions):
    data: Any
    """A pandas or polars frame, a numpy array, a path, a database URL or `sample:NAME`."""
    target: str | None = None
    """The name of the column to predict."""


@function_of(TrainCall)
def train(call: TrainCall) -> Run:
    """A model of `target` with an estimate of how well it will do: the table read, cleaned, split, tuned and fitted.

    With `out`, the run folder is written there, and an interrupted call resumes.
    """
    with progress_line() as progress:
        return train_with(call, progress)


def train_with(call: TrainCall, progress: Progress | None = None, started: float | None = None) -> Run:
    """The run, with progress told to `progress`. `started` is when the time limit began, by time.time()."""
    target, options = _column_name(call.target), part_of(call, TrainOptions)
    check_options(options)
    inputs = [call.data, options.test]
    if call.out is not None:
        require_free(call.out, call.overwrite or os.path.lexists(Path(call.out) / WORK), RUN_FILES, inputs)
    with workspace(options, call.out, progress, started) as work:
        space = search_space(options.models, options.grid)
        for family in space.families.values():
            if call.out is not None and hasattr(family, "require_storable"):  # only a user's estimator may not be
                family.require_storable()
        with enforcing_limits(work.context.limits, "reading this table", call.data):
            table = read_table(call.data, options, target=target)
            options = replace(options, weight=options.weight or table.weight)
            rows = with_test_rows(table, target, options)
            provenance = Provenance(table.name, target, options, fingerprint(rows.table), work.cores)
        if work.folder is not None:
            require_free(work.folder, call.overwrite or _was_finishing(work.folder, provenance))
        work.open_journal(provenance, space)
        run, _ = fit_table(rows, space, work.context, provenance)
        if work.folder is not None:
            run = run.with_model(result=with_reuse_counted(run.result, work.folder))
            replace_output(work.folder, run.files(), inputs, RUN)
            work.finish()
    return Run(replace(run, folder=work.folder))


def _column_name(target: object) -> str:
    if target is None:
        raise InputError("Name the column to predict with --target.")
    if isinstance(target, Sized) and not isinstance(target, str):
        raise InputError(
            "`target` is the name of a column, not its values. Put them in the table, and name the column."
        )
    return str(target)


def _was_finishing(folder: Path, provenance: Provenance) -> bool:
    """Whether the files in a folder with unfinished work are this very run's, killed as it put them there."""
    return bool(read_json_object(folder / RESULT).get("reproduce") == to_json(provenance.reproduction()))
