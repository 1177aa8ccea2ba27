"""Counting how often a run folder has scored one set of test rows, since each look makes it less of a test."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foldwise.findings import Finding
from foldwise.results import RunResult, SubsetsResult
from foldwise.store.names import RESULT, TESTS
from foldwise.store.record import read_json_object
from foldwise.tables.writing.drafts import replacing


def reuse_warning(times: int) -> Finding:
    message = (
        f"These test rows have now been scored {times} times. Choosing between models by that score makes it "
        "optimistic, so choose by the cross-validated estimate, and get new rows for a last test."
    )
    return Finding("test_reused", "warning", message)


def times_tested(fingerprint: str, folder: Path) -> int:
    """Earlier scorings of these rows in this folder: by `test`, or as the sealed rows of the run that is there."""
    times = (_counts(folder) or {}).get(fingerprint, 0)
    with suppress(LookupError, TypeError):
        sealed = read_json_object(folder / RESULT)["split"]["sealed"]
        times = max(times, sealed["times_tested"] if sealed["fingerprint"] == fingerprint else 0)
    return times


def with_reuse_counted(result: RunResult | SubsetsResult, folder: Path) -> RunResult | SubsetsResult:
    """A new run's result, with how often its sealed rows have been scored."""
    if not isinstance(result, RunResult) or (sealed := result.split.sealed) is None:
        return result
    if (times := times_tested(sealed.fingerprint, folder) + 1) == 1:
        return result
    split = replace(result.split, sealed=replace(sealed, times_tested=times))
    return replace(result, split=split, findings=[reuse_warning(times), *result.findings])


def count_test(fingerprint: str, folder: Path) -> int:
    """Record a use of `foldwise test`, where the folder can be written, and return the count with it."""
    times = times_tested(fingerprint, folder) + 1
    if (counts := _counts(folder)) is not None:
        with suppress(OSError), replacing(folder / TESTS) as draft:
            draft.write_text(json.dumps(counts | {fingerprint: times}), encoding="utf-8")
    return times


def _counts(folder: Path) -> dict[str, int] | None:
    """By fingerprint. None if a file of that name holds anything else, and so is the user's."""
    counts = read_json_object(folder / TESTS)
    ours = counts and all(re.fullmatch("[0-9a-f]{16,}", key) and type(times) is int for key, times in counts.items())
    return counts if ours or not os.path.lexists(folder / TESTS) else None
