"""One level of the nesting: it chooses a model from its own splits' predictions, and from nothing else."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.metrics.scores import METRICS, score_many
from foldwise.metrics.threshold import best_threshold
from foldwise.search.blend import Losses, blend_weights
from foldwise.search.board import Board, Need
from foldwise.search.calibration import calibrated, fit_calibrations, log_shares
from foldwise.search.conformal import fit_bands
from foldwise.search.ensemble import Rule
from foldwise.search.plan import Path, simplicity
from foldwise.splits.layout import Split
from foldwise.target import Target

Pick = tuple[Path, int]  # a candidate, by its position in its path

_TIE = 1e-9
_FEWEST_ROWS = 5  # splits that score fewer rows than this are pooled


@dataclass(frozen=True)
class Goal:
    metric: str
    blend: bool = True
    one_se: bool = False
    own_boundary: bool = False  # a model that the user fixed keeps its own decision rule


@dataclass(frozen=True)
class Decision:
    picks: list[Pick]  # heaviest first
    best: Pick
    rule: Rule


@dataclass(frozen=True)
class Standing:
    scores: Array  # (candidates, splits)
    merits: Array  # higher is better; -inf for a candidate that failed


class Level:
    def __init__(self, board: Board, goal: Goal, splits: list[Split], sets: list[int]) -> None:
        self.board, self.goal, self.splits, self.sets = board, goal, splits, sets
        self._rows = np.concatenate([split.test for split in splits])
        self.target = board.problem.target.take(self._rows)
        self.ends = np.cumsum([len(split.test) for split in splits])
        self.standings: dict[Path, Standing] = {}
        self.prior = np.zeros(self.target.n_classes)
        if self.target.n_classes and not goal.own_boundary:
            self.prior = log_shares(self.target)
        self._calibrations: dict[Pick, Array] = {}
        self._parts = [(rows, self.target.take(rows)) for rows in np.split(np.arange(self.ends[-1]), self.ends[:-1])]

    def needs(self, path: Path) -> list[Need]:
        return [(path, position) for position in self.sets]

    def only(self, split: int) -> "Level":
        return Level(self.board, self.goal, [self.splits[split]], [self.sets[split]])

    def admit(self, path: Path) -> None:
        """Score a path, if it has been fitted on every split."""
        if path in self.standings or any(need not in self.board.fits for need in self.needs(path)):
            return
        outputs = self._outputs(path)
        sound = np.isfinite(outputs).reshape(len(outputs), -1).all(axis=1)
        scores, merits = np.full((len(outputs), len(self.splits)), np.nan), np.full(len(outputs), -np.inf)
        if sound.any():
            scores[sound], merits[sound] = self._judge(self._scorable(path, outputs, np.flatnonzero(sound)))
        self.standings[path] = Standing(scores, merits)

    def ban(self, pick: Pick) -> None:
        self.standings[pick[0]].merits[pick[1]] = -np.inf

    def merit(self, pick: Pick) -> float:
        return float(self.standings[pick[0]].merits[pick[1]])

    def best(self, paths: list[Path], margin: float = 0.0) -> Pick | None:
        """The simplest of these paths' candidates that score within `margin` of the highest."""
        top = max((self.standings[path].merits.max() for path in paths), default=-np.inf)
        if top == -np.inf:
            return None
        floor = top - margin - _TIE * abs(top)
        tied = [(path, int(at)) for path in paths for at in np.flatnonzero(self.standings[path].merits >= floor)]
        families = self.board.plan.families

        def plainness(pick: Pick) -> tuple[object, ...]:
            path, at = pick
            return list(families).index(path.family), simplicity(families[path.family], path.candidates[at])

        return min(tied, key=plainness)

    def leaders(self) -> list[Pick]:
        """The best candidate of each path."""
        return [pick for path in self.standings if (pick := self.best([path]))]

    def losses(self, picks: list[Pick]) -> Losses:
        return Losses.of([self._values(pick) for pick in picks], self._as_learned(), self.goal.metric)

    def decide(self) -> Decision | None:
        best = self.best(list(self.standings))
        if best is None:
            return None
        if self.goal.one_se and len(self.splits) > 1:
            scores = self.standings[best[0]].scores[best[1]]
            error = np.nan_to_num(scores.std(ddof=1) / np.sqrt(len(scores)))
            return self.alone(self.best(list(self.standings), float(error)) or best)
        leaders, groups = self.leaders(), self.board.problem.dependence.groups
        if not self.goal.blend or len(leaders) < 2:
            return self.alone(best)
        weights = blend_weights(self.losses(leaders), None if groups is None else groups[self._rows])
        if weights is None:
            return self.alone(best)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        picks = [leaders[position] for position in order]
        return Decision(picks, best, self._rule(picks, weights[order]))

    def alone(self, pick: Pick) -> Decision:
        return Decision([pick], pick, self._rule([pick], np.ones(1)))

    def _rule(self, picks: list[Pick], weights: Array) -> Rule:
        outputs = [self._outputs(path)[at] for path, at in picks]
        if not self.target.n_classes:
            dependence = self.board.problem.dependence
            blocks = [rows for rows, _ in self._parts] if dependence.group or dependence.time else None
            return Rule(weights, bands=fit_bands(Rule(weights).values(outputs), self.target.learned, blocks))
        calibrations = np.array([self._calibration(pick) for pick in picks])
        rule = Rule(weights, calibrations, self.prior)
        if len(picks) > 1:
            rule = replace(rule, recalibration=fit_calibrations(rule.mixed(outputs), self.target, self.prior))
        if self.target.positive is None:
            return rule
        if self.goal.own_boundary and not METRICS[self.goal.metric].needs_threshold:
            at_boundary = rule.values([np.zeros(1)])
            return replace(rule, threshold=float(at_boundary[0, self.target.positive]))
        return replace(rule, threshold=self._threshold(rule.values(outputs)))

    def _outputs(self, path: Path) -> Array:
        parts = [
            self.board.outputs(need, split.test) for need, split in zip(self.needs(path), self.splits, strict=True)
        ]
        return np.concatenate(parts, axis=1)

    def _calibration(self, pick: Pick) -> Array:
        if pick not in self._calibrations:
            outputs = self._outputs(pick[0])[pick[1], None]
            self._calibrations[pick] = fit_calibrations(outputs, self.target, self.prior)[0]
        return self._calibrations[pick]

    def _values(self, pick: Pick) -> Array:
        outputs = self._outputs(pick[0])[pick[1], None]
        return (calibrated(outputs, self._calibration(pick)[None], self.prior) if self.target.n_classes else outputs)[0]

    def _as_learned(self) -> Target:
        return replace(self.target, values=self.target.learned, offset=None)

    def _scorable(self, path: Path, outputs: Array, sound: Array) -> Array:
        outputs = outputs[sound]
        if not self.target.n_classes:
            return outputs if self.target.offset is None else outputs + self.target.offset
        if self.target.n_classes == 2 and self.goal.metric in ("roc_auc", "average_precision"):
            # Only the order of the rows matters, so any rising curve serves.
            slopes = 1 / np.maximum(np.abs(outputs).max(axis=1).astype(np.float64), 1e-9)
            return calibrated(outputs, np.column_stack([slopes, np.zeros(len(slopes))]), self.prior)
        calibrations = fit_calibrations(outputs, self.target, self.prior)
        self._calibrations |= {(path, int(at)): each for at, each in zip(sound, calibrations, strict=True)}
        return calibrated(outputs, calibrations, self.prior)

    def _threshold(self, probabilities: Array) -> float:
        tuned = self.target.positive is not None and METRICS[self.goal.metric].needs_threshold
        return best_threshold(self.goal.metric, self.target, probabilities) if tuned else 0.5

    def _judge(self, values: Array) -> tuple[Array, Array]:
        """Each candidate's score on each split, and its merit over all of them."""
        metric = METRICS[self.goal.metric]
        if self.target.positive is not None and metric.needs_threshold:
            judged = [self._scores(each[None], self._threshold(each)) for each in values]
            scores, overall = (np.concatenate(part) for part in zip(*judged, strict=True))
        else:
            scores, overall = self._scores(values, 0.5)
        if np.isnan(overall).all():  # the metric is undefined on these rows, as AUC is with one class
            losses = Losses.of(list(values), self.target, self.goal.metric)
            return scores, -losses.total(losses.signal)
        return scores, np.nan_to_num(overall if metric.higher_is_better else -overall, nan=-np.inf)

    def _scores(self, values: Array, threshold: float) -> tuple[Array, Array]:
        metric = self.goal.metric
        scores = np.column_stack(
            [score_many(metric, target, values[:, rows[0] : rows[-1] + 1], threshold) for rows, target in self._parts]
        )
        if np.isnan(scores).all(axis=0).any() or min(len(split.test) for split in self.splits) < _FEWEST_ROWS:
            return scores, score_many(metric, self.target, values, threshold)
        return scores, scores.mean(axis=1)
