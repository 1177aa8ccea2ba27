"""Things a run noticed, did or checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

Severity = Literal["warning", "info", "passed"]


@dataclass(frozen=True)
class Finding:
    """`message` is a plain sentence or two: what was seen, what was done, and the remedy or overriding option."""

    code: str
    level: Severity
    message: str
    columns: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "level": self.level, "columns": list(self.columns), "message": self.message}


# What changes the meaning of the headline comes before what is only worth knowing.
_FIRST = ("no_skill", "leak", "groups", "time_order", "duplicates")


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[int, int]:
        return get_args(Severity).index(finding.level), (*_FIRST, finding.code).index(finding.code)

    return sorted(findings, key=rank)
