"""The ASGI application: POST /predict, GET /health and GET /openapi.json."""

import json
import re
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from foldwise.errors import InputError
from foldwise.limits import MAX_REQUEST_BYTES, MAX_REQUEST_CELLS, MAX_REQUEST_ROWS
from foldwise.options import ReadOptions
from foldwise.serve.files import AnyModel
from foldwise.serve.http.current import CurrentModel
from foldwise.serve.http.schema import openapi
from foldwise.serve.stream import predict_whole
from foldwise.serve.threshold import with_threshold

_QUICK_BYTES = 4096  # a body this small is answered sooner than a thread could be woken for it
_SWITCH = {"true": True, "1": True, "": True, "false": False, "0": False}
_MOST_WARNINGS = 3_000  # characters of the header; proxies refuse long ones

Endpoint = Callable[[Request], Awaitable[Response]]


def make_app(current: CurrentModel, token: str | None, hosts: list[str] | None) -> Starlette:
    """The application. Requests must be addressed to one of any `hosts`, which keeps web pages off a local server."""

    def guarded(endpoint: Endpoint) -> Endpoint:
        async def checked(request: Request) -> Response:
            if hosts and re.sub(r":\d+$", "", request.headers.get("host", "").lower()) not in hosts:
                raise HTTPException(400, f"Without a token, the Host header must be one of {', '.join(hosts)}.")
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if token and not (
                scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), token.encode())
            ):
                raise HTTPException(
                    401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
                )
            return await endpoint(request)

        return checked

    async def predict(request: Request) -> Response:
        body, model, query = await _body(request), current.model, dict(request.query_params)
        if len(body) <= _QUICK_BYTES and not query:
            return _predictions(model, body, query)
        return await run_in_threadpool(_predictions, model, body, query)

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok", "model": current.digest})

    async def schema(request: Request) -> Response:
        return JSONResponse(openapi(current.model, bool(token)))

    return Starlette(
        routes=[
            Route("/predict", guarded(predict), methods=["POST"]),
            Route("/health", health),
            Route("/openapi.json", guarded(schema)),
        ],
        exception_handlers={HTTPException: _refusal, InputError: _refusal},
    )


async def _refusal(request: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, HTTPException) else HTTPException(422, str(error))
    return Response(json.dumps({"error": refusal.detail}), refusal.status_code, refusal.headers, "application/json")


async def _body(request: Request) -> bytes:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    if declared <= MAX_REQUEST_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                break
    if max(declared, len(body)) > MAX_REQUEST_BYTES:
        raise HTTPException(413, f"The body has over {MAX_REQUEST_BYTES:,} bytes. Send fewer rows at a time.")
    return bytes(body)


def _predictions(model: AnyModel, body: bytes, query: dict[str, str]) -> Response:
    if (explain := _SWITCH.get(query.pop("explain", "false").lower())) is None:
        raise InputError("The query parameter explain is true or false.")
    model = with_threshold(model, query.pop("threshold", None))
    if query:
        raise InputError(f"There is no query parameter {next(iter(query))!r}. Choose from explain and threshold.")
    if not (rows := _rows(body)):
        return JSONResponse([])
    frame, findings = predict_whole(model, rows, ReadOptions(), explain)
    warnings = json.dumps(" ".join(finding.message for finding in findings)[:_MOST_WARNINGS])[1:-1][:_MOST_WARNINGS]
    return Response(
        frame.write_json(), 200, {"Foldwise-Warning": warnings.strip()} if warnings else None, "application/json"
    )


def _rows(body: bytes) -> list[dict[str, Any]]:
    try:
        rows = json.loads(body)
        if b"\\ud" in body.lower():
            json.dumps(rows, ensure_ascii=False).encode()  # half of a surrogate pair is no text
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise HTTPException(400, 'The body must be a JSON list of rows, such as [{"age": 41, "plan": "basic"}].')
    if len(rows) > MAX_REQUEST_ROWS or len(rows) * len(set().union(*rows)) > MAX_REQUEST_CELLS:
        raise HTTPException(
            413, f"A request may have {MAX_REQUEST_ROWS:,} rows and {MAX_REQUEST_CELLS:,} cells. Send fewer at a time."
        )
    for number, row in enumerate(rows, 1):
        if nested := [name for name, cell in row.items() if isinstance(cell, list | dict)]:
            raise InputError(
                f"In row {number:,}, {nested[0]!r} holds a list or an object. Give one value for each column."
            )
    return rows
