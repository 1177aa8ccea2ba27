"""What training and testing report. `records.to_json` turns these into result.json, which docs/formats.md describes."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from foldwise.findings import Finding
from foldwise.records import optional

RESULT_FORMAT = 1  # keys may be added; none changes its meaning

Task: TypeAlias = Literal["classification", "regression"]
SplitKind: TypeAlias = Literal["random", "stratified", "grouped", "time", "grouped_time"]
Response: TypeAlias = Literal["labels", "ranking", "probabilities", "quantities"]  # what a metric scores
Skill: TypeAlias = Literal["proven", "unproven", "none"]  # whether a model is better than its baseline


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% confidence interval."""

    value: float
    low: float
    high: float


Scores: TypeAlias = dict[str, Interval]  # by metric; one that is undefined is left out


@dataclass(frozen=True)
class SideScore(Interval):
    """The score for another question than the headline's, such as "for known values of 'shop'"."""

    name: str
    condition: str | None = optional()  # "if ...", where this may be the true score and the headline gives it too


@dataclass(frozen=True)
class CustomMetric:
    """What a saved run knows of a metric that is not built in. Its code is never saved."""

    label: str
    response: Response
    higher_is_better: bool
    perfect: float


@dataclass(frozen=True)
class RowCounts:
    read: int
    used: int
    seen_in_training: int | None = optional()
    sampled: int | None = optional()  # for a profile's relations


@dataclass(frozen=True)
class ColumnUse:
    kind: str
    used: bool
    reason: str | None = optional()


@dataclass(frozen=True)
class SealedRows:
    rows: int
    fingerprint: str
    times_tested: int = 1


@dataclass(frozen=True)
class SplitSummary:
    kind: SplitKind
    group: str | None
    time: str | None
    folds: int
    inner_folds: int
    repeats: int
    horizon: int | None  # a forecast's furthest step
    sealed: SealedRows | None
    scored_rows: int | None = optional()  # that the estimate rests on, each counted once
    first_step: int | None = optional()  # where it is for a range of steps


def steps_ahead(first: int | None, last: int) -> str:
    """A horizon in words."""
    steps = f"{first:,} to {last:,}" if first and first < last else f"{last:,}"
    return f"{steps} step{'' if last == 1 else 's'} ahead"


@dataclass(frozen=True)
class StepScore:
    """One step of a forecast on the held-out rows, in the tuning metric."""

    step: int
    score: Interval | None
    baseline: float | None
    coverage: float | None  # of the prediction intervals


@dataclass(frozen=True)
class SeriesScore:
    name: str
    forecasts: int
    score: float
    baseline: float
    coverage: float
    weak: bool  # clearly behind the baseline, or far behind the other series


@dataclass(frozen=True)
class ForecastScores:
    steps: list[StepScore]
    series: list[SeriesScore]  # of a panel of quantities, the worst first
    series_metric: str | None


@dataclass(frozen=True, kw_only=True)
class BaselineScores:
    """A baseline's scores on some rows, and the model's paired lead over it in the tuning metric."""

    scores: dict[str, float]
    beaten: bool  # whether the lead's whole interval is above zero
    difference: Interval | None


@dataclass(frozen=True, kw_only=True)
class BaselineResult(BaselineScores):
    name: str
    phrase: str  # completes "The model beats ..."
    test: BaselineScores | None = None  # on the sealed rows
    phrases: dict[str, str] = field(default_factory=dict)  # by metric: the rule that its entry in `scores` is of


@dataclass(frozen=True)
class ClassRates:
    label: Any
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


@dataclass(frozen=True)
class FamilyScore:
    family: str
    score: float | None
    difference: Interval | None  # paired, to the best family
    worse: bool  # beyond chance
    seconds: float


@dataclass(frozen=True)
class GridScore:
    """What a plain grid search would have claimed, beside the mean of the outer folds."""

    value: float
    nested: float
    overstated_by: float


@dataclass(frozen=True)
class WeakSubgroup:
    column: str
    value: str
    band: bool  # whether `value` is a range of numbers
    rows: int
    metric: str
    score: float
    others: float
    label: Any = optional()  # the class whose recall is meant; `rows` then counts that class alone


@dataclass(frozen=True)
class MemberSummary:
    family: str
    params: dict[str, Any]
    weight: float


@dataclass(frozen=True)
class ModelSummary:
    family: str  # "blend" where there are several members
    params: dict[str, Any]
    members: list[MemberSummary]


@dataclass(frozen=True)
class IntervalCoverage:
    """The level of the prediction intervals, and the share of held-out values that they held."""

    level: float
    coverage: float


@dataclass(frozen=True)
class DecisionRule:
    """How the user had the threshold set: at `level`, or so that the `goal` metric reaches `level`."""

    goal: str | None
    level: float
    miss_cost: float | None = optional()
    cost: Interval | None = optional()  # of a held-out row, in false alarms
    blind_cost: float | None = optional()  # of flagging every row or none, whichever is less


@dataclass(frozen=True)
class LiftTenth:
    rows: int
    positives: int
    lift: float
    gain: float  # the share of all positives that are in this tenth or a riskier one


@dataclass(frozen=True)
class NetBenefit:
    threshold: float
    model: float
    flag_all: float


@dataclass(frozen=True)
class CalibrationLine:
    slope: float | None
    intercept: float | None  # with the slope held at 1


@dataclass(frozen=True)
class Coefficient:
    term: str
    value: float
    low: float | None
    high: float | None
    unpenalised: float | None
    odds_ratio: float | None = optional()
    label: Any = optional()  # with more than two classes, the one whose odds are meant


@dataclass(frozen=True, kw_only=True)
class Interpretation:
    """For acting on a model and explaining it. Each part is None where it does not apply."""

    decision: DecisionRule | None = None
    own_boundary: bool = False  # whether the options left one candidate, whose threshold is then not tuned
    lift: list[LiftTenth] | None = None  # the riskiest tenth first
    net_benefit: list[NetBenefit] | None = None
    test_calibration: CalibrationLine | None = None
    coefficients: list[Coefficient] | None = None
    coefficients_note: str | None = None
    fold_names: list[str] | None = None


@dataclass(frozen=True)
class Reproduction:
    command: str
    seed: int
    fingerprint: str
    versions: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)  # the options that differ from their defaults


@dataclass(frozen=True)
class PairedScores:
    """The old and the retrained model on rows that neither was fitted on."""

    rows: int
    old: float | None
    new: float | None
    difference: Interval | None
    worse: bool
    lost_skill: bool


@dataclass(frozen=True)
class SubsetRetraining:
    old_on_new_rows: Scores | None
    comparison: PairedScores


@dataclass(frozen=True)
class Promotion:
    """Whether a retrained model replaced the one that served, and why."""

    promoted: bool
    reason: str
    new_rows: int
    old_on_new_rows: Scores | None = None
    comparison: PairedScores | None = None
    subsets: dict[str, SubsetRetraining] | None = optional()
    serving: int | None = optional()  # the version in use afterwards; None if nothing was retrained


@dataclass(frozen=True, kw_only=True)
class TaskSummary:
    """What was predicted, and the metric that it was tuned for."""

    format: int = RESULT_FORMAT
    task: Task
    target: str
    classes: list[Any] | None
    positive: Any
    metric: str
    custom_metric: CustomMetric | None = optional()


@dataclass(frozen=True, kw_only=True)
class Evaluation(TaskSummary):
    """What any set of held-out predictions shows. `train` and `nested_cv` both make one."""

    estimate: Scores
    baseline: BaselineResult
    confusion: list[list[int]] | None  # a row for each actual class
    per_class: list[ClassRates] | None


@dataclass(frozen=True, kw_only=True)
class Assessment(Evaluation):
    """An evaluation with what only a whole search shows."""

    test: Scores | None  # on the sealed rows
    headline: str
    verdict: str
    families: list[FamilyScore]  # best first
    best_grid_score: GridScore | None
    folds: list[float | None]
    training_score: float | None
    weak_subgroups: list[WeakSubgroup]
    skill: Skill | None = None


@dataclass(frozen=True, kw_only=True)
class RunRecord(TaskSummary):
    """What every result of `train` holds, with or without `--by`."""

    source: str
    rows: RowCounts
    headline: str
    findings: list[Finding]  # most important first
    passed: list[Finding]
    reproduce: Reproduction
    seconds: float
    retrain: Promotion | None = optional()


@dataclass(frozen=True, kw_only=True)
class RunResult(Interpretation, Assessment, RunRecord):
    """The result of training one model."""

    columns: dict[str, ColumnUse]
    split: SplitSummary
    model: ModelSummary
    threshold: float | None
    prediction_interval: IntervalCoverage | None
    side_scores: list[SideScore]
    forecast: ForecastScores | None = optional()
    subset: str | None = optional()  # with `--by`, the value whose rows these are

    @property
    def trained_rows(self) -> int:
        """How many rows the saved model learned from."""
        return self.rows.used - (self.split.sealed.rows if self.split.sealed else 0)


@dataclass(frozen=True)
class TrainedSubset:
    value: str
    rows: int
    folder: str
    estimate: Scores
    baseline: BaselineResult
    test: Scores | None
    model: ModelSummary


@dataclass(frozen=True)
class SkippedSubset:
    value: str
    skipped: str  # the reason
    rows: int | None = optional()


@dataclass(frozen=True, kw_only=True)
class SubsetsResult(RunRecord):
    """The result of training with `--by`."""

    by: str
    subsets: list[TrainedSubset | SkippedSubset]


@dataclass(frozen=True, kw_only=True)
class NewRowsVerdict:
    """What every result of `test` holds."""

    rows: RowCounts
    inside_interval: bool | None
    verdict: str
    findings: list[Finding]
    passed: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class NewRowsScores(NewRowsVerdict):
    """One model's scores on new labelled rows, beside its estimate."""

    test: Scores
    estimate: Scores
    confusion: list[list[int]] | None
    per_class: list[ClassRates] | None


@dataclass(frozen=True, kw_only=True)
class TestResult(TaskSummary, NewRowsScores):
    """The result of `test` for one model."""


@dataclass(frozen=True, kw_only=True)
class TestedSubset(NewRowsScores):
    value: str


@dataclass(frozen=True, kw_only=True)
class SubsetsTestResult(TaskSummary, NewRowsVerdict):
    """The result of `test` for a run with `--by`."""

    by: str
    subsets: list[TestedSubset | SkippedSubset]
