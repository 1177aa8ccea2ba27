"""`foldwise test`."""

from typing import Annotated, Any

from cyclopts import Parameter

from foldwise.cli.arguments import Data, Json, given
from foldwise.cli.listing import print_listing
from foldwise.cli.terminal import out, plain, print_findings, print_json
from foldwise.options import ReadOptions


def test(
    run: Annotated[str, Parameter(help="A run folder, or its model file.")],
    data: Data,
    /,
    *,
    as_json: Json = False,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Score a model on new labelled rows."""
    from foldwise.api import testing

    result = testing.test(run, data, **given(options))
    if as_json:
        print_json(result)
        return
    for subset in result.get("subsets", []):
        out.print(plain(f"\n{result['by']} = {subset['value']}", "bold underline"))
        _print_test(subset)
    _print_test(result)


def _print_test(result: dict[str, Any]) -> None:
    from foldwise.cli.summary import interval
    from foldwise.metrics.scores import METRICS

    if "skipped" in result:
        out.print(plain(result["skipped"]))
        return
    if "test" in result:
        out.print(plain(result["verdict"], "bold"))
        rows = [
            (METRICS[name].label, *interval(score), *interval(result["estimate"].get(name)))
            for name, score in result["test"].items()
        ]
        print_listing(("", f"on {result['rows']['used']:,} rows", "95% interval", "promised", "95% interval"), rows)
        out.print()
    print_findings(result["findings"])
