"""A trained model with all that it needs to read, predict and check later rows."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.ensemble.ensemble import Ensemble
from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.families.registry import NAMES, family_named
from foldwise.findings import Finding
from foldwise.metrics.scores import decide
from foldwise.recipe.features import Features
from foldwise.recipe.novelty import out_of_range
from foldwise.tables.table import Column, Kind, Table

if TYPE_CHECKING:
    from foldwise.forecast.spec import ForecastSpec


@dataclass(frozen=True)
class TrainingSummary:
    """What a model recalls of its training rows."""

    novelty: dict[str, Any]  # levels and ranges of the inputs
    summary: Any  # distributions, to measure drift against
    hashed: list[str]  # the columns that `hashes` covers
    hashes: Array
    typical: dict[str, Any]  # a middling value of each input that can explain a prediction
    recent: dict[str, Any] | None  # in a forecast, the last rows of each series


@dataclass(frozen=True)
class Model:
    ensemble: Ensemble
    columns: dict[str, Column]  # of the table as it was read
    inputs: dict[str, Kind]  # in a forecast, the lags
    forecast: "ForecastSpec | None"
    memory: TrainingSummary
    result: dict[str, Any]
    settings: dict[str, Any]  # the options that `retrain` replays

    @property
    def target(self) -> str:
        return str(self.result["target"])

    @property
    def classes(self) -> tuple[Any, ...]:
        return tuple(self.result["classes"] or ())

    @property
    def positive(self) -> int | None:
        return self.classes.index(self.result["positive"]) if len(self.classes) == 2 else None

    @cached_property
    def needs(self) -> dict[str, Column]:
        """The columns that new rows must have."""
        return {name: self.columns[name] for name in (self.forecast.columns if self.forecast else self.inputs)}

    def with_history(self, table: Table) -> Table:
        """A forecast's new rows, after the training rows that lead up to them."""
        from foldwise.serve.recent import with_recent

        assert self.forecast is not None and self.memory.recent is not None
        return with_recent(self.forecast, self.memory.recent, table)

    def decided(self, probabilities: Array) -> Array:
        return decide(probabilities, self.positive, self.ensemble.postprocessor.threshold or 0.5)

    def predictions(
        self, table: Table, offset: Array | None = None, explain: bool = False
    ) -> tuple[pl.DataFrame, list[Finding]]:
        """`table` holds the inputs: for a forecast, the lags."""
        features = Features.from_table(table, list(self.inputs))
        values = self.ensemble.values(features, all_cores=True)
        if self.classes:
            columns = label_columns(self.classes, self.decided(values), values)
        else:
            assert self.ensemble.postprocessor.bands is not None
            parts = zip(
                ("prediction", "low", "high"), (values, *self.ensemble.postprocessor.bands.around(values)), strict=True
            )
            columns = {name: part if offset is None else part + offset for name, part in parts}
        if explain:
            from foldwise.serve.explain import reasons

            columns |= reasons(self, table, values)
        return pl.DataFrame(columns), out_of_range(self.memory.novelty, features)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator that takes the same columns."""
        from foldwise.serve.as_sklearn import as_estimator

        return as_estimator(self)

    def to_state(self) -> dict[str, Any]:
        for member in self.ensemble.members:
            if "unstorable" in member.state:
                raise InputError(member.state["unstorable"])
        return {
            "ensemble": self.ensemble.to_state(),
            "columns": {name: asdict(column) for name, column in self.columns.items()},
            "inputs": self.inputs,
            "forecast": self.forecast and self.forecast.to_json(),
            "memory": vars(self.memory),
            "result": self.result,
            "settings": self.settings,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Model":
        families = {member["family"]: _family(member["family"]) for member in state["ensemble"]["members"]}
        forecast = None
        if state["forecast"]:
            from foldwise.forecast.spec import ForecastSpec

            forecast = ForecastSpec.from_json(state["forecast"])
        return cls(
            Ensemble.from_state(state["ensemble"], families),
            {name: Column(**column) for name, column in state["columns"].items()},
            dict(state["inputs"]),
            forecast,
            TrainingSummary(**state["memory"]),
            state["result"],
            state["settings"],
        )


def label_columns(classes: tuple[Any, ...], codes: Array, probabilities: Array) -> dict[str, Any]:
    by_class = np.ascontiguousarray(probabilities.T)
    return {
        "prediction": pl.Series(classes).gather(codes),
        **{f"probability_{label}": column for label, column in zip(classes, by_class, strict=True)},
    }


def _family(name: str) -> Family:
    if name in NAMES:
        return family_named(name)
    from foldwise.families.estimator.family import EstimatorFamily

    return EstimatorFamily(name, None, {})
