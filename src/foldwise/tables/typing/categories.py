"""One spelling for each value of a category."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from foldwise.tables.texts import fold, top

TRUTH = {"yes": True, "y": True, "true": True, "t": True, "no": False, "n": False, "false": False, "f": False}
_TOKEN = re.compile(r"(?=[A-Za-z0-9]{5,40}$)(?=.*\d)(?=.*[a-z][A-Z0-9]*[A-Z])")


def case_matters(cells: Collection[str]) -> bool:
    """True for codes that use both alphabets, such as a to z beside A to Z, or ids like x7Kq2P."""
    letters = {cell for cell in cells if len(cell) == 1 and cell.islower()}
    pairs = sum(letter.upper() in cells for letter in letters)
    return pairs >= 8 or (len(cells) > 20 and 2 * sum(_TOKEN.match(cell) is not None for cell in cells) > len(cells))


def usual_spellings(counts: Mapping[str, int], *, keep_case: bool) -> dict[str, str]:
    """Each cell's commonest spelling, without padding."""
    keys: dict[str, object] = {cell: fold(cell, keep_case=keep_case) for cell in counts}
    folded = set(keys.values())
    if folded <= TRUTH.keys() and folded & {"yes", "no", "true", "false"}:
        keys = {cell: TRUTH[str(key)] for cell, key in keys.items()}
    variants: dict[object, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for cell, count in counts.items():
        variants[keys[cell]][cell.strip()] += count
    usual = {key: top(spellings) for key, spellings in variants.items()}
    return {cell: usual[keys[cell]] for cell in counts}


def match_levels(cells: Iterable[str], levels: Collection[str], *, keep_case: bool = False) -> dict[str, str]:
    """The known level that each cell spells. A cell that spells none is left out."""
    known = set(levels)
    matched = {cell: cell for cell in cells}
    if unfamiliar := matched.keys() - known:
        by_key = _aliases(levels) | {fold(level, keep_case=keep_case): level for level in levels}
        for cell in unfamiliar:
            level = cell.strip() if cell.strip() in known else by_key.get(fold(cell, keep_case=keep_case))
            if level is None:
                del matched[cell]
            else:
                matched[cell] = level
    return matched


def _aliases(levels: Collection[str]) -> dict[str, str]:
    """The level for each spelling that another program may give it: 007 for 7, and yes for 1 or TRUE."""
    truths = {TRUTH.get(level.casefold()): level for level in levels}
    if len(levels) == 2 and truths.keys() == {True, False}:
        return {word: truths[truth] for word, truth in (TRUTH | {"1": True, "0": False}).items()}
    unpadded: dict[str, list[str]] = defaultdict(list)
    for level in levels:
        if level.isdigit():
            unpadded[level.lstrip("0") or "0"].append(level)
    return {number: codes[0] for number, codes in unpadded.items() if len(codes) == 1}
