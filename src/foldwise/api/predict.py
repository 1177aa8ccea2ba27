"""`foldwise.predict`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldwise.api.run import PredictOptions, Run, as_run, predictions
from foldwise.api.signatures import function_of


@dataclass
class PredictCall(PredictOptions):
    run: Run | str | Path
    data: Any


@function_of(PredictCall)
def predict(call: PredictCall) -> Any:
    """The rows with their predictions, as the kind of frame that was given (polars for a file).

    `run` is a Run, a run folder or a model file. With `out`, rows stream to that file or database instead, and its
    path, or its URL without the password, is returned. Anything in the rows that is unlike the training data is an
    InputWarning.
    """
    return predictions(as_run(call.run).model, call.data, call)
