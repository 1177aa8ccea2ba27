"""`foldwise predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import Data, Overwrite
from foldwise.cli.terminal import err, notify, print_findings
from foldwise.options import ReadOptions


def predict(
    run: Annotated[str, Parameter(help="A run folder, or its model file.")],
    data: Data,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="The file to write; CSV on standard output by default.")] = None,
    explain: Annotated[bool, Parameter(negative=(), help="Add the columns that most moved each prediction.")] = False,
    overwrite: Overwrite = False,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Apply a model to new rows."""
    from foldwise.api.predicting import write_predictions
    from foldwise.api.run import load

    reading = options or ReadOptions()
    count = write_predictions(
        load(run), data, reading, out, overwrite, explain, lambda finding: print_findings([finding.to_json()], err)
    )
    if out is not None:
        notify(f"Wrote {count:,} prediction{'' if count == 1 else 's'} to {out}.")
