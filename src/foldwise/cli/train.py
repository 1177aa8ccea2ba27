"""`foldwise train`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import STARTED, AsJson, Data, Overwrite, TrainArguments, given
from foldwise.cli.listing import unused_folder
from foldwise.cli.terminal import print_json


def train(
    data: Data,
    /,
    *,
    target: Annotated[str, Parameter(help="The column to predict.")],
    out: Annotated[str | None, Parameter(help="The run folder to write; runs/TARGET by default.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[TrainArguments | None, Parameter(name="*")] = None,
) -> None:
    """Read, clean, validate, tune, fit and report."""
    from foldwise.api.signatures import checked_call
    from foldwise.api.train import TrainCall, train_with
    from foldwise.cli.progress import progress_bar
    from foldwise.cli.summary import print_run
    from foldwise.threads import import_blas_alone

    import_blas_alone()
    keywords = {
        "data": data,
        "target": target,
        "out": out or unused_folder(target),
        "overwrite": overwrite,
        **given(options),
    }
    with progress_bar() as bar:
        run = train_with(checked_call(TrainCall, keywords), bar, STARTED).contents
    if as_json:
        print_json(run.result)
    else:
        print_run(run.result, run.folder)
