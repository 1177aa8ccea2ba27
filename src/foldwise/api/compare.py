"""`foldwise.compare`."""

from foldwise.api.run import Run, RunLike, as_run
from foldwise.lifecycle.comparison import ComparisonResult, compare_runs
from foldwise.records import Json, to_json
from foldwise.tables.sources.location import describe


def compare(*runs: RunLike) -> Json:
    """Paired differences, with 95% intervals, of each later run against the first. Positive is better.

    The runs are `Run`s or run folders, trained on the same rows.
    """
    result: Json = to_json(comparison(*runs))
    return result


def comparison(*runs: RunLike) -> ComparisonResult:
    places = [run.folder if isinstance(run, Run) else run for run in runs]
    names = [f"run {number}" if place is None else describe(place) for number, place in enumerate(places, 1)]
    return compare_runs([as_run(run).contents for run in runs], names)
