"""The part of a model that turns typed rows into numbers."""

from dataclasses import dataclass
from typing import Any

from foldwise.arrays import Array
from foldwise.ensemble.ensemble import Ensemble
from foldwise.metrics.decisions import decide
from foldwise.recipe.features import Features
from foldwise.tables.table import Column, Kind, Table


@dataclass(frozen=True)
class Predictor:
    ensemble: Ensemble
    target: str
    classes: tuple[Any, ...]  # none for quantities
    positive: int | None  # position in `classes`, when there are two
    columns: dict[str, Column]  # of the table as it was read
    inputs: dict[str, Kind]  # in a forecast, the lags
    settings: dict[str, Any]  # the options that `retrain` replays

    def features(self, table: Table) -> Features:
        return Features.from_table(table, list(self.inputs))

    def decided(self, probabilities: Array) -> Array:
        """Class codes, at the saved threshold."""
        return decide(probabilities, self.positive, self.ensemble.postprocessor.threshold)
