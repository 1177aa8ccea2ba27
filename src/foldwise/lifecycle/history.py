"""Earlier versions of a run folder, and going back to one."""

import filecmp
import json
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.store.names import HISTORY, LOG, MODEL
from foldwise.store.output import Content, claimed
from foldwise.store.versions import replace_version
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
    folder: Path, files: Mapping[str, Content], entry: dict[str, Any], inputs: Collection[Any] = ()
) -> None:
    """Keep the serving run in the history and put these files in its place, in one step."""
    version = serving_version(folder)
    replace_version(folder, {**files, **logged(folder, entry | {"replaced": version})}, version, (), inputs)


def roll_back(path: Path, to: int | None, families: Sequence[Family] = ()) -> RunContents:
    """The run that serves once version `to`, or by default the one before the present, is put back."""
    with claimed(path) as folder:
        open_run(folder, families)
        present = serving_version(folder)
        others = [version for version in versions(folder) if version != present]
        version = _predecessor(folder, present) if to is None else to
        if version not in others:
            kept = f"Choose --to from {', '.join(map(str, others))}." if others else "It has not been retrained."
            raise InputError(
                f"{str(folder)!r} has no {'earlier version' if to is None else f'other version {to}'}. {kept}"
            )
        earlier = open_run(folder / HISTORY / str(version), families)
        replace_run(folder, earlier.files(), {"action": "rollback", "serving": version})
        return open_run(folder, families)


def _predecessor(folder: Path, version: int) -> int | None:
    promotions = [entry for entry in read_log(folder) if entry.get("promoted") and entry.get("serving") == version]
    return promotions[-1].get("replaced") if promotions else None
