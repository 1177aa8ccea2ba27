"""`foldwise.rollback`."""

from dataclasses import dataclass
from pathlib import Path

from foldwise.api.run import Run, families_in, run_folder
from foldwise.api.signatures import Call, function_of
from foldwise.lifecycle.history import roll_back


@dataclass
class RollbackCall(Call):
    run: Run | str | Path
    to: int | None = None
    """The version to serve; by default the one that the present one replaced."""


@function_of(RollbackCall)
def rollback(call: RollbackCall) -> Run:
    """The run that serves once an earlier version is put back. The present one stays in the history."""
    return Run(roll_back(run_folder(call.run), call.to, families_in(call.run)))
