"""The names of the files in output folders."""

import re

MODEL, RESULT, REPORT = "model.foldwise", "result.json", "report.html"
VALIDATION, TRIALS, ROWS = "validation.csv", "trials.csv", "rows.parquet"
VERSION_FILES = (RESULT, REPORT, VALIDATION, TRIALS, MODEL)  # what each version in a history has of its own
RUN_FILES = (*VERSION_FILES, ROWS)
HISTORY, LOG, TESTS = "history", "history.json", "tests.json"
RECORD = ".foldwise.json"  # which of a folder's files Foldwise wrote
WORK = ".unfinished"  # holds the lock, the journal and files on their way in

SUBSET_FOLDER = re.compile(r"\d+(-[\w-]*)?")


def subset_folder(position: int, value: str) -> str:
    """A name that is safe and distinct on every file system."""
    safe = "".join(letter if letter.isalnum() else "-" for letter in value)[:40].strip("-")
    return f"{position}-{safe}".rstrip("-")
