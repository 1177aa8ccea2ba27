"""Sets of related rows that no column names: runs, shared attributes, near copies and clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import effective_count
from foldwise.dependence.keys import Key
from foldwise.dependence.probe import Probe, ProbeData
from foldwise.dependence.sample import autocorrelation, matrix_of, nearest, shuffled, spread, squared_distances
from foldwise.errors import some
from foldwise.splits.layout import CLUSTER, NEAR_COPIES, SHARED_ATTRIBUTES, STRETCH
from foldwise.tables.table import Table

_MOST_COLUMNS, _MOST_CELLS, _MOST_ATTRIBUTES, _MOST_PAIRED = 24, 4_000_000, 12, 10_000
_JUMP = 2.5  # how much farther a stranger is than the last copy
_CLUSTERED, _FEWEST_CLUSTERS, _STRETCHES = 600, 6, 20


@dataclass(frozen=True)
class Blocks:
    name: str  # what stands in place of a column's name
    codes: Array  # for each of the table's rows
    seen: str  # for messages: what was found
    columns: tuple[str, ...] = ()
    gradual: bool = False  # of stretches: the rows move on as a series does, and do not jump between runs

    def hides(self, data: ProbeData) -> float:
        """The share of the probe's error that shuffled folds hide; 0 unless that is real and material."""
        sizes, classes = np.bincount(self.codes), data.target.n_classes if data.target else 0
        # With a cluster or two for each class, the clusters are the classes. Blocks in leaks are the target's.
        if len(sizes) <= 2.5 * classes or sizes.max() >= 0.3 * sizes.sum() or {*self.columns} - {*data.columns}:
            return 0
        # Trees can find a block by a few columns, where the probe's neighbours in all of them would not.
        lost = (Probe.recall if self.columns else Probe.blocked)(data.probe(data.sample_by(self.codes)), self.codes)
        share = lost.share * (1 - len(sizes) / sizes.sum() if self.columns else 1)  # a lone row recalls nothing
        return share if share >= 0.15 and lost.exceeds(0, 0.02, 4) else 0


def candidate_blocks(data: ProbeData) -> Iterator[Blocks]:
    """The sets of rows that are alike in the inputs far beyond chance."""
    table, sample = data.table, data.sample
    varied = (sample.distinct >= 8) & (sample.distinct < 0.95 * sample.filled)
    names = [sample.names[at] for at in np.argsort(-sample.distinct, kind="stable") if varied[at]]
    names = spread([name for name in names if not table.columns[name].is_described], _MOST_ATTRIBUTES)
    if shared := next(filter(None, (_agreeing_columns(table, start, names) for start in names[:4])), None):
        codes = Key(shared[0], table.values[shared].hash_rows().set(table.values[shared[0]].is_null(), None)).codes
        seen = f"Sets of rows share their {some(shared)}, as the rows of one subject would"
        yield Blocks(SHARED_ATTRIBUTES, codes, seen, tuple(shared))
    names, points = _measurements(data)
    # Rounding makes close neighbours and clusters of its own.
    fine = np.isin(names, sample.named(sample.distinct > min(100, len(sample.rows) / 4)))
    if fine.sum() > 2 and (copies := _near_copies(points[:, fine][:, :12])) is not None:
        yield Blocks(NEAR_COPIES, copies, "Many rows are near copies of others")
    if len(names) > 2 and (found := _clusters(points)) is not None:
        yield Blocks(CLUSTER, found, f"The rows fall into {found.max() + 1:,} clusters, as batches would")
    if (pair := _coordinates(points, fine)) and (found := _clusters(points[:, pair])) is not None:
        both = tuple(names[at] for at in pair)
        seen = f"The rows fall into {found.max() + 1:,} clusters in {some(both)}, as places would"
        yield Blocks(CLUSTER, found, seen, both)


def stretches(data: ProbeData) -> Blocks | None:
    """Stretches of the file, if neighbouring rows have like inputs. Each ends at a jump, so that few runs are cut."""
    sample = data.sample_along(data.table.row_numbers)
    if not len(measured := sample.ranks[sample.continuous]) or np.quantile(autocorrelation(measured), 0.75) < 0.4:
        return None
    # A series that moves much in one step does so in the next too. A run's first step is followed by small ones.
    moves = (np.diff(measured) ** 2).mean(axis=0)
    lone = moves[1:-1] > 3.2 * np.maximum(np.maximum(moves[:-2], moves[2:]), np.median(moves))
    abrupt = (np.diff(measured) == 0).mean(axis=1).max() > 0.5 or (len(measured) > 2 and lone.mean() > 0.04)
    gradual = not abrupt or np.median(autocorrelation(measured, 1 + len(moves) // _STRETCHES)) > 0.5  # or it drifts
    jumps = np.abs(np.diff(_measurements(data)[1].T)).sum(axis=0)
    parts = np.array_split(np.arange(len(jumps)), np.clip(len(jumps) // 8, 4, _STRETCHES) - 1)
    cuts = np.array([part[jumps[part].argmax()] for part in parts])
    cuts = cuts[jumps[cuts] >= 0.55 * np.quantile(jumps[cuts], 0.8)]  # lesser jumps lie inside a long run
    seen = "Runs of neighbouring rows are alike, as the rows of one subject would be"
    return Blocks(STRETCH, np.searchsorted(cuts, np.arange(len(data.table))), seen, gradual=bool(gradual))


def _measurements(data: ProbeData) -> tuple[list[str], Array]:
    """The columns that hold measurements, and all the rows in them, standardised with the outer percents pulled in."""
    sample, most = data.sample, int(np.clip(_MOST_CELLS // len(data.table), 6, _MOST_COLUMNS))
    names = spread(sample.named(sample.continuous & (sample.filled > 0.9 * len(sample.rows))), most)
    matrix = matrix_of(data.table, names, np.arange(len(data.table)))
    for column in matrix:
        low, middle, high = np.nanquantile(column[sample.rows], [0.01, 0.5, 0.99])
        column[:] = (np.where(np.isnan(column), middle, column).clip(low, high) - middle) / (high - low or 1)
        column /= column.std() or 1
    return names, (matrix - matrix.mean(axis=1, keepdims=True)).T


def _agreeing_columns(table: Table, start: str, names: list[str]) -> list[str]:
    """The set of columns that grows from `start`; empty if chance explains the rows that agree on it.

    A person's age, height and weight each recur by chance, but together only in that person's rows. The set grows by
    the column that its agreeing pairs of rows most often agree on too, until chance explains hardly any of them.
    """
    # Of a long table, the rows that hold some of the first column's values, which keeps their pairs.
    part = table.values[start].hash().arg_sort()[:_MOST_PAIRED].to_numpy()
    levels = (np.unique(each, return_inverse=True, equal_nan=False)[1] for each in matrix_of(table, names, part))
    own, rows = dict(zip(names, levels, strict=True)), len(part)
    alone = {name: _pairs(codes)[0] for name, codes in own.items()}
    codes, chosen, pairs, by_chance = own[start], [start], alone[start], alone[start]
    while by_chance > 0.03 * pairs and (rest := [name for name in names if name not in chosen]):
        kept = {name: _pairs(codes * rows + own[name]) for name in rest}
        # Columns that merely move together agree on the next value about as often as on the same one.
        chance = {name: max(2 * alone[name] / rows / (rows - 1), kept[name][1] / 2 / pairs) for name in rest}
        best = max(rest, key=lambda name: kept[name][0] / pairs - chance[name])
        if kept[best][0] < max(2 * pairs * chance[best], 0.05 * rows):
            break
        codes = np.unique(codes * rows + own[best], return_inverse=True)[1]
        chosen, pairs, by_chance = [*chosen, best], kept[best][0], by_chance * chance[best]
    # A category with attributes of its own is judged as a key.
    category = any(table.columns[name].kind != "number" and alone[name] < 1.25 * pairs for name in chosen)
    return chosen if effective_count(np.bincount(codes)) >= 20 and not category and by_chance < 0.1 * pairs else []


def _pairs(codes: Array) -> tuple[float, float]:
    """How many pairs of rows have the same code, and how many have adjacent ones."""
    values, sizes = np.unique(codes, return_counts=True)
    return float(sizes @ (sizes - 1) / 2), float((sizes[1:] * sizes[:-1]) @ (np.diff(values) == 1))


def _near_copies(points: Array) -> Array | None:
    """A code for each row, shared with the rows that are far nearer to it than any others."""
    distances = np.linalg.norm(nearest(points, 12), axis=2) + 1e-6
    jumps = distances[:, 1:] / distances[:, :-1]
    copied = np.flatnonzero(jumps.max(axis=1) >= _JUMP)
    # In few dimensions a row often has one close neighbour by chance.
    if len(copied) < len(jumps) * (0.15 + 2 * _JUMP ** -points.shape[1]):
        return None
    from scipy.spatial import KDTree

    last = jumps[copied].argmax(axis=1)
    radius = min(1.5 * np.quantile(distances[copied, last], 0.9), np.median(distances[copied, last + 1]) / 2)
    first = KDTree(points).query(points, 13, distance_upper_bound=radius)[1].min(axis=1)
    return np.unique(first[first[first]], return_inverse=True)[1]


def _clusters(points: Array) -> Array | None:
    """Each row's cluster, where there are many distinct ones.

    On continuous data the scatter within k clusters falls as a power of k. Real clusters put a knee in that line.
    """
    some = points[shuffled(np.arange(len(points)), _CLUSTERED)]
    pairs, costs = ward_merges(some)
    scatter = np.log(np.cumsum(costs)[::-1] + 1e-4 * costs.sum() + 1e-12)  # within 1, 2, ... clusters
    counts = np.arange(_FEWEST_CLUSTERS, len(some) // 4)
    halved = (scatter[counts // 2 - 1] + scatter[(counts - 1) // 2]) / 2
    knees, covariance = halved - 2 * scatter[counts - 1] + scatter[2 * counts - 1], some.T @ some
    dimensions = max(np.trace(covariance) ** 2 / max((covariance**2).sum(), 1e-12), 2)  # effectively
    if knees.max(initial=0) < 0.02 + 5.5 / dimensions**3 + 4 / len(some):  # what chance reaches
        return None
    cluster = np.arange(len(some))
    for kept, merged in pairs[: len(some) - counts[knees.argmax()]]:
        cluster[cluster == merged] = kept
    centres = np.array([some[cluster == each].mean(axis=0) for each in np.unique(cluster)])
    parts = np.array_split(points, 1 + len(points) // 20_000)
    codes = np.concatenate([squared_distances(part, centres).argmin(axis=1) for part in parts])
    return codes if effective_count(np.bincount(codes)) >= _FEWEST_CLUSTERS - 1 else None


def _coordinates(points: Array, fine: Array) -> list[int]:
    """The two neighbouring columns, such as latitude and longitude, whose rows crowd most into a few small cells."""
    some = points[shuffled(np.arange(len(points)), 300)].T
    cells = [np.floor(some[:-1] * count) * 1e4 + np.floor(some[1:] * count) for count in (8, 2)]
    # A small cell keeps a sixteenth of a large one's pairs of rows on a surface, and a quarter along a line.
    crowding = np.array([_pairs(small)[0] / max(_pairs(large)[0], 1) for small, large in zip(*cells, strict=True)])
    crowded = np.flatnonzero(fine[:-1] & fine[1:] & (crowding >= 0.15))
    return [at := int(crowded[crowding[crowded].argmax()]), at + 1] if len(crowded) else []


def ward_merges(points: Array) -> tuple[Array, Array]:
    """Ward's merges, cheapest first: the rows that stand for the two clusters, and the rise in squared error.

    Mutual nearest clusters merge in the same round, which gives scipy's result without its quarter second of imports.
    """
    centres, sizes, names = points.astype(np.float32), np.ones(len(points), np.float32), np.arange(len(points))
    centres += np.random.default_rng(0).normal(0, 1e-4, points.shape)  # ties would merge one pair a round
    pairs, costs = [], []
    while len(names) > 1:
        cost = squared_distances(centres, centres) / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(cost, np.inf)
        near, own = cost.argmin(axis=1), np.arange(len(names))
        first = np.flatnonzero((near[near] == own) & (own < near))
        first = first if len(first) else own[[cost[own, near].argmin()]]  # rounding can hide every mutual pair
        second = near[first]
        pairs.append(np.column_stack([names[first], names[second]]))
        costs.append(cost[first, second])
        sizes[first] += sizes[second]
        centres[first] += (centres[second] - centres[first]) * (sizes[second] / sizes[first])[:, None]
        left = np.delete(own, second)
        centres, sizes, names = centres[left], sizes[left], names[left]
    order = np.argsort(np.concatenate(costs), kind="stable")
    return np.concatenate(pairs)[order], np.concatenate(costs)[order]
