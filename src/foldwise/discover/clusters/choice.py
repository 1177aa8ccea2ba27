"""How many clusters there are, and whether they are real. It works on a sample, so its cost is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.clusters.reference import Parts, flat, one_peak
from foldwise.recipe.blocks import blocks
from foldwise.recipe.kmeans import fit_centres
from foldwise.recipe.reduction import Components
from foldwise.tables.sampling import sample_rows

SAMPLE_ROWS, INSIDE_ROWS = 2_000, 500
USUAL_MOST, MOST = 10, 25  # clusters tried
ROWS_PER_CLUSTER = 4
STARTS = 4
RESAMPLES = 6
DRAWS = 3  # of each kind of reference table
STABLE = 0.7
NESTED = 0.99  # the share of rows that finer clusters must keep inside coarser ones
FEWEST_TO_DIVIDE, CLEAN_SILHOUETTE, CLEAN_RATIO = 30, 0.35, 1.2
LEAST_LEAD, RELATIVE_LEAD, SAMPLING_LEAD = 0.01, 0.06, 0.75


@dataclass(frozen=True)
class Trial:
    k: int
    silhouette: float
    reference: float  # the silhouette of similar data with no clusters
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
        """The real clusters that are best separated; failing that, the stable cut of best silhouette."""
        real = {trial.k: trial for trial in trials if trial.real}
        if not real:
            return max(trials, key=lambda trial: (trial.stability >= STABLE, trial.silhouette))
        # Silhouettes fall with k by themselves. Ignoring that merges clusters, and allowing for all of it splits them.
        best = max(real.values(), key=lambda trial: trial.silhouette - trial.reference / 2)
        best = next((coarse for coarse in real.values() if self._only_sliced(coarse, best)), best)
        while best.k + 1 in real and self._parts_cleanly(best, real[best.k + 1]):
            best = real[best.k + 1]
        return best

    def _only_sliced(self, coarse: Trial, fine: Trial) -> bool:
        """Whether the finer clusters are mere slices of the coarser. Silhouettes favour slicing long clusters."""
        shared = _shared_rows(coarse, fine)
        if coarse.k >= fine.k or shared.max(axis=0).sum() < NESTED * shared.sum():
            return False
        pieces = np.bincount(shared.argmax(axis=0))
        return not any(self._inside(coarse, cluster, int(k)) for cluster, k in enumerate(pieces) if k > 1)

    def _parts_cleanly(self, coarse: Trial, fine: Trial) -> bool:
        """Whether the cluster that one more would divide is really two. Silhouettes favour merging near neighbours."""
        cluster = int(np.sort(_shared_rows(coarse, fine))[:, -2].argmax())
        if (coarse.labels == cluster).sum() < FEWEST_TO_DIVIDE:
            return False
        halves = self._inside(coarse, cluster, 2)
        return halves is not None and halves.silhouette > max(CLEAN_SILHOUETTE, CLEAN_RATIO * halves.reference)

    def _inside(self, trial: Trial, cluster: int, k: int) -> Trial | None:
        """So many real clusters within one cluster, if there are. Fewer rows do for this question."""
        rows = np.flatnonzero(trial.labels == cluster)
        rows = rows[sample_rows(len(rows), INSIDE_ROWS, self.seed)]
        found = replace(self, sample=self.sample[rows], prepared=self.prepared[rows])._trials([k])[0]
        return found if found.real else None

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
        lead = LEAST_LEAD + reference * (RELATIVE_LEAD + SAMPLING_LEAD * np.sqrt(np.array(counts) / len(self.sample)))
        return [
            Trial(k, float(score), float(chance), float(chance + margin), self._stability(k, found), found)
            for k, score, chance, margin, found in zip(counts, scores, reference, lead, labels, strict=True)
        ]

    def _chance(self, table: Array, counts: Sequence[int]) -> Array:
        return silhouettes(table, [self._cut(table, table, k, 1) for k in counts])

    def _stability(self, k: int, labels: Array) -> float:
        draws = np.random.default_rng([self.seed, k]).integers(len(labels), size=(RESAMPLES, len(labels)))
        others = (self._cut(self.sample[rows], self.sample, k, 2) for rows in draws)
        return float(np.mean([adjusted_rand(labels, other) for other in others]))

    def _cut(self, fitted_on: Array, x: Array, k: int, starts: int) -> Array:
        centres = fit_centres(fitted_on, k, self.seed, starts=starts)
        return (x @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)


def adjusted_rand(first: Array, second: Array) -> float:
    """The adjusted Rand index of two labellings by codes: 1 if they agree, and about 0 by chance."""

    def pairs(codes: Array) -> int:
        sizes = np.bincount(codes)
        return int(sizes @ (sizes - 1)) // 2

    both, one, other = pairs(first * (second.max() + 1) + second), pairs(first), pairs(second)
    if both == one == other:
        return 1.0
    expected = one * other / pairs(np.zeros_like(first))
    return (both - expected) / ((one + other) / 2 - expected)


def _shared_rows(coarse: Trial, fine: Trial) -> Array:
    return np.bincount(coarse.labels * fine.k + fine.labels, minlength=coarse.k * fine.k).reshape(coarse.k, fine.k)


def _rising(trials: list[Trial]) -> bool:
    best = max(trials, key=lambda trial: trial.silhouette - trial.needed)
    return best.silhouette > best.needed and best.k >= trials[-1].k - 1


def silhouettes(x: Array, labellings: Sequence[Array]) -> Array:
    """The mean silhouette of each labelling. The distances, which are most of the work, are taken once for all."""
    codes = [np.unique(labels, return_inverse=True)[1] for labels in labellings]
    members = [np.eye(labels.max() + 1, dtype=np.float32)[labels] for labels in codes]
    totals = np.split(_summed_distances(x, np.hstack(members)), np.cumsum([each.shape[1] for each in members]), axis=1)
    return np.array([_silhouette(*pair) for pair in zip(codes, totals, strict=False)])


def _silhouette(labels: Array, totals: Array) -> float:
    """`totals` are each row's summed distances to each cluster."""
    rows, sizes = np.arange(len(labels)), np.bincount(labels)
    within = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    totals[rows, labels] = np.inf
    between = (totals / sizes).min(axis=1)
    counted = (sizes[labels] > 1) & np.isfinite(between) & (between > 0)  # the other rows score 0
    return float(((between - within)[counted] / np.maximum(between, within)[counted]).sum() / len(labels))


def _summed_distances(x: Array, members: Array) -> Array:
    """In units of the largest coordinate, since a silhouette has no unit."""
    centred = x - x.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    norms, ones = np.square(centred).sum(axis=1), np.ones(len(x))
    left, right = np.column_stack([centred, norms, ones]), np.vstack([-2 * centred.T, ones, norms])
    squares = ((left[rows] @ right).astype(np.float32) for rows in blocks(len(x), len(x), 2**17))
    return np.vstack([np.sqrt(np.abs(part, out=part), out=part) @ members for part in squares])
