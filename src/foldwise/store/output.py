"""Output folders: one writer at a time, files that appear whole or not at all, and none of the user's lost."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from foldwise.errors import InputError
from foldwise.store.names import MODEL, RECORD, ROWS, WORK
from foldwise.store.record import OTHER, RecordedFile, checksum, record_text, written_files
from foldwise.tables.sources.location import describe, file_of, is_address, is_among
from foldwise.tables.writing.drafts import copy_permissions

Content: TypeAlias = bytes | str | Callable[[Path], object]


def require_free(path: str | Path, overwrite: bool, names: Iterable[str] = (), inputs: Iterable[Any] = ()) -> None:
    """Refuse, before any work is done, a folder that files with these names could not be written to."""
    folder = Path(path)
    if is_address(os.fspath(path)):
        raise InputError(f"--out must name a folder, and {describe(path)} is not one.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{str(path)!r} is a file, and a folder is needed. Choose another --out.")
    if not folder.is_dir() or all(entry.name in (WORK, RECORD) for entry in folder.iterdir()):
        return
    if not (folder / WORK / "ready").exists():  # else the record is ahead of the files, and `publish` will check
        require_replaceable(folder, names, written_files(folder), inputs)
    if not overwrite:
        raise InputError(f"The folder {str(path)!r} already exists. Choose another --out, or add --overwrite.")


def require_replaceable(
    folder: Path, names: Iterable[str], own: Mapping[str, RecordedFile], inputs: Iterable[Any], edited_too: bool = False
) -> None:
    """Refuse if one of these names is taken by an input, or by anything but a file as Foldwise wrote it."""
    read = [file_of(source) for source in inputs]
    for name in names:
        path = folder / name
        if is_among(path, read):
            problem = "is being read by this command"
        elif name in own:
            problem = "" if edited_too or own[name].is_intact(path) else "has been changed since Foldwise wrote it"
        else:
            path = next((each for each in (folder / part for part in Path(name).parents) if each.is_file()), path)
            problem = "was not written there by Foldwise" if os.path.lexists(path) else ""
        if problem:
            raise InputError(f"{str(path)!r} {problem}, and would be lost. Move it, or write to another folder.")


def write_folder(
    path: str | Path, files: Mapping[str, Content], overwrite: bool, inputs: Collection[Any] = (), kind: str = OTHER
) -> None:
    """Write a command's output. See `replace_output`."""
    require_free(path, overwrite, files, inputs)
    with claimed(path) as folder:
        replace_output(folder, files, inputs, kind)


def replace_output(folder: Path, files: Mapping[str, Content], inputs: Collection[Any], kind: str) -> None:
    """Publish the files, and remove what is left of an earlier run or split where this is one too."""
    own = written_files(folder)
    earlier = [name for name, each in own.items() if each.kind == kind != OTHER and name not in files]
    publish(folder, files, kind, [name for name in earlier if own[name].is_intact(folder / name)], inputs)


@contextmanager
def claimed(path: str | Path) -> Iterator[Path]:
    """Hold the folder against other processes, after finishing any `publish` that was killed part-way."""
    from filelock import FileLock, Timeout

    folder = Path(path)
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    lock = FileLock(folder / WORK / "lock", blocking=False)
    try:
        (folder / WORK).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another process is writing to {str(path)!r}. Wait for it, or choose another --out."
        ) from None
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"The folder {str(path)!r} cannot be written: {error.strerror}.") from None
    try:
        _move_in(folder)
        yield folder
    finally:
        shutil.rmtree(folder / WORK / "staged", ignore_errors=True)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):  # a journal stays, for the next attempt
            (folder / WORK).rmdir()
            for each in created:
                each.rmdir()


def publish(
    folder: Path,
    files: Mapping[str, Content],
    kind: str,
    outdated: Collection[str] = (),
    inputs: Collection[Any] = (),
    edited_too: bool = False,
) -> None:
    """Write every file aside, then move them in and delete the outdated ones. The folder must be claimed.

    `edited_too` is for a caller that keeps a copy of what it replaces.
    """
    own = written_files(folder)
    require_replaceable(folder, [*files, *outdated], own, inputs, edited_too)
    staged = folder / WORK / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(mode=0o700)
    for name, content in files.items():
        _write(staged / name, content, like=folder / name)
        own[name] = RecordedFile(kind, checksum(staged / name))
    remaining = {name: own[name] for name in own.keys() - outdated}
    _write(staged / RECORD, record_text(remaining), like=folder / RECORD)
    _write(staged / WORK, json.dumps(list(outdated)), like=folder / RECORD)  # so that a kill only delays their removal
    staged.rename(folder / WORK / "ready")
    _move_in(folder)


def _write(path: Path, content: Content, like: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    mode = path.stat().st_mode
    with suppress(OSError):  # a copy may be read-only
        path.chmod(0o600)
    with path.open("r+b") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # some file systems have no modes
        path.chmod(mode)
        copy_permissions(like, path)
        if path.name == ROWS:
            path.chmod(0o600)


def _move_in(folder: Path) -> None:
    ready = folder / WORK / "ready"
    arrivals = [path.relative_to(ready) for path in ready.rglob("*") if path.is_file() and path != ready / WORK]
    # Subfolders first and the model last: once it serves, everything that describes it is in place.
    for name in sorted(arrivals, key=lambda name: (name.name != RECORD, -len(name.parts), name.name == MODEL)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(folder / name)
    for name in map(Path, json.loads((ready / WORK).read_bytes()) if (ready / WORK).exists() else ()):
        if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # a folder goes with its last file
                for parent in name.parents[:-1]:
                    (folder / parent).rmdir()
    shutil.rmtree(ready, ignore_errors=True)
