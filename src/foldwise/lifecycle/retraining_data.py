"""The table and the settings that a retraining uses."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError, some
from foldwise.families.registry import NAMES
from foldwise.findings import Finding
from foldwise.lifecycle.appending import Roles, add_rows
from foldwise.options import TrainOptions
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, models_of
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.sources.location import describe, is_url
from foldwise.tables.table import Table
from foldwise.tables.texts import fold_name
from foldwise.tables.typing.clock import clock_of
from foldwise.tables.typing.infer import with_usability
from foldwise.tables.typing.labels import encode_labels
from foldwise.training.stored_rows import StoredRows
from foldwise.training.test_rows import for_second_file, is_table, test_rows, typed_like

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
    table: Table  # before any window is applied
    as_before: Table | None  # the same rows as the serving model reads them; None if it cannot
    test: Table | None = None  # the rows of a --test file
    stored: StoredRows | None = None  # with --append, all the rows to keep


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
            return RetrainingData(table, None, test_rows(table, model.target, options))
        raise InputError(
            f"The new table has no column {some(lacking)}, which the model uses. Add it, or go on without it "
            "with --force."
        )
    before = typed_like(cells, model.columns, model.target, model.needs)
    before = before.take(np.flatnonzero(np.isin(before.row_numbers, table.row_numbers)))
    return RetrainingData(table, before, test_rows(table, model.target, options))


def from_addition(
    model: Model | SubsetModels, stored: StoredRows, data: Any, options: TrainOptions, given: dict[str, Any]
) -> RetrainingData:
    """The retraining data when `data` holds new rows, which are typed like the stored ones and follow them."""
    splits = [each.result.split for each in models_of(model).values()]
    groups = {name for name in (options.group, *(split.group for split in splits)) if name in stored.columns}
    times = [options.time, *(split.time for split in splits)]
    inputs = [name for name in (*model.needs, *options.feature, *options.keep) if name not in options.drop]
    wanted = [name for name in (*inputs, options.weight, options.by, *times) if name in stored.columns]
    lacking = {*wanted}.difference(stored.plain) | groups.difference(stored.values.columns)
    if lacking:
        raise InputError(
            f"The stored rows have no {some(sorted(lacking))}, since a run keeps only the columns that it uses. Give "
            "the whole table, without --append."
        )
    roles = Roles(model.target, wanted, sorted(groups), _moment(model, stored))
    added = add_rows(stored, data, options, roles)
    stored, sent, test = added.rows, added.sent, None
    findings = [*sent.findings, *_still_unused(stored, model, options, given)]
    learning = np.arange(len(stored))
    if is_table(options.test):  # its rows are stored too, and any that are there already are not learned from
        tested = add_rows(stored, options.test, for_second_file(options), roles)
        stored, learning = tested.rows, np.setdiff1d(learning, tested.places)
        test = replace(stored.take(tested.places).table(""), findings=tested.sent.findings)
    table = stored.take(learning).table(sent.name)
    table = with_usability(replace(table, findings=tuple(findings), changes=sent.changes))
    return RetrainingData(table, table if {*model.needs} <= {*stored.plain} else None, test, stored)


def _moment(model: Model | SubsetModels, stored: StoredRows) -> list[str]:
    """The columns that give a forecast's series and time, if no two stored rows share them, as transactions do."""
    specs = [each.forecast for each in models_of(model).values() if each.forecast]
    names = [name for spec in specs for name in (*spec.clock.parts.values(), *spec.series, model.settings.get("by"))]
    moment = [name for name in stored.plain if name in names]
    summed = "sum_by" in model.settings
    return moment if moment and not summed and len(np.unique(stored.keys(moment))) == len(stored) else []


def _still_unused(
    stored: StoredRows, model: Model | SubsetModels, options: TrainOptions, given: dict[str, Any]
) -> list[Finding]:
    freed = [name for name in model.settings.get("drop", ()) if "drop" in given and name not in options.drop]
    if not (freed := [name for name in freed if name in stored.columns and name not in stored.plain]):
        return []
    message = f"The stored rows have no {some(freed)}, so it is still left out. To use it, give the whole table."
    return [Finding("left_out", "warning", message, tuple(freed))]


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
