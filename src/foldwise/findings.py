"""Things a run noticed, did or checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["warning", "info", "passed"]


@dataclass(frozen=True)
class Finding:
    """`message` is a plain sentence or two: what was seen, what was done, and the remedy or overriding option."""

    code: str
    level: Severity
    message: str
    columns: tuple[str, ...] = ()


# What changes the meaning of the headline comes before what is only worth knowing.
_FIRST = ("no_skill", "leak", "groups", "time_order", "duplicates")


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[int, int]:
        return get_args(Severity).index(finding.level), (*_FIRST, finding.code).index(finding.code)

    return sorted(findings, key=rank)


def noticed(findings: Iterable[Finding]) -> list[Finding]:
    """Each warning and note once, the most important first. A code among them always means that something was found."""
    return [finding for finding in ranked(dict.fromkeys(findings)) if finding.level != "passed"]


def passed(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in ranked(dict.fromkeys(findings)) if finding.level == "passed"]
