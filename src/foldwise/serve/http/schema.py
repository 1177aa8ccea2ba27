"""The OpenAPI description of a served model, made from its columns."""

from typing import Any

from foldwise.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS
from foldwise.records import Json
from foldwise.serve.answers import forecasts, needed_columns
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.version import __version__

_CELLS = {
    "number": {"type": ["number", "string", "null"], "description": "A number, or text that holds one."},
    "date": {"type": ["string", "null"], "description": "A date or time, such as 2024-01-31 or 2024-01-31T18:30:00."},
    "category": {"type": ["string", "number", "boolean", "null"], "description": "A category."},
    "text": {"type": ["string", "null"], "description": "Free text."},
}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_REASONS = {"^reason_[123]$": {"type": ["string", "null"]}, "^effect_[123]$": {"type": ["number", "null"]}}
_ERRORS = {
    "400": "The body is not a JSON list of rows.",
    "401": "The token is missing or wrong.",
    "413": f"The body has over {MAX_REQUEST_BYTES:,} bytes or {MAX_REQUEST_ROWS:,} rows.",
    "422": "The rows lack a column, or hold a value that cannot be read.",
}


def openapi(model: AnyModel, with_token: bool) -> Json:
    inputs = {name: _CELLS[column.kind] for name, column in needed_columns(model).items()}
    row = {"type": "object", "properties": inputs, "required": list(inputs)}
    answer = {"type": "object", "properties": _added_columns(model), "patternProperties": _REASONS}
    error = _body({"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]})
    explain = {"name": "explain", "in": "query", "schema": {"type": "boolean"}}
    threshold = {"name": "threshold", "in": "query", "schema": {"type": "number", "minimum": 0, "maximum": 1}}
    returned = "A row for each series and step." if forecasts(model) else "The rows, in order, with their predictions."
    predict = {
        "summary": "Predict rows",
        "parameters": [explain, threshold] if len(getattr(model, "classes", ())) == 2 else [explain],
        "requestBody": {"required": True, **_body(_list_of("Row") | {"maxItems": MAX_REQUEST_ROWS})},
        "responses": {
            "200": {"description": returned, **_body(_list_of("Prediction"))},
            **{status: {"description": text, **error} for status, text in _ERRORS.items()},
        },
    }
    health = {
        "summary": "Check the server",
        "security": [],
        "responses": {"200": {"description": "A model is loaded."}},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Foldwise model of {getattr(model, 'target', 'clusters')}", "version": __version__},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {
            "schemas": {"Row": row, "Prediction": answer},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if with_token else [],
    }


def _added_columns(model: AnyModel) -> Json:
    if not isinstance(model, Model | SubsetModels):
        return {"cluster": {"type": "integer"}}
    figures = [f"probability_{label}" for label in model.classes] or ["prediction", "low", "high"]
    blank: list[Any] = ["null"] if isinstance(model, SubsetModels) else []  # for a subset that has no model
    columns: Json = {name: {"type": ["number", *blank]} for name in figures}
    if model.classes:
        labels = [*model.classes, *[None] * len(blank)]
        columns["prediction"] = {"type": [_JSON_TYPES[type(model.classes[0])], *blank], "enum": labels}
    return columns


def _list_of(name: str) -> Json:
    return {"type": "array", "items": {"$ref": f"#/components/schemas/{name}"}}


def _body(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
