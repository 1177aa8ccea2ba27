"""How many clusters there are, and whether they are real. It works on a sample, so its cost is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.cluster_reference import Parts, flat, one_peak
from foldwise.recipe.kmeans import fit_centres
from foldwise.recipe.reduction import Components

SAMPLE_ROWS = 2_000
USUAL_MOST, MOST = 10, 25  # clusters tried
ROWS_PER_CLUSTER = 3
STARTS = 4
RESAMPLES = 6
DRAWS = 3  # of each kind of reference table
STABLE = 0.7
FEWEST_TO_DIVIDE, CLEAN_RATIO = 30, 1.2
LEAST_LEAD, RELATIVE_LEAD, SAMPLING_LEAD = 0.01, 0.06, 1.0


@dataclass(frozen=True)
class Trial:
    k: int
    silhouette: float
    reference: float  # the silhouette of like data with no clusters
    needed: float  # the silhouette that is clearly above that
    stability: float  # mean adjusted Rand index between these clusters and those of resampled rows
    labels: Array  # of the sample

    @property
    def real(self) -> bool:
        return self.silhouette > self.needed and self.stability >= STABLE


@dataclass(frozen=True)
class Judge:
    sample: Array  # as it is clustered
    prepared: Array  # the same rows before any reduction to components
    parts: Parts
    components: int | None
    seed: int

    @cached_property
    def references(self) -> list[list[Array]]:
        """Draws of each kind, reduced as the sample was."""

        def reduced(table: Array) -> Array:
            return Components.fit(table, self.components, self.seed).apply(table) if self.components else table

        random = np.random.default_rng(self.seed)
        return [[reduced(kind(self.prepared, self.parts, random)) for _ in range(DRAWS)] for kind in (one_peak, flat)]

    def best(self, trials: list[Trial]) -> Trial:
        """The real clusters that lead the reference by most; failing that, the stable cut of best silhouette."""
        real = {trial.k: trial for trial in trials if trial.real}
        if not real:
            return max(trials, key=lambda trial: (trial.stability >= STABLE, trial.silhouette))
        best = max(real.values(), key=lambda trial: trial.silhouette - trial.reference)
        while best.k + 1 in real and self._parts_cleanly(best, real[best.k + 1]):
            best = real[best.k + 1]
        return best

    def _parts_cleanly(self, coarse: Trial, fine: Trial) -> bool:
        """Whether the cluster that one more would divide is really two. Silhouettes favour merging near neighbours."""
        shared = np.zeros((coarse.k, fine.k), int)
        np.add.at(shared, (coarse.labels, fine.labels), 1)
        rows = coarse.labels == np.sort(shared)[:, -2].argmax()
        if rows.sum() < FEWEST_TO_DIVIDE:
            return False
        halves = replace(self, sample=self.sample[rows], prepared=self.prepared[rows])._trials([2])[0]
        return halves.real and halves.silhouette > CLEAN_RATIO * halves.reference

    def try_counts(self, most: int | None, also: int | None) -> list[Trial]:
        possible = min(len(np.unique(self.sample, axis=0)), max(2, len(self.sample) // ROWS_PER_CLUSTER))
        counts = list(range(2, min(most or USUAL_MOST, possible) + 1))
        trials = self._trials(counts + ([also] if also and also not in counts else []))
        while most is None and also is None and _rising(trials) and trials[-1].k < min(MOST, possible):
            trials += self._trials(range(trials[-1].k + 1, min(trials[-1].k + 5, possible) + 1))
        return trials

    def _trials(self, counts: Sequence[int]) -> list[Trial]:
        labels = [self._cut(self.sample, self.sample, k, STARTS) for k in counts]
        scores = silhouettes(self.sample, labels)
        kinds = [[self._chance(table, counts) for table in draws] for draws in self.references]
        reference = np.mean(kinds, axis=1).max(axis=0)
        lead = LEAST_LEAD + reference * (RELATIVE_LEAD + SAMPLING_LEAD / np.sqrt(len(self.sample)))
        return [
            Trial(k, float(score), float(chance), float(chance + margin), self._stability(k, found), found)
            for k, score, chance, margin, found in zip(counts, scores, reference, lead, labels, strict=True)
        ]

    def _chance(self, table: Array, counts: Sequence[int]) -> Array:
        return silhouettes(table, [self._cut(table, table, k, 1) for k in counts])

    def _stability(self, k: int, labels: Array) -> float:
        from sklearn.metrics import adjusted_rand_score

        draws = np.random.default_rng([self.seed, k]).integers(len(labels), size=(RESAMPLES, len(labels)))
        others = (self._cut(self.sample[rows], self.sample, k, 2) for rows in draws)
        return float(np.mean([adjusted_rand_score(labels, other) for other in others]))

    def _cut(self, fitted_on: Array, x: Array, k: int, starts: int) -> Array:
        centres = fit_centres(fitted_on, k, self.seed, starts=starts)
        return (x @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def _rising(trials: list[Trial]) -> bool:
    best = max(trials, key=lambda trial: trial.silhouette - trial.needed)
    return best.silhouette > best.needed and best.k >= trials[-1].k - 1


def silhouettes(x: Array, labellings: Sequence[Array]) -> Array:
    """The mean silhouette of each labelling. The distances, which are most of the work, are taken once for all."""
    distances = _distances(x)
    rows, scores = np.arange(len(x)), []
    for labelling in labellings:
        _, labels, sizes = np.unique(labelling, return_inverse=True, return_counts=True)
        totals = distances @ np.eye(len(sizes), dtype=np.float32)[labels]
        within = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
        totals[rows, labels] = np.inf
        between = (totals / sizes).min(axis=1)
        counted = (sizes[labels] > 1) & np.isfinite(between) & (between > 0)  # the other rows score 0
        scores.append(((between - within)[counted] / np.maximum(between, within)[counted]).sum() / len(x))
    return np.array(scores)


def _distances(x: Array) -> Array:
    """In units of the largest coordinate, since a silhouette has no unit."""
    centred = x - x.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    norms, ones = np.square(centred).sum(axis=1), np.ones(len(x))
    squares = (np.column_stack([centred, norms, ones]) @ np.column_stack([-2 * centred, ones, norms]).T).astype("f4")
    return np.sqrt(np.abs(squares, out=squares), out=squares)
