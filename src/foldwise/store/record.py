"""Which files of a folder Foldwise wrote. No other file is ever replaced or deleted."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from foldwise.errors import InputError
from foldwise.store.names import HISTORY, LOG, MODEL, RECORD, REPORT, RESULT, ROWS, RUN_FILES, SUBSET_FOLDER

RUN, SPLIT, OTHER = "run", "split", "other"
_PART_FILE = re.compile(r"(fold_\d+/)?(train|validation|test|sealed)(\.\w+)*")
_OWN_FORMATS = (MODEL, RESULT, ROWS, LOG)  # a change in one of these is damage, not somebody's work


@dataclass(frozen=True)
class RecordedFile:
    kind: str  # RUN, SPLIT or OTHER
    checksum: str | None = None  # unknown for a file of release 0.1.0

    def is_intact(self, path: Path) -> bool:
        """False if the user has edited the file, or put another in its place."""
        return self.checksum is None or path.name in _OWN_FORMATS or self.checksum == checksum(path)


def checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            crc = zlib.crc32(block, crc)
        return f"{stream.tell()}-{crc:08x}"


def read_json_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one where there is none to be read."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def written_files(folder: Path) -> dict[str, RecordedFile]:
    """The files on record that are still there, by path inside the folder."""
    try:
        files = {name: RecordedFile(**each) for name, each in read_json_object(folder / RECORD)["files"].items()}
    except (KeyError, TypeError, AttributeError):
        files = dict(_inferred(folder))
    return {name: each for name, each in files.items() if _is_inside(name) and (folder / name).is_file()}


def subset_position(folder: Path) -> int | None:
    """Which subset of the run around it this folder holds, counting from 1; None if it is no subset's."""
    folder = folder.resolve()
    names = _listed(read_json_object(folder.parent / RESULT), "subsets", "folder")
    return names.index(folder.name) + 1 if folder.name in names and (folder.parent / REPORT).exists() else None


def record_text(files: dict[str, RecordedFile]) -> str:
    return json.dumps({"files": {name: vars(files[name]) for name in sorted(files)}}, indent=1)


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts and name == PurePosixPath(name).as_posix()


def _inferred(folder: Path) -> Iterator[tuple[str, RecordedFile]]:
    """What a folder without a record holds, going by its result. Release 0.1.0 kept no record."""
    result = _result_in(folder)
    kind, names = OTHER, []
    if "reproduce" in result:
        versions = [path for path in (folder / HISTORY).glob("*") if path.name.isdecimal()]
        kind, names = RUN, [LOG, *_run_files(folder)]
        names += [f"{HISTORY}/{path.name}/{name}" for path in versions for name in _run_files(path)]
    elif "parts" in result:
        parts = _listed(result, "parts", "file")
        kind, names = SPLIT, [RESULT, *filter(_PART_FILE.fullmatch, parts)]
    elif "clusters" in result:
        names = [RESULT, REPORT, MODEL, "clusters.csv"]
    elif result:
        names = [RESULT, REPORT, *(["rules.csv"] if "rules" in result else [])]
    return ((name, RecordedFile(kind)) for name in names)


def _result_in(folder: Path) -> dict[str, Any]:
    """The folder's result, if Foldwise wrote it. A model holds a copy."""
    result = read_json_object(folder / RESULT)
    if {"format", "source", "findings"} <= result.keys():
        return result
    from foldwise.store.archive import read_archive

    with suppress(InputError, KeyError):
        return dict(read_archive(folder / MODEL)[1]["result"])
    return {}


def _run_files(folder: Path) -> list[str]:
    subsets = filter(SUBSET_FOLDER.fullmatch, _listed(_result_in(folder), "subsets", "folder"))
    return [*RUN_FILES, *(f"{subset}/{name}" for subset in subsets for name in RUN_FILES if name != ROWS)]


def _listed(result: dict[str, Any], key: str, field: str) -> list[str]:
    entries = result[key] if isinstance(result.get(key), list) else []
    return [str(entry.get(field)) for entry in entries if isinstance(entry, dict)]
