"""From baskets to the rules that users read."""

from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.discover.rules.mining import Mined, lift, mine
from foldwise.discover.rules.options import RuleOptions
from foldwise.errors import InputError, unknown
from foldwise.findings import Finding, ranked
from foldwise.limits import MAX_RULE_LENGTH, MAX_RULES
from foldwise.records import to_json
from foldwise.tables.changes import counted

FEW_BASKETS = 200
MOST_BINS = 100
COMMON_ITEMS = 20

Json = dict[str, Any]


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


def find_rules(baskets: Baskets, options: RuleOptions, source: str) -> Json:
    """The contents of result.json."""
    if len(baskets.items) <= baskets.count and np.bincount(baskets.holders).max(initial=0) < 2:
        raise InputError(
            f"No basket in {source} has two items, so there can be no rule. Give one basket a line with commas "
            "between its items, or name the columns with --transaction and --item."
        )
    if baskets.count < 2:
        raise InputError(f"{source} holds one basket, and rules need many. Give one basket a line.")
    mined = mine(baskets, options, _wanted(baskets, options.then))
    rules, total = _listed(mined, baskets, options.max_rules), sum(map(len, mined.batches))
    findings = [*_remarks(mined, baskets, total, options), *baskets.findings]
    commonest = np.argsort(-baskets.item_counts, kind="stable")[:COMMON_ITEMS]
    return {
        "format": 1,
        "source": source,
        "layout": baskets.layout,
        "baskets": baskets.count,
        "items": len(baskets.names),
        "columns": baskets.columns,
        "verdict": _verdict(total, baskets.count, mined, options.confirm),
        "thresholds": {
            "support": mined.support,
            "confidence": mined.confidence,
            "lift": options.min_lift,
            "length": mined.length,
        },
        "confirmed": options.confirm,
        "search": {
            "searched_baskets": mined.searched,
            "held_out_baskets": baskets.count - mined.searched,
            "candidates": mined.candidates,
            "redundant": mined.redundant,
            "unconfirmed": mined.unconfirmed,
            "found": total,
        },
        "common_items": [
            {"item": baskets.names[item], "support": int(baskets.item_counts[item]) / baskets.count}
            for item in commonest
        ],
        "rules": rules,
        "findings": to_json(ranked(findings)),
    }


def rules_frame(rules: list[Json]) -> pl.DataFrame:
    """The contents of rules.csv."""
    kinds = {"if": pl.String, "then": pl.String, "support": float, "confidence": float, "lift": float, "baskets": int}
    columns = {name: [rule[name] for rule in rules] for name in kinds}
    return pl.DataFrame(columns | {"if": [", ".join(items) for items in columns["if"]]}, kinds)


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


def _listed(mined: Mined, baskets: Baskets, most: int) -> list[Json]:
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
        {
            "if": conditions[at][place].tolist(),
            "then": baskets.names[outcome],
            "support": hits / baskets.count,
            "confidence": confidence,
            "lift": gain,
            "baskets": hits,
        }
        for outcome, hits, confidence, gain, at, place in zip(*(c[order].tolist() for c in columns), strict=True)
    ]


def _verdict(total: int, baskets: int, mined: Mined, confirm: bool) -> str:
    limits = f"support of at least {100 * mined.support:g}% and confidence of at least {100 * mined.confidence:g}%"
    if not total:
        return f"No rule with {limits} {'holds beyond chance' if confirm else 'was found'} in {baskets:,} baskets."
    how = "each confirmed on held-out baskets" if confirm else "not tested against chance"
    return f"{counted(total, 'rule')} in {baskets:,} baskets, {how}, with {limits}."


def _remarks(mined: Mined, baskets: Baskets, total: int, options: RuleOptions) -> list[Finding]:
    findings = []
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
    elif options.confirm and mined.unconfirmed:
        message = (
            f"Of {counted(mined.candidates, 'candidate')} from {mined.searched:,} baskets, {mined.redundant:,} added "
            f"nothing to a shorter rule and {mined.unconfirmed:,} could be chance, judged on the other "
            f"{baskets.count - mined.searched:,}. --no-confirm skips that test."
        )
        findings.append(Finding("unconfirmed", "info", message))
    if not total and not mined.candidates:
        message = "Nothing reached the thresholds. Lower --min-support or --min-confidence."
        findings.append(Finding("no_rules", "info", message))
    if mined.length < options.max_length:
        message = (
            f"Rules were limited to {mined.length} items, as longer ones are too many. Raise --min-support for them."
        )
        findings.append(Finding("rule_length", "info", message))
    elif any(len(batch) and batch.conditions.shape[1] + 1 == options.max_length for batch in mined.batches):
        message = f"Rules were limited to {options.max_length} items, and some have that many. --max-length sets this."
        findings.append(Finding("rule_length", "info", message))
    return findings
