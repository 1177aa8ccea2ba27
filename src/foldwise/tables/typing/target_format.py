"""What the format of a target column saves: which cells are no label, and each label as it was written."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from foldwise.limits import MAX_CLASSES
from foldwise.tables.cells import Cells
from foldwise.tables.table import Format, Kind
from foldwise.tables.texts import NO_NUMBER, fold
from foldwise.tables.typing.categories import TRUTH
from foldwise.tables.typing.columns import ColumnReader, as_text, number_text

_TWO_ANSWERS = {*TRUTH, "positive", "negative", "pos", "neg", "ja", "nein", "oui", "non", "si", "sí"}
NO_LABEL_WORDS = {"na", "n/a", "n.a", "null"}


def unlabelled_format(reader: ColumnReader, name: str, counts: Mapping[str, int]) -> Format:
    """The target's format for cells such as NA: they are labels unless the file shows that they stand for none."""
    labels = set(map(fold, counts)) - NO_NUMBER
    if labels and not any(letter.isalnum() for label in labels for letter in label):
        return {"real": [*reader.overrides.real(name), "?", "."]}  # the classes are marks of punctuation
    quoted = reader.stated(name).get("quoted")
    if (len(labels) > 1 and labels <= _TWO_ANSWERS) or labels > {"yes", "no"}:
        return {"unlabelled": sorted(NO_NUMBER)}
    shown = set() if quoted is False else NO_LABEL_WORDS if quoted else NO_LABEL_WORDS & reader.markers_seen
    return {"unlabelled": sorted(shown)} if shown else {}


def keep_labels(cells: Cells, kind: Kind, format: Format, values: pl.Series) -> None:
    """Save each of the target's values beside the label that the user wrote for it."""
    if kind == "date" or values.n_unique() > MAX_CLASSES + 1:
        return
    written = cells.frame[values.name]
    if not (written.dtype.is_integer() or written.dtype.is_float() or written.dtype == pl.Boolean):
        if kind != "number":
            return
        written = as_text(written).str.strip_chars()
    labels: dict[Any, Any] = {}
    pairs = pl.DataFrame({"value": values, "label": written}).drop_nulls().unique().rows()
    for value, label in sorted(pairs, key=lambda pair: (len(str(pair[1])), str(pair[1]))):
        labels.setdefault(value, label)  # of 1 and 1.0, the shorter
    if written.dtype == pl.String and cells.format.kind in ("csv", "excel", "arff", "libsvm"):
        labels = _as_numbers(labels)
    format["labels"] = sorted([value, label] for value, label in labels.items())


def _as_numbers(labels: dict[float, str]) -> dict[float, Any]:
    """A text file's labels as numbers, if that leaves every spelling as it is, and otherwise as they are."""
    if all(label == number_text(value) and value.is_integer() and "e" not in label for value, label in labels.items()):
        return {value: int(label) for value, label in labels.items()}
    return (
        {value: value for value in labels} if all(label == repr(value) for value, label in labels.items()) else labels
    )
