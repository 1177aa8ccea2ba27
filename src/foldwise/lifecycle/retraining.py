"""Retraining a run folder: train again, compare with the model that serves, and promote or not."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from foldwise.ensemble.training_data import Candidate
from foldwise.errors import InputError, OutOfTime, some
from foldwise.families.base import Family
from foldwise.findings import Finding
from foldwise.keywords import build
from foldwise.lifecycle.history import logged, read_log, replace_run, serving_version, versions
from foldwise.lifecycle.promotion import decide_promotion
from foldwise.lifecycle.retraining_data import (
    RetrainingData,
    from_addition,
    from_update,
    in_window,
    new_labels,
    options_for_table,
    replayed_settings,
    time_of,
)
from foldwise.lifecycle.row_store import RowStore, open_store
from foldwise.options import ResourceOptions, TrainOptions
from foldwise.recipe.fit import check_options
from foldwise.records import to_json
from foldwise.resources import TimeTooShort
from foldwise.results import Promotion, SubsetsResult, TrainedSubset
from foldwise.search.context import Progress, SearchContext
from foldwise.search.executor import Cancelled
from foldwise.search.space import search_space
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, scored, seen_before
from foldwise.serve.subsets import SubsetModels, models_of, parts_of
from foldwise.store.names import ROWS, subset_folder
from foldwise.store.output import publish
from foldwise.store.record import RUN
from foldwise.tables.table import Table
from foldwise.training.contents import RunContents, open_run
from foldwise.training.enforcement import enforcing_limits
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.stored_rows import StoredRows
from foldwise.training.table import fit_table
from foldwise.training.test_rows import joined
from foldwise.training.withheld import withheld_columns
from foldwise.training.workspace import Workspace, workspace

_SEARCH_SHARE = 0.8  # of the time limit; comparing and promoting must fit in the rest


def retrain_folder(
    folder: Path,
    data: Any,
    given: dict[str, Any],
    *,
    append: bool,
    force: bool,
    families: Sequence[Family] = (),
    progress: Progress | None = None,
    started: float | None = None,
) -> RunContents:
    """The run that serves afterwards, with the decision in its result. `given` options replace the saved ones."""
    resources = build(ResourceOptions, {name: given[name] for name in vars(ResourceOptions()) if name in given})
    with workspace(resources, folder, progress, started) as work, _by_the_deadline(work.context):
        current = open_run(folder, families)
        read_log(folder)  # a damaged one is refused before any work
        model = current.supervised
        settings = replayed_settings(model, data, given)
        window = settings.pop("window", None)
        options = build(TrainOptions, settings)
        check_options(options)
        with enforcing_limits(work.context.limits, "reading this table", data):
            store = open_store(folder, model)
            stored = store.rows_of(model)
            if append:
                rows = from_addition(model, stored or _no_rows(folder), data, options, given)
            else:
                rows = from_update(model, data, options, force)
        table = _noting_labels(model, in_window(rows.table, window, options.time or time_of(model)))
        options = options_for_table(options, model, table, given)
        with_test, was = joined(table, rows.test), model.result.reproduce.fingerprint
        # Stored rows lack the unused columns, so it is the count of sendings that shows them to be the same.
        same_window = window == model.settings.get("window")
        same_rows = rows.stored is not None and rows.stored.latest == rows.stored.models[was] and same_window
        identity = was if same_rows and rows.test is None else fingerprint(with_test.table)
        provenance = Provenance(table.name, model.target, options, identity, work.cores)
        same_settings = set(given) <= {"window", *vars(resources)} and same_window
        if same_settings and (same_rows if append else identity == was and stored is not None):
            work.finish()
            return _reported(current, Promotion(False, "The data has not changed.", 0))
        before = {} if rows.as_before is None else _on_new_rows(model, rows.as_before)
        context, work.context = work.context, work.context.within(_SEARCH_SHARE)
        space = search_space(options.models, options.grid)
        work.open_journal(provenance, space)
        renewed, trained = fit_table(with_test, space, work.context, provenance, _winners(model))
        renewed = _in_their_folders(renewed, model)
        if window is not None:
            renewed = renewed.with_model(settings=renewed.supervised.settings | {"window": window})
        promotion = decide_promotion(model, before, trained, force)
        if context.seconds_left() < 0:
            raise Cancelled
        if promotion.promoted:
            store = _with_new_rows(store, stored, rows, renewed.supervised)
        return _conclude(work, folder, current, replace(renewed, table=None), store, promotion, [data, options.test])


def _no_rows(folder: Path) -> NoReturn:
    raise InputError(
        f"{str(folder / ROWS)!r} is missing or damaged, or does not hold this model's rows. Give the whole updated "
        "table, without --append."
    )


def _with_new_rows(
    store: RowStore, before: StoredRows | None, rows: RetrainingData, model: Model | SubsetModels
) -> RowStore:
    if rows.stored is None:
        return store.with_table(StoredRows.of(joined(rows.table, rows.test).table, model), before)
    # Rows that have no other copy keep a column that only looks like a leak, since the next sending may clear it.
    reasons = {name: reason for name, reason in withheld_columns(model).items() if reason != "leak"}
    return store.with_rows(rows.stored.narrowed(model, reasons).learned_by(model), before)


@contextmanager
def _by_the_deadline(context: SearchContext) -> Iterator[None]:
    timer = threading.Timer(max((context.deadline or 0) - time.time(), 0), context.executor.close)
    if context.deadline is not None:
        timer.start()
    try:
        yield
    except TimeTooShort as refusal:
        raise OutOfTime(f"{refusal} The old model still serves, and no rows were added.") from None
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


def _in_their_folders(renewed: RunContents, old: Model | SubsetModels) -> RunContents:
    """The run with each subset in the folder that it had, where users may keep files, and new ones numbered on."""
    if isinstance(old, Model) or not isinstance(result := renewed.result, SubsetsResult):
        return renewed
    folders = {each.value: each.folder for each in old.result.subsets if isinstance(each, TrainedSubset)}
    taken = {name.partition("-")[0] for name in folders.values()}
    numbers = (number for number in count(len(old.result.subsets) + 1) if str(number) not in taken)
    subsets = [
        replace(each, folder=folders.get(each.value) or subset_folder(next(numbers), each.value))
        if isinstance(each, TrainedSubset)
        else each
        for each in result.subsets
    ]
    return renewed.with_model(result=replace(result, subsets=subsets))


def _winners(model: Model | SubsetModels) -> dict[str, list[Candidate]]:
    return {
        value: [Candidate(member.name, member.params) for member in each.ensemble.members[:3]]
        for value, each in models_of(model).items()
    }


def _on_new_rows(model: Model | SubsetModels, table: Table) -> dict[str, LabelledPredictions]:
    """The serving model's predictions for the rows that it has not seen, by subset."""
    found = {value: scored(own, part, ~seen_before(own, part)) for value, own, part in parts_of(model, table) if own}
    return {value: each for value, each in found.items() if each is not None}


def _conclude(
    work: Workspace,
    folder: Path,
    current: RunContents,
    renewed: RunContents,
    store: RowStore,
    promotion: Promotion,
    inputs: list[Any],
) -> RunContents:
    present = serving_version(folder)
    promotion = replace(promotion, serving=max([present, *versions(folder)]) + 1 if promotion.promoted else present)
    entry = {"action": "retrain", **to_json(promotion)}
    serving = _reported(renewed if promotion.promoted else current, promotion)
    if promotion.promoted:
        replace_run(folder, serving.files() | store.files(), entry, store.outdated, inputs)
    else:
        publish(folder, logged(folder, entry), RUN)
    work.finish()
    return replace(serving, folder=folder)


def _reported(run: RunContents, promotion: Promotion) -> RunContents:
    return run.with_model(result=replace(run.result, retrain=promotion))
