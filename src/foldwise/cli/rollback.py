"""`foldwise rollback`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import Json, RunPath
from foldwise.cli.terminal import out, plain, print_json


def rollback(
    run: RunPath,
    /,
    *,
    to: Annotated[int | None, Parameter(help="The version to serve; the one before the present by default.")] = None,
    as_json: Json = False,
) -> None:
    """Serve an earlier version of a retrained model again."""
    from foldwise.api import history

    serving = history.rollback(run, to)
    if as_json:
        print_json(serving.result)
    else:
        version = history.serving_version(history.run_folder(serving))
        out.print(plain(f"Version {version} serves again.", "bold"), plain(serving.result["headline"]))
