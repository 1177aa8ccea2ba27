"""`foldwise test`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from foldwise.cli.arguments import AsJson, Data, ModelPath
from foldwise.cli.listing import print_listing
from foldwise.cli.terminal import out, plain, print_findings, print_json, say
from foldwise.findings import Finding
from foldwise.options import ReadOptions
from foldwise.results import SubsetsTestResult, TestedSubset, TestResult


def test(
    run: ModelPath,
    data: Data,
    /,
    *,
    as_json: AsJson = False,
    options: Annotated[ReadOptions | None, Parameter(name="*")] = None,
) -> None:
    """Score a model on new labelled rows, or check unlabelled ones for drift."""
    from foldwise.lifecycle.evaluation import evaluate_run
    from foldwise.training.contents import open_run

    result = evaluate_run(open_run(run), data, options or ReadOptions())
    if as_json:
        print_json(result)
        return
    say(plain(result.verdict, "bold"))
    findings = result.findings
    if isinstance(result, SubsetsTestResult):
        _print_subsets(result)
        findings = [*findings, *_subset_findings(result)]
    elif isinstance(result, TestResult):
        _print_scores(result)
    if findings:
        out.print()
    print_findings(findings)


def _print_scores(result: TestResult) -> None:
    from foldwise.cli.summary import interval, print_classes
    from foldwise.metrics.registry import metric_of

    rows = [
        (metric_of(result, name).label, *interval(score), *interval(result.estimate.get(name)))
        for name, score in result.test.items()
    ]
    print_listing(("", f"on {result.rows.used:,} rows", "95% interval", "promised", "95% interval"), rows)
    if result.per_class and result.confusion:
        print_classes(result.per_class, result.confusion)


def _print_subsets(result: SubsetsTestResult) -> None:
    from foldwise.cli.summary import interval
    from foldwise.metrics.registry import metric_of

    name = result.metric
    rows = [
        (each.value, f"{each.rows.used:,}", *interval(each.test.get(name)), *interval(each.estimate.get(name)))
        for each in result.subsets
        if isinstance(each, TestedSubset)
    ]
    print_listing((result.by, "rows", metric_of(result).label, "95% interval", "promised", "95% interval"), rows)


def _subset_findings(result: SubsetsTestResult) -> list[Finding]:
    return [
        replace(finding, message=f"{result.by} = {subset.value!r}: {finding.message}")
        for subset in result.subsets
        for finding in (
            subset.findings if isinstance(subset, TestedSubset) else [Finding("no_model", "warning", subset.skipped)]
        )
    ]
