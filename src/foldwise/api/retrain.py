"""`foldwise.retrain`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from foldwise.api.progress import progress_line
from foldwise.api.run import Run, families_in, run_folder
from foldwise.api.signatures import Call, function_of
from foldwise.families.base import Family
from foldwise.lifecycle.retraining import retrain_folder
from foldwise.options import TrainOptions
from foldwise.search.context import Progress


@dataclass
class RetrainCall(Call, TrainOptions):
    run: Run | str | Path
    data: Any
    _: KW_ONLY
    append: bool = False
    """`data` holds only new rows; add them to the old ones."""
    window: int | str | None = None
    """Keep only the latest rows: a count, a span such as 2y, or none."""
    force: bool = False
    """Promote the new model even if it is worse."""


@function_of(RetrainCall)
def retrain(call: RetrainCall) -> Run:
    """The run that serves after its folder's model is trained again; `result["retrain"]` says what happened.

    An option of `train` that is given replaces the saved one. Raises OutOfTime, with the old model still serving,
    if `time_limit` cannot be met.
    """
    with progress_line() as progress:
        return retrain_with(call, progress)


def retrain_with(call: RetrainCall, progress: Progress | None = None, started: float | None = None) -> Run:
    """`started` is when the time limit began, by time.time()."""
    given = {name: value for name, value in call.given.items() if name not in ("run", "data", "append", "force")}
    models = call.models if isinstance(call.models, list | tuple) else [call.models]
    families = [*(each for each in models if isinstance(each, Family)), *families_in(call.run)]
    serving = retrain_folder(
        run_folder(call.run),
        call.data,
        given,
        append=call.append,
        force=call.force,
        families=families,
        progress=progress,
        started=started,
    )
    return Run(serving)
