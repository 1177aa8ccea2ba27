"""`foldwise.test`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.api.run import Run, as_run
from foldwise.api.signatures import Call, function_of
from foldwise.keywords import part_of
from foldwise.options import ReadOptions
from foldwise.records import Json


@dataclass
class TestCall(Call, ReadOptions):
    run: Run | str | Path
    data: Any


@function_of(TestCall)
def test(call: TestCall) -> Json:
    """A model's scores on new labelled rows, beside what its validation promised."""
    return as_run(call.run).test(call.data, **vars(part_of(call, ReadOptions)))


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest leaves it alone in users' test files
