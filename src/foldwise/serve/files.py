"""Saving and opening models of every kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels
from foldwise.store.archive import damaged, read_archive, write_archive
from foldwise.store.names import MODEL, WORK
from foldwise.tables.sources.location import describe
from foldwise.tables.table import Column, Table

if TYPE_CHECKING:
    from foldwise.discover.clusters.model import ClusterModel

AnyModel: TypeAlias = "Model | SubsetModels | ClusterModel"

_TYPES: dict[str, Any] = {"number": pl.Float64, "date": pl.Datetime("us")}


def save_model(model: Model | SubsetModels, path: Path) -> None:
    write_archive(path, "model" if isinstance(model, Model) else "subsets", model.to_state())


def open_model(path: str | Path, families: Sequence[Family] = ()) -> AnyModel:
    """The model in a run folder or model file. `families` are any of the user's own that it needs."""
    file = Path(path) / MODEL if Path(path).is_dir() else Path(path)
    if not file.exists():
        unfinished = (Path(path) / WORK).exists()
        remedy = "Its training has not finished; run that command again." if unfinished else "Give a run folder."
        raise InputError(f"There is no model at {describe(path)!r}. {remedy}")
    kind, state = read_archive(file)
    try:
        return _restored(kind, state, families)
    except InputError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, AssertionError, pl.exceptions.PolarsError):
        raise damaged(file) from None


def _restored(kind: str, state: dict[str, Any], families: Sequence[Family]) -> AnyModel:
    if kind == "clusters":
        from foldwise.discover.clusters.model import ClusterModel

        return ClusterModel.from_state(state)
    if kind == "subsets":
        subset_models = SubsetModels.from_state(state, families)
        for part in subset_models.models.values():
            _try_out(part)
        return subset_models
    return _try_out({"model": Model}[kind].from_state(state, families))


def _try_out(model: Model) -> Model:
    """The model, once it has predicted a blank row: that shows any parts that do not fit together."""
    kinds = model.inputs
    row = pl.DataFrame(
        {name: [None] for name in kinds}, {name: _TYPES.get(kind, pl.String) for name, kind in kinds.items()}
    )
    model.predictions(Table(row, {name: Column(kind) for name, kind in kinds.items()}, np.ones(1, int), 1, ""))
    return model
