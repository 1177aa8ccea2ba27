"""What the results of `explore`, `cluster` and `rules` share: a dictionary, a report and a folder."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from foldwise.records import Json, to_json
from foldwise.store.names import REPORT, RESULT
from foldwise.store.output import Content, write_folder

Result = TypeVar("Result")


@dataclass(repr=False)
class Discovery(ABC, Generic[Result]):
    record: Result

    @cached_property
    def result(self) -> Json:
        """The dictionary in result.json."""
        result: Json = to_json(self.record)
        return result

    @abstractmethod
    def report(self) -> str:
        """The report's HTML."""

    def _files(self) -> dict[str, Content]:
        """What the folder holds besides the report and the result."""
        return {}

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        files = {REPORT: self.report(), RESULT: json.dumps(self.result, indent=2), **self._files()}
        write_folder(path, files, overwrite)
        return Path(path)

    def _repr_html_(self) -> str:
        from foldwise.report.page import notebook_html

        return notebook_html(self.report())
