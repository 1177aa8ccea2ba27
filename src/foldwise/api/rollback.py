"""`foldwise.rollback`."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from foldwise.api.run import Run, families_in, run_folder
from foldwise.api.signatures import Call, function_of
from foldwise.lifecycle.history import roll_back


@dataclass
class RollbackCall(Call):
    run: Run | str | Path
    to: int | None = None
    """The version to serve; by default the one that the present one replaced."""
    _: KW_ONLY
    discard_rows: bool = False
    """Delete the rows that were appended since that version. By default they stay, for the next retraining."""


@function_of(RollbackCall)
def rollback(call: RollbackCall) -> Run:
    """The run that serves once an earlier version is put back. The present one stays in the history."""
    return Run(roll_back(run_folder(call.run), call.to, call.discard_rows, families_in(call.run))[0])
