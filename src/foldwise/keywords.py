"""Turning a Python call's keywords, and a TOML file, into checked options."""

import tomllib
import types
from collections.abc import Iterable
from dataclasses import fields
from datetime import date
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from foldwise.errors import InputError, unknown

Options = TypeVar("Options")


def read_config(path: str | Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"The config file {str(path)!r} cannot be read: {error}.") from None
    return {name.replace("-", "_"): value for name, value in settings.items()}


def with_config(keywords: dict[str, Any]) -> dict[str, Any]:
    """Keywords over the settings of the file that `config` names."""
    given = dict(keywords)
    if (path := given.pop("config", None)) is not None:
        given = read_config(path) | given
    given.pop("json", None)  # a function returns what the command would print
    return given


def build(kind: type[Options], keywords: dict[str, Any]) -> Options:
    hints = get_type_hints(kind)
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    values = {}
    for name, value in with_config(keywords).items():
        if name not in names:
            raise unknown("option", name, names)
        if value is not None:
            values[name] = _checked(name, value, hints[name])
    return kind(**values)


def _checked(name: str, value: Any, hint: Any) -> Any:
    if get_origin(hint) is list:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return [str(item) for item in (value if several else [value])]
    if _fits(value, hint):
        return value
    if isinstance(value, Integral | date) and _fits(str(value), hint):  # as the command line would take it
        return str(value)
    raise InputError(f"The option {name} cannot be {value!r}: it takes {_wanted(hint)}.")


def as_arguments(settings: dict[str, Any]) -> list[str]:
    """The command-line words that give these settings."""
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool) and name != "positive":
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value is not None:
            for text in _written(name, value):
                words += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
    return words


def _written(name: str, value: Any) -> list[str]:
    if isinstance(value, dict):  # a grid, by family or by dotted name
        return [
            f"{key}.{text}" if isinstance(inner, dict) else f"{key}={text}"
            for key, inner in value.items()
            for text in _written("values", inner)
        ]
    if not isinstance(value, list):
        return [str(value)]
    separator = {"models": ",", "values": ",", "ratios": "/"}.get(name)
    return [separator.join(map(str, value))] if separator else [str(each) for each in value]


def _fits(value: Any, hint: Any) -> bool:
    origin = get_origin(hint)
    if origin in (Union, types.UnionType):
        return any(_fits(value, part) for part in get_args(hint))
    if origin is Literal:
        return value in get_args(hint)
    accepted = {Any: object, int: Integral, float: Real, tuple: tuple | list}.get(origin or hint, origin or hint)
    return isinstance(value, accepted)


def _wanted(hint: Any) -> str:
    origin = get_origin(hint)
    if origin in (Union, types.UnionType):
        return " or ".join(_wanted(part) for part in get_args(hint) if part is not type(None))
    if origin is Literal:
        return ", ".join(map(repr, get_args(hint)))
    words = {int: "a whole number", float: "a number", str: "text", bool: "true or false", tuple: "a list"}
    return words.get(origin or hint, str(hint))
