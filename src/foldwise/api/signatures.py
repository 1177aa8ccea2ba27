"""Public functions whose parameters are the fields of a dataclass, for type checkers, editors and `help` alike."""

import ast
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, wraps
from itertools import pairwise
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from foldwise.errors import InputError
from foldwise.keywords import build, with_config
from foldwise.tables.sources.location import without_passwords

Parameters = ParamSpec("Parameters")
Arguments = TypeVar("Arguments", bound="Call")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


@dataclass(kw_only=True)
class Call:
    """The arguments of one call. A subclass adds the positional ones, and inherits groups of options."""

    config: str | Path | None = None
    """A TOML file of options. Keywords override it."""
    given: dict[str, Any] = field(init=False, default_factory=dict)  # as the caller or the file gave them


def checked_call(kind: type[Arguments], keywords: dict[str, Any]) -> Arguments:
    given = with_config(keywords)
    call = build(kind, given)
    call.given = {name: value for name, value in given.items() if value is not None}
    return call


def function_of(
    kind: Callable[Parameters, Arguments],
) -> Callable[[Callable[[Arguments], Result]], Callable[Parameters, Result]]:
    """A decorator: callers pass the fields of `kind`, and the function gets them as one checked instance."""
    return lambda function: _taking(kind, function, 0)


def method_of(
    kind: Callable[Parameters, Arguments],
) -> Callable[[Callable[[Owner, Arguments], Result]], Callable[Concatenate[Owner, Parameters], Result]]:
    """The same for a method."""
    return lambda method: _taking(kind, method, 1)


def _taking(kind: Any, function: Callable[..., Result], leading: int) -> Callable[..., Result]:
    own, declared = inspect.signature(function), list(inspect.signature(kind).parameters.values())
    positional = inspect.Signature([each for each in declared if each.kind is not each.KEYWORD_ONLY])

    @wraps(function)
    def public(*arguments: Any, **keywords: Any) -> Result:
        named = {name: keywords.pop(name) for name in positional.parameters if name in keywords}
        bound = positional.bind(*arguments[leading:], **named).arguments
        given = {name: value for name, value in bound.items() if value is not None}
        try:
            return function(*arguments[:leading], checked_call(kind, keywords | given))
        except InputError as error:  # a database's address that was given in the wrong place comes back in it
            error.args = (without_passwords(str(error), (keywords | given).values()),)
            raise

    defaults = {each.name: each.default_factory() for each in fields(kind) if callable(each.default_factory)}
    shown = [each.replace(default=defaults.get(each.name, each.default)) for each in declared]
    public.__signature__ = own.replace(parameters=[*list(own.parameters.values())[:leading], *shown])  # type: ignore[attr-defined]
    described = {name: text for base in reversed(kind.__mro__[:-1]) for name, text in _field_docs(base).items()}
    lines = (f"  {each.name}: {described[each.name]}" for each in declared if each.name in described)
    public.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
    return public


def _field_docs(kind: type) -> dict[str, str]:
    """The docstring below each field, which Python does not keep."""
    return {
        ast.unparse(above.target): ast.literal_eval(below.value)
        for above, below in pairwise(_class_bodies(kind.__module__).get(kind.__name__, []))
        if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


@cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    try:
        source = inspect.getsource(sys.modules[module])
    except OSError:  # installed without its source
        return {}
    return {each.name: each.body for each in ast.parse(source).body if isinstance(each, ast.ClassDef)}
