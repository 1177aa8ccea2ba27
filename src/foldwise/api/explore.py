"""`foldwise.explore`."""

from dataclasses import dataclass, replace
from typing import Any

from foldwise.api.discovery import Discovery
from foldwise.api.signatures import Call, function_of
from foldwise.discover.profile.options import ExploreOptions
from foldwise.discover.profile.profile import profile_table
from foldwise.discover.profile.result import ProfileResult
from foldwise.keywords import part_of
from foldwise.options import OutputOptions
from foldwise.records import Json
from foldwise.report.profile_page import render_profile
from foldwise.store.names import REPORT, RESULT
from foldwise.store.output import require_free
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import make_target
from foldwise.threads import single_threaded_libraries


@dataclass(repr=False)
class Profile(Discovery[ProfileResult]):
    """A table's profile. `result` is the dictionary in result.json. It shows its report in a notebook."""

    _charts: Json

    def report(self) -> str:
        return render_profile(self.record, self._charts)

    def __repr__(self) -> str:
        return f"<Profile of {self.record.rows.used:,} rows and {len(self.record.columns):,} columns>"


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
        require_free(out, overwrite, [REPORT, RESULT], [data])
    table = read_table(data, chosen, target=name)
    goal = None if name is None else make_target(table, name, task=chosen.task, positive=chosen.positive)
    with single_threaded_libraries():
        result, charts = profile_table(table, goal)
    profile = Profile(replace(result, where=chosen.where), charts)
    if out is not None:
        profile.save(out, overwrite)
    return profile
