"""What a search for dependence returns."""

from dataclasses import dataclass, field, replace

from foldwise.dependence.keys import Key
from foldwise.findings import Finding
from foldwise.splits.layout import Dependence
from foldwise.tables.typing.clock import Clock


@dataclass(frozen=True)
class Detected:
    dependence: Dependence = field(default_factory=Dependence)
    findings: list[Finding] = field(default_factory=list)
    unused: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None  # "groups" or "time_order", where the data cannot show that the split is needed
    recurring: str | None = None  # an input whose new values deserve a score of their own
    key: Key | None = None
    clock: Clock | None = None

    def with_time(self, timed: "Detected") -> "Detected":
        """These groups, with the other's times."""
        both = replace(timed.dependence, groups=self.dependence.groups, group=self.dependence.group)
        findings, unused = self.findings + timed.findings, timed.unused | self.unused
        return Detected(both, findings, unused, self.doubt or timed.doubt, self.recurring, self.key, timed.clock)
