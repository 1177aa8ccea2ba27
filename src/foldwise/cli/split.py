"""`foldwise split`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from foldwise.cli import terminal
from foldwise.cli.arguments import AsJson, Data, Overwrite, given
from foldwise.splits.options import PartitionOptions

if TYPE_CHECKING:
    from foldwise.training.partition import PartitionResult

_FILES_SHOWN = 12
_KINDS = {
    "random": "at random",
    "stratified": "at random, with a like mix of {target!r} in each part",
    "grouped": "keeping each {group!r} together",
    "time": "forward in time by {time!r}",
    "grouped_time": "forward in time by {time!r}, keeping each {group!r} together",
}


@dataclass(kw_only=True)
class SplitArguments(PartitionOptions):
    folds: int | Literal["loo"] | None = None
    """Write this many folds in place of one split; `loo` leaves one row or group out at a time."""
    inner_folds: Annotated[int | None, Parameter(show=False)] = None
    ratios: str | None = None
    """Train/validation/test shares, 60/20/20 by default; or train/test shares such as 80/20."""
    test: str | None = None
    """A fraction of the rows to seal first, as `train --test` does."""


def split(
    data: Data,
    /,
    *,
    out: Annotated[Path, Parameter(help="The folder to write.")],
    target: Annotated[str | None, Parameter(help="The column to predict, which is balanced across the parts.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    options: Annotated[SplitArguments | None, Parameter(name="*")] = None,
) -> None:
    """Write train, validation and test files, split as `train` would."""
    from foldwise.api.signatures import checked_call
    from foldwise.api.split import SplitCall, partition_for

    keywords = {"data": data, "target": target, "out": out, "overwrite": overwrite, **given(options)}
    result = partition_for(checked_call(SplitCall, keywords)).result
    terminal.print_findings([each for each in result.findings if each.level != "passed"], terminal.err)
    if as_json:
        terminal.print_json(result)
    else:
        _print_parts(result, out)


def _print_parts(result: "PartitionResult", folder: Path) -> None:
    how = _KINDS[result.split.kind].format(target=result.target, **vars(result.split))
    parts = result.parts
    lines = [f"Split {result.rows.used:,} rows {how}."]
    lines += [f"{part.rows:>11,}  {folder / str(part.file)}" for part in parts[:_FILES_SHOWN]]
    if len(parts) > _FILES_SHOWN:
        lines.append(f"and {len(parts) - _FILES_SHOWN:,} more, listed in {folder / 'result.json'}")
    for line in lines:
        terminal.out.print(terminal.plain(line), soft_wrap=True)
