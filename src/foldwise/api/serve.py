"""What `foldwise serve` does: a saved model answers HTTP requests until it is interrupted."""

import ipaddress
import os
import socket
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from foldwise.errors import InputError

TOKEN_VARIABLE = "FOLDWISE_TOKEN"
_SHORTEST_TOKEN = 16


def serve_model(run: str | Path, host: str, port: int, token: str | None, notify: Callable[[str], None]) -> None:
    token = token or os.environ.get(TOKEN_VARIABLE) or None
    local = _is_loopback(host)
    if not local and len(token or "") < _SHORTEST_TOKEN:
        raise InputError(
            f"Other machines can reach --host {host}, so it needs a token of at least {_SHORTEST_TOKEN} characters. "
            f"Put one in the environment variable {TOKEN_VARIABLE}."
        )
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise InputError("Serving needs Starlette and Uvicorn. Install Foldwise with its `serve` extra.")
    import uvicorn

    from foldwise.serve.http.app import make_app
    from foldwise.serve.http.current import CurrentModel
    from foldwise.threads import single_threaded_libraries

    current, name = CurrentModel(run, notify), f"[{host}]" if ":" in host else host
    app = make_app(current, token, None if token else sorted({"localhost", "127.0.0.1", "[::1]", name}))
    stop = threading.Event()
    with _listening(host, port) as listener, single_threaded_libraries():
        threading.Thread(target=current.watch, args=[stop], daemon=True).start()
        notify(f"Serving at http://{name}:{listener.getsockname()[1]}: POST /predict, GET /health, GET /openapi.json.")
        try:
            uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off")).run([listener])
        finally:
            stop.set()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Nothing can listen at {host} on port {port}: {error}. Change --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each reply waits for a delayed ACK
    return listener
