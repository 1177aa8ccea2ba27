"""Replacing a file in one step, with its permissions kept and nothing left behind for long by a killed process."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".foldwise-"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of the file, or of the file that a link points to, unless writing it fails."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        yield (draft := folder / "draft")
        copy_permissions(path, draft)
        draft.replace(path)


def copy_permissions(old: Path, new: Path) -> None:
    """Give the new file the mode and, where that is allowed, the owner and group of the old one, if there is one."""
    with suppress(OSError):  # some file systems have neither
        status = old.stat()
        shutil.copymode(old, new)
        if sys.platform != "win32":
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder that is removed afterwards. Those that killed processes left beside it go too."""
    parent = parent or Path(tempfile.gettempdir())
    for folder in parent.glob(f"{_PREFIX}????????"):
        with suppress(OSError):  # in use, or somebody else's
            _remove_if_abandoned(folder)
    with tempfile.TemporaryDirectory(dir=parent, prefix=_PREFIX) as name, ExitStack() as stack:
        work = Path(name, "unlocked")
        with suppress(OSError):
            stack.enter_context(_locked(Path(name)))
            work = Path(name, "locked")
        work.mkdir()
        yield work


def _remove_if_abandoned(folder: Path) -> None:
    held = {entry.name for entry in folder.iterdir()}
    if held == {"locked"}:
        with _locked(folder):
            shutil.rmtree(folder)
    # Without a lock only age tells. Release 0.1.0 named its draft "table".
    elif held <= {"unlocked", "table"} and time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
        shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if another holds the lock, or the system has none. A process's death releases it."""
    if sys.platform == "win32":
        raise OSError("folders cannot be locked")
    import fcntl  # filelock would add a twentieth of a second to every prediction

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
