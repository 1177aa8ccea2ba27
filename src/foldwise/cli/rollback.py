"""`foldwise rollback`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, RunPath
from foldwise.cli.terminal import notify, plain, print_json, say


def rollback(
    run: RunPath,
    /,
    *,
    to: Annotated[int | None, Parameter(help="The version to serve; by default the one that served before.")] = None,
    discard_rows: Annotated[bool, Parameter(negative=(), help="Delete the rows appended since that version.")] = False,
    as_json: AsJson = False,
) -> None:
    """Serve an earlier version of a retrained model again."""
    from foldwise.api.run import run_folder
    from foldwise.lifecycle.history import roll_back, serving_version

    serving, note = roll_back(folder := run_folder(run), to, discard_rows)
    if as_json:
        print_json(serving.result)
    else:
        version = serving_version(folder)
        say(plain(f"Version {version} serves again.", "bold"), plain(serving.result.headline))
    if note:
        notify(note)
