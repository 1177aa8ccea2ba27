"""An inner search: it chooses a model from its own splits' predictions, and from nothing else."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.calibration import calibrated, fit_calibrations, log_shares
from foldwise.ensemble.conformal import fit_bands
from foldwise.ensemble.ensemble import PostProcessor
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.target_transform import POWERS, TARGET_FORM, allows
from foldwise.metrics.base import Metric
from foldwise.metrics.cutoff import Cutoff
from foldwise.metrics.registry import LOG_LOSS, ROC_AUC
from foldwise.search.blend import BlendLoss, blend_weights
from foldwise.search.costs import SCORED_AT_ONCE
from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.plan import CandidatePath, shared_fit, simplicity
from foldwise.search.target_forms import suited_forms
from foldwise.solvers.linear.design import slices
from foldwise.splits.layout import Split
from foldwise.target import Target

CandidateRef = tuple[CandidatePath, int]  # a candidate, by its position in its path

_TIE = 1e-9
_MANY_SERIES = 10
_FEWEST_ROWS = 5  # splits that score fewer rows than this are pooled


@dataclass(frozen=True)
class Objective:
    """What an inner search optimises, and how it may choose."""

    metric: Metric
    blend: bool = True
    one_se: bool = False
    own_boundary: bool = False  # a model that the user fixed keeps its own decision rule
    cutoff: Cutoff | None = None  # the user's rule for the threshold, which overrides that and the metric's


@dataclass(frozen=True)
class Selection:
    """The candidates that an inner search chose, with the post-processor fitted for them."""

    picks: list[CandidateRef]  # heaviest first
    best: CandidateRef
    postprocessor: PostProcessor


@dataclass(frozen=True)
class PathScores:
    scores: Array  # (candidates, splits)
    utilities: Array  # higher is better; -inf for a candidate that failed
    blend_losses: Array  # what a blend's members are picked by: the metric, but log loss in place of the noisy AUC


class InnerSearch:
    """Scores candidates on one list of splits, and chooses among them. There is one for each outer fold."""

    def __init__(self, cache: FitCache, objective: Objective, splits: list[Split], sets: list[int]) -> None:
        self.cache, self.objective, self.splits, self.sets = cache, objective, splits, sets
        self._rows = np.concatenate([split.test for split in splits])
        self.target = cache.data.target.take(self._rows)
        self.ends = np.cumsum([len(split.test) for split in splits])
        self.path_scores: dict[CandidatePath, PathScores] = {}
        self.prior = np.zeros(self.target.n_classes)
        if self.target.n_classes and not objective.own_boundary:
            self.prior = log_shares(self.target)
        self._calibrations: dict[CandidateRef, Array] = {}
        self._blends: dict[tuple[CandidateRef, ...], Array] = {}
        self._parts = [(rows, self.target.take(rows)) for rows in np.split(np.arange(self.ends[-1]), self.ends[:-1])]

    @cached_property
    def known(self) -> Rows:
        """The rows whose labels this search may read."""
        used = np.zeros(len(self.cache.data.target.values), bool)
        for split in self.splits:
            used[split.train] = used[split.test] = True
        weights = self.cache.data.target.weights
        return np.flatnonzero(used if weights is None else used & (weights > 0))

    @cached_property
    def _forms(self) -> frozenset[str]:
        return suited_forms(self.cache.data.target.values[self.known], self.objective.metric)

    @cached_property
    def target_range(self) -> TargetRange:
        data = self.cache.data
        return TargetRange.of_target(data.target.take(self.known), data.dependence.take(self.known).times)

    @cached_property
    def _limits(self) -> TargetRange:
        """The range of the predictions."""
        limits, share = self.target_range, self.objective.metric.least_prediction
        if not share or limits.low != 0:
            return limits
        return replace(limits, low=share * float(self.cache.data.target.values[self.known].mean()))

    def admits(self, path: CandidatePath) -> bool:
        """Whether the path's form of the target is one for this search's rows."""
        if path.needs or path.unless:
            return path.needs in self._forms if path.needs else path.unless not in self._forms
        form = path.candidates[0].get(TARGET_FORM)
        return not (form and path.final_only) or allows(form, self.cache.data.target.values[self.known])

    def keys(self, path: CandidatePath) -> list[FitKey]:
        return [(path, position) for position in self.sets]

    def only(self, split: int) -> "InnerSearch":
        return InnerSearch(self.cache, self.objective, [self.splits[split]], [self.sets[split]])

    def add_scores(self, path: CandidatePath) -> None:
        """Score a path, if it has been fitted on every split."""
        if path in self.path_scores or any(key not in self.cache.fits for key in self.keys(path)):
            return
        count = len(path.candidates)
        scores, utilities = np.full((count, len(self.splits)), np.nan), np.full(count, -np.inf)
        losses = np.full(count, np.inf)
        for part in slices(count, max(1, SCORED_AT_ONCE // (len(self._rows) * max(self.target.n_classes, 1)))):
            outputs = self._outputs(path, part)
            sound = np.isfinite(outputs).reshape(len(outputs), -1).all(axis=1)
            if len(at := part.start + np.flatnonzero(sound)):
                scores[at], utilities[at], losses[at] = self._judge(path, outputs[sound], at)
        self.path_scores[path] = PathScores(scores, utilities, losses)

    def rule_out(self, pick: CandidateRef) -> None:
        self.path_scores[pick[0]].utilities[pick[1]] = -np.inf

    def utility(self, pick: CandidateRef) -> float:
        return float(self.path_scores[pick[0]].utilities[pick[1]])

    def best(self, paths: list[CandidatePath], margin: float = 0.0) -> CandidateRef | None:
        """The simplest of these paths' candidates that score within `margin` of the highest."""
        top = max((self.path_scores[path].utilities.max() for path in paths), default=-np.inf)
        if top == -np.inf:
            return None
        floor = top - margin - _TIE * abs(top)
        tied = [(path, int(at)) for path in paths for at in np.flatnonzero(self.path_scores[path].utilities >= floor)]
        families = self.cache.plan.families

        def complexity(pick: CandidateRef) -> tuple[object, ...]:
            path, at = pick
            return list(families).index(path.family), simplicity(families[path.family], path.candidates[at])

        return min(tied, key=complexity)

    def leaders(self) -> list[CandidateRef]:
        """The best candidate of each path, where a path and its widenings count as one."""
        found: dict[str, tuple[float, CandidateRef]] = {}
        for path, scored in self.path_scores.items():
            losses = np.where(scored.utilities > -np.inf, scored.blend_losses, np.inf)
            fit, at = shared_fit(self.cache.plan.families[path.family], path.candidates[0]), int(losses.argmin())
            if losses[at] < found.get(fit, (np.inf,))[0]:
                found[fit] = losses[at], (path, at)
        return [pick for _, pick in found.values()]

    def losses(self, picks: list[CandidateRef]) -> BlendLoss:
        values, metric = [self._values(pick) for pick in picks], self.objective.metric
        if metric.blend_loss == "own":
            return BlendLoss.of([self.target.restored(each) for each in values], self.target, metric)
        return BlendLoss.of(values, self._as_learned(), metric)

    def lead(self, pick: CandidateRef, rivals: list[CandidateRef]) -> float:
        """The share by which the best of the rivals has more loss than the pick; infinite if none has a score."""
        scored = [each for each in rivals if each[0] in self.path_scores and self.utility(each) > -np.inf]
        if not scored:
            return np.inf
        losses = self.losses([pick, min(scored, key=lambda each: self.path_scores[each[0]].blend_losses[each[1]])])
        own, other = map(float, losses.total(losses.signal))
        return (other - own) / max(abs(own), _TIE)

    def members(self) -> dict[CandidateRef, float]:
        """The candidates to use, heaviest first, with their weights; none if all have failed."""
        best = self.best(list(self.path_scores))
        if best is None:
            return {}
        if self.objective.one_se and len(self.splits) > 1:
            scores = self.path_scores[best[0]].scores[best[1]]
            size = np.abs(scores).max() or 1.0  # keeps the squares finite
            error = np.nan_to_num(size * (scores / size).std(ddof=1) / np.sqrt(len(scores)))
            return {self.best(list(self.path_scores), float(error)) or best: 1.0}
        if not self.objective.blend or len(leaders := tuple(self.leaders())) < 2:
            return {best: 1.0}
        if leaders not in self._blends:
            self._blends[leaders] = blend_weights(self.losses(list(leaders)))
        weights = self._blends[leaders]
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        return {leaders[at]: float(weights[at]) for at in order} if len(order) > 1 else {best: 1.0}

    def select(self) -> Selection | None:
        members, best = self.members(), self.best(list(self.path_scores))
        if best is None:
            return None
        if len(members) == 1:
            return self.alone(*members)
        return Selection(list(members), best, self._postprocessor(list(members), np.array(list(members.values()))))

    def alone(self, pick: CandidateRef) -> Selection:
        return Selection([pick], pick, self._postprocessor([pick], np.ones(1)))

    def _postprocessor(self, picks: list[CandidateRef], weights: Array) -> PostProcessor:
        outputs = [self._outputs_of(pick)[0] for pick in picks]
        if not self.target.n_classes:
            factors = np.array([self._factor(path, each) for (path, _), each in zip(picks, outputs, strict=True)])
            blend = PostProcessor(weights, factors=factors, limits=self._limits)
            if self.target.offset is None:
                return blend
            series = self.cache.data.dependence.groups
            many = series is not None and series.max() + 1 >= _MANY_SERIES  # whose hard periods even out
            blocks = [] if many else [rows for rows, _ in self._parts]
            return replace(blend, bands=fit_bands(blend.values(outputs), self.target.learned, blocks))
        calibrations = np.array([self._calibration(pick) for pick in picks])
        postprocessor = PostProcessor(weights, calibrations, self.prior)
        if len(picks) > 1:
            postprocessor = replace(
                postprocessor, recalibration=fit_calibrations(postprocessor.mixed(outputs), self.target, self.prior)
            )
        if self.target.positive is None:
            return postprocessor
        if self.objective.own_boundary and self.objective.cutoff is None:
            at_boundary = postprocessor.values([np.zeros(1)])
            return replace(postprocessor, threshold=float(at_boundary[0, self.target.positive]))
        return replace(postprocessor, threshold=float(self._thresholds(postprocessor.values(outputs)[None])[0]))

    def _outputs(self, path: CandidatePath, which: slice) -> Array:
        fits = zip(self.keys(path), self.splits, strict=True)
        return np.concatenate([self.cache.outputs(key, split.test, which) for key, split in fits], axis=1)

    def _outputs_of(self, pick: CandidateRef) -> Array:
        return self._outputs(pick[0], slice(pick[1], pick[1] + 1))

    def _calibration(self, pick: CandidateRef) -> Array:
        if pick not in self._calibrations:
            outputs = self._outputs_of(pick)
            self._calibrations[pick] = fit_calibrations(outputs, self.target, self.prior)[0]
        return self._calibrations[pick]

    def _values(self, pick: CandidateRef) -> Array:
        outputs = self._outputs_of(pick)
        if not self.target.n_classes:
            return self._quantities(pick[0], outputs)[0]
        return calibrated(outputs, self._calibration(pick)[None], self.prior)[0]

    def _as_learned(self) -> Target:
        return replace(self.target, values=self.target.learned, offset=None)

    def _quantities(self, path: CandidatePath, outputs: Array) -> Array:
        """What each candidate would predict alone."""
        factors = np.array([self._factor(path, each) for each in outputs])
        return self._limits.clip(outputs * factors[:, None])

    def _factor(self, path: CandidatePath, outputs: Array) -> float:
        """The correction of a candidate that was fitted on the log scale, from its held-out predictions."""
        form, metric = path.candidates[0].get(TARGET_FORM), self.objective.metric
        if not form or (form in POWERS and metric.typical == "mean") or self.target.offset is not None:
            return 1.0
        positive = np.flatnonzero(outputs > 0)
        factor = metric.best_factor(self.target.take(positive), outputs[positive]) if len(positive) else 1.0
        return factor if 0 < factor < np.inf else 1.0

    def _judge(self, path: CandidatePath, outputs: Array, positions: Array) -> tuple[Array, Array, Array]:
        """The fields of `PathScores`, for the candidates at these positions."""
        is_ranked = self.target.n_classes == 2 and self.objective.metric.response == "ranking"
        by_log_loss, losses = self.objective.blend and self.objective.metric.name == ROC_AUC.name, None
        if not self.target.n_classes:
            values = self.target.restored(self._quantities(path, outputs))
        elif by_log_loss or not is_ranked:
            calibrations = fit_calibrations(outputs, self.target, self.prior)
            self._calibrations |= {(path, int(at)): each for at, each in zip(positions, calibrations, strict=True)}
            values = calibrated(outputs, calibrations, self.prior)
            losses = LOG_LOSS.score_many(self.target, values) if by_log_loss else None
        if is_ranked:  # only the order of the rows matters, and a gentle curve ties none of them
            slopes = 1 / np.maximum(np.abs(outputs).max(axis=1).astype(np.float64), 1e-9)
            values = calibrated(outputs, np.column_stack([slopes, np.zeros(len(slopes))]), self.prior)
        scores, utilities = self._evaluate(values)
        return scores, utilities, -utilities if losses is None else losses

    def _thresholds(self, probabilities: Array) -> Array:
        """One for each candidate: by the user's rule, or tuned where the metric scores two classes' labels, or 0.5."""
        if (cutoff := self.objective.cutoff) is not None:
            return np.array([cutoff.threshold(self.target, each) for each in probabilities])
        if self.target.positive is None or not self.objective.metric.needs_threshold:
            return np.full(len(probabilities), 0.5)
        return self.objective.metric.best_thresholds(self.target, probabilities)

    def _evaluate(self, values: Array) -> tuple[Array, Array]:
        """Each candidate's score on each split, and its utility over all of them."""
        metric = self.objective.metric
        if self.target.positive is not None and metric.needs_threshold:
            judged = [self._scores(each[None], cut) for each, cut in zip(values, self._thresholds(values), strict=True)]
            scores, overall = (np.concatenate(part) for part in zip(*judged, strict=True))
        else:
            scores, overall = self._scores(values, 0.5)
        if np.isnan(overall).all():  # the metric is undefined on these rows, as AUC is with one class
            losses = BlendLoss.of(list(values), self.target, self.objective.metric)
            return scores, -losses.total(losses.signal)
        return scores, np.nan_to_num(overall if metric.higher_is_better else -overall, nan=-np.inf)

    def _scores(self, values: Array, threshold: float) -> tuple[Array, Array]:
        metric = self.objective.metric
        scores = np.column_stack(
            [metric.score_many(target, values[:, rows[0] : rows[-1] + 1], threshold) for rows, target in self._parts]
        )
        if np.isnan(scores).all(axis=0).any() or min(len(split.test) for split in self.splits) < _FEWEST_ROWS:
            return scores, metric.score_many(self.target, values, threshold)
        return scores, scores.mean(axis=1)
