"""`foldwise retrain`."""

from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import STARTED, AsJson, Data, RunPath, TrainArguments, given
from foldwise.cli.terminal import out, plain, print_json, say
from foldwise.results import Promotion, TaskSummary


def retrain(
    run: RunPath,
    data: Data,
    /,
    *,
    append: Annotated[bool, Parameter(negative=(), help="DATA holds only new rows; add them to the old ones.")] = False,
    window: Annotated[
        str | None, Parameter(help="Keep only the latest rows: a count, a span such as 2y, or none.")
    ] = None,
    force: Annotated[bool, Parameter(negative=(), help="Promote the new model even if it is worse.")] = False,
    as_json: AsJson = False,
    options: Annotated[TrainArguments | None, Parameter(name="*")] = None,
) -> None:
    """Renew a model when data has arrived.

    The options of `train` replace the saved ones.
    """
    from foldwise.api.retrain import RetrainCall, retrain_with
    from foldwise.api.signatures import checked_call
    from foldwise.cli.progress import progress_bar
    from foldwise.cli.summary import print_run
    from foldwise.threads import import_blas_alone

    import_blas_alone()
    keywords = {"run": run, "data": data, "append": append, "window": window, "force": force, **given(options)}
    with progress_bar() as bar:
        serving = retrain_with(checked_call(RetrainCall, keywords), bar, STARTED).contents
    if as_json:
        print_json(serving.result)
        return
    report = serving.result.retrain
    assert report is not None
    if report.promoted:
        print_run(serving.result, serving.folder)
        out.print()
    _print_decision(report, serving.result, append)


def _print_decision(report: Promotion, result: TaskSummary, append: bool) -> None:
    from foldwise.assess.wording import figure, with_interval
    from foldwise.metrics.registry import metric_of

    label = metric_of(result).label
    if before := (report.old_on_new_rows or {}).get(result.metric):
        say(plain(f"On {report.new_rows:,} new rows, the old model's {label} is {with_interval(before)}."))
    if (both := report.comparison) and both.old is not None and both.new is not None:
        scores = f"{figure(both.old)} for the old model and {figure(both.new)} for the new"
        say(plain(f"On {both.rows:,} rows that neither was fitted on, the {label} is {scores}."))
    if report.promoted:
        outcome = f"Version {report.serving} now serves; `foldwise rollback` undoes this."
    elif report.serving is not None:
        outcome = (
            f"The old model still serves{', and the rows were not added' if append else ''}; --force overrides this."
        )
    else:
        outcome = "The model stays as it is."
    say(plain(f"{report.reason} {outcome}", "bold"))
