"""The model that a server answers with, replaced when its file is."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path

from foldwise.errors import InputError
from foldwise.serve.files import AnyModel, open_model
from foldwise.store.output import MODEL

_POLL_SECONDS = 0.25


class CurrentModel:
    """A new model is opened and tried out beside the old one, which answers until then."""

    def __init__(self, path: str | Path, notify: Callable[[str], None]) -> None:
        self._path, self._notify = path, notify
        self._file = Path(path) / MODEL if Path(path).is_dir() else Path(path)
        self._stamp = self._file_stamp()
        self.model, self.digest = self._opened()

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            self.refresh()

    def refresh(self) -> None:
        stamp = self._file_stamp()
        if stamp in (None, self._stamp):
            return
        self._stamp = stamp
        try:
            self.model, self.digest = self._opened()
        except (InputError, OSError) as error:
            self._notify(f"The model that was serving goes on, since the new one cannot be opened: {error}")
        else:
            self._notify("The model file has changed, and the new model now serves.")

    def _opened(self) -> tuple[AnyModel, str]:
        model = open_model(self._path)
        with self._file.open("rb") as file:
            return model, hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def _file_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
