"""Which columns most moved each prediction: how far it falls back when one column takes a typical value."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.recipe.levels import words_of
from foldwise.serve.predictor import Predictor
from foldwise.tables.table import Table

REASONS = 3
MOST_COLUMNS = 60
_WORDS_NAMED, _MOST_WORDS, _TEXTS_AT_ONCE = 3, 400, 100
_NOTABLE = 0.2  # of the most telling word's effect


def typical_values(table: Table, names: list[str]) -> dict[str, Any]:
    def typical(name: str) -> Any:
        values, kind = table.values[name].drop_nulls(), table.columns[name].kind
        if kind == "text" or values.is_empty():
            return None
        if kind == "category":
            return values.mode().min()
        middle: Any = values.quantile(0.5, "higher")
        return middle.isoformat() if kind == "date" else middle

    return {name: typical(name) for name in names[:MOST_COLUMNS]}


def reasons(model: Predictor, typical_of: dict[str, Any], table: Table, values: Array) -> dict[str, Any]:
    """The columns `reason_n`, which names an input and a text's telling words, and `effect_n`, what that added.

    It added to the quantity, to the positive class's probability, or with more classes to the predicted one's.
    """
    names, rows = list(typical_of), np.arange(len(table))
    typical = {
        name: [datetime.fromisoformat(value) if value and model.inputs[name] == "date" else value]
        for name, value in typical_of.items()
    }
    extra = pl.DataFrame(typical, {name: table.values[name].dtype for name in names})
    extended = replace(
        table, values=pl.concat([table.values, extra], how="diagonal"), row_numbers=np.append(table.row_numbers, 0)
    )
    features = model.features(extended)
    last = np.full(len(extended), len(table))
    codes = None
    if model.classes:
        codes = model.decided(values) if model.positive is None else np.full(len(rows), model.positive)
    own = _explained(values, codes)
    effects = np.column_stack(
        [own - _explained(model.ensemble.values(features.with_column(name, last))[:-1], codes) for name in names]
    )
    order = np.argsort(-np.abs(effects).round(6), axis=1, kind="stable")
    order = order[:, :REASONS]
    named = np.array(names, object)[order]
    for at, name in enumerate(names):
        if model.inputs[name] == "text":
            told, ranks = np.nonzero(order == at)
            words = _telling_words(
                model, table.take(told), name, None if codes is None else codes[told], effects[told, at]
            )
            named[told, ranks] = [f"{name}: {each}" if each else name for each in words]
    columns: dict[str, Any] = {}
    for rank in range(order.shape[1]):
        columns[f"reason_{rank + 1}"] = pl.Series(named[:, rank].tolist(), dtype=pl.String)
        columns[f"effect_{rank + 1}"] = effects[rows, order[:, rank]]
    return columns


def _explained(values: Array, codes: Array | None) -> Array:
    return values if codes is None else values[np.arange(len(codes)), codes]


def _telling_words(model: Predictor, table: Table, name: str, codes: Array | None, effects: Array) -> list[str]:
    """For each row, the words that do most for its text's effect, found by taking each out in turn."""
    told = []
    for start in range(0, len(table), _TEXTS_AT_ONCE):
        part = np.arange(start, min(start + _TEXTS_AT_ONCE, len(table)))
        texts = table.values[name].gather(part).alias("text").to_frame().with_columns(row=part)
        # The blank word takes nothing out.
        words = words_of(pl.col("text"))
        cases = texts.select(
            "row",
            words=words,
            word=pl.concat_list(pl.lit(""), words.list.unique(maintain_order=True).list.head(_MOST_WORDS)),
        ).explode("word")
        altered = (
            cases.with_row_index()
            .explode("words", empty_as_null=True)
            .group_by("index", maintain_order=True)
            .agg(pl.col("words").filter(pl.col("words") != pl.col("word")).str.join(" ").alias("text"))
        )
        rows = cases["row"].to_numpy()
        copies = table.take(rows)
        values = model.ensemble.values(
            model.features(replace(copies, values=copies.values.with_columns(altered["text"].alias(name))))
        )
        scores = cases.with_columns(
            value=np.sign(effects[rows]) * _explained(values, None if codes is None else codes[rows])
        )
        gain = pl.col("value").first() - pl.col("value")
        best = (
            pl.col("word")
            .sort_by(gain, descending=True, maintain_order=True)
            .head((gain > _NOTABLE * gain.max()).sum().clip(0, _WORDS_NAMED))
        )
        told += scores.group_by("row", maintain_order=True).agg(best.str.join(", "))["word"].to_list()
    return told
