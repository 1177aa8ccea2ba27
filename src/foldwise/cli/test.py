"""`foldwise test`."""

from typing import Annotated, Any

from cyclopts import Parameter

from foldwise.cli.arguments import Data, Json, ModelPath, given
from foldwise.cli.listing import print_listing
from foldwise.cli.terminal import out, plain, print_findings, print_json, say
from foldwise.options import ReadOptions


def test(
    run: ModelPath,
    data: Data,
    /,
    *,
    as_json: Json = False,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Score a model on new labelled rows."""
    from foldwise.api import test as testing

    result = testing.test(run, data, **given(options))
    if as_json:
        print_json(result)
        return
    say(plain(result["verdict"], "bold"))
    if "subsets" in result:
        _print_subsets(result)
    else:
        _print_scores(result)
    if findings := result["findings"] + _subset_findings(result):
        out.print()
    print_findings(findings)


def _print_scores(result: dict[str, Any]) -> None:
    from foldwise.cli.summary import interval, print_classes
    from foldwise.metrics.scores import METRICS

    rows = [
        (METRICS[name].label, *interval(score), *interval(result["estimate"].get(name)))
        for name, score in result["test"].items()
    ]
    print_listing(("", f"on {result['rows']['used']:,} rows", "95% interval", "promised", "95% interval"), rows)
    if result["per_class"]:
        print_classes(result)


def _print_subsets(result: dict[str, Any]) -> None:
    from foldwise.cli.summary import interval
    from foldwise.metrics.scores import METRICS

    metric = result["metric"]
    rows = [
        (
            each["value"],
            f"{each['rows']['used']:,}",
            *interval(each["test"].get(metric)),
            *interval(each["estimate"].get(metric)),
        )
        for each in result["subsets"]
        if "test" in each
    ]
    print_listing((result["by"], "rows", METRICS[metric].label, "95% interval", "promised", "95% interval"), rows)


def _subset_findings(result: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        finding | {"message": f"{result['by']} = {subset['value']!r}: {finding['message']}"}
        for subset in result.get("subsets", [])
        for finding in (
            [{"level": "warning", "message": subset["skipped"]}] if "skipped" in subset else subset["findings"]
        )
    ]
