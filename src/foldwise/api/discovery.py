"""What the results of `cluster` and `rules` share: a verdict, a report and a folder."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from foldwise.store.output import Content, write_folder


class Discovery(ABC):
    result: dict[str, Any]

    @abstractmethod
    def report(self) -> str:
        """The report's HTML."""

    @abstractmethod
    def _files(self) -> dict[str, Content]:
        """What the folder holds besides the report and the result."""

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        files = {"report.html": self.report(), "result.json": json.dumps(self.result, indent=2), **self._files()}
        write_folder(path, files, overwrite)
        return Path(path)

    def __repr__(self) -> str:
        return f"<foldwise.{type(self).__name__}: {self.result['verdict']}>"

    def _repr_html_(self) -> str:
        from foldwise.report.page import notebook_html

        return notebook_html(self.report())
