"""Telling what a source is, and naming it without its password."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from foldwise.errors import InputError

_URL = re.compile(r"\s*([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_FILE_URL = re.compile(r"(?:sqlite|duckdb)(?:\+\w+)?:///([^?]*)")
# Other programs' ways to write a database's address, and slips in ours. No file is named like these.
_ADDRESS = re.compile(
    r"""://                             # a URL after something else, such as a quote or DATABASE_URL=
    | ^\W*jdbc: | ^[\w+]{2,}:[/\\]
    | (?<!^[a-z]):.*@                   # user:password@host, but not C:\mail@home
    | (?:pass(?:word|wd)?|pwd)\s*(?:=|%3d)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_HOST_AND_NAME = re.compile(r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d+(?=/|$))?(?:/[^?;#&\s]*)?")


def location(source: Any) -> str | None:
    """The path, URL or sample name, or None for a table in memory. An address that is no URL is refused."""
    text = _text(source)
    if text is not None and not is_url(text) and is_address(text):
        raise InputError(
            "That is neither a file nor a URL, though it looks like a database's address. Write it as "
            "postgresql://user:password@host/database, with nothing before it such as jdbc: or a quote."
        )
    return text


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def is_address(text: str) -> bool:
    """True for a URL, and for text that is meant as a database's address. Either may hold a password."""
    return is_url(text) or (_ADDRESS.search(text) is not None and not os.path.lexists(text))


def path_in(url: str) -> str | None:
    """The file that the URL of an SQLite or DuckDB database names."""
    match = _FILE_URL.match(url)
    return unquote(match[1]) if match else None


def file_of(source: Any) -> os.stat_result | None:
    """The status of the file behind a source, by which it is known under any name. None if there is no such file."""
    text = _text(source)
    with suppress(OSError, ValueError, AttributeError):
        if text == "-":
            return os.fstat(sys.stdin.fileno())
        if text is not None:
            return Path(path_in(text) or text).expanduser().stat()
    return None


def is_among(path: Path, sources: list[os.stat_result | None]) -> bool:
    """True if the path leads to one of these files."""
    status = file_of(path)
    return status is not None and any(os.path.samestat(status, each) for each in sources if each is not None)


def describe(source: Any) -> str:
    """A source's name for people. Of an address it keeps only what cannot be part of a password."""
    text = _text(source)
    if text is None:
        return "the data frame"
    if not is_address(text):
        return "standard input" if text == "-" else text
    if (url := _URL.match(text)) is None:
        return "a database's address"
    scheme, rest = url.groups()
    if rest.startswith("/"):  # no login, only a file
        return f"{scheme}://{re.split(r'[?;]', rest)[0]}"
    login, at, place = rest.rpartition("@")
    user = re.split(r"[:@?;/=\s]", login)[0]
    if re.search(r"[?;&\s][\w.-]+=", login):  # the last @ may be in a password among the parameters
        return f"{scheme}://{user}..."
    shown = _HOST_AND_NAME.match(place)
    return f"{scheme}://{user}{at}{shown[0] if shown else ''}"


def without_passwords(message: str, given: Iterable[Any]) -> str:
    """The message with each address among the `given` values named as `describe` does, however it was quoted."""
    for text in filter(None, map(_text, given)):
        if is_address(text):
            for spelling in (repr(text)[1:-1], text, repr(str(Path(text)))[1:-1], str(Path(text))):
                message = message.replace(spelling, describe(text))
    return message


def _text(source: Any) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    text = os.fsdecode(source)
    return text.strip() if is_url(text) else text
