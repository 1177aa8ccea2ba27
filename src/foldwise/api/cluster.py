"""`foldwise.cluster`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from foldwise.api.discovery import Discovery
from foldwise.api.run import PredictMethodCall, predictions
from foldwise.api.signatures import Call, function_of, method_of
from foldwise.arrays import Array
from foldwise.discover.clusters.model import KIND
from foldwise.discover.clusters.options import ClusterOptions
from foldwise.discover.clusters.result import ClustersResult
from foldwise.discover.clusters.search import Clustering, check_counts, find_clusters
from foldwise.keywords import part_of
from foldwise.options import OutputOptions
from foldwise.serve.answers import PredictedRows
from foldwise.store.archive import write_archive
from foldwise.store.names import MODEL, REPORT, RESULT
from foldwise.store.output import Content, require_free
from foldwise.tables.privacy import without_dropped
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.sources.frames import like
from foldwise.tables.writing.write import write_table
from foldwise.threads import single_threaded_libraries

_ROWS_FILE = "clusters.csv"


@dataclass(repr=False)
class Clusters(Discovery[ClustersResult]):
    """What `cluster` found. `result` is the dictionary in result.json. It shows its report in a notebook."""

    _found: Clustering
    _rows: pl.DataFrame
    _source: Any

    @property
    def labels(self) -> Array:
        """Each row's cluster, from 1 for the largest."""
        return self._found.labels

    @property
    def table(self) -> Any:
        """The rows with a `cluster` column, as the kind of frame that was given."""
        return like(self._rows, self._source)

    @method_of(PredictMethodCall)
    def predict(self, call: PredictMethodCall) -> Any:
        """New rows with the cluster that each is nearest to."""
        return predictions(self._found.model, call.data, call)

    def report(self) -> str:
        from foldwise.report.cluster_page import render_clusters

        return render_clusters(self.record, self._found.picture)

    def __repr__(self) -> str:
        return f"<foldwise.Clusters: {self.record.verdict}>"

    def _files(self) -> dict[str, Content]:
        return {
            _ROWS_FILE: partial(write_table, self._rows),
            MODEL: partial(write_archive, kind=KIND, state=self._found.model.to_state()),
        }


@dataclass
class ClusterCall(Call, ClusterOptions, OutputOptions):
    data: Any


@function_of(ClusterCall)
def cluster(call: ClusterCall) -> Clusters:
    """Groups of similar rows, from k-means, and whether they are real."""
    data, out, overwrite, chosen = call.data, call.out, call.overwrite, part_of(call, ClusterOptions)
    check_counts(chosen)
    if out is not None:
        require_free(out, overwrite, [REPORT, RESULT, MODEL, _ROWS_FILE], [data])
    cells = read_cells(data, chosen)
    table = type_cells(cells, chosen)
    with single_threaded_libraries():
        found = find_clusters(table, chosen)
    given = (
        cells.frame[cells.row_numbers.searchsorted(table.row_numbers)] if len(table) < len(cells.frame) else cells.frame
    )
    given = without_dropped(given, chosen.drop)
    clusters = Clusters(
        found.result, found, PredictedRows(given, pl.DataFrame({"cluster": found.labels}), []).frame(), data
    )
    if out is not None:
        clusters.save(out, overwrite)
    return clusters
