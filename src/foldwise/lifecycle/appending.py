"""Adding a sending of rows to the stored ones, so that each real row is there once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.lifecycle.resent import find_resent
from foldwise.options import ReadOptions
from foldwise.tables.cells import Cells
from foldwise.tables.changes import counted
from foldwise.tables.conform import needed_columns
from foldwise.tables.privacy import without_cells
from foldwise.tables.table import Column, Table
from foldwise.tables.texts import fold_name
from foldwise.tables.typing.columns import as_text
from foldwise.tables.typing.infer import infer_table
from foldwise.training.stored_rows import StoredRows, blanks, pseudonyms
from foldwise.training.test_rows import cells_like, typed_like

_FEW = 10


@dataclass(frozen=True)
class Roles:
    """What some of the stored columns are for. Every sending must have them."""

    target: str
    needed: list[str]
    groups: list[str]  # these name subjects
    moment: list[str]  # in a forecast, the series and time: no two rows share them


@dataclass(frozen=True)
class Addition:
    rows: StoredRows  # all of them, the new ones last
    places: Rows  # of each row that was sent, among those
    sent: Table  # as it was read, with the findings of adding it


def add_rows(stored: StoredRows, source: Any, reading: ReadOptions, roles: Roles) -> Addition:
    """The stored rows with those of the source."""
    target, groups = roles.target, roles.groups
    cells = cells_like(source, reading, stored.columns)
    cells = _spelled_like(cells, stored.columns)
    stored = _retyped(stored, cells, target)
    readable = {name: stored.columns[name] for name in stored.values.columns}
    sent = typed_like(cells, readable, target, [*roles.needed, *groups])
    new = _in_stored_form(stored, sent, cells)
    names = [name for name in stored.values.columns if name in sent.columns]
    names = [
        name for name in names if name in groups or name in stored.plain or not _renumbered(stored, new, name, names)
    ]
    places = _matched(stored, new, names)
    repeats = int((places >= 0).sum())
    ids = [name for name in stored.hashed if name in names and name not in groups]
    corrected, notes = (
        _revisions(stored, new, roles.moment, places) if roles.moment else _corrections(stored, new, ids, places)
    )
    fresh = np.flatnonzero((places < 0) & (corrected < 0))
    notes = [*_about_repeats(stored, new.take(fresh), names, repeats), *notes, *_left_out(stored, cells)]
    order = np.concatenate([np.arange(len(stored)), len(stored) + fresh])
    order[corrected[corrected >= 0]] = len(stored) + np.flatnonzero(corrected >= 0)
    places = np.maximum(places, corrected)
    places[fresh] = len(stored) + np.arange(len(fresh))
    if repeats < len(new):
        values = pl.concat([stored.values, new.values])[order]
        batches = np.concatenate([stored.batches, new.batches[fresh]])
        stored = replace(
            stored, values=values, columns=_with_levels(stored, values), batches=batches, latest=new.latest
        )
    findings = without_cells(sent.findings, sent, stored.hashed)
    return Addition(stored, places, replace(sent, findings=(*findings, *notes)))


def _spelled_like(cells: Cells, columns: dict[str, Column]) -> Cells:
    """The cells with the stored names for columns that differ only in case or spacing."""
    absent = {fold_name(name): name for name in columns if name not in cells.frame.columns}
    names = [name if name in columns else absent.pop(fold_name(name), name) for name in cells.frame.columns]
    frame = pl.DataFrame([column.alias(name) for column, name in zip(cells.frame.get_columns(), names, strict=True)])
    return replace(cells, frame=frame)


def _retyped(stored: StoredRows, cells: Cells, target: str) -> StoredRows:
    """The rows with each column that was empty, or held one number, of the kind that the new cells show."""
    names = [name for name in stored.plain if name != target and name in cells.frame.columns]
    names = [name for name in names if stored.values[name].drop_nulls().n_unique() < 2]
    if not names:
        return stored
    found = infer_table(replace(cells, frame=pl.DataFrame([cells.frame[name] for name in names])))
    columns, values = dict(stored.columns), dict(zip(stored.values.columns, stored.values.get_columns(), strict=True))
    for name, column in found.columns.items():
        if column.unusable == "empty" or "given" in columns[name].format:
            continue
        if not values[name].count():
            columns[name], values[name] = column, blanks(name, column, len(stored))
        elif columns[name].kind == "number" and column.kind in ("category", "text") and columns[name].unusable:
            columns[name], values[name] = column, as_text(values[name])
    return replace(stored, values=pl.DataFrame(list(values.values())), columns=columns)


def _in_stored_form(stored: StoredRows, sent: Table, cells: Cells) -> StoredRows:
    rows, hashed, values = np.searchsorted(cells.row_numbers, sent.row_numbers), set(stored.hashed), []
    for name, dtype in stored.values.schema.items():
        if name not in sent.columns:
            values.append(pl.Series(name, dtype=dtype).extend_constant(None, len(sent)))
        elif name not in hashed:
            values.append(sent.values[name])
        else:
            typed, written = as_text(sent.values[name]), as_text(cells.frame[name].gather(rows))
            if stored.columns[name].kind == "number":  # ids that were numbers may go on as A-17, or be too long
                other = written.str.contains(r"\d") & written.str.contains(r"[\p{L}]|\d{16}")
                typed = written.zip_with(other.fill_null(False), typed)
            values.append(pseudonyms(typed.alias(name), stored.columns[name], name in stored.in_pieces))
    latest = stored.latest + 1
    return replace(stored, values=pl.DataFrame(values), batches=np.full(len(sent), latest, np.int32), latest=latest)


def _renumbered(stored: StoredRows, new: StoredRows, name: str, names: list[str]) -> bool:
    """True if this column's values come again on other rows, as a count that starts anew in each file does."""
    if (ids := stored.values[name].drop_nulls()).n_unique() < 0.9 * len(ids):
        return True
    contents = [name, *(each for each in stored.plain if each in names and stored.values[each].count())]
    known = np.isin(new.keys([name]), stored.keys([name])) & new.values[name].is_not_null().to_numpy()
    others = (known & ~np.isin(new.keys(contents), stored.keys(contents))).sum()
    return bool(2 * others > known.sum() and others > min(_FEW, len(new) / 2))


def _matched(stored: StoredRows, new: StoredRows, names: list[str]) -> Rows:
    """For each new row, the stored one that it repeats, or -1."""
    places = find_resent(*_halves(stored, new, names), stored.batches)
    # A sending that lacked a column, or left it empty, is compared without it.
    gapped = [name for name in names if stored.values[name].null_count() and new.values[name].count()]
    sendings, sending = np.unique(stored.batches, return_inverse=True)
    filled = [np.bincount(sending, stored.values[name].is_not_null().to_numpy()) > 0 for name in gapped]
    patterns, pattern = np.unique(np.reshape(filled, (len(gapped), len(sendings))), axis=1, return_inverse=True)
    for at, has in enumerate(patterns.T):
        old = np.setdiff1d(np.flatnonzero(pattern[sending] == at), places)
        rest, lacking = np.flatnonzero(places < 0), {name for name, there in zip(gapped, has, strict=True) if not there}
        if lacking and len(old) and len(rest):
            halves = _halves(stored.take(old), new.take(rest), [name for name in names if name not in lacking])
            found = find_resent(*halves, stored.batches[old])
            places[rest[found >= 0]] = old[found[found >= 0]]
    return places


def _halves(stored: StoredRows, new: StoredRows, names: list[str]) -> tuple[Array, Array]:
    """Hashes of the stored and the new rows, by the first and the second half of the columns that vary."""
    varied = [name for name in names if pl.concat([stored.values[name], new.values[name]]).n_unique() > 1]
    parts = varied[: len(varied) // 2], varied[len(varied) // 2 :]
    old, arriving = (np.stack([rows.keys(part) for part in parts], axis=1) for rows in (stored, new))
    return old, arriving


def _revisions(stored: StoredRows, new: StoredRows, moment: list[str], places: Rows) -> tuple[Rows, list[Finding]]:
    """For each new row of a forecast, the stored one for the same series and time that has other cells, or -1."""
    revised = new.places_in(stored, moment)
    revised[(places >= 0) | np.isin(revised, places)] = -1
    if not (count := int((revised >= 0).sum())):
        return revised, []
    message = f"In {counted(count, 'row')}, a stored time comes with other cells, which replace the stored ones."
    return revised, [Finding("duplicates", "info", message, tuple(moment))]


def _corrections(stored: StoredRows, new: StoredRows, ids: list[str], places: Rows) -> tuple[Rows, list[Finding]]:
    """For each new row, the stored one that it corrects, or -1.

    An id that comes again on other contents is a correction if most of those that come again are on the same.
    """
    none, repeats = np.full(len(new), -1), int((places >= 0).sum())
    for name in ids:
        if all(rows.values[name].drop_nulls().is_unique().all() for rows in (stored, new)):
            same_id = new.places_in(stored, [name])
            changed = (same_id >= 0) & (places < 0) & new.values[name].is_not_null().to_numpy()
            if not (count := int(changed.sum())):
                return none, []
            lead = f"In {counted(count, 'row')}, a stored {name!r} comes with other cells"
            if count <= repeats:
                note = Finding("duplicates", "info", f"{lead}, which replace the stored ones.", (name,))
                return np.where(changed, same_id, -1), [note]
            message = f"{lead}, and both rows are kept. To correct rows, give the whole table without --append."
            return none, [Finding("duplicates", "warning", message, (name,))]
    return none, []


def _about_repeats(stored: StoredRows, added: StoredRows, names: list[str], repeats: int) -> list[Finding]:
    said = [f"Left out {counted(repeats, 'row')} that had been sent before."] if repeats else []
    if twins := int(np.isin(added.keys(names), stored.keys(names)).sum()) if len(added) else 0:
        said.append(
            f"Added {counted(twins, 'row')} that can equal a stored row by chance. A column that names each row would "
            "settle that."
        )
    return [Finding("duplicates", "info", " ".join(said))] if said else []


def _left_out(stored: StoredRows, cells: Cells) -> list[Finding]:
    known = set(map(fold_name, needed_columns(stored.columns)))
    if not (extra := [name for name in cells.frame.columns if fold_name(name) not in known]):
        return []
    message = f"The old rows have no {some(extra)}, so it is left out. To use it, give the whole table."
    return [Finding("left_out", "info", message, tuple(extra))]


def _with_levels(stored: StoredRows, values: pl.DataFrame) -> dict[str, Column]:
    """The columns with the new rows' categories among their levels, so that other spellings of those are known too."""
    return stored.columns | {
        name: replace(column, format=column.format | {"levels": list(dict.fromkeys([*levels, *found]))})
        for name in stored.plain
        if (levels := (column := stored.columns[name]).format.get("levels")) is not None
        and (found := values[name].drop_nulls().unique().sort().to_list())
    }
