"""The table and the settings that a retraining uses."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foldwise.api.joining import appended, is_table, read_like
from foldwise.api.run import ROWS
from foldwise.assess.rowhash import row_hashes
from foldwise.errors import InputError
from foldwise.families.registry import NAMES
from foldwise.findings import Finding
from foldwise.options import TrainOptions
from foldwise.serve.model import Model
from foldwise.serve.routed import Routed
from foldwise.tables.read import read_table
from foldwise.tables.sources import describe
from foldwise.tables.table import Table

_SPAN = re.compile(r"\d+(h|d|w|mo|y)")


def replayed(model: Model | Routed, data: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The saved settings under the given ones, with what the first run worked out for itself now fixed."""
    result, settings = model.result, dict(model.settings)
    settings |= {"task": result["task"], "metric": result["metric"]}
    if result["positive"] is not None:
        settings["positive"] = result["positive"]
    split = result.get("split", {})
    settings |= {name: split[name] for name in ("group", "time") if split.get(name) and not split["horizon"]}
    # The newest rows are the point of retraining, so they are never sealed away.
    settings.pop("test_from", None)
    if is_table(settings.get("test")) or split.get("time"):
        settings.pop("test", None)
    if Path(describe(data)).suffix != Path(result["source"]).suffix:
        settings = {name: value for name, value in settings.items() if name not in ("sheet", "table", "query")}
    if "models" not in given and not _only_built_in(settings.get("models")):
        raise InputError("This run tried your own estimators. Retrain from Python, and pass them again as `models`.")
    return settings | given


def _only_built_in(models: Any) -> bool:
    return models is None or set(re.findall(r"\w+", str(models).lower())) <= set(NAMES)


def renewed_table(model: Model | Routed, folder: Path, data: Any, options: TrainOptions, append: bool) -> Table:
    if not append:
        return read_table(data, options, target=model.target)
    if not (folder / ROWS).exists():
        raise InputError(f"{str(folder)!r} has no {ROWS} to append to. Give the whole updated table, without --append.")
    values = pl.read_parquet(folder / ROWS, glob=False)
    old = Table(values, model.columns, np.arange(1, len(values) + 1), len(values), describe(data))
    later = read_like(data, options, model.columns, model.target, model.needs)
    table = appended(old, _without_repeats(old, later))
    varied = [name for name, column in table.columns.items() if column.unusable and table.values[name].n_unique() > 1]
    return replace(
        table, columns=table.columns | {name: replace(table.columns[name], unusable=None) for name in varied}
    )


def _without_repeats(old: Table, later: Table) -> Table:
    """Rows that were sent before, as by a job that ran twice, are not added again."""
    names = list(later.columns)
    known = row_hashes(old, names)
    repeated = np.isin(row_hashes(later, names), known)
    natural = len(np.unique(known)) < 0.95 * len(known)
    if not repeated.any() or (natural and not repeated.all()):
        return later
    note = Finding("duplicates", "info", f"{repeated.sum():,} of the new rows were already there, and were not added.")
    return replace(later.take(np.flatnonzero(~repeated)), findings=(*later.findings, note))


def in_window(table: Table, window: int | str | None, time: str | None) -> Table:
    """The latest rows: so many of them, or those within a span such as 90d of the last."""
    if window is None:
        return table
    text, times = str(window).strip().lower(), table.values[time] if time in table.columns else None
    if text.isdigit() and int(text) > 0:
        order = np.arange(len(table)) if times is None else times.rank("ordinal").fill_null(0).to_numpy().argsort()
        return table.take(np.sort(order[-int(text) :]))
    if not _SPAN.fullmatch(text):
        raise InputError(f"--window cannot be {window!r}. Give a number of rows, or a span such as 90d, 6mo or 2y.")
    if times is None or not times.dtype.is_temporal():
        raise InputError(f"--window {text} needs a date column. Name it with --time, or give a number of rows.")
    start = times.dt.offset_by(f"-{text}").max()
    return table.take(np.flatnonzero((times > start).fill_null(False).to_numpy()))
