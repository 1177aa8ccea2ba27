"""`foldwise rules`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, Data, Overwrite, given
from foldwise.cli.listing import print_files, print_listing, print_some_findings, unused_folder
from foldwise.cli.terminal import out as console
from foldwise.cli.terminal import plain, print_json
from foldwise.discover.rules.options import RuleOptions
from foldwise.discover.rules.result import RulesResult

_SHOWN = 12


def rules(
    data: Data,
    /,
    *,
    out: Annotated[str | None, Parameter(help="The folder to write; runs/rules by default.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[RuleOptions | None, Parameter(name="*")] = None,
) -> None:
    """Find what goes with what, in baskets or in a table."""
    from foldwise.api import rules as api

    folder = out or unused_folder("rules")
    result = api.rules(data, out=folder, overwrite=overwrite, **given(options)).record
    if as_json:
        print_json(result)
    else:
        _print_rules(result)
        print_files(folder, Report="report.html", Rules="rules.csv")


def _print_rules(result: RulesResult) -> None:
    console.print(plain(result.verdict, "bold"))
    rows = [
        (
            ", ".join(each.if_),
            each.then,
            f"{each.support:.2%}",
            f"{each.confidence:.0%}",
            f"{each.lift:.1f}",
        )
        for each in result.rules[:_SHOWN]
    ]
    if rows:
        print_listing(("if", "then", "support", "confidence", "lift"), rows, words=("if", "then"))
    if len(result.rules) > _SHOWN:
        console.print(plain(f"  and {len(result.rules) - _SHOWN:,} more", "dim"))
    print_some_findings(result.findings)
