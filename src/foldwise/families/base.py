"""What a model family is. Its unit of work is one prepared training set and a whole grid."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from foldwise import threads
from foldwise.arrays import Array

Params: TypeAlias = dict[str, Any]  # plain JSON values
State: TypeAlias = dict[str, Any]  # a fitted model: numeric arrays, text and plain JSON values
Effort: TypeAlias = Literal["quick", "normal", "thorough"]


@dataclass(frozen=True)
class Shape:
    """What a plan may know about the data. It holds nothing of the labels but the number of classes."""

    rows: int  # of one training set
    columns: int  # after preparation
    n_classes: int  # 0 for regression
    spread: float = 1.0  # the sum of the prepared columns' variances
    filled: float = 1.0  # the share of their cells that are not zero


@dataclass(frozen=True)
class TrainingSet:
    """Prepared rows to fit on. Quantities in `y` are standardised, and a family predicts in the same units.

    With a `power`, they are instead divided by their mean, and a family predicts the logarithm of the expected value.
    """

    x: Array  # C-ordered, float32 or float64
    y: Array  # float64 quantities, or intp codes in range(n_classes) with every code present
    n_classes: int  # 0 for regression, otherwise 2 or more
    weights: Array | None = None
    categorical: tuple[int, ...] = ()  # columns of unordered codes; only in the "native" form, with many classes
    seed: int = 0
    memory: int = 2**31  # bytes of working memory that one call may take
    checkpoint: Callable[[], None] = threads.checkpoint  # call at least twice a second; it raises to cancel the work
    warn: Callable[[str], None] = lambda message: None  # for a fit that hit its iteration cap
    power: float = 0.0  # of the Tweedie deviance to minimise, 1 for Poisson's; only for a family with a `link_cost`


class Family(ABC):
    """A kind of model, which fits and predicts a whole grid of candidates on one training set.

    It never sees the labels of the rows it predicts, and never scores, selects, prints or starts threads.
    Its raw output for m rows has shape (m,) for regression; for classification it is whatever `logits` takes.
    """

    name: str
    form: Literal["scaled", "native", "ordinal", "given"]  # of its inputs; see foldwise.recipe
    defaults: Params  # every parameter that a candidate may set, with the value it has otherwise

    # Traits, which are all that the planner, the checks and the report know of a family.
    label = ""  # its name in words, if `name` will not do
    queue = (1.0, 1.0)  # its first path's place in the order of work, and the step to each further one
    essential = False  # whether rows and folds are given up for its first path, under a limit
    memorises = False  # whether it recalls its training rows by design, so that a high training score is no warning
    prediction_cost = 0.3  # of predicting a split's test rows, as a share of `seconds`
    libraries: tuple[str, ...] = ("numba",)  # large ones that fitting imports
    user_grid = False  # whether `grid` is the user's own, and so is tried in full and never changed
    own_target = False  # whether it gets a quantity as it is, neither standardised nor in another form
    skewed_forms: tuple[str | None, ...] = (None,)  # for a skewed quantity, the forms that its paths take in turn
    extra_forms: tuple[str, ...] = ()  # and those in which its first path is tried as well

    @abstractmethod
    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        """Default candidates, with the most promising path first: a time limit cuts from the end."""

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        """The paths, by name, that the default portfolio is chosen from. Only a built-in family needs them."""
        return {}

    def for_keeping(self, shape: Shape, params: Params) -> Params:
        """What to change in a candidate of the pool for the one fit that is saved, to make it steadier."""
        return {}

    def check(self, params: Params, n_classes: int) -> None:  # noqa: B027
        """Raise InputError for a value that the family cannot use."""

    def simplicity(self, params: Params) -> tuple[float, ...]:
        """A sort key that puts simpler models first; they win ties."""
        return ()

    @abstractmethod
    def path(self, params: Params) -> Params:
        """The parameters that need work of their own. Candidates that agree on these come from one shared fit."""

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        """A rough, deterministic guess at one core's time to fit one path and predict `shape.rows // 2` rows."""
        return 0.01 + 2e-6 * shape.rows * shape.columns

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        """A guess at one path's peak memory beside its matrices, with so many rows to predict and `memory` allowed."""
        return 8 * shape.rows * shape.columns + min(allowed, 12 * shape.rows**2 + 2**23)

    def link_cost(self, params: Params) -> float | None:
        """How many times longer the path takes with a `TrainingSet.power`; None if it cannot be fitted so."""
        return None

    @abstractmethod
    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        """Yield (position in `candidates`, raw output for `x`) in any order, as if each had been fitted alone.

        A path's outputs are the same to the last bit whichever other paths are in the call.
        """

    @abstractmethod
    def fit(self, train: TrainingSet, params: Params) -> State: ...

    @abstractmethod
    def predict(self, state: State, x: Array) -> Array:
        """The raw output. It imports no scikit-learn, and a row gets the same answer alone as in a batch."""

    def logits(self, raw: Array, n_classes: int) -> Array:
        """Finite (m, n_classes) scores whose softmax is the uncalibrated probability. By default, the raw output."""
        return raw

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        """Candidates one step past the edge of the grid that `best` lies on; none if it is inside or at a limit."""
        return []

    def notice(self, params: Params) -> str | None:
        """What users must be told when this candidate is tried, such as that it is an approximation."""
        return None

    def coefficient_sizes(self, state: State) -> Array | None:
        """For a model that is linear in its inputs, the size of each one's coefficients; otherwise None."""
        return None

    def is_penalised(self, params: Params, n_classes: int) -> bool:
        """Whether a linear model's coefficients differ from the maximum likelihood ones by design."""
        return True
