"""XGBoost and CatBoost models within an estimator, saved in those libraries' own formats, which hold no code."""

from copy import deepcopy
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from foldwise.errors import InputError

_KEY = "foldwise_booster"
_LIBRARIES = {
    **dict.fromkeys(("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"), "xgboost"),
    **dict.fromkeys(("CatBoostClassifier", "CatBoostRegressor"), "catboost"),
}
_SUFFIXES = {"xgboost": "ubj", "catboost": "cbm"}


def packed(estimator: Any, parts: list[Any]) -> Any:
    """The estimator, or a copy in which each booster among its `parts` is a dictionary of plain data."""
    return _swapped(estimator, {id(part): _as_data(part) for part in parts if _library_of(part)})


def unpacked(estimator: Any, parts: list[Any]) -> Any:
    """The inverse of `packed`."""
    return _swapped(estimator, {id(part): _as_model(part) for part in parts if type(part) is dict and _KEY in part})


def make_quiet(part: Any) -> None:
    """Unless told otherwise, CatBoost takes every core, prints each round and writes a folder of logs."""
    if _library_of(part) == "catboost":
        given = part.get_params()
        quiet = {} if given.keys() & {"verbose", "silent", "logging_level"} else {"logging_level": "Silent"}
        part.set_params(thread_count=1, allow_writing_files=given.get("allow_writing_files", False), **quiet)


def _swapped(estimator: Any, replacements: dict[int, Any]) -> Any:
    # deepcopy takes whatever its memo lists as already copied.
    return deepcopy(estimator, replacements) if replacements else estimator


def _library_of(part: Any) -> str | None:
    library = _LIBRARIES.get(type(part).__name__)
    return library if library == type(part).__module__.partition(".")[0] else None


def _as_data(booster: Any) -> dict[str, Any]:
    library, saved = str(_library_of(booster)), b""
    if booster.is_fitted() if library == "catboost" else booster.__sklearn_is_fitted__():
        with TemporaryDirectory() as folder:
            path = Path(folder, f"model.{_SUFFIXES[library]}")
            booster.save_model(str(path))
            saved = path.read_bytes()
    # The one parameter that XGBoost needs for predicting and leaves out of its file.
    params = {"missing": booster.missing} if library == "xgboost" else {}
    return {_KEY: type(booster).__name__, "params": params, "model": np.frombuffer(saved, np.uint8)}


def _as_model(data: dict[str, Any]) -> Any:
    name, saved = data[_KEY], data["model"].tobytes()
    library = _LIBRARIES[name]
    if not find_spec(library):
        raise InputError(f"This model holds a {name}, and loading it needs {library}: pip install {library}")
    kind = getattr(import_module(library), name)
    if library == "catboost":
        return kind().load_model(blob=saved) if saved else kind()
    booster = kind(missing=float(data["params"]["missing"]))
    if saved:
        booster.load_model(bytearray(saved))
    return booster
