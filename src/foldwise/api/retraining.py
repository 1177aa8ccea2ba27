"""`foldwise.retrain`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from foldwise.api.challenge import judged
from foldwise.api.history import logged, replace_run, run_folder, serving_version, versions
from foldwise.api.joining import with_test_rows
from foldwise.api.keywords import build, with_config
from foldwise.api.provenance import Provenance, fingerprint
from foldwise.api.renewal import from_addition, from_update, in_window, new_labels, replayed, suited, time_of
from foldwise.api.run import Run, load
from foldwise.api.training import fit_table
from foldwise.api.workspace import Workspace, workspace
from foldwise.errors import OutOfTime, some
from foldwise.findings import Finding
from foldwise.options import ResourceOptions, TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.search.executor import Cancelled
from foldwise.search.grids import read_request
from foldwise.search.outcome import Candidate
from foldwise.search.session import Progress, Session
from foldwise.serve.model import Model
from foldwise.serve.routed import Routed, models_of, parts_of
from foldwise.serve.scoring import Scored, scored, seen_before
from foldwise.store.output import publish
from foldwise.tables.table import Table

_SEARCH_SHARE = 0.8  # of the time limit; comparing and promoting must fit in the rest


def retrain(run: Any, data: Any, **options: Any) -> Run:
    """Renew the model in a run folder from the updated table, or with `append=True` from its old rows and these.

    `window` keeps only the latest rows, `force=True` promotes even a worse model, and any option of `train`
    replaces the saved one. Returns the run that now serves; `result["retrain"]` says what happened.
    Raises OutOfTime, with the old model still serving, if `time_limit` cannot be met.
    """
    return retrain_with(run, data, options)


def retrain_with(
    run: Any, data: Any, keywords: dict[str, Any], progress: Progress | None = None, started: float | None = None
) -> Run:
    given = {name: value for name, value in with_config(keywords).items() if value is not None}
    append, force = (bool(given.pop(name, False)) for name in ("append", "force"))
    folder = run_folder(run)
    resources = build(ResourceOptions, {name: given[name] for name in vars(ResourceOptions()) if name in given})
    with workspace(resources, folder, progress, started) as space, _by_the_deadline(space.session):
        current = load(folder)
        model = current.supervised()
        settings = replayed(model, data, given)
        window = settings.pop("window", None)
        options = build(TrainOptions, settings)
        check_options(options)
        renewal = from_addition(model, folder, data, options) if append else from_update(model, data, options, force)
        table = _noting_labels(model, in_window(renewal.table, window, options.time or time_of(model)))
        options = suited(options, model, table, given)
        joined = with_test_rows(table, model.target, options)
        provenance = Provenance(table.name, model.target, options, fingerprint(joined.table), space.cores)
        same_settings = set(given) <= {"window", *vars(resources)} and window == model.settings.get("window")
        if same_settings and provenance.fingerprint == model.result["reproduce"]["fingerprint"]:
            space.finish()
            return _reported(current, {"promoted": False, "reason": "The data has not changed.", "new_rows": 0})
        before = {} if renewal.as_before is None else _on_new_rows(model, renewal.as_before)
        session, space.session = space.session, space.session.within(_SEARCH_SHARE)
        request = read_request(options.models, options.grid)
        space.open_journal(provenance, request)
        renewed, trained = fit_table(joined, request, space, provenance, _winners(model))
        if window is not None:
            renewed.supervised().settings["window"] = window
        report = judged(model, before, trained, force)
        if session.seconds_left() < 0:
            raise Cancelled
        return _conclude(space, current, renewed, report)


@contextmanager
def _by_the_deadline(session: Session) -> Iterator[None]:
    timer = threading.Timer(max((session.deadline or 0) - time.time(), 0), session.executor.close)
    if session.deadline is not None:
        timer.start()
    try:
        yield
    except Cancelled:
        raise OutOfTime(
            "Retraining did not finish within the time limit, so the old model still serves and no rows were added."
        ) from None
    finally:
        timer.cancel()


def _noting_labels(model: Model | Routed, table: Table) -> Table:
    if not (labels := new_labels(model, table)):
        return table
    message = (
        f"{model.target!r} has new labels ({some(labels)}), so predictions get new columns. Mend any that is a slip."
    )
    return replace(table, findings=(*table.findings, Finding("unseen_label", "warning", message, (model.target,))))


def _winners(model: Model | Routed) -> dict[str, list[Candidate]]:
    return {
        value: [Candidate(member.name, member.params) for member in each.ensemble.members[:3]]
        for value, each in models_of(model).items()
    }


def _on_new_rows(model: Model | Routed, table: Table) -> dict[str, Scored]:
    """The serving model's predictions for the rows that it has not seen, by subset."""
    found = {value: scored(own, part, ~seen_before(own, part)) for value, own, part in parts_of(model, table) if own}
    return {value: each for value, each in found.items() if each is not None}


def _conclude(space: Workspace, current: Run, renewed: Run, report: dict[str, Any]) -> Run:
    folder = run_folder(current)
    present = serving_version(folder)
    if not report["promoted"]:
        publish(folder, logged(folder, {"action": "retrain", "serving": present, **report}))
        space.finish()
        return _reported(current, report | {"serving": present})
    report["serving"] = max([present, *versions(folder)]) + 1
    replace_run(folder, current, _reported(renewed, report).files(), {"action": "retrain", **report})
    space.finish()
    renewed.folder = folder
    return renewed


def _reported(run: Run, report: dict[str, Any]) -> Run:
    run.result["retrain"] = report
    return run
