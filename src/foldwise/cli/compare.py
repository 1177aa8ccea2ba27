"""`foldwise compare`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson
from foldwise.cli.listing import print_listing
from foldwise.cli.terminal import plain, print_json, say


def compare(
    *runs: Annotated[str, Parameter(help="Run folders, trained on the same rows. The first is the reference.")],
    as_json: AsJson = False,
) -> None:
    """Say whether later runs are better than the first, by paired differences."""
    from foldwise.api.compare import comparison
    from foldwise.assess.wording import figure
    from foldwise.cli.summary import interval
    from foldwise.metrics.registry import METRICS

    result = comparison(*runs)
    if as_json:
        print_json(result)
        return
    for verdict in result.verdicts:
        say(plain(verdict, "bold"))
    for name, scores, differences in zip(result.runs[1:], result.scores[1:], result.differences, strict=True):
        rows = [
            (
                METRICS[metric].label if metric in METRICS else metric,
                figure(result.scores[0][metric]),
                figure(scores[metric]),
                *interval(gap),
            )
            for metric, gap in differences.items()
        ]
        print_listing((f"on {result.rows:,} rows", result.runs[0], name, "better by", "95% interval"), rows)
