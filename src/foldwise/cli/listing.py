"""What `cluster` and `rules` share: a folder by default, a table with words in it, and the files written."""

from collections.abc import Collection, Iterable, Sequence
from itertools import count
from pathlib import Path

from rich.table import Table

from foldwise.cli.terminal import out, plain


def unused_folder(name: str) -> Path:
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def print_listing(headings: Sequence[str], rows: Iterable[Sequence[object]], words: Collection[str]) -> None:
    """The columns named in `words` wrap; the others are figures."""
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    for heading in headings:
        is_words = heading in words
        table.add_column(heading, justify="left" if is_words else "right", no_wrap=not is_words, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print()
    out.print(table)


def print_files(folder: str | Path, **files: str) -> None:
    out.print()
    for label, name in files.items():
        out.print(plain(f"{label:7}", "dim"), plain(Path(folder, name)), soft_wrap=True)
