"""The one way that dataclasses become JSON, and JSON becomes dataclasses again."""

import math
from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

Record = TypeVar("Record")
Json = dict[str, Any]


def optional() -> Any:
    """A field that is None by default, and then has no key in the JSON."""
    return field(default=None, metadata={"optional": True})


def to_json(value: Any) -> Any:
    """Dictionaries, lists and plain values, with None for a number that is not finite."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if is_dataclass(value):
        items = ((each, getattr(value, each.name)) for each in fields(value))
        return {_key(each): to_json(item) for each, item in items if item is not None or not each.metadata}
    return to_json(value.tolist()) if hasattr(value, "tolist") else value


def from_json(kind: type[Record], data: Any) -> Record:
    """The record that `to_json` made `data` from. Raises TypeError if `data` does not have its shape.

    A key that is absent takes its field's default, which is how a field is added without a new file format.
    """
    record: Record = _reader(kind)(data)  # type: ignore[arg-type]
    return record


def _key(each: Field[Any]) -> str:
    """A field named like a keyword ends in an underscore, which its key does not have."""
    return each.name.removesuffix("_")


@cache
def _reader(hint: Any) -> Callable[[Any], Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _first_that_fits([_reader(part) for part in sorted(parts, key=lambda part: part is not NoneType)])
    if origin is dict:
        read_value = _reader(parts[1])
        return lambda data: {key: read_value(item) for key, item in _typed(data, dict).items()}
    if origin in (list, tuple):
        read_item = _reader(parts[0])
        return lambda data: origin(map(read_item, _typed(data, list)))
    if isinstance(hint, type) and is_dataclass(hint):
        return _record_reader(hint)
    if hint is float:
        return lambda data: math.nan if data is None else _typed(data, int | float)
    expected = object if hint is Any else type(parts[0]) if origin is Literal else hint
    return lambda data: _typed(data, expected)


def _record_reader(kind: type) -> Callable[[Any], Any]:
    hints = get_type_hints(kind)
    readers = {_key(each): (each.name, _reader(hints[each.name])) for each in fields(kind)}
    required = {_key(each) for each in fields(kind) if each.default is each.default_factory is MISSING}

    def read(data: Any) -> Any:
        if absent := required - _typed(data, dict).keys():
            raise TypeError(f"a {kind.__name__} needs {', '.join(sorted(absent))}")
        return kind(**{name: reader(data[key]) for key, (name, reader) in readers.items() if key in data})

    return read


def _first_that_fits(readers: list[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def read(data: Any) -> Any:
        for reader in readers[:-1]:
            try:
                return reader(data)
            except TypeError:
                continue
        return readers[-1](data)

    return read


def _typed(data: Any, expected: Any) -> Any:
    if not isinstance(data, expected):
        raise TypeError(f"expected {expected}, not {type(data).__name__}")
    return data
