"""Checking that a query is one SELECT statement, whatever its comments and quoted texts hold."""

import re

from foldwise.errors import InputError
from foldwise.options import ReadOptions

_QUOTED = "'[^']*'|\"[^\"]*\""
_ESCAPED = r"'(?:[^'\\]|\\.|'')*+'"
_COMMENT = r"--[^\r\n]*|/\*.*?\*/"
_MYSQL = (rf"""{_ESCAPED}|"(?:[^"\\]|\\.)*+"|`[^`]*`""", r"(?:--\s|#)[^\r\n]*|--$|/\*(?!M?!).*?\*/")  # /*! is run
# Each dialect's quoted texts and comments.
_SYNTAX = {
    "sqlite": (rf"{_QUOTED}|`[^`]*`|\[[^\]]*\]", _COMMENT),
    "postgresql": (rf"\b[eE]{_ESCAPED}|{_QUOTED}|(?<![\w$])\$(?P<tag>\w*)\$.*?\$(?P=tag)\$", _COMMENT),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
}


def checked_query(options: ReadOptions, dialect: str) -> str | None:
    """The statement in --query without what surrounds it, or None if a table is to be read."""
    if options.query is None:
        return None
    if options.table is not None:
        raise InputError("--table and --query both say what to read. Pass only one of them.")
    quoted, comment = _SYNTAX.get(dialect, (_QUOTED, _COMMENT))
    query = options.query.removeprefix("\ufeff")
    blank = re.compile(f"(?P<quoted>{quoted})|{comment}", re.DOTALL)
    code = blank.sub(lambda match: ("?" if match["quoted"] else " ") * len(match[0]), query).rstrip("; \t\r\n")
    if not re.match(r"[\s(]*(select|with|values|table|from)\b", code, re.I) or re.search(r";|\binto\b", code, re.I):
        raise InputError("Databases are only read, so --query must be one SELECT statement, without INTO.")
    return query[len(code) - len(code.lstrip()) : len(code)]
