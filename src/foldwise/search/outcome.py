"""What a finished search hands to the layers that assess and report it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from foldwise.arrays import Array, Rows
from foldwise.ensemble.conformal import ConformalBands
from foldwise.ensemble.training_data import Candidate
from foldwise.families.base import Family
from foldwise.metrics.base import Metric
from foldwise.metrics.heldout import HeldOut
from foldwise.splits.layout import Layout

if TYPE_CHECKING:
    from foldwise.recipe.features import Features


@dataclass(frozen=True)
class TuningScores:
    """What one inner search scored and chose, for an outer fold or for the final model."""

    members: dict[int, float]  # blend weight by position in `SearchOutcome.candidates`, heaviest first
    best: int  # the best single candidate
    scores: Array  # (candidates, the search's splits) in the tuning metric; NaN where dropped, cut or failed
    threshold: float | None  # for the positive class's probability, when there are two classes
    bands: ConformalBands | None = None  # a forecast's prediction intervals


@dataclass(frozen=True)
class ModelForCharts:
    """The final model with all its members, for importance, effects and learning curves.

    Predictions are quantities, or (rows, classes) probabilities. In a forecast they are like `Target.learned`.
    """

    predict: Callable[["Features"], Array]
    refit: Callable[[Rows], Callable[["Features"], Array]]  # the same members and weights on these rows; thread-safe
    fit_seconds: float  # deterministic guesses at one core's time: to fit, for each training row,
    predict_seconds: float  # and to predict one row


@dataclass(frozen=True)
class SearchOutcome:
    """A nested search's held-out predictions and tuning scores, which is all that `assess` reads."""

    metric: Metric
    layout: Layout
    families: dict[str, Family]
    candidates: list[Candidate]
    outer: list[TuningScores]
    final: TuningScores
    held_out: HeldOut  # the whole procedure on the outer folds: the estimate
    by_family: dict[str, HeldOut]  # each family's best on the outer folds, chosen on inner folds
    training: HeldOut  # the final model on (a sample of) its own training rows
    sealed: HeldOut | None
    family_seconds: dict[str, float]  # measured core time
    planned_seconds: float  # deterministic guess at the whole search's core time
    on_edge: list[str]  # parameters such as "svm.C" whose best value is still on the grid's edge
    saved: ModelForCharts
