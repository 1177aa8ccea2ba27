"""`foldwise.train`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.api.run import Run
from foldwise.errors import InputError
from foldwise.keywords import build, with_config
from foldwise.lifecycle.test_reuse import count_sealed
from foldwise.options import TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.search.context import Progress
from foldwise.search.outcome import Candidate
from foldwise.search.space import SearchSpace, search_space
from foldwise.store.output import WORK, require_free
from foldwise.store.run_folder import RESULT, install, read_record
from foldwise.tables.read import read_table
from foldwise.training.fitting import Trained, fit_task
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.subsets import fit_subsets
from foldwise.training.task import build_task
from foldwise.training.test_rows import TableWithTest, with_test_rows
from foldwise.training.workspace import Workspace, workspace


def train(data: Any, target: str | None = None, **options: Any) -> Run:
    """Read, clean, validate, tune and fit.

    `data` is a pandas or polars frame, a numpy array, a path, a database URL or `sample:NAME`. Every option of
    `foldwise train` is a keyword, such as `models="linear,svm"`, `grid={"svm.C": [1, 10]}` or `time_limit="10m"`.
    With `out`, the run folder is written there, and an interrupted call resumes.
    """
    return train_with(data, options if target is None else options | {"target": target})


def train_with(
    data: Any, keywords: dict[str, Any], progress: Progress | None = None, started: float | None = None
) -> Run:
    settings = with_config(keywords)
    target, out, overwrite = (settings.pop(name, None) for name in ("target", "out", "overwrite"))
    if target is None:
        raise InputError("Name the column to predict with --target.")
    if isinstance(target, Sized) and not isinstance(target, str):
        raise InputError(
            "`target` is the name of a column, not its values. Put them in the table, and name the column."
        )
    options = build(TrainOptions, settings)
    check_options(options)
    if out is not None:
        require_free(out, overwrite or (Path(out) / WORK).exists())
    with workspace(options, out, progress, started) as work:
        space = search_space(options.models, options.grid)
        table = read_table(data, options, target=str(target))
        joined = with_test_rows(table, str(target), options)
        provenance = Provenance(table.name, str(target), options, fingerprint(joined.table), work.cores)
        if work.folder is not None:
            require_free(work.folder, overwrite or _was_finishing(work.folder, provenance))
        work.open_journal(provenance, space)
        run, _ = fit_table(joined, space, work, provenance)
        if work.folder is not None:
            count_sealed(run.result, work.folder)
            install(work.folder, run.files(), keep_history=False)
            work.finish()
            run.folder = work.folder
    return run


def _was_finishing(folder: Path, provenance: Provenance) -> bool:
    """Whether the files in a folder with unfinished work are this very run's, killed as it put them there."""
    return read_record(folder / RESULT).get("reproduce") == provenance.to_json()


def fit_table(
    joined: TableWithTest,
    space: SearchSpace,
    work: Workspace,
    provenance: Provenance,
    winners: Mapping[str, Sequence[Candidate]] | None = None,
) -> tuple[Run, dict[str, Trained]]:
    """The run, and what was trained for each subset; a run without `by` has one, with an empty name."""
    options, winners = provenance.options, winners or {}
    if options.by is not None:
        return fit_subsets(joined, space, work.context, provenance, winners)
    task = build_task(joined.table, provenance.target, options, joined.first_sealed)
    joined.require_in_test(task.needs)
    trained = fit_task(task, space, work.context, provenance, winners=winners.get("", ()))
    return replace(trained.run, table=joined.table), {"": trained}
