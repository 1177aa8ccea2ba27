"""`foldwise explore`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, Data, Overwrite, given
from foldwise.cli.listing import print_files, print_listing, print_some_findings, unused_folder
from foldwise.cli.terminal import out as console
from foldwise.cli.terminal import plain, print_json
from foldwise.discover.profile.options import ExploreOptions
from foldwise.discover.profile.result import ProfileResult

_MOST_COLUMNS = 30


@dataclass(kw_only=True)
class ExploreArguments(ExploreOptions):
    positive: str | None = None
    """The target's label whose share is shown, when there are two."""


def explore(
    data: Data,
    /,
    *,
    target: Annotated[str | None, Parameter(help="A column to relate the others to.")] = None,
    out: Annotated[str | None, Parameter(help="The folder to write; runs/explore by default.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[ExploreArguments | None, Parameter(name="*")] = None,
) -> None:
    """Profile a table."""
    from foldwise.api import explore as api

    folder = Path(out or unused_folder("explore"))
    result = api.explore(data, target, out=folder, overwrite=overwrite, **given(options)).record
    if as_json:
        print_json(result)
    else:
        _print_profile(result, folder)


def _print_profile(result: ProfileResult, folder: Path) -> None:
    from foldwise.report.profile_page import summary

    console.print(plain(summary(result), "bold"))
    _print_columns(result)
    print_some_findings(result.findings)
    print_files(folder, Report="report.html")


def _print_columns(result: ProfileResult) -> None:
    from foldwise.report.sections.profile_columns import gist
    from foldwise.report.wording import count, percent, shorten

    size, columns = result.rows.used, list(result.columns.items())
    rows = [
        (
            shorten(name),
            each.kind,
            percent(each.missing / size) if each.missing else "",
            f"{each.distinct:,}",
            gist(each, size),
        )
        for name, each in columns[:_MOST_COLUMNS]
    ]
    print_listing(("Column", "Kind", "Missing", "Distinct", "Values"), rows, ("Column", "Kind", "Values"))
    if hidden := len(columns[_MOST_COLUMNS:]):
        console.print(plain(f"  And {count(hidden, 'more column')}.", "dim"))
