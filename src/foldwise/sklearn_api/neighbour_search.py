"""scikit-learn's two Euclidean searches, repeated so that one pass finds its neighbours, ties included, for every k."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from sklearn import get_config
from sklearn.neighbors import NearestNeighbors

from foldwise.arrays import Array, Rows
from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import Declined, FastPathData
from foldwise.solvers.linear.design import slices
from foldwise.solvers.neighbour_heaps import CHUNK, offer_all, offer_from_tree, replay
from foldwise.threads import single_threaded_libraries

# The distances and positions (rows, k) of the k nearest training rows to some of the asked rows, nearest first.
Query: TypeAlias = Callable[[Rows, int], tuple[Array, Array]]

_OFFERS_FOR_EACH_NEIGHBOUR = 4  # to start with; more room is made as it is needed
_BYTES_FOR_EACH_NEIGHBOUR = 400  # in the offers to one row, at most about
_MOST_NEIGHBOURS = 256  # past this, keeping them sorted is slower than a heap
_TREE_ROWS = 1024  # between checkpoints


def replayed_search(data: FastPathData, index: Any, count: int) -> Query | None:
    """What the fitted `index` finds for up to `count` neighbours; None for a search that is not repeated here."""
    method, config = private.neighbour_index(index)[0], get_config()
    kinds = {getattr(each, "dtype", None) or np.asarray(each[:1]).dtype for each in (data.x, data.asked)}
    is_float64 = kinds == {np.dtype(np.float64)} or method == "kd_tree"
    is_default = config["enable_cython_pairwise_dist"] and config["pairwise_dist_chunk_size"] == CHUNK
    needed = data.batches[-1].stop * _threads(method, len(data.y)) * count * _BYTES_FOR_EACH_NEIGHBOUR
    fits = count <= _MOST_NEIGHBOURS and needed < data.memory
    if index.effective_metric_ != "euclidean" or method == "ball_tree" or hasattr(data.x, "nnz"):
        return None
    if not (is_float64 and is_default and fits and _is_faithful(method, private.openmp_threads())):
        return None
    return _search(index, *data.dense(), data.batches, count, data.checkpoint)


@cache
def _is_faithful(method: str, threads: int) -> bool:
    """Whether this scikit-learn, on this processor, finds the same distances and picks the same among ties."""
    x = np.random.default_rng(0).integers(3, size=(2 * CHUNK + 100, 6)) / 3.7
    known, asked = x[40:], x[:40]
    index = NearestNeighbors(algorithm=method).fit(known)
    query = _search(index, known, asked, [slice(0, len(asked))], 12, lambda: None)
    (distances, found), (expected, picked) = query(np.arange(len(asked)), 7), index.kneighbors(asked, 7)
    return np.array_equal(distances, expected) and np.array_equal(np.sort(found), np.sort(picked))


def _threads(method: str, known: int) -> int:
    """The most threads among which scikit-learn would divide the known rows."""
    return 1 if method == "kd_tree" else min(private.openmp_threads(), -(-known // CHUNK))


def _search(
    index: Any, known: Array, asked: Array, batches: list[slice], count: int, checkpoint: Callable[[], None]
) -> Query:
    method, tree = private.neighbour_index(index)
    threads = _threads(method, len(known))
    spans = np.zeros((len(asked), threads, 2), np.intp)  # of each row's offers, for each thread of scikit-learn's
    room = len(asked) * threads * count * _OFFERS_FOR_EACH_NEIGHBOUR
    least: Array = np.full((len(asked), threads, count), np.inf)
    found: Array = np.zeros(least.shape, np.intp)
    offers = np.empty(room), np.empty(room, np.intp), 0
    if method == "kd_tree":
        _, order, nodes, bounds = tree.get_arrays()
        leaves = np.column_stack([nodes["idx_start"], nodes["idx_end"], nodes["is_leaf"]]).astype(np.intp)
        columns = np.ascontiguousarray(known[order].T)
        for rows in slices(len(asked), _TREE_ROWS):
            checkpoint()
            offers = offer_from_tree(
                columns, order, leaves, bounds, asked[rows], least[rows], found[rows], spans[rows], *offers
            )
    else:
        with single_threaded_libraries():
            for batch in batches:
                # scikit-learn divides the known rows among its threads, unless many rows are asked about.
                size = batch.stop - batch.start
                used = 1 if size > min(len(known), 4 * CHUNK * private.openmp_threads()) else threads
                for rows in slices(size, 4 * CHUNK):
                    checkpoint()
                    own = (each[batch][rows] for each in (least, found, spans))
                    offers = offer_all(known, asked[batch][rows], used, *own, *offers)
    least, found = least.reshape(len(asked), -1), found.reshape(len(asked), -1)
    if threads > 1:
        by_distance = least.argsort(axis=1, kind="stable")[:, :count]
        least, found = np.take_along_axis(least, by_distance, 1), np.take_along_axis(found, by_distance, 1)
    if not np.isfinite(least[:, -1]).all():
        raise Declined("a distance overflows")
    distances = np.sqrt(least)

    def query(rows: Rows, k: int) -> tuple[Array, Array]:
        nearest = found[rows, :k]
        if k < count:
            replay(offers[0], offers[1], spans, rows, nearest)
        return distances[rows, :k], nearest

    return query
