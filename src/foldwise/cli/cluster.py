"""`foldwise cluster`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, Data, Overwrite, given
from foldwise.cli.listing import print_files, print_listing, print_some_findings, unused_folder
from foldwise.cli.terminal import out as console
from foldwise.cli.terminal import plain, print_json
from foldwise.discover.clusters.options import ClusterOptions
from foldwise.discover.clusters.result import ClustersResult


def cluster(
    data: Data,
    /,
    *,
    out: Annotated[str | None, Parameter(help="The folder to write; runs/clusters by default.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[ClusterOptions | None, Parameter(name="*")] = None,
) -> None:
    """Group similar rows with k-means, and say whether the groups are real."""
    from foldwise.api import cluster as api

    folder = out or unused_folder("clusters")
    result = api.cluster(data, out=folder, overwrite=overwrite, **given(options)).record
    if as_json:
        print_json(result)
    else:
        _print_clusters(result)
        print_files(folder, Report="report.html", Rows="clusters.csv", Model="model.foldwise")


def _print_clusters(result: ClustersResult) -> None:
    console.print(plain(result.verdict, "bold"))
    rows = [(each.cluster, f"{each.rows:,}", each.description) for each in result.clusters]
    print_listing(("cluster", "rows", "what sets it apart"), rows, words=["what sets it apart"])
    if match := result.agreement:
        console.print()
        console.print(
            plain(
                f"Agreement with {match.label}: adjusted Rand index {match.adjusted_rand:.2f} (0 is chance, "
                f"1 is perfect); {match.purity:.0%} of rows have their cluster's commonest label."
            )
        )
    print_some_findings(result.findings)
