"""`foldwise.train`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.api.fitting import Trained, fit_study
from foldwise.api.joining import Joined, with_test_rows
from foldwise.api.keywords import build, with_config
from foldwise.api.provenance import Provenance, fingerprint
from foldwise.api.run import Run
from foldwise.api.study import pose
from foldwise.api.subsets import fit_subsets
from foldwise.api.wear import count_sealed
from foldwise.api.workspace import Workspace, workspace
from foldwise.errors import InputError
from foldwise.options import TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.search.grids import Request, read_request
from foldwise.search.outcome import Candidate
from foldwise.search.session import Progress
from foldwise.store.output import WORK, require_free
from foldwise.store.run_folder import RESULT, install, read_record
from foldwise.tables.read import read_table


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
    with workspace(options, out, progress, started) as space:
        request = read_request(options.models, options.grid)
        table = read_table(data, options, target=str(target))
        joined = with_test_rows(table, str(target), options)
        provenance = Provenance(table.name, str(target), options, fingerprint(joined.table), space.cores)
        if space.folder is not None:
            require_free(space.folder, overwrite or _was_finishing(space.folder, provenance))
        space.open_journal(provenance, request)
        run, _ = fit_table(joined, request, space, provenance)
        if space.folder is not None:
            count_sealed(run.result, space.folder)
            install(space.folder, run.files(), keep_history=False)
            space.finish()
            run.folder = space.folder
    return run


def _was_finishing(folder: Path, provenance: Provenance) -> bool:
    """Whether the files in a folder with unfinished work are this very run's, killed as it put them there."""
    return read_record(folder / RESULT).get("reproduce") == provenance.to_json()


def fit_table(
    joined: Joined,
    request: Request,
    space: Workspace,
    provenance: Provenance,
    winners: Mapping[str, Sequence[Candidate]] | None = None,
) -> tuple[Run, dict[str, Trained]]:
    """The run, and what was trained for each subset; a run without `by` has one, with an empty name."""
    options, winners = provenance.options, winners or {}
    if options.by is not None:
        return fit_subsets(joined, request, space.session, provenance, winners)
    study = pose(joined.table, provenance.target, options, joined.first_sealed)
    joined.require_in_test(study.needs)
    trained = fit_study(study, request, space.session, provenance, winners=winners.get("", ()))
    return replace(trained.run, table=joined.table), {"": trained}
