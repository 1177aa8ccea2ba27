"""The families and parameter values that the user asked for."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from foldwise.ensemble.target_transform import FORMS, TARGET_FORM
from foldwise.ensemble.training_data import PREPARATION_AXES
from foldwise.errors import InputError, unknown
from foldwise.families.base import Family, Params
from foldwise.families.registry import NAMES, family_named
from foldwise.limits import MAX_CANDIDATES

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class SearchSpace:
    """The families to try, and the parameter values that the user gave."""

    families: dict[str, Family]
    named: bool  # whether the user chose the families
    axes: dict[str, Axes]  # by family
    preparation: Axes
    balanced: bool = False  # whether classes are weighted to count equally


def search_space(models: Any, grid: Any) -> SearchSpace:
    families = _families(models)
    axes: dict[str, Axes] = {name: {} for name in families}
    preparation: Axes = {}
    for key, values in _settings(grid):
        name, _, parameter = key.rpartition(".")
        if not values:
            raise InputError(f"--grid {key} has no values. Write it as {key}=1,10,100.")
        if name in ("", "prepare") and parameter.replace("-", "_") in PREPARATION_AXES:
            _check_preparation(parameter, values)
            preparation[parameter.replace("-", "_")] = values
        elif not name and parameter.replace("-", "_") == TARGET_FORM:
            for value in values:
                if value is not None and value not in FORMS:
                    raise unknown("target form", value, ["none", *FORMS])
            preparation[TARGET_FORM] = values
        elif name in families:
            if parameter not in families[name].defaults:
                raise unknown(f"{name} parameter", parameter, families[name].defaults)
            axes[name][parameter] = _distinct([*axes[name].get(parameter, []), *values])
        elif name in NAMES:
            raise InputError(f"--grid sets {key}, but {name} is not among --models. Add it there, or drop the grid.")
        elif name:
            raise unknown("model family", name, families)
        else:
            raise InputError(f"--grid {key} names no family. Write it as in svm.C=1,10,100 or select=10,100.")
    for each in axes.values():
        require_few(math.prod(map(len, [*each.values(), *preparation.values()])))
    return SearchSpace(families, models is not None, axes, preparation)


def require_few(candidates: int) -> None:
    if candidates > MAX_CANDIDATES:
        raise InputError(f"The grid has {candidates:,} candidates; the limit is {MAX_CANDIDATES:,}. Give fewer values.")


def crossed(candidates: list[Params], axes: Axes) -> list[Params]:
    """Every candidate with every combination of these values, in place of its own."""
    rest = _distinct({name: value for name, value in each.items() if name not in axes} for each in candidates)
    require_few(len(rest) * math.prod(map(len, axes.values())))
    return [{**each, **dict(zip(axes, values, strict=True))} for each in rest for values in product(*axes.values())]


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list({canonical(item): item for item in items}.values())


def _families(models: Any) -> dict[str, Family]:
    if models is None:
        models = NAMES
    elif not isinstance(models, list | tuple) or (len(models) == 2 and isinstance(models[1], dict | list)):
        models = [models]
    families: dict[str, Family] = {}
    for model in models:
        if isinstance(model, str):
            families |= {name: family_named(name) for name in model.lower().replace(",", " ").split()}
            continue
        if isinstance(model, Family):
            if model.name in NAMES and model is not family_named(model.name):
                raise InputError(f"A family of your own cannot be named {model.name!r}, like a built-in one.")
            families[model.name] = model
            continue
        from foldwise.families.estimator.family import EstimatorFamily

        estimator, grid = model if isinstance(model, tuple | list) else (model, {})
        if not hasattr(estimator, "fit"):
            raise InputError(
                f"models takes family names, families, estimators and (estimator, grid) pairs, not {model!r}."
            )
        name = type(estimator).__name__
        name += f"_{len(families) + 1}" if name in families else ""
        families[name] = EstimatorFamily(name, estimator, grid)
    if not families:
        raise InputError(f"--models is empty. Choose from {', '.join(NAMES)}.")
    return dict(sorted(families.items(), key=lambda item: (*NAMES, item[0]).index(item[0])))


def _settings(grid: Any) -> Iterable[tuple[str, list[Any]]]:
    if isinstance(grid, Mapping):
        for key, values in grid.items():
            if isinstance(values, Mapping):
                yield from _settings({f"{key}.{name}": each for name, each in values.items()})
            elif isinstance(values, str):
                yield from _settings(f"{key}={values}")
            else:
                listed = values if isinstance(values, Iterable) else [values]
                yield key, _distinct(each.item() if isinstance(each, np.generic) else each for each in listed)
        return
    for setting in [grid] if isinstance(grid, str) else grid or []:
        key, _, values = str(setting).partition("=")
        yield key.strip(), _distinct(_value(text.strip()) for text in values.split(",") if text.strip())


def _value(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return {"none": None, "true": True, "false": False}.get(text.lower(), text)


def _check_preparation(axis: str, values: list[Any]) -> None:
    if axis == "scale":
        values[:] = [value or "none" for value in values]
    for value in values:
        if axis != "scale" and value is not None and (not isinstance(value, int) or value < 1):
            raise InputError(f"--grid {axis} cannot be {value!r}. Give whole numbers from 1 up, or none.")
