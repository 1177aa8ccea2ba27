"""`foldwise serve`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import ModelPath
from foldwise.cli.terminal import notify


def serve(
    run: ModelPath,
    /,
    *,
    host: Annotated[
        str, Parameter(help="The address to listen on; 127.0.0.1 by default. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Parameter(help="The port; 8000 by default, and 0 for any that is free.")] = 8000,
    token: Annotated[
        str | None,
        Parameter(help="The bearer token that requests must carry. The variable FOLDWISE_TOKEN keeps it out of sight."),
    ] = None,
) -> None:
    """Answer HTTP requests with a model's predictions."""
    from foldwise.api.serve import serve_model

    serve_model(run, host, port, token, notify)
