"""What it takes to repeat a run: its settings, command, data fingerprint and library versions."""

import json
import platform
import shlex
from dataclasses import dataclass, fields
from functools import cache
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np

from foldwise.assess.rowhash import row_hashes
from foldwise.ensemble.training_data import digest
from foldwise.keywords import as_arguments
from foldwise.options import ResourceOptions, TrainOptions
from foldwise.results import Reproduction
from foldwise.tables.sources.location import describe
from foldwise.tables.table import Table
from foldwise.training.test_rows import is_table
from foldwise.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "polars", "lightgbm", "scikit-learn")


@dataclass(frozen=True)
class Provenance:
    """Which data and options a run was made from."""

    source: str
    target: str
    options: TrainOptions  # as the user gave them
    fingerprint: str
    cores: int

    def reproduction(self) -> Reproduction:
        settings = saved_settings(self.options)
        return Reproduction(self._command(), self.options.seed, self.fingerprint, versions(), settings)

    def identity(self) -> str:
        """A digest that is the same only for runs whose finished fits are interchangeable."""
        return digest(self.target, self.fingerprint, saved_settings(self.options), self.options.memory, versions())

    def _command(self) -> str:
        settings = {"target": self.target, **saved_settings(self.options), "time_limit": self.options.time_limit}
        return shlex.join(["foldwise", "train", self.source, *as_arguments(settings)])


def saved_settings(options: TrainOptions) -> dict[str, Any]:
    """The options that differ from their defaults, as JSON. Those about this machine are left out."""
    defaults, local = TrainOptions(), {field.name for field in fields(ResourceOptions)}
    given = {name: value for name, value in vars(options).items() if name not in local}
    if is_table(options.test):
        given["test"] = describe(options.test)
    plain = json.loads(json.dumps(given, default=_plain))
    return {name: value for name, value in plain.items() if value != getattr(defaults, name)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range | set):
        return sorted(value)
    return str(value) if isinstance(value, PathLike) else repr(value)


def fingerprint(table: Table) -> str:
    kinds = [(name, column.kind) for name, column in table.columns.items()]
    return digest(kinds, row_hashes(table, list(table.columns)))


@cache
def versions() -> dict[str, str]:
    return {
        "foldwise": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in _LIBRARIES},
    }
