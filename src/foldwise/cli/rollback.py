"""`foldwise rollback`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import Json, RunPath
from foldwise.cli.terminal import plain, print_json, say


def rollback(
    run: RunPath,
    /,
    *,
    to: Annotated[int | None, Parameter(help="The version to serve; by default the one that served before.")] = None,
    as_json: Json = False,
) -> None:
    """Serve an earlier version of a retrained model again."""
    from foldwise.lifecycle import history

    serving = history.rollback(run, to)
    if as_json:
        print_json(serving.result)
    else:
        version = history.serving_version(history.run_folder(serving))
        say(plain(f"Version {version} serves again.", "bold"), plain(serving.result["headline"]))
