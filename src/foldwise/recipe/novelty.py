"""What in new rows is unlike anything the model was trained on."""

from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.recipe.blocks import blocks
from foldwise.recipe.categories import LevelCounts
from foldwise.recipe.features import Features
from foldwise.recipe.scaling import Spread
from foldwise.recipe.state import require, require_numbers, require_texts

MOST_LEVELS = 1_000  # with more, new ones are to be expected
MOST_FINDINGS = 10  # of each kind; one more names the other columns
BATCH_ROWS = 10  # enough to judge a column as a whole


def describe_inputs(features: Features) -> dict[str, Any]:
    """Plain data for `out_of_range`. Dates and free text are left out: new rows are expected to differ there."""
    numbers, categories = features.named("number"), features.named("category")
    lines = features.lines_of(numbers)
    ranges = np.empty((len(numbers), 4))
    for part in blocks(len(numbers), len(features)):
        spread = Spread(features.values_at(lines[part]))
        ranges[part] = np.column_stack([spread.least, *spread.core(), spread.most])
    levels = _levels_by_column(features, categories, LevelCounts.of(features, categories))
    known = [[name, texts] for name, texts in levels.items() if len(texts) <= MOST_LEVELS]
    return {"numbers": numbers, "ranges": ranges, "categories": known}


def out_of_range(state: dict[str, Any], features: Features) -> list[Finding]:
    try:
        numbers, ranges = state["numbers"], state["ranges"]
        require_texts(numbers)
        require_numbers(ranges, len(numbers), 4)
        known = {name: set(texts) for name, texts in state["categories"]}
        require(features.lines.keys() >= {*numbers, *known}, "it names other columns")
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"The model's record of its inputs is damaged ({error}). Train it again.") from error
    return brief(_unseen(known, features)) + brief(_far(numbers, ranges, features))


def _levels_by_column(features: Features, columns: list[str], census: LevelCounts) -> dict[str, list[str]]:
    levels: dict[str, list[str]] = {name: [] for name in columns}
    for owner, text in zip(census.owners.tolist(), features.levels.texts[census.codes].tolist(), strict=True):
        if text is not None:
            levels[columns[owner]].append(text)
    return levels


def _unseen(known: dict[str, set[str]], features: Features) -> list[Finding]:
    findings = []
    for name, texts in _levels_by_column(features, list(known), LevelCounts.of(features, list(known))).items():
        if new := [text for text in texts if text not in known[name]]:
            message = f"Column {name!r} holds {some(new, 5)}, not seen in training and so treated as a rare value."
            findings.append(Finding("unseen_category", "warning", message, (name,)))
    return findings


def _far(columns: list[str], ranges: Array, features: Features) -> list[Finding]:
    """Single values well outside the training range, or most of a batch outside the training values' core."""
    lines, findings = features.lines_of(columns), []
    for part in blocks(len(columns), len(features)):
        values = features.values_at(lines[part])
        least, low, high, most = ranges[part].T[:, :, None]
        with np.errstate(over="ignore"):
            far = (values < least - (most - least)) | (values > most + (most - least))
            outside = (values < np.maximum(least, low - (high - low))) | (values > np.minimum(most, high + high - low))
        shifted = outside.sum(axis=1) > max(len(features), BATCH_ROWS) / 2
        far[shifted] = outside[shifted]
        for line in np.flatnonzero(far.any(axis=1)):
            name, odd = columns[part][line], values[line, far[line]]
            message = (
                f"Column {name!r} is far from its training values ({least[line, 0]:.6g} to {most[line, 0]:.6g}) in "
                f"{len(odd):,} of {len(features):,} rows, such as {odd[np.abs(odd).argmax()]:.6g}. "
                "Check its unit: predictions for those rows are unreliable."
            )
            findings.append(Finding("out_of_range", "warning", message, (name,)))
    return findings


def brief(findings: list[Finding]) -> list[Finding]:
    if len(findings) <= MOST_FINDINGS:
        return findings
    others = tuple(finding.columns[0] for finding in findings[MOST_FINDINGS:])
    return [*findings[:MOST_FINDINGS], Finding(findings[0].code, "warning", f"So it is with {some(others)}.", others)]
