"""From a column to a target."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.errors import InputError, some, unknown
from foldwise.limits import MAX_CLASSES
from foldwise.tables.changes import brief
from foldwise.tables.table import Table
from foldwise.tables.texts import fold, tally, translate
from foldwise.tables.typing.categories import match_levels
from foldwise.tables.typing.columns import as_text, number_text
from foldwise.tables.typing.numbers import split_number
from foldwise.tables.typing.tasks import are_classes
from foldwise.target import Target, usable_weights

_AFFIRMING = {"yes", "y", "true", "t", "1", "+1", "positive", "pos", "ja", "oui", "si", "sí"}
_DENYING = re.compile(r"(no|n|false|f|0|-1|negative|neg|nein|none)$|(not|non|no)\b")


def make_target(
    table: Table, name: str, *, task: str | None = None, positive: Any = None, weight: str | None = None
) -> Target:
    values, column = table.values[table.require(name)], table.columns[name]
    _check_learnable(table, name, task)
    weights = None if weight is None else _weights(table, weight, name)
    if task is None and column.kind == "number":
        distinct, counts = np.unique(values.to_numpy(), return_counts=True)
        signed = any(str(label).startswith("+") for _, label in column.format.get("labels", ()))
        given = column.format.get("given") and len(distinct) > 2  # --kind said that it is a number
        is_quantity = given or not are_classes(name, distinct, counts, signed=signed)
        task = "regression" if is_quantity else "classification"
    if task == "regression":
        if positive is not None:
            raise InputError(
                f"--positive names a class, but {name!r} is a quantity. Leave it out, or pass --task classification."
            )
        return Target(name, _quantities(table, name), weights=weights)
    classes = _classes(table, name)
    codes = encode_labels(table, name, classes)
    return Target(name, codes, classes, _positive(name, classes, codes, positive), weights)


def encode_labels(table: Table, name: str, classes: Sequence[Any]) -> Array:
    """Each row's position in `classes`, or -1 for a label that is not among them."""
    text = as_text(table.values[table.require(name)])
    if table.columns[name].kind == "number":
        saved = {str(label): value for value, label in table.columns[name].format.get("labels", ())}
        places = {saved.get(str(label), _number(label)): place for place, label in enumerate(classes)}
        codes = {cell: places.get(float(cell)) for cell in tally(text)}
    else:
        codes = _places(list(tally(text)), classes)
    return translate(text, codes, pl.Int64).fill_null(-1).to_numpy().astype(np.intp)


def _number(label: Any) -> float | None:
    if not isinstance(label, str):
        return float(label)
    written = split_number(label)
    return written.value(".") if written else None


def _places(cells: list[str], classes: Sequence[Any]) -> dict[str, int | None]:
    places = {str(label): place for place, label in enumerate(classes)}
    return {cell: places[level] for cell, level in match_levels(cells, places).items()}


def _check_learnable(table: Table, name: str, task: str | None) -> None:
    values = table.values[name]
    if task not in (None, "classification", "regression"):
        raise unknown("task", str(task), ("classification", "regression"))
    if values.null_count() == len(values):
        raise InputError(f"The target {name!r} has no values, so there is nothing to learn. Choose another column.")
    if values.null_count():
        row = table.row_numbers[values.is_null().arg_max()]
        raise InputError(f"Row {row} has no value of the target {name!r}. Fill it in or remove the row.")
    if table.columns[name].kind == "date":
        raise InputError(f"The target {name!r} holds dates. Predict a number instead, such as the days until then.")
    if values.min() == values.max():
        raise InputError(
            f"The target {name!r} has only one class or value, {as_text(values.head(1))[0]!r}, so there is nothing "
            "to learn. Add rows with other values, or choose another column."
        )


def _quantities(table: Table, name: str) -> Array:
    values = table.values[name]
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(
            f"Regression needs numbers, but row {table.row_numbers[bad[0]]} of {name!r} is "
            f"{brief(values[int(bad[0])])!r}. Correct it, name it with --missing, or pass --task classification."
        )
    return numbers


def _classes(table: Table, name: str) -> tuple[Any, ...]:
    values, column = table.values[name], table.columns[name]
    count = values.n_unique()
    if count > MAX_CLASSES or count > max(20, len(values) / 2):
        why = f"the limit is {MAX_CLASSES:,}" if count > MAX_CLASSES else "most of them occur only once"
        remedy = "Pass --task regression" if column.kind == "number" else "Merge rare labels"
        raise InputError(
            f"The target {name!r} would have {count:,} classes in {len(values):,} rows "
            f"({some(map(brief, as_text(values.head(50)).unique(maintain_order=True).head(3)))}, ...), and {why}. "
            f"{remedy}, or choose another column."
        )
    labels = dict(column.format.get("labels", ()))
    classes = [labels.get(value, _whole(value)) for value in values.unique().sort().to_list()]
    return tuple(classes if any(isinstance(label, str) for label in classes) else sorted(classes))


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _positive(name: str, classes: tuple[Any, ...], codes: Array, asked: Any) -> int | None:
    if len(classes) != 2:
        if asked is not None:
            raise InputError(f"--positive is for two classes, but {name!r} has {len(classes)}. Leave it out.")
        return None
    if asked is not None:
        place = _places([str(asked)], classes).get(str(asked))
        if place is None and (number := _number(str(asked))) is not None:
            place = {_number(label): place for place, label in enumerate(classes)}.get(number)
        if place is None:
            raise InputError(f"{name!r} has no label {asked!r}. Pass one of {some(classes)} to --positive.")
        return place
    words = [fold(str(label)) for label in classes]
    if set(words) != {"1", "2"}:  # there, 1 is a code and not a yes
        leaning = [(word in _AFFIRMING) - bool(_DENYING.match(word)) for word in words]
        if leaning[0] != leaning[1] and (max(leaning) > 0 or not {"f", "n"} & set(words)):
            return int(leaning[1] > leaning[0])
    return int(codes.sum() <= len(codes) / 2)


def _weights(table: Table, name: str, target: str) -> Array:
    values = table.values[table.require(name)]
    if name == target:
        raise InputError(f"{name!r} cannot be both the target and the weight. Choose another column for --weight.")
    if table.columns[name].kind != "number":
        raise InputError(f"Weights must be numbers, but {name!r} is not. Choose another column for --weight.")
    weights = values.to_numpy()
    if len(bad := np.flatnonzero(~(weights >= 0))):
        value = "missing" if np.isnan(weights[bad[0]]) else number_text(float(weights[bad[0]]))
        raise InputError(
            f"The weight {name!r} is {value} in row {table.row_numbers[bad[0]]}. Give every row a weight of 0 or more."
        )
    weights = usable_weights(weights)
    if table.values[target].filter(weights > 0).n_unique() < 2:
        raise InputError(
            f"The rows whose weight {name!r} is above 0 do not have two values of {target!r}. Correct the weights."
        )
    return weights
