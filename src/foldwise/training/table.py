"""Training on a whole table: one model, or with `--by` one for each subset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from foldwise.ensemble.training_data import Candidate
from foldwise.search.context import SearchContext
from foldwise.search.space import SearchSpace
from foldwise.threads import single_threaded_libraries
from foldwise.training.compilation import compiling_beside
from foldwise.training.contents import RunContents
from foldwise.training.enforcement import enforcing_limits
from foldwise.training.fitting import Trained, fit_task
from foldwise.training.provenance import Provenance
from foldwise.training.subsets import fit_subsets
from foldwise.training.task import build_task
from foldwise.training.test_rows import TableWithTest

_REPORT_SECONDS = 0.35  # for the page, the model file and leaving the process


def fit_table(
    rows: TableWithTest,
    space: SearchSpace,
    context: SearchContext,
    provenance: Provenance,
    winners: Mapping[str, Sequence[Candidate]] | None = None,
) -> tuple[RunContents, dict[str, Trained]]:
    """The run, and what was trained for each subset; a run without `by` has one, with an empty name.

    `winners` are an earlier run's chosen candidates, by subset. Under a time limit they are tried first.
    """
    options, winners = provenance.options, winners or {}
    context = context.within(1.0, spare=_REPORT_SECONDS)
    compiling = compiling_beside(space.families, provenance.cores, context.memory, context.progress.notify)
    with compiling, single_threaded_libraries():
        if options.by is not None:
            run, trained = fit_subsets(rows, space, context, provenance, winners)
            return run.without_withheld_values(rows.table), trained
        with enforcing_limits(context.limits, "examining this table"):
            task = build_task(rows.table, provenance.target, options, rows.first_sealed)
        rows.require_in_test(task.needs)
        single = fit_task(task, space, context, provenance, winners=winners.get("", ()))
    return replace(single.contents, table=rows.table).without_withheld_values(rows.table), {"": single}
