"""The errors and warnings that users meet."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """The data or the options are at fault. The message names the cause and the remedy; the command exits 2."""


class InputWarning(UserWarning):
    """New rows were predicted, but something in them is unlike the training data."""


class OutOfTime(RuntimeError):
    """A retraining missed its time limit, so the old model still serves. The command exits 1."""


def some(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    listed = list(items)
    shown = ", ".join(repr(item) for item in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def without_controls(text: str, keep: str = "") -> str:
    """The text with any character that a terminal would obey written out, as in \\x1b."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among those known, with the nearest one as a suggestion."""
    by_folded = {option.casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"Choose from {some(by_folded.values(), 12)}."
    return InputError(f"There is no {what} {name!r}. {hint}")
