"""`foldwise.retrain`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foldwise.api.challenge import compare
from foldwise.api.fitting import Trained
from foldwise.api.history import logged, replace_run, run_folder, serving_version, versions
from foldwise.api.keywords import build, with_config
from foldwise.api.provenance import Provenance, fingerprint
from foldwise.api.renewal import in_window, renewed_table, replayed
from foldwise.api.run import Run, load
from foldwise.api.training import fit_table
from foldwise.api.workspace import Workspace, workspace
from foldwise.assess.intervals import estimate
from foldwise.errors import InputError, OutOfTime, some
from foldwise.metrics.scores import applicable
from foldwise.options import ResourceOptions, TrainOptions
from foldwise.search.executor import Cancelled
from foldwise.search.grids import read_request
from foldwise.search.outcome import Candidate
from foldwise.search.session import Progress, Session
from foldwise.serve.model import Model
from foldwise.serve.routed import Routed, parts_of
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
    append, window, force = (given.pop(name, None) for name in ("append", "window", "force"))
    folder = run_folder(run)
    resources = build(ResourceOptions, {name: given[name] for name in vars(ResourceOptions()) if name in given})
    with workspace(resources, folder, progress, started) as space, _by_the_deadline(space.session):
        current = load(folder)
        model = current.supervised()
        settings = replayed(model, data, given)
        window = settings.pop("window", None) if window is None else window
        options = build(TrainOptions, {name: value for name, value in settings.items() if name != "window"})
        whole = renewed_table(model, folder, data, options, bool(append))
        table = in_window(whole, window, options.time or _time_of(model))
        provenance = Provenance(table.name, model.target, options, fingerprint(table), space.cores)
        if provenance.fingerprint == model.result["reproduce"]["fingerprint"] and set(given) <= set(vars(resources)):
            space.finish()
            return _reported(current, {"promoted": False, "reason": "The data has not changed.", "new_rows": 0})
        before = _on_new_rows(model, whole)
        session, space.session = space.session, space.session.within(_SEARCH_SHARE)
        request = read_request(options.models, options.grid)
        space.open_journal(provenance, request)
        renewed, trained = fit_table(table, request, space, provenance, winners=_winners(model))
        if window is not None:
            renewed.supervised().settings["window"] = window
        report = _judged(model, before, trained, bool(force))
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


def _models(model: Model | Routed) -> dict[str, Model]:
    return {"": model} if isinstance(model, Model) else model.models


def _time_of(model: Model | Routed) -> str | None:
    return next(filter(None, (each.result["split"]["time"] for each in _models(model).values())), None)


def _winners(model: Model | Routed) -> dict[str, list[Candidate]]:
    return {
        value: [Candidate(member.name, member.params) for member in each.ensemble.members[:3]]
        for value, each in _models(model).items()
    }


def _on_new_rows(model: Model | Routed, table: Table) -> dict[str, Scored]:
    """The serving model's predictions for the rows that it has not seen, by subset."""
    if lacking := [name for name in model.needs if name not in table.columns]:
        raise InputError(f"The new table has no column {some(lacking)}, which the model uses. Add it, or train anew.")
    for name, column in model.needs.items():
        if (column.kind in ("number", "date") or table.columns[name].kind in ("number", "date")) and (
            column.kind != table.columns[name].kind
        ):
            raise InputError(
                f"{name!r} was a {column.kind} and is now a {table.columns[name].kind}. Mend it, or train anew."
            )
    found = {value: scored(own, part, ~seen_before(own, part)) for value, own, part in parts_of(model, table) if own}
    return {value: each for value, each in found.items() if each is not None}


def _judged(
    model: Model | Routed, before: dict[str, Scored], trained: dict[str, Trained], force: bool
) -> dict[str, Any]:
    parts: dict[str, dict[str, Any]] = {}
    for value, old in _models(model).items():
        fresh = before.get(value)
        scores = fresh and estimate(fresh.held_out, fresh.dependence, applicable(fresh.held_out.target), sealed=True)
        if value in trained:
            parts[value] = {"old_on_new_rows": scores, "comparison": compare(old, fresh, trained[value])}

    def mostly(flag: str) -> bool:
        rows = {value: len(trained[value].study.table) for value in parts}
        return 2 * sum(rows[value] for value, part in parts.items() if part["comparison"][flag]) > sum(rows.values())

    reason = "The new model is not clearly worse than the old one."
    if mostly("worse"):
        reason = "The new model is clearly worse than the old one on rows that neither was fitted on."
    elif mostly("lost_skill"):
        reason = "Unlike the old model, the new one does not beat its baseline; check the new labels."
    return {
        "promoted": force or not (mostly("worse") or mostly("lost_skill")),
        "reason": reason,
        "new_rows": sum(len(each.table) for each in before.values()),
        **(parts[""] if isinstance(model, Model) and "" in parts else {"subsets": parts}),
    }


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
