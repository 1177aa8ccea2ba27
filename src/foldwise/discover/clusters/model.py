"""A fitted clustering, as plain data. It assigns new rows with numpy alone."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.recipe.features import Features
from foldwise.recipe.kmeans import nearest
from foldwise.recipe.novelty import out_of_range
from foldwise.recipe.recipe import Recipe
from foldwise.recipe.state import require, require_numbers
from foldwise.tables.table import Column, Table

KIND = "clusters"  # of the model file


@dataclass(frozen=True)
class ClusterModel:
    columns: dict[str, Column]
    recipe: Recipe
    centres: Array
    inputs: dict[str, Any]  # see foldwise.recipe.novelty

    def assign(self, table: Table) -> Array:
        """Each row's cluster, from 1 for the largest."""
        return nearest(self.centres, self.recipe.transform(self._features(table))) + 1

    def out_of_range(self, table: Table) -> list[Finding]:
        return out_of_range(self.inputs, self._features(table))

    def _features(self, table: Table) -> Features:
        return Features.from_table(table, list(self.columns))

    def to_state(self) -> dict[str, Any]:
        columns = [[name, asdict(column)] for name, column in self.columns.items()]
        return {"columns": columns, "recipe": self.recipe.to_state(), "centres": self.centres, "inputs": self.inputs}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ClusterModel":
        try:
            columns = {name: Column(**column) for name, column in state["columns"]}
            model = cls(columns, Recipe.from_state(state["recipe"]), state["centres"], state["inputs"])
            require(np.size(model.centres), "it has no centres")
            require_numbers(model.centres, len(model.centres), len(model.recipe.output_names))
            require(set(model.recipe.encoding.sources()) <= {*columns, ""}, "it names unknown columns")
        except (ValueError, TypeError, LookupError) as error:
            raise InputError("The cluster model is damaged. Run foldwise cluster again.") from error
        return model
