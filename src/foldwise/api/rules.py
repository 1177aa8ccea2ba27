"""`foldwise.rules`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from foldwise.api.discovery import Discovery
from foldwise.api.signatures import Call, function_of
from foldwise.discover.rules.baskets.reading import read_baskets, source_name
from foldwise.discover.rules.options import RuleOptions
from foldwise.discover.rules.result import RulesResult
from foldwise.discover.rules.search import check_thresholds, find_rules, rules_frame
from foldwise.keywords import part_of
from foldwise.options import OutputOptions
from foldwise.store.names import REPORT, RESULT
from foldwise.store.output import Content, require_free
from foldwise.tables.writing.write import write_table

_RULES_FILE = "rules.csv"


@dataclass(repr=False)
class Rules(Discovery[RulesResult]):
    """What `rules` found. `result` is the dictionary in result.json. It shows its report in a notebook."""

    _as_pandas: bool

    @property
    def table(self) -> Any:
        """The rules as in rules.csv: a pandas frame if one was given, and otherwise a polars frame."""
        frame = rules_frame(self.record.rules)
        if not self._as_pandas:
            return frame
        import pandas

        return pandas.DataFrame(frame.to_dict(as_series=False))

    def report(self) -> str:
        from foldwise.report.rules_page import render_rules

        return render_rules(self.record)

    def __repr__(self) -> str:
        return f"<foldwise.Rules: {self.record.verdict}>"

    def _files(self) -> dict[str, Content]:
        return {_RULES_FILE: partial(write_table, rules_frame(self.record.rules))}


@dataclass
class RulesCall(Call, RuleOptions, OutputOptions):
    data: Any


@function_of(RulesCall)
def rules(call: RulesCall) -> Rules:
    """Rules of what goes with what. `data` is any table, a file with one basket a line, or a list of baskets."""
    data, out, overwrite, chosen = call.data, call.out, call.overwrite, part_of(call, RuleOptions)
    check_thresholds(chosen)
    if out is not None:
        require_free(out, overwrite, [REPORT, RESULT, _RULES_FILE], [data])
    result = find_rules(read_baskets(data, chosen), chosen, source_name(data))
    found = Rules(result, type(data).__module__.startswith("pandas"))
    if out is not None:
        found.save(out, overwrite)
    return found
