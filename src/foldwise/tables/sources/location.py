"""Telling what a source is, and naming it without its password."""

import os
import re
from typing import Any

_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_PARAMETERS = re.compile(r"[?;]\w+=.*", re.DOTALL)


def location(source: Any) -> str | None:
    """The path, URL or sample name, or None for a table in memory."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def describe(source: Any) -> str:
    text = location(source)
    if text is None:
        return "the data frame"
    if not is_url(text):
        return "standard input" if text == "-" else text
    scheme, _, rest = _PARAMETERS.sub("", text).partition("://")  # a password may be among the parameters
    login, at, address = rest.rpartition("@")
    if at:
        return f"{scheme}://{login.partition(':')[0]}@{address}"
    return f"{scheme}://{re.sub(r'^([^:/[]*):(?![0-9]+(/|$)).*', lambda match: match[1], rest)}"
