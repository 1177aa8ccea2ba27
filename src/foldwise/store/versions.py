"""Putting one version of a run in the place of another, in the same folder."""

import shutil
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from foldwise.store.names import HISTORY, LOG, ROWS
from foldwise.store.output import Content, publish
from foldwise.store.record import RUN, written_files


def replace_version(
    folder: Path,
    files: Mapping[str, Content],
    keep_as: int | None = None,
    outdated: Collection[str] = (),
    inputs: Collection[Any] = (),
) -> None:
    """Publish the files in a claimed folder, in one step. The serving version goes into the history as `keep_as`.

    The history, its log and the stored rows belong to no one version, and stay.
    """
    own = written_files(folder)
    intact = {
        name: each.is_intact(folder / name)
        for name, each in own.items()
        if each.kind == RUN and name not in (LOG, ROWS) and not name.startswith(f"{HISTORY}/")
    }
    kept: dict[str, Content] = {}
    for name in intact if keep_as is not None else ():
        if (copy := f"{HISTORY}/{keep_as}/{name}") not in own or not intact[name]:
            kept[copy] = partial(shutil.copy, folder / name)
    gone = [name for name in intact if name not in files and (intact[name] or keep_as is not None)]
    publish(folder, {**kept, **files}, RUN, [*gone, *outdated], inputs, edited_too=keep_as is not None)
