"""`foldwise train`."""

import re
from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import STARTED, Data, Json, Overwrite, TrainArguments, given
from foldwise.cli.terminal import print_json
from foldwise.store.output import WORK


def train(
    data: Data,
    /,
    *,
    target: Annotated[str, Parameter(help="The column to predict.")],
    out: Annotated[str | None, Parameter(help="The run folder to write; runs/TARGET by default.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    options: Annotated[TrainArguments | None, Parameter(name="*")] = None,
) -> None:
    """Read, clean, validate, tune, fit and report."""
    from foldwise.api.training import train_with
    from foldwise.cli.progress import progress_bar
    from foldwise.cli.summary import print_run

    keywords = {"target": target, "out": out or _unused_folder(target), "overwrite": overwrite, **given(options)}
    with progress_bar() as bar:
        run = train_with(data, keywords, bar, STARTED)
    if as_json:
        print_json(run.result)
    else:
        print_run(run.result, run.folder)


def _unused_folder(target: str) -> Path:
    """The first that holds no finished run, so that an interrupted one is resumed."""
    name = re.sub(r"\W+", "-", target).strip("-").lower()[:60] or "run"
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(
        folder for folder in folders if not folder.exists() or [path.name for path in folder.glob("*")] == [WORK]
    )
