"""From baskets to the rules that users read."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.discover.rules.mining import Mined, lift, mine
from foldwise.discover.rules.options import RuleOptions
from foldwise.discover.rules.result import AssociationRule, ItemSupport, RulesResult
from foldwise.errors import InputError, unknown
from foldwise.findings import Finding, ranked
from foldwise.limits import MAX_RULE_LENGTH, MAX_RULES
from foldwise.tables.changes import counted

FEW_BASKETS = 200
MOST_BINS = 100
COMMON_ITEMS = 20


def check_thresholds(options: RuleOptions) -> None:
    if options.min_support is not None and not 0 < options.min_support <= 1:
        raise InputError(f"--min-support is a share above 0 and at most 1, such as 0.01, not {options.min_support:g}.")
    if options.min_confidence is not None and not 0 <= options.min_confidence <= 1:
        raise InputError(f"--min-confidence is a share from 0 to 1, such as 0.5, not {options.min_confidence:g}.")
    if options.min_lift is not None and not options.min_lift >= 0:
        raise InputError(f"--min-lift is a ratio of 0 or more, such as 1.5, not {options.min_lift:g}.")
    for option, value, least, most in (
        ("--max-length", options.max_length, 2, MAX_RULE_LENGTH),
        ("--max-rules", options.max_rules, 1, MAX_RULES),
        ("--bins", options.bins, 2, MOST_BINS),
        ("--seed", options.seed, 0, 2**63 - 1),
    ):
        if not least <= value <= most:
            raise InputError(f"{option} must be from {least} to {most:,}, not {value:,}.")
    if options.redundant and options.confirm:
        raise InputError("A redundant rule is never confirmed, so --redundant needs --no-confirm too.")


def find_rules(baskets: Baskets, options: RuleOptions, source: str) -> RulesResult:
    if len(baskets.items) <= baskets.count and np.bincount(baskets.holders).max(initial=0) < 2:
        raise InputError(
            f"No basket in {source} has two items, so there can be no rule. Give one basket a line with commas "
            "between its items, or name the columns with --transaction and --item."
        )
    if baskets.count < 2:
        raise InputError(f"{source} holds one basket, and rules need many. Give one basket a line.")
    mined = mine(baskets, options, _wanted(baskets, options.then))
    commonest = np.argsort(-baskets.item_counts, kind="stable")[:COMMON_ITEMS]
    return RulesResult(
        source=source,
        layout=baskets.layout,
        baskets=baskets.count,
        items=len(baskets.names),
        columns=baskets.columns,
        verdict=_verdict(mined, baskets.count, options.confirm),
        thresholds=mined.thresholds,
        confirmed=options.confirm,
        search=mined.counts,
        common_items=[ItemSupport(baskets.names[at], int(baskets.item_counts[at]) / baskets.count) for at in commonest],
        rules=_listed(mined, baskets, options.max_rules),
        findings=ranked([*_remarks(mined, baskets, options), *baskets.findings]),
    )


def rules_frame(rules: list[AssociationRule]) -> pl.DataFrame:
    """The contents of rules.csv."""
    kinds = {"if": pl.String, "then": pl.String, "support": float, "confidence": float, "lift": float, "baskets": int}
    rows = [(", ".join(rule.if_), rule.then, rule.support, rule.confidence, rule.lift, rule.baskets) for rule in rules]
    return pl.DataFrame(rows, kinds, orient="row")


def _wanted(baskets: Baskets, then: str | None) -> Array:
    if then is None:
        return np.ones(len(baskets.names), bool)

    def plain(text: str) -> str:
        return "".join(text.casefold().split())

    owners = baskets.owners or baskets.names
    wanted = np.array(
        [plain(then) in (plain(name), plain(owner)) for name, owner in zip(baskets.names, owners, strict=True)]
    )
    if not wanted.any():
        raise unknown("item", then, [*baskets.owners, *baskets.names])
    return wanted


def _listed(mined: Mined, baskets: Baskets, most: int) -> list[AssociationRule]:
    """Highest lift first; then the more confident, and the shorter."""
    batches = [batch for batch in mined.batches if len(batch)]
    if not batches:
        return []
    parts = [
        (b.outcomes, b.hits, b.confidence, lift(b, baskets), np.full(len(b), at), np.arange(len(b)))
        for at, b in enumerate(batches)
    ]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.lexsort((-columns[2], -columns[3]))[:most]
    names, conditions = np.array(baskets.names, object), {}
    for at, batch in enumerate(batches):
        conditions[at] = names[batch.conditions]
    return [
        AssociationRule(
            conditions[at][place].tolist(), baskets.names[outcome], hits / baskets.count, confidence, gain, hits
        )
        for outcome, hits, confidence, gain, at, place in zip(*(c[order].tolist() for c in columns), strict=True)
    ]


def _verdict(mined: Mined, baskets: int, confirm: bool) -> str:
    total, least = mined.counts.found, mined.thresholds
    limits = f"support of at least {100 * least.support:g}% and confidence of at least {100 * least.confidence:g}%"
    if not total and (unconfirmed := mined.counts.unconfirmed):
        return f"No rule could be confirmed in {baskets:,} baskets, of the {unconfirmed:,} found with {limits}."
    if not total:
        return f"No rule with {limits} was found in {baskets:,} baskets."
    how = "each confirmed on held-out baskets" if confirm else "not tested against chance"
    return f"{counted(total, 'rule')} in {baskets:,} baskets, {how}, with {limits}."


def _remarks(mined: Mined, baskets: Baskets, options: RuleOptions) -> list[Finding]:
    findings, counts, total, length = [], mined.counts, mined.counts.found, mined.thresholds.length
    if total > options.max_rules:
        message = (
            f"Only the {options.max_rules:,} rules of highest lift are listed, of {total:,}. "
            "Raise --max-rules for more, or narrow the search with --min-support, --min-confidence or --then."
        )
        findings.append(Finding("too_many_rules", "warning", message))
    if options.confirm and baskets.count < FEW_BASKETS:
        message = (
            f"{baskets.count} baskets are too few to tell most rules from chance. "
            "--no-confirm lists every rule that meets the thresholds."
        )
        findings.append(Finding("few_baskets", "warning", message))
    elif options.confirm and counts.unconfirmed:
        message = (
            f"Of {counted(counts.candidates, 'candidate')}, {counts.redundant:,} added nothing to a shorter rule, "
            f"{counts.below_thresholds:,} fell short of the thresholds on all baskets, {total:,} held, and for "
            f"{counts.unconfirmed:,} it could not be shown that every item counts. --no-confirm lists those too."
        )
        findings.append(Finding("unconfirmed", "info", message))
    if not total and not counts.unconfirmed:
        message = "Nothing reached the thresholds. Lower --min-support or --min-confidence."
        findings.append(Finding("no_rules", "info", message))
    if length < options.max_length:
        message = f"Rules were limited to {length} items, as longer ones are too many. Raise --min-support for them."
        findings.append(Finding("rule_length", "info", message))
    elif any(len(batch) and batch.conditions.shape[1] + 1 == options.max_length for batch in mined.batches):
        message = f"Rules were limited to {options.max_length} items, and some have that many. --max-length sets this."
        findings.append(Finding("rule_length", "info", message))
    return findings
