"""What commands share on the screen: tables, findings, and the folder that was written."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from rich.table import Table

from foldwise.cli.terminal import out, plain, print_findings
from foldwise.findings import Finding
from foldwise.store.names import WORK

_MOST_WARNINGS = 6


def unused_folder(about: str) -> Path:
    """The first that holds no finished work, so that an interrupted run is resumed."""
    name = re.sub(r"\W+", "-", about).strip("-").lower()[:60] or "run"
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(each for each in folders if not each.exists() or [path.name for path in each.glob("*")] == [WORK])


def print_listing(headings: Sequence[str], rows: Iterable[Sequence[object]], words: Collection[str] = ()) -> None:
    """The columns named in `words`, by default the first, are text; the others are figures."""
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for position, heading in enumerate(headings):
        is_words = heading in words if words else position == 0
        table.add_column(plain(heading), justify="left" if is_words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(plain("" if cell is None else cell) for cell in row))
    out.print()
    out.print(table)


def print_some_findings(findings: list[Finding], most: int = 4) -> None:
    """Warnings, and then notes up to `most` findings in all."""
    if findings:
        out.print()
    shown = max(most, min(sum(finding.level == "warning" for finding in findings), _MOST_WARNINGS))
    print_findings(findings[:shown])
    if len(findings) > shown:
        out.print(plain(f"{len(findings) - shown} more in the report.", "dim"))


def print_files(folder: str | Path, **files: str) -> None:
    out.print()
    for label, name in files.items():
        out.print(plain(f"{label:7}", "dim"), plain(Path(folder, name)), soft_wrap=True)
