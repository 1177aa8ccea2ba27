"""The table and the settings that a retraining uses."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.assess.rowhash import row_hashes
from foldwise.errors import InputError, some
from foldwise.families.registry import NAMES
from foldwise.findings import Finding
from foldwise.options import TrainOptions
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.store.names import ROWS
from foldwise.tables.conform import needed_columns
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.sources.location import describe, is_url
from foldwise.tables.table import Table
from foldwise.tables.texts import fold_name
from foldwise.tables.typing.clock import clock_of
from foldwise.tables.typing.labels import encode_labels
from foldwise.training.test_rows import appended, cells_like, is_table, typed_like

_SPAN = re.compile(r"\d+(h|d|w|mo|y)")
# A saved setting gives way to any of these that is given, since it may not be combined with them.
_RIVALS = {
    "ratios": {"folds", "repeats"},
    "folds": {"ratios"},
    "repeats": {"ratios"},
    "test": {"test_from"},
    "table": {"query"},
    "query": {"table"},
    "grid": {"models"},
    "metric": {"task"},
    "positive": {"task"},
    "threshold": {"miss_cost", "task"},
    "miss_cost": {"threshold", "task"},
}


@dataclass(frozen=True)
class RetrainingData:
    table: Table
    as_before: Table | None  # the same rows as the serving model reads them; None if it cannot


def replayed_settings(model: Model | SubsetModels, data: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The saved settings under the given ones, with what the first run worked out for itself now fixed."""
    result = model.result
    if isinstance(model, Model) and "by" in model.settings:
        raise InputError("This is one subset of a --by run, which would not see the change. Retrain the folder above.")
    settings = model.settings | {"task": result.task, "positive": result.positive}
    if isinstance(model, Model) and not (split := model.result.split).horizon:
        settings |= {name: column for name, column in (("group", split.group), ("time", split.time)) if column}
        if split.group in model.inputs:  # it was in doubt, and stays an input
            settings["keep"] = list(dict.fromkeys([*settings.get("keep", ()), split.group]))
    # The newest rows are the point of retraining, so they are never sealed away.
    spent = {"test_from", *(["test"] if is_table(settings.get("test")) or time_of(model) else [])}
    if _kind_of(describe(data)) != _kind_of(result.source):
        spent |= {"sheet", "table", "query"}
    spent |= {name for name, rivals in _RIVALS.items() if rivals & given.keys()}
    if "models" not in given and not _only_built_in(settings.get("models")):
        raise InputError("This run tried your own estimators. Retrain from Python, and pass them again as `models`.")
    if "folds" not in {*given, *spent} and "(" in str(settings.get("folds")):
        raise InputError("This run was split by your own splitter. Pass it again as `folds`, or give a number.")
    if "metric" not in given and result.custom_metric and not str(settings.get("metric")).endswith(result.metric):
        raise InputError(
            "This run was tuned for a metric of your own. Retrain from Python, and pass it again as `metric`."
        )
    return {name: value for name, value in settings.items() if name not in spent} | given


def options_for_table(
    options: TrainOptions, model: Model | SubsetModels, table: Table, given: dict[str, Any]
) -> TrainOptions:
    """The options, less the saved settings that name what the table no longer has."""
    if "drop" not in given:
        options = replace(options, drop=[name for name in options.drop if name in table.columns])
    if kinds := [f"{name}={column.kind}" for name, column in table.columns.items() if "given" in column.format]:
        options = replace(options, kind=kinds)
    if options.positive is not None and "positive" not in given and new_labels(model, table):
        options = replace(options, positive=None)
    return options


def new_labels(model: Model | SubsetModels, table: Table) -> list[Any]:
    if not model.classes:
        return []
    strange = encode_labels(table, model.target, model.classes) < 0
    return table.values[model.target].filter(strange).unique().sort().to_list()


def time_of(model: Model | SubsetModels) -> str | None:
    return next(filter(None, (each.result.split.time for each in models_of(model).values())), None)


def _kind_of(source: str) -> str:
    return "database" if is_url(source) else Path(source).suffix


def _only_built_in(models: Any) -> bool:
    return models is None or set(re.findall(r"\w+", str(models).lower())) <= set(NAMES)


def from_update(model: Model | SubsetModels, data: Any, options: TrainOptions, force: bool) -> RetrainingData:
    """The retraining data when `data` is the whole table, which is typed afresh."""
    cells = read_cells(data, options, expected=list(model.columns))
    gone = tuple(f"{name}=" for name in model.columns if name not in cells.frame.columns)
    kinds = [text for text in (*model.settings.get("kind", ()), *options.kind) if not text.startswith(gone)]
    table = type_cells(cells, replace(options, kind=kinds), model.target)
    present = set(map(fold_name, cells.frame.columns))
    if lacking := [name for name in model.needs if fold_name(name) not in present]:
        if force:
            return RetrainingData(table, None)
        raise InputError(
            f"The new table has no column {some(lacking)}, which the model uses. Add it, or go on without it "
            "with --force."
        )
    before = typed_like(cells, model.columns, model.target, model.needs)
    return RetrainingData(table, before.take(np.flatnonzero(np.isin(before.row_numbers, table.row_numbers))))


def from_addition(model: Model | SubsetModels, folder: Path, data: Any, options: TrainOptions) -> RetrainingData:
    """The retraining data when `data` holds only new rows, which are typed like the folder's and follow them."""
    old = _stored_rows(model, folder, describe(data))
    cells = cells_like(data, options, model.columns)
    splits = [each.result.split for each in models_of(model).values()]
    governing = [
        options.weight,
        *(name for split in splits for name in (split.group, split.time) if name in model.columns),
    ]
    later = typed_like(cells, model.columns, model.target, [*model.needs, *filter(None, governing)])
    table = appended(old, _without_repeats(old, later))
    varied = [name for name, column in table.columns.items() if column.unusable and table.values[name].n_unique() > 1]
    columns = table.columns | {name: replace(table.columns[name], unusable=None) for name in varied}
    known, notes = set(map(fold_name, needed_columns(model.columns))), []
    if extra := [name for name in cells.frame.columns if fold_name(name) not in known]:
        message = f"The old rows have no {some(extra)}, so it is left out. To use it, give the whole table."
        notes.append(Finding("left_out", "info", message, tuple(extra)))
    table = replace(table, columns=columns, findings=(*table.findings, *notes))
    return RetrainingData(table, table)


def _stored_rows(model: Model | SubsetModels, folder: Path, name: str) -> Table:
    try:
        values = pl.read_parquet(folder / ROWS, glob=False)[list(model.columns)]
    except (OSError, pl.exceptions.PolarsError):
        raise InputError(
            f"{str(folder)!r} has no readable {ROWS} to append to. Give the whole updated table, without --append."
        ) from None
    return Table(values, model.columns, np.arange(1, len(values) + 1), len(values), name)


def _without_repeats(old: Table, later: Table) -> Table:
    """The later rows, less any that were sent before, as by a job that ran twice."""
    names = list(later.columns)
    known, arriving = row_hashes(old, names), row_hashes(later, names)
    repeated = np.isin(arriving, known)
    if len(np.unique(known)) < 0.95 * len(known):  # equal rows are natural here, so only the same batch is a repeat
        repeated[:] = np.array_equal(known[-len(arriving) :], arriving)
    if not repeated.any():
        return later
    note = Finding("duplicates", "info", f"{repeated.sum():,} of the new rows were already there, and were not added.")
    return replace(later.take(np.flatnonzero(~repeated)), findings=(*later.findings, note))


def in_window(table: Table, window: int | str | None, time: str | None) -> Table:
    """The latest rows: so many of them, or those within a span such as 90d of the last."""
    text, clock = str(window).strip().lower(), clock_of(table, time) if time in table.columns else None
    times = None if clock is None else pl.Series(clock.read(table), nan_to_null=True)
    if text == "none":
        return table
    if text.isdecimal() and int(text) > 0:
        order = np.arange(len(table)) if times is None else times.rank("ordinal").fill_null(0).to_numpy().argsort()
        return table.take(np.sort(order[-int(text) :]))
    if not _SPAN.fullmatch(text):
        raise InputError(
            f"--window cannot be {window!r}. Give a number of rows, a span such as 90d, 6mo or 2y, or none."
        )
    if times is None or clock is None or not clock.dated:
        raise InputError(f"--window {text} needs a date column. Name it with --time, or give a number of rows.")
    times = (times * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    start = times.dt.offset_by(f"-{text}").max()
    return table.take(np.flatnonzero((times > start).fill_null(False).to_numpy()))
