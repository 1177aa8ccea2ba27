"""Finished fits, kept on disk until their run is complete, so that an interrupted run resumes."""

import io
import sqlite3
import threading
from pathlib import Path
from typing import Any

from foldwise.errors import InputError
from foldwise.store.archive import read_archive, write_archive
from foldwise.store.names import WORK

_LARGEST_ENTRY = 900 * 2**20  # SQLite takes values of up to a gigabyte


class FileJournal:
    """`identity` digests the data, options and versions, so that work is reused only by the same run."""

    def __init__(self, folder: Path, identity: str) -> None:
        self._path = folder / WORK / f"journal-{identity}"
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self.resumed = self._path.exists() and self._is_sound()

    def _is_sound(self) -> bool:
        """A damaged journal is only work to do again."""
        try:
            if self._execute("PRAGMA quick_check") == ("ok",):
                return True
        except OSError as error:
            if isinstance(error.__cause__, sqlite3.OperationalError):  # the disk is at fault, not the file
                raise
        self.close()
        discard_journals(self._path.parents[1])
        return False

    def _execute(self, statement: str, *values: object) -> Any:
        with self._lock:
            try:
                if self._connection is None:
                    self._connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
                    self._connection.executescript(
                        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                        "CREATE TABLE IF NOT EXISTS finished (key TEXT PRIMARY KEY, value BLOB)"
                    )
                return self._connection.execute(statement, values).fetchone()
            except sqlite3.DatabaseError as error:
                raise OSError(
                    f"Nothing can be saved in {str(self._path.parents[1])!r} ({error}). Is the disk full?"
                ) from error

    def get(self, key: str) -> dict[str, Any] | None:
        found = self._execute("SELECT value FROM finished WHERE key = ?", key) if self.resumed else None
        try:
            return read_archive(io.BytesIO(found[0]))[1] if found else None
        except InputError:  # a damaged entry is only work to do again
            return None

    def put(self, key: str, value: dict[str, Any]) -> None:
        packed = io.BytesIO()
        write_archive(packed, "job", value, compress=False)
        if packed.tell() < _LARGEST_ENTRY:
            self._execute("INSERT OR REPLACE INTO finished VALUES (?, ?)", key, packed.getbuffer())

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def discard_journals(folder: Path) -> None:
    """Those of earlier attempts with other data or options go too."""
    for path in (folder / WORK).glob("journal-*"):
        path.unlink()
