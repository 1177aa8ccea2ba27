"""Counting how often one set of test rows has been scored, since each look makes it less of a test."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from foldwise.findings import Finding
from foldwise.store.run_folder import RESULT, TESTS, read_record

_MOST_NEIGHBOURS = 500


def worn(times: int) -> Finding:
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


def count_sealed(result: dict[str, Any], folder: Path) -> None:
    """Put into a new run's result how often its sealed rows have been scored."""
    sealed = result.get("split", {}).get("sealed")
    if sealed and (earlier := times_tested(sealed["fingerprint"], folder)):
        sealed["times_tested"] = earlier + 1
        result["findings"].insert(0, worn(earlier + 1).to_json())


def count_test(fingerprint: str, folder: Path) -> int:
    """Record a use of `foldwise test`, where the folder can be written, and return the count with it."""
    times = times_tested(fingerprint, folder) + 1
    with suppress(OSError):
        (folder / TESTS).write_text(json.dumps(read_record(folder / TESTS) | {fingerprint: times}), encoding="utf-8")
    return times
