"""Work on columns of text, done once for each distinct cell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from foldwise.tables.sampling import sample_rows

FEW = 1000  # up to this many cells, plain Python is quicker than setting up a polars query
_SAMPLE = 3000

# Never a real value, even among categories.
NO_VALUE = frozenset(
    {"", "?", ".", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "<na>"}
)
# Never a class.
NO_LABEL = NO_VALUE | {"nan"}
# Missing among numbers and dates, even in a target.
NO_NUMBER = NO_VALUE | {"na", "n/a", "n.a", "nan", "nat", "null", "-", "--", "---", "..", "inf", "-inf"}
NO_NUMBER |= {"infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00"}
# Missing among numbers and dates, though each could be a class.
MARKERS = NO_NUMBER | {"none", "nil", "missing", "unknown", "unk", "not available", "undefined", "nd", "n.d", "*"}

_KEYBOARD = dict(zip("‘’“”–—−", "''\"\"---", strict=True)) | dict.fromkeys("\0\u200b\ufeff", "")
_TYPOGRAPHY = str.maketrans(_KEYBOARD)
_NEEDLESS_ENDING = re.compile(r"(?<=\w)\.$|(?<=\d)\.0+$")


def untypeset(text: str) -> str:
    """The text as a keyboard would give it: no full-width letters, curly quotes, odd spaces or padding."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(text.split())


def untypeset_all(text: pl.Series) -> pl.Series:
    """A column of free text with keyboard characters and no padding. Inner spaces and line breaks stay."""
    if len(text) <= FEW and all(cell is None or (cell.isascii() and "\0" not in cell) for cell in text.to_list()):
        return pl.Series(text.name, [cell and cell.strip() for cell in text.to_list()], pl.String)
    if text.str.contains(r"[^\x01-\x7f]").any():
        text = text.str.normalize("NFKC").str.replace_many(_KEYBOARD)
    return text.str.strip_chars()


def fold(text: str, *, keep_case: bool = False) -> str:
    """A key that is equal for all spellings of one value, such as `Yes`, ` yes.` and `YES`."""
    if text.isascii() and text.isalnum():  # the usual case
        return text if keep_case else text.lower()
    text = untypeset(text)
    if "." in text:
        text = _NEEDLESS_ENDING.sub("", text)
    return text if keep_case else text.casefold()


def fold_name(name: str) -> str:
    """A key that is equal for all spellings of one column name, such as `Zip code` and `zip_code`."""
    return re.sub(r"[ _-]", "", untypeset(name).casefold())


def name_words(name: str) -> list[str]:
    """The lower-case words of a name: ["patient", "id"] for both `PatientID` and `patient_id`."""
    return re.findall(r"#|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower())


def tally(text: pl.Series) -> dict[str, int]:
    """How often each cell occurs, nulls aside."""
    if len(text) <= FEW:
        counts: dict[Any, int] = Counter(text.to_list())
    else:
        cells, times = text.alias("cell").value_counts().sort("cell")
        counts = dict(zip(cells.to_list(), times.to_list(), strict=True))
    counts.pop(None, None)
    return counts


def tally_sample(text: pl.Series) -> dict[str, int]:
    """How often each cell occurs in the column, or in a fixed sample of it where the cells are many."""
    if len(text) - text.null_count() > 10 * _SAMPLE:
        text = _spread(text, 10 * _SAMPLE)
    if len(text) - text.null_count() > _SAMPLE and text.n_unique() > _SAMPLE:
        text = _spread(text, _SAMPLE)
    return tally(text)


def _spread(cells: pl.Series, size: int) -> pl.Series:
    cells = cells.drop_nulls()
    return cells.gather(sample_rows(len(cells), size))


def translate(text: pl.Series, mapping: Mapping[str, Any], dtype: Any) -> pl.Series:
    """Look each cell up. One that is not in the mapping becomes null."""
    if len(text) <= FEW or not mapping:
        return pl.Series(text.name, [mapping.get(cell) for cell in text.to_list()], dtype)
    new = pl.Series(list(mapping.values()), dtype=dtype)
    return text.replace_strict(list(mapping), new, default=None, return_dtype=dtype)


def top(counts: Mapping[str, int]) -> str:
    """The commonest cell. Ties do not depend on the order of the rows."""
    return min(counts, key=lambda cell: (-counts[cell], cell))
