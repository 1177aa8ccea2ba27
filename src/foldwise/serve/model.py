"""A trained model with all that it needs to read, predict and check later rows."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.ensemble.ensemble import Ensemble
from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.families.registry import NAMES, installed_family
from foldwise.findings import Finding
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.recipe.novelty import out_of_range
from foldwise.records import from_json, to_json
from foldwise.results import RunResult
from foldwise.serve.explain import reasons
from foldwise.serve.predictor import Predictor
from foldwise.tables.table import Column, Table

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
class Model(Predictor):
    """What a model file holds. `result` is a record for people and for promotion; predicting never reads it."""

    forecast: "ForecastSpec | None"
    training: TrainingSummary
    metric: Metric
    result: RunResult

    @cached_property
    def needs(self) -> dict[str, Column]:
        """The columns that new rows must have."""
        return {name: self.columns[name] for name in (self.forecast.columns if self.forecast else self.inputs)}

    def with_history(self, table: Table) -> Table:
        """A forecast's new rows, after the training rows that lead up to them."""
        from foldwise.serve.recent import with_recent

        assert self.forecast is not None and self.training.recent is not None
        return with_recent(self.forecast, self.training.recent, table)

    def predictions(self, table: Table, explain: bool = False) -> tuple[pl.DataFrame, list[Finding]]:
        """The columns that `predict` adds, and what is unusual in the rows. In a forecast `table` holds the lags."""
        features = self.features(table)
        findings = out_of_range(self.training.novelty, features)
        if self.classes:
            values = self.ensemble.values(features, all_cores=True)
            columns = label_columns(self.classes, self.decided(values), values)
        else:
            values, bounds = self.ensemble.with_bounds(features, all_cores=True)
            columns = {"prediction": values, "low": bounds.low, "high": bounds.high}
            findings += bounds.findings
        if explain:
            columns |= reasons(self, self.training.typical, table, values)
        return pl.DataFrame(columns), findings

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn estimator that takes the same columns."""
        from foldwise.serve.as_sklearn import as_estimator

        if self.forecast:
            raise InputError("A forecast needs each series' history, which scikit-learn cannot pass. Use run.predict.")
        return as_estimator(self)

    def to_state(self) -> dict[str, Any]:
        members = self.ensemble.members
        for member in members:
            if "unstorable" in member.state:
                raise InputError(member.state["unstorable"])
        return {
            "ensemble": self.ensemble.to_state(),
            "own_families": [
                member.name for member in members if member.name not in NAMES and not member.family.user_grid
            ],
            "target": {"name": self.target, "classes": self.classes, "positive": self.positive},
            "columns": {name: asdict(column) for name, column in self.columns.items()},
            "inputs": self.inputs,
            "forecast": self.forecast and self.forecast.to_json(),
            "memory": vars(self.training),
            "result": to_json(self.result),
            "settings": self.settings,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], given: Iterable[Family] = ()) -> "Model":
        """`given` are the user's own families, whose code a model file does not hold."""
        families = {
            member["family"]: _family(member["family"], state["own_families"], given)
            for member in state["ensemble"]["members"]
        }
        forecast = None
        if state["forecast"]:
            from foldwise.forecast.spec import ForecastSpec

            forecast = ForecastSpec.from_json(state["forecast"])
        target, result = state["target"], from_json(RunResult, state["result"])
        return cls(
            ensemble=Ensemble.from_state(state["ensemble"], families),
            target=target["name"],
            classes=tuple(target["classes"]),
            positive=target["positive"],
            columns={name: Column(**column) for name, column in state["columns"].items()},
            inputs=dict(state["inputs"]),
            settings=state["settings"],
            forecast=forecast,
            training=TrainingSummary(**state["memory"]),
            metric=metric_of(result),
            result=result,
        )


def label_columns(classes: tuple[Any, ...], codes: Array, probabilities: Array) -> dict[str, Any]:
    by_class = np.ascontiguousarray(probabilities.T)
    return {
        "prediction": pl.Series(classes).gather(codes),
        **{f"probability_{label}": column for label, column in zip(classes, by_class, strict=True)},
    }


def _family(name: str, own_families: list[str], given: Iterable[Family]) -> Family:
    if name not in NAMES and name not in own_families:
        from foldwise.families.estimator.family import EstimatorFamily

        return EstimatorFamily(name, None, {})
    family = next((each for each in given if each.name == name), None) or installed_family(name)
    if family is None:
        raise InputError(
            f"This model needs the family {name!r}, whose code a model file does not hold. Install the package that "
            "has it, or open the model with foldwise.load(path, families=[...])."
        )
    return family
