"""`foldwise.explore`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foldwise.api.signatures import Call, function_of
from foldwise.discover.profile.options import ExploreOptions
from foldwise.discover.profile.profile import profile_table
from foldwise.keywords import part_of
from foldwise.options import OutputOptions
from foldwise.report.page import notebook_html
from foldwise.report.profile_page import render_profile
from foldwise.store.output import require_free, write_folder
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import make_target


@dataclass(frozen=True, repr=False)
class Profile:
    """A table's profile. It shows itself in a notebook."""

    result: dict[str, Any]
    _charts: dict[str, Any] = field(compare=False)

    def report(self) -> str:
        """The report's HTML."""
        return render_profile(self.result, self._charts)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write `report.html` and `result.json` to this folder."""
        result = json.dumps(self.result, indent=2, allow_nan=False)
        write_folder(path, {"report.html": self.report(), "result.json": result}, overwrite)

    def _repr_html_(self) -> str:
        return notebook_html(self.report())

    def __repr__(self) -> str:
        return f"<Profile of {self.result['rows']['used']:,} rows and {len(self.result['columns']):,} columns>"


@dataclass
class ExploreCall(Call, ExploreOptions, OutputOptions):
    data: Any
    target: str | None = None
    """A column to relate the others to."""


@function_of(ExploreCall)
def explore(call: ExploreCall) -> Profile:
    """A table's profile: types, missing values, distributions, duplicates, associations and relations to `target`.

    `data` is anything that `train` takes. With `out`, the report is written to that folder.
    """
    data, out, overwrite, chosen = call.data, call.out, call.overwrite, part_of(call, ExploreOptions)
    name = None if call.target is None else str(call.target)
    if out is not None:
        require_free(out, overwrite)
    table = read_table(data, chosen, target=name)
    goal = None if name is None else make_target(table, name, task=chosen.task, positive=chosen.positive)
    profile = Profile(*profile_table(table, goal))
    if out is not None:
        profile.save(out, overwrite)
    return profile
