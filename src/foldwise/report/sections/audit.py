"""Every check and cleaning step, and what is needed to repeat the run."""

from collections import Counter

from foldwise.report.blocks import Card, Grid, Json, Section
from foldwise.report.wording import count, duration, listed, shorten

MOST_LISTED = 300


def findings_card(title: str, findings: list[Json], otherwise: str) -> Card:
    note = f"The first {MOST_LISTED} of {len(findings):,}; result.json has all." if len(findings) > MOST_LISTED else ""
    return Card(title, note if findings else otherwise, findings=findings[:MOST_LISTED], wide=True)


def cleaning_card(result: Json) -> Card:
    return findings_card(
        "Cleaning",
        [each for each in result.get("findings", ()) if each["code"] == "cleaned"],
        "No cell needed cleaning.",
    )


def checks_section(result: Json) -> Section:
    findings = [*result.get("findings", ()), *result.get("passed", ())]
    if not findings:
        return Section("Checks", "")
    checks = [each for each in findings if each["code"] != "cleaned"]
    levels = Counter(each["level"] for each in findings)
    nouns = {"warning": "warning", "info": "note", "passed": "passed check"}
    counts = [count(levels[level], noun) for level, noun in nouns.items() if levels[level]]
    lead = f"{listed(counts)}."
    cards = [findings_card("Checks", checks, "")] if checks else []
    if result.get("columns") or len(checks) < len(findings):
        cards.append(cleaning_card(result))
    if result.get("columns"):
        cards.append(_columns(result))
    return Section("Checks", "What was checked and cleaned", cards, lead)


def _columns(result: Json) -> Card:
    columns, rows = result["columns"], result["rows"]
    used = [shorten(name, 60) for name, column in columns.items() if column["used"]]
    unused = [
        [shorten(name, 60), column["kind"], column.get("reason", "")]
        for name, column in columns.items()
        if not column["used"] and name != result["target"]
    ]
    note = f"{rows['used']:,} of the {rows['read']:,} rows read were used, "
    note += f"with {count(len(used), 'column')}: {listed(used, 60)}."
    if len(unused) > MOST_LISTED:
        note += f" {len(unused):,} were left out; result.json lists all."
    return Card(
        "Rows and columns",
        note,
        table=Grid(["Left out", "Kind", "Why"], unused[:MOST_LISTED], 9) if unused else None,
        wide=True,
    )


def repeat_section(result: Json) -> Section:
    details = result.get("reproduce")
    if not details:
        return Section("Repeat", "")
    facts = {
        "Data": result.get("source"),
        "Data fingerprint": details.get("fingerprint"),
        "Seed": details.get("seed"),
        "Versions": ", ".join(f"{name} {version}" for name, version in details.get("versions", {}).items()),
        "Time taken": duration(result["seconds"]) if result.get("seconds") else None,
    }
    rows = [[name, str(value)] for name, value in facts.items() if value not in (None, "")]
    cards = [Card("Command", code=details["command"], wide=True)] if details.get("command") else []
    cards.append(Card("Record", table=Grid([], rows, 9), wide=True))
    lead = "The same data, options and seed give the same result, unless a time limit cuts the search."
    return Section("Repeat", "How to repeat this run", cards, lead)
