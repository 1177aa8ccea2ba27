"""The metrics' methods as functions of a metric's name, with intervals as they are in result.json."""

from foldwise.metrics import intervals, registry
from foldwise.metrics.registry import METRICS
from foldwise.records import to_json


def applicable(target):
    return [metric.name for metric in registry.applicable(target)]


def choose_metric(name, target):
    return registry.choose_metric(name, target).name


def score(metric, held_out):
    return METRICS[metric].score(held_out)


def score_many(metric, *arguments):
    return METRICS[metric].score_many(*arguments)


def best_threshold(metric, target, probabilities):
    return METRICS[metric].best_thresholds(target, probabilities[None])[0]


def estimate(held_out, dependence, metrics, **options):
    return to_json(intervals.estimate(held_out, dependence, [METRICS[name] for name in metrics], **options))


def difference(a, b, dependence, metric, **options):
    return to_json(intervals.difference(a, b, dependence, METRICS[metric], **options))
