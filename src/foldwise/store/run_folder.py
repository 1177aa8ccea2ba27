"""What a run folder holds, and replacing one run by another."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldwise.store.output import MODEL, Content, publish

RESULT, REPORT, VALIDATION, TRIALS, ROWS = "result.json", "report.html", "validation.csv", "trials.csv", "rows.parquet"
RUN_FILES = (RESULT, REPORT, VALIDATION, TRIALS, ROWS, MODEL)
HISTORY, LOG, TESTS = "history", "history.json", "tests.json"


def subset_folder(position: int, value: str) -> str:
    """Safe and distinct on every file system."""
    safe = "".join(letter if letter.isalnum() else "-" for letter in value)[:40].strip("-")
    return f"{position}-{safe}".rstrip("-")


def subset_position(folder: Path) -> int | None:
    """Which subset of the run around it this folder holds, counting from 1; None if it is no subset's."""
    folder = folder.resolve()
    names = [subset.get("folder") for subset in read_record(folder.parent / RESULT).get("subsets", [])]
    return names.index(folder.name) + 1 if folder.name in names and (folder.parent / REPORT).exists() else None


def read_record(path: Path) -> dict[str, Any]:
    """A JSON object that a folder may hold. It is empty where there is none to be read."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def install(folder: Path, files: Mapping[str, Content], keep_history: bool) -> None:
    """Publish a run in a claimed folder, then remove what belonged only to the run that was there."""
    outdated = _outdated(folder, files, keep_history)
    publish(folder, files)
    for path in outdated:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _outdated(folder: Path, files: Mapping[str, Content], keep_history: bool) -> list[Path]:
    if not (folder / MODEL).exists():
        return []
    names = [name for name in RUN_FILES if name not in files]
    subsets = [str(subset.get("folder")) for subset in read_record(folder / RESULT).get("subsets", [])]
    names += [name for name in subsets if re.fullmatch(r"\d+[\w-]*", name) and f"{name}/{MODEL}" not in files]
    # Release 0.1.0 gave each subset a report of its own.
    pages = (f"{name.removesuffix(MODEL)}{REPORT}" for name in files if name.endswith(f"/{MODEL}"))
    names += [name for name in pages if name not in files]
    if not keep_history and (folder / LOG).exists():
        names += [HISTORY, LOG]
    return [folder / name for name in names]
