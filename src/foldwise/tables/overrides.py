"""The options by which the user settles how a column is read: --kind, --missing, --not-missing and --separator."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import cast, get_args

from foldwise.errors import InputError, unknown
from foldwise.findings import Finding
from foldwise.options import ReadOptions
from foldwise.tables.table import Kind
from foldwise.tables.texts import fold_name

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_CODES = re.compile(r"-?\d+(, ?-?\d+)+")
_ONE_NUMBER = re.compile(r"-?\d+,0+")


class Overrides:
    """What the options say about each column of one table."""

    def __init__(self, options: ReadOptions, names: Collection[str], *, decimal_comma: bool = False) -> None:
        self.options, self.names, self.decimal_comma = options, names, decimal_comma
        self._missing, self._real = self._by_column(options.missing), self._by_column(options.not_missing)
        self.kinds: dict[str, Kind] = {}
        for text in options.kind:
            name, equals, kind = text.rpartition("=")
            if not equals:
                raise InputError(f"--kind takes a column and its kind, as in --kind zip=category, not {text!r}.")
            if kind.strip().lower() not in get_args(Kind):
                raise unknown("kind of column", kind, get_args(Kind))
            self.kinds[self._column(name) or name] = cast(Kind, kind.strip().lower())

    @cached_property
    def any(self) -> bool:
        return bool(self.kinds or self._missing or self._real or self.options.separator)

    def missing(self, name: str) -> list[str]:
        return [*self._missing.get(None, ()), *self._missing.get(name, ())]

    def real(self, name: str) -> list[str]:
        return [*self._real.get(None, ()), *self._real.get(name, ())]

    def check(self) -> tuple[Finding, ...]:
        """Findings for a COL=VALUE whose COL is no column. A --kind for a column that is not there is refused."""
        for name in self.kinds.keys() - set(self.names):
            raise unknown("column", name, self.names)
        findings = []
        for text in (*self._missing.get(None, ()), *self._real.get(None, ())):
            if name := text.rpartition("=")[0]:
                near = get_close_matches(name, self.names, 1)
                message = f"There is no column {name!r}, so {text!r} was looked for as a whole cell in every column."
                findings.append(
                    Finding("cleaned", "warning", message + (f" Did you mean {near[0]!r}?" if near else ""))
                )
        return tuple(findings)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {fold_name(name): name for name in self.names} | {name: name for name in self.names}

    def _column(self, name: str) -> str | None:
        return self._spellings.get(name) or (self._spellings.get(fold_name(name)) if name.strip() else None)

    def _by_column(self, texts: Iterable[object]) -> dict[str | None, list[str]]:
        """The values for each column; under None, those for every column. Names and values may both hold `=`."""
        found: dict[str | None, list[str]] = {}
        for text in map(str, texts):
            cuts = [place for place, letter in enumerate(text) if letter == "=" and self._column(text[:place])]
            name, value = (self._column(text[: cuts[-1]]), text[cuts[-1] + 1 :]) if cuts else (None, text)
            several = name and _CODES.fullmatch(value) and not (self.decimal_comma or _ONE_NUMBER.fullmatch(value))
            found.setdefault(name, []).extend(value.split(",") if several else [value])
        return found


def separator_of(options: ReadOptions) -> str | None:
    """The one character that --separator names."""
    if options.separator is None:
        return None
    separator = _SEPARATOR_NAMES.get(options.separator.lower(), options.separator)
    if len(separator) != 1 or separator.isalnum() or separator in '"\r\n':
        raise InputError(
            f"--separator cannot be {options.separator!r}. Give one character that is not a letter, digit or quote, "
            "or the word tab or space."
        )
    return separator
