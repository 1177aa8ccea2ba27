"""Counting how often one set of test rows has been scored, since each look makes it less of a test."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foldwise.findings import Finding
from foldwise.results import RunResult, SubsetsResult
from foldwise.store.run_folder import RESULT, TESTS, read_record

_MOST_NEIGHBOURS = 500


def reuse_warning(times: int) -> Finding:
    message = (
        f"These test rows have now been scored {times} times. Choosing between models by that score makes it "
        "optimistic, so choose by the cross-validated estimate, and get new rows for a last test."
    )
    return Finding("test_reused", "warning", message)


def times_tested(fingerprint: str, folder: Path) -> int:
    """Earlier scorings of these rows by this run folder and the ones beside it."""
    most = 0
    neighbours = [folder]
    with suppress(OSError):
        neighbours += sorted(folder.resolve().parent.iterdir())[:_MOST_NEIGHBOURS]
    for neighbour in neighbours:
        with suppress(LookupError, TypeError):  # a neighbour may hold anything
            most = max(most, read_record(neighbour / TESTS).get(fingerprint, 0))
            sealed = read_record(neighbour / RESULT)["split"]["sealed"]
            most = max(most, sealed["times_tested"] if sealed["fingerprint"] == fingerprint else 0)
    return most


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
    with suppress(OSError):
        (folder / TESTS).write_text(json.dumps(read_record(folder / TESTS) | {fingerprint: times}), encoding="utf-8")
    return times
