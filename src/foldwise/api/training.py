"""`foldwise.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldwise.api.fitting import Trained, fit_study
from foldwise.api.history import outdated_subsets, remove_all
from foldwise.api.joining import appended, is_table, read_like
from foldwise.api.keywords import build, with_config
from foldwise.api.provenance import Provenance, fingerprint
from foldwise.api.run import Run
from foldwise.api.study import pose
from foldwise.api.subsets import fit_subsets
from foldwise.api.wear import count_sealed
from foldwise.api.workspace import Workspace, workspace
from foldwise.errors import InputError, some
from foldwise.options import TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.search.grids import Request, read_request
from foldwise.search.outcome import Candidate
from foldwise.search.session import Progress
from foldwise.store.output import WORK, publish, require_free
from foldwise.tables.read import read_table
from foldwise.tables.table import Table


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
    options = build(TrainOptions, settings)
    check_options(options)
    if out is not None:
        require_free(out, overwrite or (Path(out) / WORK).exists())
    with workspace(options, out, progress, started) as space:
        request = read_request(options.models, options.grid)
        table = read_table(data, options, target=str(target))
        table, first_sealed, absent = _with_test_rows(table, str(target), options)
        provenance = Provenance(table.name, str(target), options, fingerprint(table), space.cores)
        space.open_journal(provenance, request)
        if space.folder is not None:
            require_free(space.folder, overwrite or bool(space.journal and space.journal.resumed))
        run, _ = fit_table(table, request, space, provenance, first_sealed, absent)
        if space.folder is not None:
            count_sealed(run.result, space.folder)
            files = run.files()
            outdated = outdated_subsets(space.folder, files)
            publish(space.folder, files)
            remove_all(outdated)
            space.finish()
            run.folder = space.folder
    return run


def fit_table(
    table: Table,
    request: Request,
    space: Workspace,
    provenance: Provenance,
    first_sealed: int | None = None,
    absent: Sequence[str] = (),
    winners: Mapping[str, Sequence[Candidate]] | None = None,
) -> tuple[Run, dict[str, Trained]]:
    """The run, and what was trained for each subset; a run without `by` has one, named "". `absent` are the
    columns that the test file lacks."""
    options = provenance.options
    if options.by is not None:
        _require_in_test(absent, [name for name in table.columns if name not in options.drop])
        return fit_subsets(table, request, space.session, provenance, first_sealed, winners or {})
    study = pose(table, provenance.target, options, first_sealed)
    _require_in_test(absent, study.forecast.columns if study.forecast else study.inputs)
    trained = fit_study(study, request, space.session, provenance, winners=(winners or {}).get("", ()))
    return trained.run, {"": trained}


def _with_test_rows(table: Table, target: str, options: TrainOptions) -> tuple[Table, int | None, list[str]]:
    if not is_table(options.test):
        return table, None, []
    reading = replace(options, sheet=None, table=None, query=None)  # those point into the first source
    needed = [options.weight] if options.weight else []
    test = read_like(options.test, reading, table.columns, target, needed)
    return appended(table, test), table.rows_read + 1, [name for name in table.columns if name not in test.columns]


def _require_in_test(absent: Sequence[str], needed: Sequence[str]) -> None:
    if lacking := sorted(set(absent) & set(needed)):
        raise InputError(f"The --test file has no column {some(lacking)}. Add it there, or leave it out with --drop.")
