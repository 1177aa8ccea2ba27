"""`foldwise.retrain`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from foldwise.api.run import Run, load
from foldwise.api.train import fit_table
from foldwise.errors import OutOfTime, some
from foldwise.findings import Finding
from foldwise.keywords import build, with_config
from foldwise.lifecycle.history import logged, replace_run, run_folder, serving_version, versions
from foldwise.lifecycle.promotion import judged
from foldwise.lifecycle.retraining_data import (
    from_addition,
    from_update,
    in_window,
    new_labels,
    replayed,
    suited,
    time_of,
)
from foldwise.options import ResourceOptions, TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.search.context import Progress, SearchContext
from foldwise.search.executor import Cancelled
from foldwise.search.outcome import Candidate
from foldwise.search.space import search_space
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, scored, seen_before
from foldwise.serve.subsets import SubsetModels, models_of, parts_of
from foldwise.store.output import publish
from foldwise.tables.table import Table
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.test_rows import with_test_rows
from foldwise.training.workspace import Workspace, workspace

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
    with workspace(resources, folder, progress, started) as work, _by_the_deadline(work.context):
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
        provenance = Provenance(table.name, model.target, options, fingerprint(joined.table), work.cores)
        same_settings = set(given) <= {"window", *vars(resources)} and window == model.settings.get("window")
        if same_settings and provenance.fingerprint == model.result["reproduce"]["fingerprint"]:
            work.finish()
            return _reported(current, {"promoted": False, "reason": "The data has not changed.", "new_rows": 0})
        before = {} if renewal.as_before is None else _on_new_rows(model, renewal.as_before)
        context, work.context = work.context, work.context.within(_SEARCH_SHARE)
        space = search_space(options.models, options.grid)
        work.open_journal(provenance, space)
        renewed, trained = fit_table(joined, space, work, provenance, _winners(model))
        if window is not None:
            renewed.supervised().settings["window"] = window
        report = judged(model, before, trained, force)
        if context.seconds_left() < 0:
            raise Cancelled
        return _conclude(work, current, renewed, report)


@contextmanager
def _by_the_deadline(context: SearchContext) -> Iterator[None]:
    timer = threading.Timer(max((context.deadline or 0) - time.time(), 0), context.executor.close)
    if context.deadline is not None:
        timer.start()
    try:
        yield
    except Cancelled:
        raise OutOfTime(
            "Retraining did not finish within the time limit, so the old model still serves and no rows were added."
        ) from None
    finally:
        timer.cancel()


def _noting_labels(model: Model | SubsetModels, table: Table) -> Table:
    if not (labels := new_labels(model, table)):
        return table
    message = (
        f"{model.target!r} has new labels ({some(labels)}), so predictions get new columns. Mend any that is a slip."
    )
    return replace(table, findings=(*table.findings, Finding("unseen_label", "warning", message, (model.target,))))


def _winners(model: Model | SubsetModels) -> dict[str, list[Candidate]]:
    return {
        value: [Candidate(member.name, member.params) for member in each.ensemble.members[:3]]
        for value, each in models_of(model).items()
    }


def _on_new_rows(model: Model | SubsetModels, table: Table) -> dict[str, LabelledPredictions]:
    """The serving model's predictions for the rows that it has not seen, by subset."""
    found = {value: scored(own, part, ~seen_before(own, part)) for value, own, part in parts_of(model, table) if own}
    return {value: each for value, each in found.items() if each is not None}


def _conclude(work: Workspace, current: Run, renewed: Run, report: dict[str, Any]) -> Run:
    folder = run_folder(current)
    present = serving_version(folder)
    if not report["promoted"]:
        publish(folder, logged(folder, {"action": "retrain", "serving": present, **report}))
        work.finish()
        return _reported(current, report | {"serving": present})
    report["serving"] = max([present, *versions(folder)]) + 1
    replace_run(folder, current, _reported(renewed, report).files(), {"action": "retrain", **report})
    work.finish()
    renewed.folder = folder
    return renewed


def _reported(run: Run, report: dict[str, Any]) -> Run:
    run.result["retrain"] = report
    return run
