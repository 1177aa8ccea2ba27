"""`foldwise.predict`."""

import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.api.keywords import build, with_config
from foldwise.api.run import Run, as_run
from foldwise.errors import InputError, InputWarning
from foldwise.findings import Finding
from foldwise.options import ReadOptions
from foldwise.serve.answers import Answer, answer, forecasts, needed_columns
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.routed import Routed
from foldwise.tables.frames import like
from foldwise.tables.read import iter_cells, read_cells

_BATCH_CELLS = 1_000_000


def predict(run: Any, data: Any, **options: Any) -> Any:
    """Apply a model to new rows. `run` is a Run, a run folder or a model file.

    Returns the rows with their predictions, as the kind of frame that was given (polars for a file). With `out`,
    rows stream to that file instead, and its path is returned. `explain=True` adds the columns that most moved
    each prediction. Anything in the rows that is unlike the training data is an InputWarning.
    """
    settings = with_config(options)
    out, overwrite, explain = (settings.pop(name, None) for name in ("out", "overwrite", "explain"))
    opened, reading = as_run(run), reading_for(settings)
    findings: list[Finding] = []
    if out is not None:
        write_predictions(opened, data, reading, Path(out), bool(overwrite), bool(explain), findings.append)
        result: Any = Path(out)
    else:
        model = opened.model
        found = answer(model, read_cells(data, reading, expected=_expected(model)), bool(explain))
        findings, result = found.findings, _as_given(found, data, forecasts(model))
    for finding in findings:
        warnings.warn(finding.message, InputWarning, stacklevel=2)
    return result


def reading_for(settings: dict[str, Any]) -> ReadOptions:
    return build(ReadOptions, settings) if settings else ReadOptions()


def write_predictions(
    run: Run,
    data: Any,
    reading: ReadOptions,
    out: Path | None,
    overwrite: bool,
    explain: bool,
    notice: Callable[[Finding], None],
) -> int:
    """Stream predictions to a file, or to standard output, and return how many there were."""
    from foldwise.tables.write import write_batches

    if out is not None and out.exists() and (out.is_dir() or not overwrite):
        remedy = "Give --out a file name." if out.is_dir() else "Choose another --out, or add --overwrite."
        raise InputError(f"{str(out)!r} already exists. {remedy}")
    model, count, said = run.model, 0, set[object]()

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal count
        expected = _expected(model)
        if forecasts(model):  # it needs each series whole
            batches = iter([read_cells(data, reading, expected=expected)])
        else:
            batches = iter_cells(data, reading, max(_BATCH_CELLS // len(expected), 100), expected=expected)
        for cells in batches:
            found = answer(model, cells, explain)
            for finding in found.findings:
                if (finding.code, finding.columns) not in said:
                    notice(finding)
            said.update((finding.code, finding.columns) for finding in found.findings)
            count += len(found.predicted)
            yield found.frame()

    write_batches(frames(), sys.stdout if out is None else out)
    return count


def _expected(model: AnyModel) -> list[str]:
    return list(model.columns if isinstance(model, Model | Routed) else needed_columns(model))


def _as_given(found: Answer, data: Any, forecast: bool) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame) and not forecast and len(data) == len(found.predicted):
        # The user's own columns keep their types, which a trip through polars would not promise.
        renames = found.renames()
        return pandas.concat([data.rename(columns=renames) if renames else data, like(found.predicted, data)], axis=1)
    return like(found.frame(), data)
