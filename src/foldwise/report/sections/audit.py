"""Every check and cleaning step, and what is needed to repeat the run."""

from collections import Counter

from foldwise.findings import Finding, Severity
from foldwise.report.blocks import Card, Grid, Section
from foldwise.report.sections.names import condition
from foldwise.report.wording import count, duration, listed
from foldwise.results import (
    RunRecord,
    RunResult,
)

MOST_LISTED = 300


def findings_card(title: str, findings: list[Finding], otherwise: str) -> Card:
    note = f"The first {MOST_LISTED} of {len(findings):,}; result.json has all." if len(findings) > MOST_LISTED else ""
    return Card(title, note if findings else otherwise, findings=findings[:MOST_LISTED], wide=True)


def cleaning_card(findings: list[Finding]) -> Card:
    return findings_card(
        "Cleaning",
        [each for each in findings if each.code == "cleaned"],
        "No cell needed cleaning.",
    )


def checks_section(result: RunRecord) -> Section:
    findings = [*result.findings, *result.passed]
    if not findings:
        return Section("Checks", "")
    checks = [each for each in findings if each.code != "cleaned"]
    levels = Counter(each.level for each in findings)
    nouns: dict[Severity, str] = {"warning": "warning", "info": "note", "passed": "passed check"}
    counts = [count(levels[level], noun) for level, noun in nouns.items() if levels[level]]
    lead = f"{listed(counts)}."
    cards = [findings_card("Checks", checks, "")] if checks else []
    if isinstance(result, RunResult) or len(checks) < len(findings):
        cards.append(cleaning_card(result.findings))
    if isinstance(result, RunResult):
        cards.append(_columns(result))
    return Section("Checks", "What was checked and cleaned", cards, lead)


def _columns(result: RunResult) -> Card:
    columns, rows = result.columns, result.rows
    used = [name for name, column in columns.items() if column.used]
    unused = [
        [name, column.kind, column.reason or ""]
        for name, column in columns.items()
        if not column.used and name != result.target
    ]
    note = f"Of the {rows.read:,} rows read{condition(result)}, the saved model learned from {result.trained_rows:,}"
    note += f", and {sealed.rows:,} were sealed for the test." if (sealed := result.split.sealed) else "."
    if result.split.horizon and rows.used < rows.read:
        note += " Rows with too short a past served only as history."
    inputs = [f"the past of {result.target}"] if result.split.horizon else []
    inputs += [f"{count(len(used), 'column')}: {listed(used, 60)}"] if used else []
    note += f" It uses {' and '.join(inputs)}."
    if len(unused) > MOST_LISTED:
        note += f" {len(unused):,} were left out; result.json lists all."
    return Card(
        "Rows and columns",
        note,
        table=Grid(["Left out", "Kind", "Why"], unused[:MOST_LISTED], 9) if unused else None,
        wide=True,
    )


def repeat_section(result: RunRecord) -> Section:
    details = result.reproduce
    facts = {
        "Data": result.source,
        "Data fingerprint": details.fingerprint,
        "Seed": details.seed,
        "Versions": ", ".join(f"{name} {version}" for name, version in details.versions.items()),
        "Time taken": duration(result.seconds) if result.seconds else None,
    }
    rows = [[name, str(value)] for name, value in facts.items() if value not in (None, "")]
    cards = [Card("Command", code=details.command, wide=True)]
    cards.append(Card("Record", table=Grid([], rows, 9), wide=True))
    lead = "The same data, options and seed give the same result, unless a time limit cuts the search."
    return Section("Repeat", "How to repeat this run", cards, lead)
