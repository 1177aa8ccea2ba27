"""Cells that hold several answers, such as `R;C;C#` or `["tea", "jam"]`. Each answer is a tick box."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from foldwise.tables.table import ANSWER_SEPARATOR
from foldwise.tables.texts import fold, untypeset
from foldwise.tables.typing.categories import match_levels, usual_spellings

_MARKS = (";", "|", ",", "\n", "/", " + ")
_FEWEST_ROWS = 3  # in which an answer is given, unless it was written in


def split_answers(cell: str, mark: str) -> list[str]:
    text = cell.strip()
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1]
    return [answer for part in text.split(mark) if (answer := untypeset(part).strip("'\"").replace(";", ","))]


def find_answers(counts: Mapping[str, int]) -> tuple[str, list[str]] | None:
    """The mark between answers and the usual answers, if a few of them combine freely into the column's cells."""
    text = "\0".join(counts)
    uses = {mark: sum(count for cell, count in counts.items() if mark in cell) for mark in _MARKS if mark in text}
    if not uses or uses[mark := max(uses, key=uses.__getitem__)] < 0.1 * sum(counts.values()):
        return None
    # Most tables end here: in prose, names and addresses, the parts of some cells hardly recur.
    parts = Counter(
        part.strip() for cell in list(counts)[:: len(counts) // 300 + 1] for part in cell[:2000].split(mark)
    )
    if len(parts) > 0.7 * parts.total():
        return None
    given: Counter[str] = Counter()
    partners: dict[str, set[str]] = defaultdict(set)
    places: dict[str, set[int]] = defaultdict(set)
    for cell, count in counts.items():
        for place, answer in enumerate(split_answers(cell[:2000], mark)):
            given[answer] += count
            partners[fold(answer)].add(cell)
            places[fold(answer)].add(place)
    spelling = usual_spellings(given, keep_case=False)
    usual = {spelling[answer] for answer in given if given[answer] >= _FEWEST_ROWS and len(partners[fold(answer)]) > 1}
    covered = sum(count for answer, count in given.items() if spelling[answer] in usual)
    # In "Leeds, UK" and "Lee, Ann" each part keeps its place.
    moving = sum(len(places[fold(answer)]) > 1 for answer in usual)
    if covered < 0.8 * given.total() or len(counts) <= max(len(usual), 4) or moving < 0.3 * len(usual):
        return None
    return mark, sorted(set(spelling.values()) if len(spelling) < 2 * len(usual) else usual)


def tidy_answers(counts: Mapping[str, int], mark: str, known: Collection[str]) -> tuple[dict[str, str], dict[str, int]]:
    """Each cell's answers in their usual spelling and in order, and a tally of the answers that are not known."""
    if not any(mark in cell for cell in counts):  # another program may join them with another mark
        unfamiliar = counts.keys() - set(known)
        marks = [other for other in _MARKS if not any(other in answer for answer in known)] or [mark]
        mark = max(marks, key=lambda other: sum(other in cell for cell in unfamiliar))
    lists = {cell: split_answers(cell, mark) for cell in counts}
    spelling = match_levels({answer for answers in lists.values() for answer in answers}, known)
    unknown: Counter[str] = Counter()
    for cell, answers in lists.items():
        unknown.update({answer: counts[cell] for answer in answers if answer not in spelling})
    tidied = {
        cell: ANSWER_SEPARATOR.join(sorted({spelling.get(answer, answer) for answer in answers}))
        for cell, answers in lists.items()
    }
    return tidied, unknown
