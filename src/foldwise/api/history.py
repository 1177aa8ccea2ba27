"""Earlier versions of a run folder, and going back to one."""

import filecmp
import json
import re
import shutil
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from foldwise.api.run import Run, load
from foldwise.errors import InputError
from foldwise.store.output import MODEL, Content, claimed, publish

HISTORY, LOG = "history", "history.json"


def read_log(folder: Path) -> list[dict[str, Any]]:
    """An entry for each retraining and rollback. `serving` is the version in use after it."""
    try:
        return list(json.loads((folder / LOG).read_bytes()))
    except FileNotFoundError:
        return []
    except ValueError:
        raise InputError(
            f"{str(folder / LOG)!r} is damaged. Restore it, or delete it to start a new history."
        ) from None


def logged(folder: Path, entry: dict[str, Any]) -> dict[str, Content]:
    stamped = {"at": datetime.now(UTC).isoformat(timespec="seconds"), **entry}
    return {LOG: json.dumps([*read_log(folder), stamped], indent=2)}


def versions(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in (folder / HISTORY).glob("*") if path.name.isdigit())


def serving_version(folder: Path) -> int:
    """The number under which the serving run is, or will be, kept in the history."""
    for version in versions(folder):
        if filecmp.cmp(folder / MODEL, folder / HISTORY / str(version) / MODEL, shallow=False):
            return version
    return max(versions(folder), default=0) + 1


def replace_run(folder: Path, current: Run, files: Mapping[str, Content], entry: dict[str, Any]) -> None:
    """Keep the serving run in the history and put these files in its place, in one step."""
    version = serving_version(folder)
    kept = {f"{HISTORY}/{version}/{name}": content for name, content in current.files().items()}
    outdated = outdated_subsets(folder, files)
    publish(folder, {**kept, **files, **logged(folder, entry)})
    remove_all(outdated)


def outdated_subsets(folder: Path, files: Mapping[str, Content]) -> list[Path]:
    """The folders of the present run's subsets that these new files will not renew."""
    try:
        subsets = json.loads((folder / "result.json").read_bytes())["subsets"]
        names = [subset["folder"] for subset in subsets if "folder" in subset]
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [folder / name for name in names if re.fullmatch(r"\d+[\w-]*", name) and f"{name}/{MODEL}" not in files]


def remove_all(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def run_folder(run: Any) -> Path:
    folder = run.folder if isinstance(run, Run) else Path(run)
    if folder is None or not folder.is_dir():
        raise InputError(f"{str(run)!r} is not a run folder. Give the folder that `train` or `save` wrote.")
    return folder


def rollback(run: Any, to: int | None = None) -> Run:
    """Serve an earlier version again: by default the one before the present. The present one stays in the history."""
    with claimed(run_folder(run)) as folder:
        current = load(folder)
        present = serving_version(folder)
        others = [version for version in versions(folder) if version != present]
        version = to if to is not None else max((each for each in others if each < present), default=None)
        if version is None or version not in others:
            kept = f"Choose --to from {', '.join(map(str, others))}." if others else "It has not been retrained."
            raise InputError(
                f"{str(folder)!r} has no {'earlier version' if to is None else f'other version {to}'}. {kept}"
            )
        earlier = load(folder / HISTORY / str(version))
        replace_run(folder, current, earlier.files(), {"action": "rollback", "serving": version})
        return load(folder)
