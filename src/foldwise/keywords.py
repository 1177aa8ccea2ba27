"""Turning a Python call's keywords, and a TOML file, into checked options."""

import tomllib
import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from datetime import date
from functools import cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from foldwise.errors import InputError, unknown
from foldwise.options import Splitter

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
    """The options that these keywords give, checked against their types. A keyword that is None counts as not given."""
    hints, values = _hints(kind), {}
    for name, value in with_config(keywords).items():
        if name not in hints:
            raise unknown("option", name, hints)
        if value is not None:
            values[name] = _checked(name, value, hints[name])
    return kind(**values)


def part_of(options: object, kind: type[Options]) -> Options:
    """Just those of the options that `kind` declares."""
    return kind(**{name: value for name, value in vars(options).items() if name in _hints(kind)})


def _field_hints(kind: Any) -> dict[str, Any]:
    """The type of each option. Positional arguments, such as the data, take too many forms to be checked here."""
    hints = get_type_hints(kind)
    return {each.name: hints[each.name] if each.kw_only else Any for each in fields(kind) if each.init}


_hints: Callable[[type], dict[str, Any]] = cache(_field_hints)


def _checked(name: str, value: Any, hint: Any) -> Any:
    if get_origin(hint) is list:
        if isinstance(value, Mapping):  # {"zip": "category"} for zip=category
            return [f"{key}={item}" for key, items in value.items() for item in _checked(name, items, hint)]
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
    accepted = {Any: object, Path: PathLike, int: Integral, float: Real, tuple: tuple | list}.get(
        origin or hint, origin or hint
    )
    return isinstance(value, accepted)


def _wanted(hint: Any) -> str:
    origin = get_origin(hint)
    if origin in (Union, types.UnionType):
        return " or ".join(_wanted(part) for part in get_args(hint) if part is not type(None))
    if origin is Literal:
        return ", ".join(map(repr, get_args(hint)))
    words = {
        Path: "a path",
        int: "a whole number",
        float: "a number",
        str: "text",
        bool: "true or false",
        tuple: "a list",
        Splitter: "a splitter",
    }
    return words.get(origin or hint, str(hint))
