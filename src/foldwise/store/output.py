"""Output folders: one writer at a time, and files that appear whole or not at all."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from foldwise.errors import InputError

Content: TypeAlias = bytes | str | Callable[[Path], object]

WORK = ".unfinished"  # holds the lock, the journal and files on their way in
MODEL = "model.foldwise"


def require_free(path: str | Path, overwrite: bool) -> None:
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{str(path)!r} is a file, and a folder is needed. Choose another --out.")
    if not overwrite and folder.is_dir() and any(entry.name != WORK for entry in folder.iterdir()):
        raise InputError(f"The folder {str(path)!r} already exists. Choose another --out, or add --overwrite.")


def write_folder(path: str | Path, files: Mapping[str, Content], overwrite: bool) -> None:
    require_free(path, overwrite)
    with claimed(path) as folder:
        publish(folder, files)


@contextmanager
def claimed(path: str | Path) -> Iterator[Path]:
    """Hold the folder against other processes, after finishing any `publish` that was killed part-way."""
    from filelock import FileLock, Timeout

    folder = Path(path)
    created = not folder.exists()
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
            if created:
                folder.rmdir()


def publish(folder: Path, files: Mapping[str, Content]) -> None:
    """Write every file aside, then move them in. The folder must be claimed."""
    staged = folder / WORK / "staged"
    shutil.rmtree(staged, ignore_errors=True)
    for name, content in files.items():
        path = staged / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with path.open("r+b") as written:
            os.fsync(written.fileno())
    staged.rename(folder / WORK / "ready")
    _move_in(folder)


def _move_in(folder: Path) -> None:
    ready = folder / WORK / "ready"
    # Subfolders first and the model last: once it serves, everything that describes it is in place.
    arrivals = [path.relative_to(ready) for path in ready.rglob("*") if path.is_file()]
    for name in sorted(arrivals, key=lambda name: (-len(name.parts), name.name == MODEL)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(folder / name)
    shutil.rmtree(ready, ignore_errors=True)
