"""`foldwise explore`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from foldwise.cli.arguments import Data, Json, Overwrite, given
from foldwise.cli.terminal import out as console
from foldwise.cli.terminal import plain, print_json
from foldwise.cli.train import _unused_folder
from foldwise.discover.profile_options import ExploreOptions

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
    as_json: Json = False,
    options: Annotated[ExploreArguments | None, Parameter(name="*")] = None,
) -> None:
    """Profile a table."""
    from foldwise.api import exploring

    folder = Path(out or _unused_folder("explore"))
    result = exploring.explore(data, target, out=folder, overwrite=overwrite, **given(options)).result
    if as_json:
        print_json(result)
    else:
        _print_profile(result, folder)


def _print_profile(result: dict[str, Any], folder: Path) -> None:
    from foldwise.cli.summary import print_some_findings
    from foldwise.report.profile_page import summary

    console.print(plain(summary(result), "bold"))
    console.print()
    _print_columns(result)
    print_some_findings(result["findings"])
    console.print()
    console.print(plain("Report", "dim"), plain(folder / "report.html"), soft_wrap=True)


def _print_columns(result: dict[str, Any]) -> None:
    from rich.table import Table

    from foldwise.report.sections.profile_columns import gist
    from foldwise.report.wording import count, percent, shorten

    rows, columns = result["rows"]["used"], list(result["columns"].items())
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in ("Column", "Kind", "Missing", "Distinct"):
        table.add_column(heading, justify="left" if heading in ("Column", "Kind") else "right", no_wrap=True)
    table.add_column("Values", overflow="fold")
    for name, column in columns[:_MOST_COLUMNS]:
        missing = percent(column["missing"] / rows) if column["missing"] else ""
        cells = (shorten(name), column["kind"], missing, f"{column['distinct']:,}", gist(column, rows))
        table.add_row(*map(plain, cells))
    console.print(table)
    if hidden := len(columns[_MOST_COLUMNS:]):
        console.print(plain(f"And {count(hidden, 'more column')}.", "dim"))
