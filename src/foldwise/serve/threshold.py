"""A saved model with another threshold than the one that it was saved with."""

from dataclasses import replace

from foldwise.errors import InputError
from foldwise.metrics.cutoff import parse_probability, require_two_classes
from foldwise.serve.files import AnyModel
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels


def with_threshold(model: AnyModel, threshold: float | str | None) -> AnyModel:
    if threshold is None:
        return model
    if not isinstance(model, Model | SubsetModels):
        raise InputError("--threshold needs a model of two classes, and this is one of clusters. Leave it out.")
    require_two_classes("--threshold", model.target, len(model.classes))
    if "=" in str(threshold):
        raise InputError(f"Only training can meet a goal. Give a number, or retrain with --threshold {threshold}.")
    level = parse_probability(threshold)
    if isinstance(model, Model):
        return _at(model, level)
    return replace(model, models={value: _at(own, level) for value, own in model.models.items()})


def _at(model: Model, level: float) -> Model:
    postprocessor = replace(model.ensemble.postprocessor, threshold=level)
    return replace(model, ensemble=replace(model.ensemble, postprocessor=postprocessor))
