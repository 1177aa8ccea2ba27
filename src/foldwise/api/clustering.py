"""`foldwise.cluster`."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.api.keywords import build, with_config
from foldwise.arrays import Array
from foldwise.discover.cluster_model import KIND
from foldwise.discover.cluster_options import ClusterOptions
from foldwise.discover.cluster_search import Clustering, check_counts, find_clusters
from foldwise.serve.answers import Answer
from foldwise.store.archive import write_archive
from foldwise.store.output import MODEL, Content, require_free, write_folder
from foldwise.tables.frames import like
from foldwise.tables.read import read_cells, type_cells
from foldwise.tables.write import write_table


@dataclass(repr=False)
class Clusters:
    """What `cluster` found. It shows its report in a notebook."""

    _found: Clustering
    _rows: pl.DataFrame
    _source: Any

    @property
    def result(self) -> dict[str, Any]:
        """The dictionary in result.json."""
        return self._found.result

    @property
    def labels(self) -> Array:
        """Each row's cluster, from 1 for the largest."""
        return self._found.labels

    @property
    def table(self) -> Any:
        """The rows with a `cluster` column, as the kind of frame that was given."""
        return like(self._rows, self._source)

    def predict(self, data: Any, **options: Any) -> Any:
        """New rows with the cluster that each is nearest to."""
        from foldwise.api.run import Run

        return Run(self._found.model).predict(data, **options)

    def report(self) -> str:
        from foldwise.report.cluster_page import render_clusters

        return render_clusters(self.result, self._found.picture)

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        files: dict[str, Content] = {
            "report.html": self.report(),
            "result.json": json.dumps(self.result, indent=2),
            "clusters.csv": partial(write_table, self._rows),
            MODEL: partial(write_archive, kind=KIND, state=self._found.model.to_state()),
        }
        write_folder(path, files, overwrite)
        return Path(path)

    def __repr__(self) -> str:
        return f"<foldwise.Clusters: {self.result['verdict']}>"

    def _repr_html_(self) -> str:
        from foldwise.report.page import notebook_html

        return notebook_html(self.report())


def cluster(data: Any, **options: Any) -> Clusters:
    """Group similar rows with k-means, and say whether the groups are real.

    Takes the command's options as keywords, such as `k=4`, `pca=5`, `label="species"` and `out="folder"`.
    """
    settings = with_config(options)
    out, overwrite = settings.pop("out", None), bool(settings.pop("overwrite", False))
    chosen = build(ClusterOptions, settings)
    check_counts(chosen)
    if out is not None:
        require_free(out, overwrite)
    cells = read_cells(data, chosen)
    table = type_cells(cells, chosen)
    found = find_clusters(table, chosen)
    given = (
        cells.frame[cells.row_numbers.searchsorted(table.row_numbers)] if len(table) < len(cells.frame) else cells.frame
    )
    clusters = Clusters(found, Answer(given, pl.DataFrame({"cluster": found.labels}), []).frame(), data)
    if out is not None:
        clusters.save(out, overwrite)
    return clusters
