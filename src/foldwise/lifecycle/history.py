"""Earlier versions of a run folder, and going back to one."""

import filecmp
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.lifecycle.row_store import RowStore, open_store
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.store.names import HISTORY, LOG, MODEL, ROWS
from foldwise.store.output import Content, claimed
from foldwise.store.versions import replace_version
from foldwise.tables.changes import counted
from foldwise.training.contents import RunContents, open_run


def read_log(folder: Path) -> list[dict[str, Any]]:
    """An entry for each retraining and rollback. `serving` is the version in use after it."""
    try:
        log = json.loads((folder / LOG).read_bytes())
    except FileNotFoundError:
        return []
    except (ValueError, RecursionError, IsADirectoryError):
        log = None
    if not isinstance(log, list) or not all(map(_is_entry, log)):
        raise InputError(f"{str(folder / LOG)!r} is damaged. Restore it, or delete it to start a new history.")
    return log


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and all(type(entry.get(key, 0)) is int for key in ("serving", "replaced"))


def logged(folder: Path, entry: dict[str, Any]) -> dict[str, Content]:
    stamped = {"at": datetime.now(UTC).isoformat(timespec="seconds"), **entry}
    return {LOG: json.dumps([*read_log(folder), stamped], indent=2)}


def versions(folder: Path) -> list[int]:
    return sorted(
        int(path.parent.name) for path in (folder / HISTORY).glob(f"*/{MODEL}") if path.parent.name.isdecimal()
    )


def serving_version(folder: Path) -> int:
    """The number under which the serving run is, or will be, kept in the history."""
    for version in versions(folder):
        if filecmp.cmp(folder / MODEL, folder / HISTORY / str(version) / MODEL, shallow=False):
            return version
    return max(versions(folder), default=0) + 1


def replace_run(
    folder: Path,
    files: Mapping[str, Content],
    entry: dict[str, Any],
    outdated: Collection[str] = (),
    inputs: Collection[Any] = (),
) -> None:
    """Keep the serving run in the history and put these files in its place, in one step."""
    version = serving_version(folder)
    replace_version(folder, {**files, **logged(folder, entry | {"replaced": version})}, version, outdated, inputs)


def roll_back(
    path: Path, to: int | None, discard_rows: bool = False, families: Sequence[Family] = ()
) -> tuple[RunContents, str | None]:
    """The run that serves once version `to`, or the one before the present, is put back; and a word on the rows."""
    with claimed(path) as folder:
        present = serving_version(folder)
        current = open_run(folder, families).supervised
        others = [version for version in versions(folder) if version != present]
        version = _predecessor(folder, present) if to is None else to
        # With --discard-rows, the version that serves may be named too.
        if version not in (*others, *([present] if discard_rows else [])):
            kept = f"Choose --to from {', '.join(map(str, others))}." if others else "It has not been retrained."
            raise InputError(
                f"{str(folder)!r} has no {'earlier version' if to is None else f'other version {to}'}. {kept}"
            )
        earlier = open_run(folder if version == present else folder / HISTORY / str(version), families)
        store = open_store(folder, current, version)
        after, note = _rows_after(store, current, earlier.supervised, version, discard_rows)
        files = {name: content for name, content in earlier.files().items() if name != ROWS}
        if after is not store or store.copies:
            files |= after.files()
        replace_run(folder, files, {"action": "rollback", "serving": version, "rows": note}, store.outdated)
        return open_run(folder, families), note


def _rows_after(
    store: RowStore, current: Model | SubsetModels, earlier: Model | SubsetModels, version: int, discard: bool
) -> tuple[RowStore, str | None]:
    """The stored rows once the earlier model serves, and what users should know of them."""
    if (rows := store.rows_of(earlier)) is None:
        return store, "Its rows are not stored, so the next retraining needs the whole table."
    last = rows.models[earlier.result.reproduce.fingerprint]
    later = counted(count := int((rows.batches > last).sum()), "row")
    notes = []
    if (left := store.rows_of(current)) is not None and left is not rows:
        notes.append(
            f"--append now adds to the {counted(len(rows), 'row')} of its own table, not to the other version's "
            f"{len(left):,}."
        )
    if count and discard:
        models = {name: sending for name, sending in rows.models.items() if sending <= last}
        kept = replace(rows.take(np.flatnonzero(rows.batches <= last)), latest=last, models=models)
        return store.with_rows(kept, rows), " ".join([*notes, f"Deleted {later} added since."])
    if count:
        notes.append(
            f"Kept the {later} added since, for the next retraining with --append. To delete them: rollback "
            f"--to {version} --discard-rows."
        )
    return store, " ".join(notes) or None


def _predecessor(folder: Path, version: int) -> int | None:
    promotions = [entry for entry in read_log(folder) if entry.get("promoted") and entry.get("serving") == version]
    return promotions[-1].get("replaced") if promotions else None
