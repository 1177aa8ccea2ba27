"""Whether the numbers in a target stand for classes or measure a quantity."""

import re

import numpy as np

from foldwise.arrays import Array
from foldwise.limits import MAX_CLASSES
from foldwise.tables.texts import name_words

_CLASS_WORD = re.compile(
    "class|classes|category|cat|type|kind|species|digit|letter|cluster|segment|group|code|id|status|state|genre|topic|"
    "variety|cultivar|diagnosis|activity|region"
)
_QUANTITY_WORD = re.compile(
    "counts?|cnt|n|num|number|total|amount|quantity|qty|units|age|price|cost|sales|score|rating|quality|days|hours|"
    "minutes|weeks|months|years|duration|length|visits|claims|calls|orders|goals|children|kids|rooms|bedrooms|items|"
    "purchases|defects|yrs|educ|schooling"
)
_MOST_UNNAMED_CLASSES = 30


def are_classes(name: str, distinct: Array, counts: Array, *, signed: bool = False) -> bool:
    """True if the numbers are class labels, by the name and then the histogram. `signed`: written as +1, +2."""
    size = len(distinct)
    if size <= 2:
        return True
    if size > MAX_CLASSES or counts.sum() < 3 * size or (distinct % 1 != 0).any():
        return False
    words = name_words(name)
    if words and _CLASS_WORD.fullmatch(words[-1]) and not {"n", "num", "per"} & set(words):
        return True
    if any(map(_QUANTITY_WORD.fullmatch, words)):
        return False
    if size == 3 or (size == 4 and counts[-1] > 0.05 * counts.max()):
        return True
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] < 1.3 * size
    if numbered and counts.max() - counts.min() <= 1:  # collected class by class
        return True
    if signed and distinct[0] >= 0 and size <= _MOST_UNNAMED_CLASSES:
        return True
    return bool(numbered and size <= _MOST_UNNAMED_CLASSES and not _tails_off(counts))


def _tails_off(counts: Array) -> bool:
    """True if the histogram has one peak and thins out away from it, as counts do and class numbers do not."""
    peak = int(counts.argmax())
    tail = counts[peak:-1]  # the last value may stand for "or more"
    if len(tail) >= 5 and (np.diff(tail) < 0).all() and tail[-1] < 0.1 * tail[0]:
        return True
    for side in (counts[peak:], counts[peak::-1]):
        lowest = np.minimum.accumulate(side)
        if (side - lowest > 3 * np.sqrt(side + lowest) + 0.1 * side).any():  # a rise that chance does not explain
            return False
    thinnest = min(counts[0], counts[-1])
    return bool(thinnest < 0.2 * counts[peak] and counts[peak] - thinnest > 3 * np.sqrt(counts.mean()) + 3)
