"""A fitted model: one or more members, and the post-processor that turns their outputs into a prediction."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.calibration import as_outputs, calibrated
from foldwise.ensemble.conformal import ConformalBands
from foldwise.ensemble.error_scale import Predicted
from foldwise.ensemble.prediction_intervals import Bounds, PredictionIntervals
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.target_transform import TargetTransform
from foldwise.ensemble.training_data import PreparedSplit, family_part, recipe_part
from foldwise.families.base import Family, Params, State
from foldwise.recipe.features import Features
from foldwise.recipe.fit import Recipe
from foldwise.resources import cores_allowed
from foldwise.threads import single_threaded_libraries

_BATCH_CELLS = 2**19
_MOST_THREADS = 8


@dataclass(frozen=True)
class PostProcessor:
    """Blend weights, calibration and threshold, all fitted on held-out predictions."""

    weights: Array
    calibrations: Array | None = None  # one for each member; none for regression
    prior: Array | None = None
    recalibration: Array | None = None  # of a blend's average
    threshold: float | None = None
    bands: ConformalBands | None = None  # the prediction intervals of a forecast, or of a model of format 1
    factors: Array | None = None  # for each member's quantities: one that learned logarithms aims at the median
    limits: TargetRange = TargetRange()  # noqa: RUF009 (it is frozen)

    def values(self, outputs: Sequence[Array]) -> Array:
        """Quantities, or (rows, classes) probabilities, from each member's decoded output."""
        if self.calibrations is None or self.prior is None:
            weights = self.weights if self.factors is None else self.weights * self.factors
            return self.limits.clip(np.einsum("m,mr->r", weights, np.stack(outputs)))
        if self.recalibration is None:
            return calibrated(np.stack(outputs), self.calibrations, self.prior)[0]
        return calibrated(self.mixed(outputs), self.recalibration, self.prior)[0]

    def with_disagreement(self, outputs: Sequence[Array]) -> Array:
        """(rows, 2): the quantities, and the members' mean distance from them."""
        values, each = self.values(outputs), np.stack(outputs) * (1 if self.factors is None else self.factors[:, None])
        return np.column_stack([values, np.einsum("m,mr->r", self.weights, np.abs(each - values))])

    def mixed(self, outputs: Sequence[Array]) -> Array:
        """The members' calibrated log odds, averaged, as the output of one candidate."""
        assert self.calibrations is not None and self.prior is not None
        each = as_outputs(calibrated(np.stack(outputs), self.calibrations, self.prior))
        return np.einsum("m,m...->...", self.weights, each)[None]


@dataclass(frozen=True)
class Member:
    """One fitted candidate, with its own recipe."""

    name: str
    family: Family
    params: Params
    recipe: Recipe
    target_transform: TargetTransform
    state: State

    @classmethod
    def fit(cls, name: str, family: Family, params: Params, prepared: PreparedSplit) -> "Member":
        state = family.fit(prepared.train, family_part(params))
        return cls(name, family, params, prepared.recipe, prepared.target_transform, state)

    @classmethod
    def from_state(cls, saved: Mapping[str, Any], family: Family) -> "Member":
        recipe, target_transform = Recipe.from_state(saved["recipe"]), TargetTransform(**saved["coding"])
        return cls(saved["family"], family, saved["params"], recipe, target_transform, saved["state"])

    def to_state(self) -> dict[str, Any]:
        return {
            "family": self.name,
            "params": self.params,
            "recipe": self.recipe.to_state(),
            "coding": asdict(self.target_transform),
            "state": self.state,
        }


@dataclass(frozen=True)
class Ensemble:
    members: list[Member]
    postprocessor: PostProcessor
    intervals: PredictionIntervals | None = None

    def values(self, features: Features, all_cores: bool = False) -> Array:
        return self._in_batches(self.postprocessor.values, features, all_cores)

    def with_bounds(self, features: Features, all_cores: bool = False) -> tuple[Array, Bounds]:
        """Quantities, and their prediction intervals."""
        values, disagreement = self._in_batches(self.postprocessor.with_disagreement, features, all_cores).T.copy()
        if self.intervals:
            return values, self.intervals.around(Predicted(features, values, disagreement))
        assert self.postprocessor.bands is not None
        return values, Bounds(*self.postprocessor.bands.around(values), [])

    def _in_batches(self, combine: Callable[[list[Array]], Array], features: Features, all_cores: bool) -> Array:
        def combined(batch: Features) -> Array:
            return combine(self._outputs(batch))

        width = max(len(member.recipe.sources) for member in self.members)
        size = max(_BATCH_CELLS // max(width, 64), 256)
        if len(features) <= size:
            return combined(features)
        rows = np.arange(len(features))
        batches = [features.take(rows[start : start + size]) for start in rows[::size]]
        if not all_cores:
            return np.concatenate([combined(batch) for batch in batches])
        with single_threaded_libraries(), ThreadPoolExecutor(min(cores_allowed(None), _MOST_THREADS)) as pool:
            return np.concatenate(list(pool.map(combined, batches)))

    def _outputs(self, features: Features) -> list[Array]:
        matrices: dict[str, Array] = {}
        outputs = []
        for member in self.members:
            preparation = f"{member.family.form} {recipe_part(member.params)}"
            if preparation not in matrices:
                matrices[preparation] = member.recipe.transform(features)
            raw = member.family.predict(member.state, matrices[preparation])
            outputs.append(member.target_transform.decode(member.family, raw))
        return outputs

    def to_state(self) -> dict[str, Any]:
        return {
            "members": [member.to_state() for member in self.members],
            "rule": asdict(self.postprocessor),
            "intervals": self.intervals and self.intervals.to_state(),
        }

    @classmethod
    def from_state(cls, saved: Mapping[str, Any], families: Mapping[str, Family]) -> "Ensemble":
        members = [Member.from_state(member, families[member["family"]]) for member in saved["members"]]
        rule = dict(saved["rule"])
        rule["bands"] = rule["bands"] and ConformalBands(**rule["bands"])
        rule["limits"] = TargetRange(**rule.get("limits", {}))
        intervals = saved.get("intervals")
        return cls(members, PostProcessor(**rule), PredictionIntervals.from_state(intervals) if intervals else None)
