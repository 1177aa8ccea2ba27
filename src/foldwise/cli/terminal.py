"""Writing to the terminal. Users' text goes through `plain`, so that it is never markup or an escape sequence."""

import json
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from foldwise.errors import without_controls
from foldwise.findings import Finding
from foldwise.records import to_json

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(value: object, style: str = "") -> Text:
    return Text(without_controls(str(value)), style)


def say(*parts: Text, console: Console = out) -> None:
    """A paragraph: wrapped between words on a terminal, and one line in a file or pipe."""
    console.print(*parts, soft_wrap=not console.is_terminal)


def notify(message: str) -> None:
    say(plain(message), console=err)


def complain(message: str) -> None:
    err.print(plain("Error:", "bold red"), plain(" ".join(message.splitlines())), soft_wrap=True)


def print_json(result: object) -> None:
    print(json.dumps(to_json(result), indent=2, allow_nan=False))


def print_findings(findings: Iterable[Finding], console: Console = out) -> None:
    for finding in findings:
        label = plain("Warning:", "yellow") if finding.level == "warning" else plain("Note:", "dim")
        say(label, plain(finding.message), console=console)
